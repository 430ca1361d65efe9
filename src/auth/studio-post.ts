import type { Dispatcher } from "undici";
import type * as z from "zod";
import { SetupError, StudioError } from "../protocol/errors.ts";
import { DEFAULT_TIMEOUT_MS, failureOf, jsonIn, sentenceIn } from "../protocol/http.ts";
import { explainNetworkError } from "../system/network/errors.ts";
import { studioKey } from "./studio-record.ts";

interface Post<Answer> {
  studio: URL;
  path: string;
  body: object;
  answer: z.ZodType<Answer>;
  token?: string;
  signal?: AbortSignal;
}

/** A request to the bundled studio from someone who has no token supply. Throws a `SetupError` for a final refusal. */
export async function postToStudio<Answer>(dispatcher: Dispatcher, post: Post<Answer>): Promise<Answer> {
  const { studio, path, body, answer, token, signal } = post;
  const response = await dispatcher
    .request({
      origin: studio.origin,
      path: new URL(studioKey(studio) + path).pathname,
      method: "POST",
      headers: { "content-type": "application/json", authorization: token && `Bearer ${token}` },
      body: JSON.stringify(body),
      headersTimeout: DEFAULT_TIMEOUT_MS,
      bodyTimeout: DEFAULT_TIMEOUT_MS,
      signal,
    })
    .then(async (it) => ({ status: it.statusCode, headers: it.headers, body: await it.body.bytes() }))
    .catch((error: unknown) => {
      throw new StudioError(`The studio at ${studio.origin} cannot be reached ${explainNetworkError(error, studio)}.`);
    });
  const { status } = response;
  const answered = status === 200 ? answer.safeParse(jsonIn(response.body)).data : undefined;
  if (answered !== undefined) return answered;
  // A load balancer says 404 while the studio behind it starts, so only the studio's own words count as final.
  const isFinal = status < 400 || (status < 500 && status !== 429 && sentenceIn(response.body) !== undefined);
  if (!isFinal) throw failureOf(response);
  if (status !== 200 && status !== 404) throw new SetupError(failureOf(response).message);
  throw new SetupError(`${studioKey(studio)} is no bundled studio, or too old for this: check the URL, or upgrade it.`);
}
