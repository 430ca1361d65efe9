import { SetupError } from "../../protocol/errors.ts";
import { invite } from "../../studio/access/invitations.ts";
import { sessionsOf } from "../../studio/machines/sessions.ts";
import { defineCommand } from "../command.ts";
import { jsonOptions } from "../options/common.ts";
import { inviteOptions } from "../options/studio.ts";
import { printSecret, sayIfOnlyHere } from "../print-secret.ts";
import { adminOptions, throughApi, withStudio } from "../studio-admin.ts";
import { nameArgument } from "../studio-store.ts";
import { sayWhatIsMissed, scopeArgument } from "../token-scope.ts";

export const command = defineCommand({
  usage: "--role operator|viewer --name N [--machines <sessions>]",
  maxArgs: 0,
  options: { ...inviteOptions, ...adminOptions, ...jsonOptions },
  examples: [
    ["koksmat studio invite --role viewer --name support", 'A link for a browser, or for "koksmat login"'],
    ["koksmat studio invite --role operator --name web-lead --machines 'web-*'", "For the web machines alone"],
  ],
  async run({ options, typed }) {
    const { role, name } = options;
    if (role === undefined) throw new SetupError("Give the person a role: --role operator or viewer.");
    if (name === undefined) throw new SetupError("Say whom the link is for, with --name.");
    const machines = scopeArgument(options.machines);
    const request = { role, name: nameArgument(name, "value of --name"), machines, expires_in_ms: options.expires };
    const invitation = await withStudio(
      { options, typed },
      async (store, credentials, url) => {
        sayWhatIsMissed(machines, await sessionsOf(store));
        return invite(credentials, url, request);
      },
      throughApi(options, async (client) => {
        sayWhatIsMissed(machines, await client.sessions());
        return client.invite(request);
      }),
    );
    printSecret(options.json ? JSON.stringify(invitation) : invitation.link);
    sayIfOnlyHere(invitation.link);
    return 0;
  },
});
