import type { RunKey } from "../api.ts";
import { ActionError } from "../errors.ts";
import { MiB } from "../limits.ts";
import { Channel, type ChannelPath } from "./channel.ts";
import { type ChannelFrame, type ChannelHeader, MAX_CHANNELS_PER_LINE, packFrame } from "./frames.ts";

const TICK_MS = 1000;
/** In ticks: how often a channel is probed that has nothing under way, and one whose other end has gone quiet. */
const PROBE_EVERY = { idle: 15, unanswered: 5 };
const QUIET_MS = 10_000;
const CLOSED_CHANNELS_KEPT = 10_000;
const MAX_HELD_BYTES = 384 * MiB;

/** A key that a client and an agent agree on, and that a studio which sees both public keys cannot work out. */
export interface Seal {
  readonly publicKey: string;
  /** Only the first call counts. */
  agree(peerKey: string): void;
  /** Undefined until the key is agreed. */
  tag(label: string, bytes: Uint8Array): string | undefined;
}

export interface LineOptions {
  address: RunKey;
  side: "client" | "agent";
  /** A client tags what it sends with it. An agent takes nothing without that tag. */
  seal?: Seal;
  send(frame: Uint8Array): void;
  onClosed(): void;
}

const labelOf = ({ channel, seq, message }: Partial<ChannelHeader>): string => JSON.stringify([channel, seq, message]);

/** The channels between one run and its client: the main one, and any more that the client opens. */
export class Line {
  readonly main: Channel;
  /** On the agent: hears of a channel that the client has opened, once its first message has come. */
  onChannel: ((channel: Channel) => void) | undefined;
  private readonly closing = new AbortController();
  /** Aborts, with the reason, when the line is closed. */
  readonly signal = this.closing.signal;
  private readonly channels = new Map<number, Channel>();
  private readonly unannounced = new WeakSet<Channel>();
  /** For each channel that is over, the credit that it last gave. No number is used twice, so none can be replayed. */
  private readonly closed = new Map<number, number | undefined>();
  private forgottenUpTo = -1;
  private nextNumber = 1;
  private roundTripMs = Number.POSITIVE_INFINITY;
  private heardAt = performance.now();
  private ticks = 0;
  private hasRoom = true;
  private patience: { ms: number; words: string } | undefined;
  private readonly timer = setInterval(() => this.tick(), TICK_MS);

  constructor(private readonly options: LineOptions) {
    this.main = this.add(0);
  }

  /** For how long nothing has come from the other end. One that is there is heard at least every 15 s. */
  get silentMs(): number {
    return performance.now() - this.heardAt;
  }

  /** It closes once the other end has been silent for `ms`, which is `words` to a person. The latest call counts. */
  closeAfterSilence(ms: number, words: string): void {
    this.patience = { ms, words };
  }

  /** On the client: one more channel. The agent hears of it with its first message. */
  open(): Channel {
    this.signal.throwIfAborted();
    if (this.isFull)
      throw new ActionError("denied", `One run can have ${MAX_CHANNELS_PER_LINE} channels open at once: close some.`);
    return this.add(this.nextNumber++);
  }

  /** Frames can pass again, or for the first time. */
  resume(): void {
    this.roundTripMs = Number.POSITIVE_INFINITY;
    for (const channel of this.channels.values()) channel.probe(true);
  }

  receive({ header, payload }: ChannelFrame): void {
    const { side, seal } = this.options;
    this.heardAt = performance.now();
    if (side === "client" && header.probe?.key) seal?.agree(header.probe.key);
    const channel = this.channels.get(header.channel) ?? this.admit(header);
    if (!channel) return;
    if (side === "agent" && seal && header.message) {
      // What the client sent before it had our key comes again.
      if (header.tag === undefined) return;
      if (header.tag !== seal.tag(labelOf(header), payload))
        this.close(new ActionError("denied", "The input was changed on its way through the studio."));
    }
    if (this.signal.aborted) return;
    if (channel.receive({ header, payload }, this.hasRoom) && this.unannounced.delete(channel))
      this.onChannel?.(channel);
  }

  /** The other end learns of it from the run's final reply, or from its cancel. */
  close(reason: Error = new ActionError("interrupted", "The run has ended.")): void {
    if (this.signal.aborted) return;
    clearInterval(this.timer);
    for (const channel of this.channels.values()) channel.destroy(reason, false);
    this.options.onClosed();
    this.closing.abort(reason);
  }

  /** The main channel does not count. */
  private get isFull(): boolean {
    return this.channels.size > MAX_CHANNELS_PER_LINE;
  }

  private admit({ channel: number, gone, probe, message }: ChannelHeader): Channel | undefined {
    if (gone || !(probe || message) || !Number.isSafeInteger(number)) return undefined;
    const isNew = this.options.side === "agent" && number > this.forgottenUpTo && !this.closed.has(number);
    if (isNew && this.onChannel && !this.isFull) {
      const channel = this.add(number);
      this.unannounced.add(channel);
      return channel;
    }
    if (isNew) this.noteClosed(number, undefined);
    this.transmit(number, { gone: true, taken: this.closed.get(number) });
    return undefined;
  }

  private add(number: number): Channel {
    const channel = new Channel({
      transmit: (header, payload) => this.transmit(number, header, payload),
      roundTrip: (sampleMs) => {
        this.roundTripMs = Math.min(this.roundTripMs, Math.max(0, sampleMs));
        return this.roundTripMs;
      },
      onClosed: (taken) => this.noteClosed(number, taken),
    });
    this.channels.set(number, channel);
    return channel;
  }

  private noteClosed(number: number, taken: number | undefined): void {
    this.channels.delete(number);
    this.closed.set(number, taken);
    if (this.closed.size < 2 * CLOSED_CHANNELS_KEPT) return;
    for (const old of [...this.closed.keys()].slice(0, CLOSED_CHANNELS_KEPT)) {
      this.closed.delete(old);
      this.forgottenUpTo = Math.max(this.forgottenUpTo, old);
    }
  }

  private transmit(channel: number, fields: Parameters<ChannelPath["transmit"]>[0], payload?: Uint8Array): Uint8Array {
    const { address, side, seal, send } = this.options;
    const header: ChannelHeader = { session: address.session, id: address.id, channel, ...fields };
    if (seal && side === "agent" && header.probe) header.probe.key = seal.publicKey;
    if (seal && side === "client" && payload) header.tag = seal.tag(labelOf(header), payload);
    const frame = packFrame(header, payload);
    send(frame);
    return frame.subarray(frame.length - (payload?.length ?? 0));
  }

  /** A probe finds what was lost with nothing behind it, and tells the other end that this one is still there. */
  private tick(): void {
    if (this.patience && this.silentMs > this.patience.ms) {
      this.close(new ActionError("interrupted", `Its sender has not been heard of for ${this.patience.words}.`));
      return;
    }
    this.ticks += 1;
    const whenWaiting = this.silentMs > QUIET_MS ? PROBE_EVERY.unanswered : 1;
    let heldBytes = 0;
    for (const channel of this.channels.values()) {
      heldBytes += channel.heldBytes;
      if (this.ticks % (channel.isWaiting ? whenWaiting : PROBE_EVERY.idle) === 0) channel.probe();
    }
    this.hasRoom = heldBytes < MAX_HELD_BYTES;
  }
}
