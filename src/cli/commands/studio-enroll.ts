import { SetupError } from "../../protocol/errors.ts";
import { apiRoutes } from "../../protocol/routes.ts";
import { defineCommand } from "../command.ts";
import { labelsFrom } from "../options/agent.ts";
import { jsonOptions } from "../options/common.ts";
import { addressOptions, enrollOptions } from "../options/studio.ts";
import { printSecret, sayIfOnlyHere } from "../print-secret.ts";
import { adminOptions, throughApi, withStudio } from "../studio-admin.ts";
import { nameArgument } from "../studio-store.ts";

/** Quotes that a shell, systemd and a `--config` file all read alike. */
function quoted(value: string): string {
  if (/^[\p{L}\p{N}_@%+=:,./-]+$/u.test(value)) return value;
  if (!value.includes("'")) return `'${value}'`;
  if (!/["$`\\!]/.test(value)) return `"${value}"`;
  throw new SetupError("No KEY=value line can hold this session id: leave out its quotes, or use --json.");
}

export const command = defineCommand({
  usage: "<sessionId>",
  maxArgs: 1,
  options: { ...enrollOptions, ...adminOptions, publicUrl: addressOptions.publicUrl, ...jsonOptions },
  examples: [
    ["koksmat studio enroll build-1 > agent.env", 'Then, on that machine: "koksmat auto run --config agent.env"'],
    ["koksmat studio enroll web-1 --label env=prod", "With a label that its agent cannot override"],
  ],
  async run({ options, typed, args: [session] }) {
    if (session === undefined) throw new SetupError('Name the session, as in "koksmat studio enroll build-1".');
    nameArgument(session, "session id");
    if (!options.json) quoted(session);
    const labels = options.label.length > 0 ? labelsFrom(options.label) : undefined;
    const enrolment = await withStudio(
      { options, typed },
      (_store, credentials, url) => credentials.enroll(session, url, { labels }),
      throughApi(options, (operator) => operator.enroll(session, labels)),
    );
    const { publicUrl } = options;
    if (publicUrl)
      Object.assign(enrolment.env, { STUDIO_URL: publicUrl, KOKSMAT_TOKEN_URL: publicUrl + apiRoutes.token });
    const lines = (): string[] => Object.entries(enrolment.env).map(([key, value]) => `${key}=${quoted(value)}`);
    printSecret(options.json ? JSON.stringify(enrolment) : lines().join("\n"));
    if (enrolment.env.STUDIO_URL) sayIfOnlyHere(enrolment.env.STUDIO_URL);
    return 0;
  },
});
