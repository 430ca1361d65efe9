import {
  agentReplyHeaderSchema,
  pollRequestSchema,
  type RepliesResponse,
  repliesResponseSchema,
} from "../../protocol/extended.ts";
import { decodeFrames, encodeFrames, FRAMES_TYPE } from "../../protocol/frames.ts";
import { MAX_REPLY_BATCH_BYTES, POLL_HOLD_MS } from "../../protocol/limits.ts";
import { parseFields } from "../../protocol/request.ts";
import { agentRoutes, HELD_HEADER } from "../../protocol/routes.ts";
import { HttpError } from "../http/error.ts";
import { isTooDeep, jsonObjectIn, TOO_DEEP } from "../http/exchange.ts";
import { AGENTS, json, pattern, type Route, type SignedCall } from "../http/route.ts";
import { MAX_POLL_BODY_BYTES, MAX_REPLIES_PER_REQUEST } from "../limits.ts";
import { noteReturn } from "../machines/standing.ts";
import type { IncomingReply } from "../queue/append.ts";
import type { Poll, PollAnswer } from "../queue/polls.ts";

/** A request of an agent, whether it came by itself or on the socket. */
export type AgentCall = Pick<SignedCall, "studio" | "caller" | "session"> & { exchange: { signal: AbortSignal } };

export async function holdPoll(
  { studio, exchange, caller, session }: AgentCall,
  poll: Omit<Poll, "session" | "signal" | "isAllowed">,
): Promise<PollAnswer> {
  const { signal } = exchange;
  const isAllowed = (): Promise<boolean> => studio.authenticator.isAllowed(caller);
  // An outside issuer has vouched for this agent, whatever became of the studio's own credentials for its name.
  if (caller.credentialId === undefined && poll.inventory) await noteReturn(studio.store, session);
  // An empty answer at the token's expiry brings the agent back with a new one.
  const holdMs = Math.min(poll.holdMs, caller.expiresAt - Date.now());
  const answer = await studio.polls.answer({ ...poll, holdMs, session, signal, isAllowed });
  if (answer.handed.length === 0) signal.throwIfAborted();
  return answer;
}

export function answerPoll(call: AgentCall, body: Uint8Array, sendPart?: Poll["sendPart"]): Promise<PollAnswer> {
  const request = parseFields(pollRequestSchema, jsonObjectIn(body));
  return holdPoll(call, { ...request, sendPart, holdMs: request.hold === false ? 0 : POLL_HOLD_MS });
}

async function poll(call: SignedCall): Promise<void> {
  const { handed, heldMs } = await answerPoll(call, await call.exchange.body(MAX_POLL_BODY_BYTES));
  call.exchange.send(FRAMES_TYPE, Buffer.concat(encodeFrames(handed)), 200, { [HELD_HEADER]: heldMs });
}

export async function storeReplies(call: AgentCall, body: Uint8Array): Promise<RepliesResponse> {
  const { studio, session, exchange } = call;
  const frames = decodeFrames(body);
  if (frames.length > MAX_REPLIES_PER_REQUEST) {
    throw new HttpError(413, `The request has over ${MAX_REPLIES_PER_REQUEST} replies: send fewer at once.`);
  }
  const byAction = new Map<string, IncomingReply[]>();
  const tooDeep = new Map<string, { seq: number; reason: string }>();
  for (const frame of frames) {
    const { id, ...header } = parseFields(agentReplyHeaderSchema, frame.header);
    if (tooDeep.has(id)) continue;
    const earlier = byAction.get(id) ?? [];
    byAction.set(id, earlier);
    // Only its own action may end over this, so it is no reason to refuse the request.
    if ((header.result !== undefined || header.review) && isTooDeep(header))
      tooDeep.set(id, { seq: header.seq, reason: TOO_DEEP });
    else earlier.push({ header, payload: frame.payload });
  }
  const refused = await Promise.all(
    [...byAction].map(async ([id, incoming]) => {
      const refusal = (await studio.batches.record({ session, id }, incoming, exchange.signal)) ?? tooDeep.get(id);
      return refusal ? [{ id, ...refusal }] : [];
    }),
  );
  return { refused: refused.flat() };
}

export const extendedRoutes: Route[] = [
  {
    operationId: "agentPoll",
    method: "POST",
    path: pattern(agentRoutes.poll),
    summary: "Acknowledge actions and wait for more (extended protocol)",
    roles: AGENTS,
    accepts: json(pollRequestSchema),
    answers: { [FRAMES_TYPE]: null },
    handle: poll,
  },
  {
    operationId: "agentReply",
    method: "POST",
    path: pattern(agentRoutes.replies),
    summary: "Store replies (extended protocol)",
    roles: AGENTS,
    accepts: { [FRAMES_TYPE]: null },
    answers: json(repliesResponseSchema),
    handle: async (call) =>
      call.exchange.json(await storeReplies(call, await call.exchange.body(MAX_REPLY_BATCH_BYTES))),
  },
];
