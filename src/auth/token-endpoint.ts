import type { Dispatcher } from "undici";
import { SetupError } from "../protocol/errors.ts";
import { MiB } from "../protocol/limits.ts";
import { explainNetworkError } from "../system/network/errors.ts";
import { printable } from "../system/printable.ts";
import { fieldsIn, millisecondsIn, type Token, tokenOf } from "./token.ts";

const TIMEOUT_MS = 30_000;
const PASSING_ERRORS = ["temporarily_unavailable", "server_error", "slow_down"];

export interface FormPost {
  url: URL;
  form: Record<string, string>;
  authorization?: string;
  /** What a refusal must not quote back. */
  secrets: string[];
  signal?: AbortSignal;
}

/** The server understood the request, and said no. */
export class OAuthError extends SetupError {
  constructor(
    readonly code: string,
    readonly reason: string,
  ) {
    super(reason);
  }
}

/**
 * One request to an OAuth 2 endpoint. openid-client would keep `fetch` in every idle agent's memory, and drops a
 * refresh's answer, new refresh token included, when the ID token beside it fails a check.
 */
export async function postForm(dispatcher: Dispatcher, post: FormPost): Promise<Record<string, unknown>> {
  const { url, secrets } = post;
  const { status, text } = await send(dispatcher, post).catch((error: unknown) => {
    throw new Error(`The sign-in server at ${url.origin} cannot be reached ${explainNetworkError(error, url)}.`);
  });
  const fields = fieldsIn(text);
  const { error, error_description } = fields;
  if (status === 200 && error === undefined) return fields;
  const where = url.origin + url.pathname;
  if (status >= 300 && status < 400) {
    throw new SetupError(`${where} redirects, and secrets follow no redirect: use the endpoint's final address.`);
  }
  const code = typeof error === "string" ? error : undefined;
  // A load balancer says 404 while the server behind it starts, so only OAuth's own refusals count as final.
  if (
    status >= 500 ||
    status === 429 ||
    (code === undefined && status !== 401) ||
    PASSING_ERRORS.includes(code ?? "")
  ) {
    throw new Error(`${where} answered with status ${status}: check the address and that the server runs.`);
  }
  const words = [code ?? "status 401", error_description].filter((it) => typeof it === "string").join(": ");
  const spellings = [...secrets, ...secrets.map(encodeURIComponent), post.authorization ?? ""].filter(Boolean);
  const quotable = spellings.reduce((rest, spelling) => rest.replaceAll(spelling, "…"), words);
  throw new OAuthError(code ?? "invalid_client", quoted(quotable));
}

/** The start of a server's own words, fit for a terminal. Entra ID's further lines hold only ids. */
export function quoted(words: string): string {
  return printable(words.slice(0, 300).replace(/[\r\n].*/s, ""));
}

/** RFC 6749, 2.3.1. */
export function basicAuthorization(id: string, secret: string): string {
  return `Basic ${btoa(`${encodeURIComponent(id)}:${encodeURIComponent(secret)}`)}`;
}

async function send(dispatcher: Dispatcher, post: FormPost): Promise<{ status: number; text: string }> {
  const { url, form, authorization, signal } = post;
  const { statusCode, body } = await dispatcher.request({
    origin: url.origin,
    path: url.pathname + url.search,
    method: "POST",
    headers: { accept: "application/json", "content-type": "application/x-www-form-urlencoded", authorization },
    body: new URLSearchParams(form).toString(),
    headersTimeout: TIMEOUT_MS,
    bodyTimeout: TIMEOUT_MS,
    signal,
  });
  let text = "";
  for await (const piece of body.setEncoding("utf8")) {
    text += piece;
    if (text.length > MiB) throw new Error("its answer is over 1 MiB");
  }
  return { status: statusCode, text };
}

/** The life is counted on our clock from when we asked, so a clock that is wrong does no harm. */
export function grantedToken(fields: Readonly<Record<string, unknown>>, askedAt: number, source: string): Token {
  if (typeof fields.access_token !== "string") {
    throw new Error('The answer has no "access_token": check that the address is a token endpoint.');
  }
  const life = millisecondsIn(fields.expires_in);
  return tokenOf(fields.access_token, source, life && askedAt + life);
}
