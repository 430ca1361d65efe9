import { type LiveHeader, packFrame } from "../../protocol/channel/frames.ts";
import { Link } from "../../protocol/channel/link.ts";
import { StudioError } from "../../protocol/errors.ts";
import type { Frame } from "../../protocol/frames.ts";
import { KiB } from "../../protocol/limits.ts";
import type { StudioHttp } from "../../system/network/studio-http.ts";

/** A larger request would hold up a terminal, and takes a connection of its own. */
const MAX_CALL_BYTES = 68 * KiB;

export interface CallAnswer extends Frame<LiveHeader> {
  /** Waits for the next part, where one is to come. */
  next?(): Promise<CallAnswer>;
}

/** Makes an agent's polls and replies share the socket of its channels, while there is one. */
export class SocketCalls {
  readonly link: Link;
  /** Each hears of the parts of its answer, or with none that it is broken off. */
  private readonly open = new Map<number, (part?: Frame<LiveHeader>) => void>();
  private count = 0;

  constructor(private readonly http: StudioHttp) {
    this.link = new Link({ side: "agent", http, onOther: (frame) => this.receive(frame) });
  }

  /** Undefined, or `declined`, where the request is to go by HTTP. */
  async call(
    route: LiveHeader["route"],
    body: Uint8Array,
    timeoutMs: number,
    signal?: AbortSignal,
  ): Promise<CallAnswer | undefined> {
    if (!this.link.socket || body.length > MAX_CALL_BYTES) return undefined;
    await this.link.renewToken();
    signal?.throwIfAborted();
    const { socket } = this.link;
    if (!socket) return undefined;
    const call = ++this.count;
    const parts: (Frame<LiveHeader> | undefined)[] = [];
    let wake = (): void => {};
    const hear = (part?: Frame<LiveHeader>): void => {
      parts.push(part);
      wake();
      if (part?.header.more) return;
      clearTimeout(deadline);
      signal?.removeEventListener("abort", giveUp);
      this.open.delete(call);
    };
    const giveUp = (): void => {
      socket.send(packFrame({ call, abort: true }));
      hear();
    };
    const next = async (): Promise<CallAnswer> => {
      if (parts.length === 0) await new Promise<void>((resume) => (wake = resume));
      const part = parts.shift();
      if (!part) throw new StudioError(`The connection to the studio at ${this.http.url.origin} broke.`);
      return part.header.more ? { ...part, next } : part;
    };
    const deadline = setTimeout(() => socket.close(), timeoutMs);
    this.open.set(call, hear);
    signal?.addEventListener("abort", giveUp);
    socket.send(packFrame({ call, route }, body));
    return next();
  }

  private receive(frame?: Frame<LiveHeader>): void {
    if (frame) this.open.get(frame.header.call ?? 0)?.(frame);
    else for (const hear of this.open.values()) hear();
  }
}
