import * as z from "zod";
import { revokeRefreshToken } from "../../auth/grants.ts";
import { invitingStudio, setInvitingStudio } from "../../auth/invited.ts";
import { knownCertificates } from "../../auth/known-certificates.ts";
import { postToStudio } from "../../auth/studio-post.ts";
import { type SignIn, StudioRecord } from "../../auth/studio-record.ts";
import { messageOf, SetupError } from "../../protocol/errors.ts";
import { apiRoutes } from "../../protocol/routes.ts";
import { defaultDataDir } from "../../system/files/folders.ts";
import type { NetworkOptions } from "../../system/network/certificates.ts";
import { createDispatcher } from "../../system/network/dispatcher.ts";
import { defineCommand } from "../command.ts";
import { connectionOptions, networkOptions } from "../options/connection.ts";
import { say } from "../output.ts";
import { findStudioUrl } from "../studio-url.ts";

async function revoke({ revocationUrl, refreshToken, clientId: id }: SignIn, network: NetworkOptions): Promise<void> {
  if (!revocationUrl || !refreshToken) return;
  await revokeRefreshToken({ id, dispatcher: await createDispatcher(network) }, revocationUrl, refreshToken);
}

export const command = defineCommand({
  usage: "[rooturl]",
  maxArgs: 1,
  options: { studioUrl: connectionOptions.studioUrl, ...networkOptions },
  examples: [["koksmat logout https://studio.example.com", "Forget its sign-in, token source and .env confirmation"]],
  async run({ options, args }) {
    const url = (await findStudioUrl(args[0], options.studioUrl, true)) ?? invitingStudio();
    if (!url)
      throw new SetupError('No studio is named: give its URL, as in "koksmat logout https://studio.example.com".');
    const record = new StudioRecord(url);
    const network = knownCertificates(url, options, defaultDataDir);
    const forgotten = await record.forget();
    process.stdout.write(forgotten ? `Signed out of ${record.studio}.\n` : `Nothing is stored for ${record.studio}.\n`);
    if (invitingStudio()?.href === new URL(record.studio).href) await setInvitingStudio(undefined);
    if (forgotten?.invited) {
      const post = {
        studio: url,
        path: apiRoutes.signOut,
        body: {},
        answer: z.object({}),
        token: forgotten.invited.value,
      };
      await postToStudio(await createDispatcher(network), post).catch((error: unknown) => {
        say(`The studio has not ended the sign-in, so revoke it there. ${messageOf(error)}`);
      });
    }
    if (forgotten?.signIn) {
      await revoke(forgotten.signIn, network).catch((error: unknown) => {
        say(`The issuer has not revoked the sign-in, so end it there. ${messageOf(error)}`);
      });
    }
    return 0;
  },
});
