import type { Dispatcher } from "undici";
import { invitingStudio } from "../auth/invited.ts";
import { knownCertificates } from "../auth/known-certificates.ts";
import { localStudioFile, readLocalStudio } from "../auth/local-studio.ts";
import { studioKey } from "../auth/studio-record.ts";
import { TokenKeeper } from "../auth/token-keeper.ts";
import { SetupError } from "../protocol/errors.ts";
import { defaultDataDir } from "../system/files/folders.ts";
import { createDispatcher } from "../system/network/dispatcher.ts";
import { proxyFor } from "../system/network/proxy.ts";
import type { TokenSupply } from "../system/network/studio-http.ts";
import { StudioHttp } from "../system/network/studio-http.ts";
import { canAsk } from "./prompt.ts";
import { findStudioUrl, NO_STUDIO, parseStudioUrl } from "./studio-url.ts";
import { type ConnectRequest, findTokenSource, NO_SOURCE, sourcesNamedIn } from "./token-source.ts";

export interface Connection {
  http: StudioHttp;
  tokens: TokenSupply;
}

/** Finds the studio and the token source, asking on a terminal where needed. Throws a `SetupError`. */
export async function connect(request: ConnectRequest): Promise<Connection> {
  const url = await studioUrlOf(request);
  const proxyPassword = proxyFor(url)?.url.password;
  if (proxyPassword) request.secrets?.add(proxyPassword);
  const { options, role } = request;
  const dispatcher = await createDispatcher(
    role === "operator" ? knownCertificates(url, options, options.dataDir ?? defaultDataDir) : options,
  );
  const tokens = await startTokens(request, url, dispatcher);
  return { http: new StudioHttp(url, tokens, dispatcher), tokens };
}

export async function studioUrlOf({ options, rootUrl, role }: ConnectRequest): Promise<URL> {
  const url = await findStudioUrl(rootUrl, options.studioUrl);
  if (url) return url;
  const { dataDir = defaultDataDir } = options;
  const local = role === "operator" ? readLocalStudio(dataDir) : undefined;
  const found = local
    ? parseStudioUrl(local.url, `"url" in ${localStudioFile(dataDir)}`)
    : role === "operator" && invitingStudio();
  if (!found) throw new SetupError(NO_STUDIO[role]);
  // A token that was set for some other studio must not go to this one for want of a URL.
  const [source] = sourcesNamedIn(options);
  if (source) {
    throw new SetupError(
      `No studio is named for the token from ${source}: set STUDIO_URL, which is ${studioKey(found)} for the studio ${local ? "on this machine" : "that you signed in to"}.`,
    );
  }
  return found;
}

/** An agent outlasts a source that is down for now. An operator is told at once. */
export async function startTokens(request: ConnectRequest, url: URL, dispatcher: Dispatcher): Promise<TokenSupply> {
  const { options, role, secrets, log } = request;
  if (options.clientSecret) secrets?.add(options.clientSecret.trim());
  let source = await findTokenSource(request, url, dispatcher, options.dataDir ?? defaultDataDir);
  if (!source && !canAsk()) throw new SetupError(NO_SOURCE);
  source ??= await (await import("./sign-in.ts")).askForSource(request, url, dispatcher);
  const tokens = new TokenKeeper(source, { refreshMs: options.tokenRefresh, secrets, log });
  await tokens.start();
  if (role === "operator") {
    await tokens.token().catch(async (error: Error) => {
      await tokens.stop();
      throw new SetupError(error.message);
    });
  }
  return tokens;
}
