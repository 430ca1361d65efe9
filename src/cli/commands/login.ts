import { setInvitingStudio } from "../../auth/invited.ts";
import { knownCertificates } from "../../auth/known-certificates.ts";
import { readLocalStudio } from "../../auth/local-studio.ts";
import { postToStudio } from "../../auth/studio-post.ts";
import { StudioRecord } from "../../auth/studio-record.ts";
import { SetupError } from "../../protocol/errors.ts";
import { apiRoutes } from "../../protocol/routes.ts";
import { LINK_MARK, loginSchema } from "../../protocol/team.ts";
import { defaultDataDir } from "../../system/files/folders.ts";
import { createDispatcher } from "../../system/network/dispatcher.ts";
import { printable } from "../../system/printable.ts";
import { defineCommand } from "../command.ts";
import { connectionOptions, loginOptions, networkOptions } from "../options/connection.ts";
import { flagName, type Values } from "../options/option.ts";
import { say } from "../output.ts";
import { login } from "../sign-in.ts";
import { findStudioUrl, parseStudioUrl } from "../studio-url.ts";

const { studioUrl, issuer, clientId, scope } = connectionOptions;
const issuerOptions = { issuer, clientId, scope, ...loginOptions };
const NO_LINK = 'No studio is named: give its URL, or the link that "koksmat studio invite" has printed for you.';

async function loginByLink(
  link: string,
  options: Values<typeof networkOptions & { studioUrl: typeof studioUrl }>,
): Promise<number> {
  const [address = "", secret] = link.trim().split(LINK_MARK);
  const studio = parseStudioUrl(address, "the link");
  const record = new StudioRecord(studio);
  const post = { studio, path: apiRoutes.login, body: { secret }, answer: loginSchema };
  const network = knownCertificates(studio, options, defaultDataDir);
  // The link works once, so it is only used when its token has a place to go.
  const { identity, expires_at } = await record.locked(async (_, save) => {
    const answer = await postToStudio(await createDispatcher(network), post);
    await save({
      invited: { value: answer.token, expiresAt: answer.expires_at },
      signIn: undefined,
      choice: undefined,
      network,
    });
    return answer;
  });
  await setInvitingStudio(record.studio);
  const { name, role, machines } = identity;
  const who = `${name} (${role} of ${machines ?? "all machines"})`;
  const until = new Date(expires_at).toISOString().slice(0, 10);
  process.stdout.write(`${printable(`Signed in to ${record.studio} as ${who}, until ${until}.`)}\n`);
  const other = options.studioUrl ?? readLocalStudio(defaultDataDir)?.url;
  if (other !== undefined && other.replace(/\/+$/, "") !== record.studio) {
    say(`Commands here still go to ${other}: set STUDIO_URL=${record.studio}.`);
  }
  return 0;
}

export const command = defineCommand({
  usage: "[rooturl] | <link>",
  maxArgs: 1,
  options: { studioUrl, ...issuerOptions, ...networkOptions },
  examples: [
    ["koksmat login 'https://studio.example.com/#sign-in=…'", 'Sign in with the link from "koksmat studio invite"'],
    ["koksmat login https://studio.example.com --issuer https://id.example.com --client-id koksmat", "Sign in"],
    ["koksmat login https://studio.example.com --browser", "Sign in where the issuer blocks the device flow"],
    ["koksmat login https://studio.example.com", "Sign in again, with the same issuer"],
  ],
  async run({ options, args, typed }) {
    if (args[0]?.includes(LINK_MARK)) {
      const idle = Object.keys(issuerOptions).find((name) => typed.has(name));
      if (idle) throw new SetupError(`--${flagName(idle)} has no effect with an invitation's link: leave it out.`);
      return loginByLink(args[0], options);
    }
    const url = await findStudioUrl(args[0], options.studioUrl);
    if (!url) throw new SetupError(NO_LINK);
    const record = new StudioRecord(url);
    const flow = (["browser", "device"] as const).find((it) => options[it]);
    const { renewable } = await login(record, { ...options, ...knownCertificates(url, options, defaultDataDir), flow });
    const caveat = renewable ? "" : " The issuer gave no refresh token, so this lasts only until the token expires.";
    process.stdout.write(`Signed in to ${record.studio}.${caveat}\n`);
    return 0;
  },
});
