import { handoutSchema, repliesResponseSchema } from "../../protocol/extended.ts";
import { decodeFrames, FRAMES_TYPE } from "../../protocol/frames.ts";
import { isRefusedOnTheWay, isWebPage, jsonIn } from "../../protocol/http.ts";
import { KiB, MAX_RESULT_BYTES, POLL_HOLD_MS } from "../../protocol/limits.ts";
import { agentRoutes, HELD_HEADER } from "../../protocol/routes.ts";
import type { StudioHttp } from "../../system/network/studio-http.ts";
import { type CallAnswer, SocketCalls } from "./socket-calls.ts";
import { failure, type Incoming, JSON_TYPE, type PollAnswer, type Transport } from "./transport.ts";

const POLL_DEADLINE_MS = POLL_HOLD_MS + 16_000;
const REPLIES_DEADLINE_MS = 30_000;

/** The bundled studio's wire; protocol/extended.ts has its rules. */
export function extendedTransport(http: StudioHttp, session: string): Transport {
  const calls = new SocketCalls(http);
  /** Polls tell of it, since whoever waits for that output could not learn why in any other way. */
  let refusedWith: number | undefined;
  return {
    link: calls.link,
    limits: { lanes: 16, repliesPerRequest: 1000, pieceBytes: 256 * KiB, bodyBytes: MAX_RESULT_BYTES },
    keepsQueue: true,
    keepsReplies: true,

    fits: ({ header, payload }) =>
      payload.length <= MAX_RESULT_BYTES && Buffer.byteLength(JSON.stringify(header)) <= MAX_RESULT_BYTES - KiB,

    async poll(request, signal) {
      const body = Buffer.from(
        JSON.stringify({ ...request, machine: { ...request.machine, output_refused: refusedWith } }),
      );
      if (request.take === "none") calls.link.stayConnected(false);
      // A check follows trouble, which the socket may not have survived.
      const quick = request.inventory ? undefined : await calls.call("poll", body, POLL_DEADLINE_MS, signal);
      if (quick && !quick.header.declined) return partOf(quick);
      const path = agentRoutes.poll(session);
      const response = await http.request({
        method: "POST",
        path,
        headers: JSON_TYPE,
        body,
        timeoutMs: POLL_DEADLINE_MS,
        signal,
      });
      // Another kind of studio may stand at this address now.
      if (response.status === 404 || response.status === 405) {
        calls.link.stayConnected(false);
        return "classic";
      }
      if (response.status !== 200 || isWebPage(response)) throw failure(http, response);
      if (request.inventory) calls.link.stayConnected();
      const held = response.headers[HELD_HEADER];
      return answerOf(response.body, held === undefined ? undefined : Number(held) + (quick?.header.heldMs ?? 0));
    },

    async send(body) {
      const quick = await calls.call("replies", body, REPLIES_DEADLINE_MS);
      if (quick && !quick.header.declined) {
        refusedWith = undefined;
        return repliesResponseSchema.parse(jsonIn(quick.payload));
      }
      const headers = { "content-type": FRAMES_TYPE };
      const response = await http.request({ method: "POST", path: agentRoutes.replies(session), headers, body });
      refusedWith = isRefusedOnTheWay(response) ? response.status : undefined;
      const answer = response.status === 200 ? repliesResponseSchema.safeParse(jsonIn(response.body)).data : undefined;
      if (answer) return answer;
      // The bundled studio refuses a reply in its answer, so here a 400 is only a request that was damaged on the way.
      throw failure(http, response, response.status === 413);
    },
  };
}

/** Where the rest is declined, the poll is over. The next one is declined from its start, and so goes by HTTP. */
function partOf({ header, payload, next }: CallAnswer): PollAnswer {
  return { ...answerOf(payload, header.heldMs), next: next && (() => next().then(partOf)) };
}

function answerOf(frames: Uint8Array, heldMs: number | undefined): PollAnswer {
  const incoming = decodeFrames(frames).map(
    ({ header, payload }): Incoming => ({ wire: "extended", handout: handoutSchema.parse(header), request: payload }),
  );
  return { incoming, heldMs };
}
