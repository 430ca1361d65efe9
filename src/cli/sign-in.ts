import { resolve } from "node:path";
import type { Dispatcher } from "undici";
import { certificatesIn } from "../auth/known-certificates.ts";
import { SignedIn } from "../auth/signed-in.ts";
import { type SignIn, type SourceChoice, StudioRecord } from "../auth/studio-record.ts";
import type { TokenSource } from "../auth/token.ts";
import { messageOf, SetupError } from "../protocol/errors.ts";
import { azureScopeFor } from "./management-token.ts";
import { openBrowser } from "./open-browser.ts";
import { ask, canAsk, choose } from "./prompt.ts";
import type { ConnectRequest } from "./token-source.ts";
import { NO_SOURCE, sourceOf } from "./token-source.ts";

async function required(question: string, otherwise: string): Promise<string> {
  const answer = canAsk() ? await ask(question) : undefined;
  if (!answer) throw new SetupError(otherwise);
  return answer;
}

/** Signs in at the issuer and stores the tokens. What the settings leave out comes from the last sign-in, or is asked. */
export async function login(record: StudioRecord, options: LoginSettings): Promise<{ renewable: boolean }> {
  const stored = record.read().signIn;
  const last = (options.issuer ?? stored?.issuer) === stored?.issuer ? stored : undefined;
  const lacking = "A sign-in needs an invitation's link, or --issuer and --client-id: ask whoever runs the studio.";
  const issuer = options.issuer ?? last?.issuer ?? (await required("The OpenID issuer's URL:", lacking));
  const clientId = options.clientId ?? last?.clientId ?? (await required("The client id:", lacking));
  const { signInAtIssuer } = await import("../auth/login.ts");
  const signIn = await signInAtIssuer({
    issuer,
    clientId,
    scope: options.scope ?? last?.scope,
    flow: options.flow ?? last?.flow,
    network: options,
    show: (address, code) => {
      const steps = code
        ? `open ${address} and enter the code ${code}\nIf your company blocks such codes, use "koksmat login --browser".`
        : `open this in a browser on this machine:\n${address}`;
      process.stderr.write(`To sign in to ${record.studio}, ${steps}\n`);
      if (!code) openBrowser(address);
    },
  });
  await record.update({ signIn, choice: undefined, invited: undefined, network: certificatesIn(options) });
  return { renewable: signIn.refreshToken !== undefined };
}

type LoginSettings = Pick<
  ConnectRequest["options"],
  "issuer" | "clientId" | "scope" | "caFile" | "clientCert" | "clientKey"
> &
  Pick<SignIn, "flow">;

/** Asks on the terminal, and keeps the answer for this studio once it has given a token. */
export async function askForSource(
  { options, secrets }: ConnectRequest,
  url: URL,
  dispatcher: Dispatcher,
): Promise<TokenSource> {
  const record = new StudioRecord(url);
  const kind = await choose(`Where should the token for ${record.studio} come from?`, {
    azureCli: "The Azure CLI (--azure-cli)",
    login: "A sign-in in the browser (koksmat login)",
    tokenFile: "A file (--token-file)",
    tokenCommand: "A command (--token-command)",
  });
  if (kind === "login") {
    await login(record, options);
    return new SignedIn(record, dispatcher, secrets);
  }
  const choice: SourceChoice = {};
  if (kind === "tokenFile") choice.tokenFile = resolve(await required("The file's path:", NO_SOURCE));
  if (kind === "tokenCommand") choice.tokenCommand = await required("The command:", NO_SOURCE);
  if (kind === "azureCli") Object.assign(choice, { azureCli: true, scope: await azureScopeFor(options, url) });
  const source = await sourceOf(choice);
  if (!source) throw new SetupError(NO_SOURCE);
  await source.fetch(new AbortController().signal).catch((error: unknown) => {
    throw new SetupError(messageOf(error));
  });
  await record.update({ choice });
  process.stderr.write(`This choice is kept for ${record.studio}; "koksmat logout" forgets it.\n`);
  return source;
}
