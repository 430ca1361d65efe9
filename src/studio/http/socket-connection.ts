import { isDeepStrictEqual } from "node:util";
import type { WebSocket } from "ws";
import { type LiveHeader, MAX_MESSAGE_BYTES, packFrame } from "../../protocol/channel/frames.ts";
import { decodeFrame, encodeFrames } from "../../protocol/frames.ts";
import { streamed } from "../../system/heap.ts";
import type { SendMessage } from "../../system/network/ws-message.ts";
import type { Caller } from "../access/credentials.ts";
import type { PollAnswer } from "../queue/polls.ts";
import { Port } from "../relay/port.ts";
import { answerPoll, storeReplies } from "../routes/agent.ts";
import type { Studio } from "../studio.ts";
import { HttpError } from "./error.ts";
import type { Gate, OpenRequest } from "./gate.ts";

/** The other end pings every few seconds. A browser's hidden tab may run its timers only once a minute. */
const SILENT_MS = 90_000;
/** Longer than from one ping to the next, and well short of the time after which the other end gives up. */
const ANSWER_BYTES_AFTER_MS = 7000;
const MAX_OPEN_CALLS = 32;
const GONE = new HttpError(400, "The agent went away.");

interface Answer {
  body: Uint8Array[];
  heldMs?: number;
}

const framed = ({ handed, heldMs }: PollAnswer): Answer => ({ body: encodeFrames(handed), heldMs });

/** One open WebSocket: the frames of channels, and for an agent its polls and replies too. */
export class SocketConnection implements OpenRequest {
  /** Time to send the next token. Nothing passes meanwhile. */
  readonly graceMs = 10_000;
  private readonly port: Port;
  private readonly calls = new Map<number, AbortController>();
  private relayedAt = performance.now();
  private renewing: Promise<void> | undefined;
  private readonly silence = setTimeout(() => this.interrupt(), SILENT_MS).unref();
  /** A gateway closes a socket that is silent for 20 s, as a hidden tab's would be. */
  private readonly beat = setInterval(() => this.showLife(), ANSWER_BYTES_AFTER_MS).unref();

  constructor(
    private readonly studio: Studio,
    private readonly gate: Gate,
    private readonly socket: WebSocket,
    private readonly send: SendMessage,
    private caller: Caller,
  ) {
    this.port = new Port(studio, caller.identity, (frame) => this.relay(frame));
    gate.open.set(this, caller);
    socket.on("error", () => this.interrupt());
    socket.on("close", () => this.closed());
    socket.on("message", (frame: Buffer) => {
      try {
        this.receive(frame)?.catch(() => this.interrupt());
      } catch {
        this.interrupt();
      }
    });
    send(packFrame({ ready: true }));
  }

  interrupt(): void {
    this.socket.terminate();
  }

  /** On a slow line the other end's ping waits behind its bulk, so any of its bytes count as one. */
  heard(): void {
    this.silence.refresh();
    this.showLife();
  }

  private showLife(): void {
    if (performance.now() - this.relayedAt > ANSWER_BYTES_AFTER_MS) this.relay(packFrame({}));
  }

  private get hasExpired(): boolean {
    return this.caller.expiresAt <= Date.now();
  }

  private receive(frame: Buffer): Promise<void> | undefined {
    streamed(frame.length);
    const { header, payload } = decodeFrame(frame) as { header: LiveHeader; payload: Uint8Array };
    const { ping, token, call, route, abort } = header;
    if (call !== undefined && abort) return void this.calls.get(call)?.abort(GONE);
    if (call !== undefined) return this.answer(call, route, payload);
    if (ping) return this.relay(packFrame({}));
    if (token === undefined) return this.hasExpired ? undefined : this.port.pass(frame, header);
    this.renewing = this.renew(token);
    return this.renewing;
  }

  private relay(frame: Uint8Array): undefined {
    const { relay } = this.studio;
    if (this.hasExpired || !relay.reserve(frame.length, this.socket.bufferedAmount)) return;
    this.relayedAt = performance.now();
    this.send(frame, () => relay.free(frame.length));
  }

  private async renew(token: string): Promise<void> {
    const caller = await this.studio.authenticator.callerOf(token, "bearer");
    if (!isDeepStrictEqual(caller.identity, this.caller.identity)) return this.interrupt();
    this.caller = caller;
    if (this.gate.open.has(this)) this.gate.open.set(this, caller);
  }

  /** Whatever goes wrong, the agent asks again by HTTP, and is told the reason there. */
  private async answer(call: number, route: LiveHeader["route"], body: Uint8Array): Promise<void> {
    const aborter = new AbortController();
    this.calls.set(call, aborter);
    const send = ({ body: pieces, heldMs }: Answer, more?: true): boolean => {
      const fits = pieces.reduce((sum, piece) => sum + piece.length, 0) <= MAX_MESSAGE_BYTES;
      if (fits && !aborter.signal.aborted) this.send(packFrame({ call, heldMs, more }, Buffer.concat(pieces)));
      return fits;
    };
    const answer = await this.perform(route, body, aborter.signal, (part) => send(part, true)).catch(() => undefined);
    this.calls.delete(call);
    if (!(answer && send(answer)) && !aborter.signal.aborted)
      this.send(packFrame({ call, declined: true, heldMs: answer?.heldMs }));
  }

  private async perform(
    route: LiveHeader["route"],
    body: Uint8Array,
    signal: AbortSignal,
    sendPart: (part: Answer) => boolean,
  ): Promise<Answer | undefined> {
    await this.renewing;
    const { studio, caller } = this;
    const { role, name, session = "" } = caller.identity;
    this.gate.count(caller.credentialId ?? name);
    studio.health.requests += 1;
    const isAllowed = role === "agent" && !this.hasExpired && (await studio.authenticator.isAllowed(caller));
    // Only a request by HTTP says which name an agent wants.
    if (!isAllowed || caller.unnamed || this.calls.size > MAX_OPEN_CALLS) return undefined;
    const call = { studio, caller, session, exchange: { signal } };
    if (route === "replies") return { body: [Buffer.from(JSON.stringify(await storeReplies(call, body)))] };
    return framed(await answerPoll(call, body, (part) => sendPart(framed(part))));
  }

  private closed(): void {
    clearTimeout(this.silence);
    clearInterval(this.beat);
    this.gate.open.delete(this);
    this.port.close();
    for (const aborter of this.calls.values()) aborter.abort(GONE);
  }
}
