import * as z from "zod";
import { identitySchema, signInSchema } from "../../protocol/api.ts";
import { messageOf } from "../../protocol/errors.ts";
import { DAY_MS } from "../../protocol/limits.ts";
import { parseFields } from "../../protocol/request.ts";
import { apiRoutes } from "../../protocol/routes.ts";
import { type Login, loginSchema, SIGN_IN_LIFE_MS } from "../../protocol/team.ts";
import { bearerTokenOf } from "../access/authenticator.ts";
import { browserKeyOf, cookieHeader, readCookie, SEAL_MARK } from "../access/cookie.ts";
import { type Caller, expiryIn, identityOf } from "../access/credentials.ts";
import { HttpError } from "../http/error.ts";
import { ANY_ROLE, type Call, json, type Route } from "../http/route.ts";
import { MAX_SMALL_BODY_BYTES } from "../limits.ts";
import type { Vouched } from "../store/records.ts";

export const BROWSER_LIFE_MS = 7 * DAY_MS;
/** Browsers keep no cookie for longer. */
const LONGEST_COOKIE_MS = 399 * DAY_MS;
const SPENT_LINK = "This link has been used, has expired or is incomplete: ask an operator for a new invitation";

async function secretIn({ exchange }: Call): Promise<string> {
  return parseFields(signInSchema, await exchange.jsonBody(MAX_SMALL_BODY_BYTES)).secret.trim();
}

async function signedInCaller({ studio, exchange }: Call): Promise<Caller | undefined> {
  return studio.authenticator.callerOf(readCookie(exchange.request) ?? "", "cookie").catch(() => undefined);
}

/** Who the browser is to be, and until when. */
async function holderOf({ studio }: Call, secret: string): Promise<Caller | undefined> {
  if (secret.includes(".")) {
    const caller = await studio.authenticator.callerOf(secret, "bearer");
    return { ...caller, expiresAt: Math.min(caller.expiresAt, Date.now() + BROWSER_LIFE_MS) };
  }
  const link = await studio.credentials.redeemLink(secret);
  const lifeMs = Math.min(link?.signInLife ?? BROWSER_LIFE_MS, LONGEST_COOKIE_MS);
  return link && { identity: identityOf(link), expiresAt: Date.now() + lifeMs };
}

async function signIn(call: Call): Promise<void> {
  const caller = await holderOf(call, await secretIn(call));
  if (caller) return signBrowserIn(call, caller);
  const earlier = await signedInCaller(call);
  if (earlier) return call.exchange.json(earlier.identity);
  throw new HttpError(401, `${SPENT_LINK}, or sign in with a token from "koksmat studio token --role operator".`);
}

/** Answers with a cookie, which takes the place of the browser's earlier sign-in. */
export async function signBrowserIn(call: Call, caller: Caller, vouched?: Vouched): Promise<void> {
  const { studio, exchange } = call;
  const { identity, credentialId: parent, expiresAt: expires_at, sealKey } = caller;
  if (identity.role === "agent")
    throw new HttpError(403, "An agent's token cannot sign in: use an operator's or a viewer's.");
  const earlier = await signedInCaller(call);
  const limits = { parent, expires_at, vouched, browserKey: browserKeyOf(exchange.request) };
  const browser = await studio.credentials.create({ kind: "browser", ...identity, ...limits });
  if (earlier?.credentialId) await studio.credentials.revoke(earlier.credentialId);
  const token = (await studio.credentials.token(browser, "cookie")) + (sealKey ? SEAL_MARK + sealKey : "");
  exchange.json(identity, 200, {
    "set-cookie": cookieHeader(exchange.request, studio.url, token, expires_at - Date.now()),
  });
}

async function login(call: Call): Promise<void> {
  const { credentials } = call.studio;
  const link = await credentials.redeemLink(await secretIn(call));
  if (link === undefined) throw new HttpError(401, `${SPENT_LINK}.`);
  const identity = identityOf(link);
  const expires_at = expiryIn(link.signInLife ?? SIGN_IN_LIFE_MS);
  const token = await credentials.token(
    await credentials.create({ kind: "terminal", ...identity, expires_at }),
    "bearer",
  );
  call.exchange.json({ identity, token, expires_at } satisfies Login);
}

/** Only the token of a `login` ends by signing out. Any other may be shared by scripts. */
async function terminalOf({ studio, exchange }: Call): Promise<string | undefined> {
  const token = bearerTokenOf(exchange.request) ?? "";
  const { credentialId = "" } = (await studio.authenticator.callerOf(token, "bearer").catch(() => undefined)) ?? {};
  return (await studio.credentials.find(credentialId))?.kind === "terminal" ? credentialId : undefined;
}

async function signOut(call: Call): Promise<void> {
  const { studio, exchange } = call;
  const { credentialId = await terminalOf(call), sealKey } = (await signedInCaller(call)) ?? {};
  const credential = await studio.credentials.find(credentialId ?? "");
  if (credential) await studio.credentials.revoke(credential.id);
  exchange.json({}, 200, { "set-cookie": cookieHeader(exchange.request, studio.url, "", 0) });
  if (!credential || !sealKey) return;
  await studio.authenticator.outside?.signIns?.end(credential, sealKey).catch((error: unknown) => {
    studio.log.warn({ name: credential.name }, `The issuer has not revoked a refresh token. ${messageOf(error)}`);
  });
}

export const signInRoutes: Route[] = [
  {
    operationId: "getIdentity",
    method: "GET",
    path: apiRoutes.me,
    summary: "Say who the caller is",
    roles: ANY_ROLE,
    answers: json(identitySchema),
    handle: ({ exchange, caller: { identity, unnamed } }) =>
      exchange.json(unnamed ? { ...identity, session: undefined, machines: unnamed.names } : identity),
  },
  {
    operationId: "signIn",
    method: "POST",
    path: apiRoutes.signIn,
    summary: "Sign a browser in with a cookie",
    roles: "anyone",
    accepts: json(signInSchema),
    answers: json(identitySchema),
    handle: signIn,
  },
  {
    operationId: "login",
    method: "POST",
    path: apiRoutes.login,
    summary: "Use a link up for a bearer token",
    roles: "anyone",
    accepts: json(signInSchema),
    answers: json(loginSchema),
    handle: login,
  },
  {
    operationId: "signOut",
    method: "POST",
    path: apiRoutes.signOut,
    summary: "Sign a browser out, or end the token of a login",
    roles: "anyone",
    answers: json(z.object({})),
    handle: signOut,
  },
];
