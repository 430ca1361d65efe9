import type { Link } from "../../protocol/channel/link.ts";
import { StudioError } from "../../protocol/errors.ts";
import type { Handout, PollRequest, RepliesResponse } from "../../protocol/extended.ts";
import { failureOf, jsonIn, type StudioResponse } from "../../protocol/http.ts";
import type { UnnumberedReply } from "../../protocol/reply.ts";
import type { StudioHttp } from "../../system/network/studio-http.ts";
import type { Wire } from "../journal/records.ts";

export interface Incoming {
  wire: Wire;
  /** JSON, not yet trusted. */
  request: Uint8Array;
  /** Present where the studio keeps a queue. */
  handout?: Handout;
}

export interface PollAnswer {
  incoming: Incoming[];
  /** After how long the studio last looked, where it says so. */
  heldMs?: number;
  /** The poll is still open, and this waits for more of its answer. */
  next?(): Promise<PollAnswer>;
}

/** One way to talk to a studio. Each call is one attempt, and throws a `StudioError` when it fails. */
export interface Transport {
  readonly limits: { lanes: number; repliesPerRequest: number; pieceBytes: number; bodyBytes: number };
  /** The studio keeps an action until it is acknowledged, and can be asked about it. So a poll may be given up. */
  readonly keepsQueue: boolean;
  /** The studio keeps each action's first final reply, and ignores any other. */
  readonly keepsReplies: boolean;
  /** Absent where the studio relays no channels. */
  readonly link?: Link;
  fits(reply: UnnumberedReply, replyTo: string): boolean;
  /** Gives another wire's name instead where the studio turns out to speak that one. */
  poll(request: PollRequest, signal: AbortSignal): Promise<PollAnswer | Wire>;
  /** `frames` are replies as the journal keeps them, and `replyTo` is the address of the first. */
  send(frames: Uint8Array, replyTo: string): Promise<RepliesResponse>;
}

export const JSON_TYPE = { "content-type": "application/json" };

export function failure(http: StudioHttp, response: StudioResponse, permanent = false): StudioError {
  const { status } = response;
  const { message, retryAfterMs } = failureOf(response);
  const notAStudio = status < 300 || (status === 404 && !jsonIn(response.body));
  const sentence = notAStudio
    ? `No studio answers at ${http.url.href} (status ${status}): check the root URL.`
    : message;
  return new StudioError(sentence, { status, permanent, retryAfterMs });
}
