import { ActionError } from "../errors.ts";
import { KiB } from "../limits.ts";
import {
  type ChannelFrame,
  type ChannelHeader,
  MAX_MESSAGE_BYTES,
  MAX_WINDOW_BYTES,
  type Message,
  MIN_WINDOW_BYTES,
} from "./frames.ts";
import { Window } from "./window.ts";

/** What a message counts for beside its bytes, which bounds how many tiny ones are kept. */
const MESSAGE_WEIGHT = 256;
/** A key's credit can wait for its echo, and travel with that. */
const CREDIT_DELAY_MS = 20;
const CREDIT_AT_ONCE_BYTES = MIN_WINDOW_BYTES / 2;
/** A frame costs far more than copying its bytes, and programs write as little as 4 KiB at a time. */
const GATHER_ABOVE_BYTES = MIN_WINDOW_BYTES / 8;
const GATHER_MS = 2;
const REPEAT_UNASKED_BYTES = 16 * KiB;
const NO_BYTES = new Uint8Array();

export interface Piece {
  message: Message;
  bytes: Uint8Array;
}

/** What a channel needs of its line. */
export interface ChannelPath {
  /** Gives the payload as it lies in the frame, which nothing changes afterwards. */
  transmit(header: Omit<ChannelHeader, "session" | "id" | "channel">, payload?: Uint8Array): Uint8Array;
  /** The shortest that was seen, taking this one into account. */
  roundTrip(sampleMs: number): number;
  onClosed(taken: number): void;
}

const weightOf = ({ bytes }: Piece): number => bytes.length + MESSAGE_WEIGHT;

let spare: Uint8Array | undefined;

function takeSpare(): Uint8Array {
  const bytes = spare ?? new Uint8Array(MAX_MESSAGE_BYTES);
  spare = undefined;
  return bytes;
}

/** One end of a channel. Iterate it once to read: asking for the next piece gives the other end credit for the last. */
export class Channel implements AsyncIterable<Piece> {
  /** The weight of what has arrived and is not yet taken. */
  heldBytes = 0;
  private readonly window = new Window();
  /** What the other end has not yet taken, from the offset `credited` on. */
  private unacknowledged: (Piece & { sentAt: number })[] = [];
  private gathered:
    | { type: string; bytes: Uint8Array; length: number; timer: ReturnType<typeof setTimeout> }
    | undefined;
  private credited = 0;
  private round = 0;
  private readonly inbox: Piece[] = [];
  private received = 0;
  private taken = 0;
  private missedInRound = -1;
  private credit: { bytes: number; timer?: ReturnType<typeof setTimeout> } = { bytes: 0 };
  private readonly ended = { sending: false, receiving: false, reading: false };
  private failure: Error | undefined;
  private waiters: (() => void)[] = [];

  private markClosed = (): void => {};
  /** Resolves when both directions are over, or it is broken off. */
  readonly closed = new Promise<void>((resolve) => {
    this.markClosed = resolve;
  });

  constructor(private readonly path: ChannelPath) {}

  /** It has sent something that the other end has not taken. */
  get isWaiting(): boolean {
    return this.unacknowledged.length > 0;
  }

  /** Awaiting it is the back-pressure. `bytes` may be reused at once. Above MAX_MESSAGE_BYTES they become several messages. */
  async send(message: Message, bytes: Uint8Array = NO_BYTES): Promise<void> {
    await this.post(message, bytes);
  }

  /** Sends a stream of bytes as messages of this type, whose boundaries mean nothing. A key leaves at once, and a flood in large pieces. */
  async write(bytes: Uint8Array, type = "data"): Promise<void> {
    await this.offer(bytes, type);
  }

  /** As `write`, but it gives a promise only where the caller must wait, or has failed. */
  offer(bytes: Uint8Array, type = "data"): Promise<void> | undefined {
    const isFlood = this.window.inFlight >= GATHER_ABOVE_BYTES || this.gathered !== undefined;
    if (!isFlood || bytes.length > MAX_MESSAGE_BYTES / 2 || this.failure || this.ended.sending)
      return this.post({ type }, bytes);
    if (this.gathered?.type !== type || this.gathered.length + bytes.length > MAX_MESSAGE_BYTES) this.sendGathered();
    this.gathered ??= { type, bytes: takeSpare(), length: 0, timer: setTimeout(() => this.sendGathered(), GATHER_MS) };
    this.gathered.bytes.set(bytes, this.gathered.length);
    this.gathered.length += bytes.length;
    return this.whenOpen();
  }

  /** Resolves once the other end has taken all that was sent so far. */
  flushed(): Promise<void> {
    this.sendGathered();
    return this.until(() => !this.isWaiting);
  }

  /** Closes this direction, and resolves once the other end has taken all of it. */
  async end(): Promise<void> {
    if (!this.ended.sending) await this.send({ type: "end" });
    await this.flushed();
  }

  /** Breaks it off, in both directions. What has arrived can still be read, and then `reason` is thrown. */
  destroy(reason: Error = new ActionError("interrupted", "The channel was closed."), tell = true): void {
    if (this.failure) return;
    this.sendGathered();
    this.failure = reason;
    clearTimeout(this.credit.timer);
    this.window.forget();
    if (tell) this.path.transmit({ gone: true, taken: this.taken });
    this.path.onClosed(this.taken);
    this.markClosed();
    this.wake();
  }

  /** It returns at the other end's `end` alone, so a stream that was cut short never passes for a whole one. */
  async *[Symbol.asyncIterator](): AsyncGenerator<Piece, void> {
    while (!this.ended.reading) {
      if (this.inbox.length === 0) await this.until(() => this.inbox.length > 0);
      const piece = this.inbox.shift() as Piece;
      this.ended.reading = piece.message.type === "end";
      try {
        if (!this.ended.reading) yield piece;
      } finally {
        this.take(piece);
      }
    }
  }

  /** `hello` says that this end may have missed anything, as after a new connection. */
  probe(hello?: boolean): void {
    const probe = { sent: this.credited + this.unacknowledged.length, at: performance.now(), hello };
    this.transmit({ probe, round: this.round, received: this.received });
  }

  /** Gives whether the frame held the next message. */
  receive({ header, payload }: ChannelFrame, hasRoom: boolean): boolean {
    const { taken, seq, message, round, probe, received, echo, missing, gone } = header;
    if (echo !== undefined) this.path.roundTrip(performance.now() - echo);
    if (taken !== undefined) this.release(taken);
    if (gone) this.lose();
    if (this.failure) return false;
    // A hello may have crossed what is under way. Our own probe then shows whether that was lost, a round trip later.
    const isCheap = probe?.hello && this.window.inFlight <= REPEAT_UNASKED_BYTES;
    if (received !== undefined && (isCheap || missing === this.round)) this.goBack(received);
    if (probe) {
      const missed = probe.sent > this.received ? round : undefined;
      this.transmit({ received: this.received, missing: missed, echo: probe.at });
      if (probe.hello) this.probe();
    }
    if (seq === undefined || !message || this.ended.receiving) return false;
    if (seq > this.received && round !== this.missedInRound) {
      this.missedInRound = round ?? 0;
      this.transmit({ received: this.received, missing: round });
    }
    if (seq !== this.received || !hasRoom || this.heldBytes > 2 * MAX_WINDOW_BYTES) return false;
    const piece = { message, bytes: payload };
    this.ended.receiving = message.type === "end";
    this.received += 1;
    this.heldBytes += weightOf(piece);
    this.inbox.push(piece);
    this.wake();
    return true;
  }

  private post(message: Message, bytes: Uint8Array): Promise<void> | undefined {
    if (this.failure) return Promise.reject(this.failure);
    if (this.ended.sending) return Promise.reject(new Error("The channel was written to after its end."));
    this.sendGathered();
    this.ended.sending = message.type === "end";
    let rest = bytes;
    for (; rest.length > MAX_MESSAGE_BYTES; rest = rest.subarray(MAX_MESSAGE_BYTES))
      this.sendMessage(message, rest.subarray(0, MAX_MESSAGE_BYTES));
    this.sendMessage(message, rest);
    return this.whenOpen();
  }

  private whenOpen(): Promise<void> | undefined {
    return this.window.isOpen ? undefined : this.until(() => this.window.isOpen);
  }

  private sendMessage(message: Message, bytes: Uint8Array): void {
    const kept = this.transmit({ seq: this.credited + this.unacknowledged.length, message, round: this.round }, bytes);
    const piece = { message, bytes: kept, sentAt: performance.now() };
    this.unacknowledged.push(piece);
    this.window.sent(weightOf(piece));
  }

  private sendGathered(): void {
    if (!this.gathered) return;
    const { type, bytes, length, timer } = this.gathered;
    this.gathered = undefined;
    clearTimeout(timer);
    this.sendMessage({ type }, bytes.subarray(0, length));
    spare = bytes;
  }

  /** Every frame carries the credit that is due. Its timer runs on, which costs a key less than to stop and start it. */
  private transmit(header: Parameters<ChannelPath["transmit"]>[0], payload?: Uint8Array): Uint8Array {
    this.credit.bytes = 0;
    header.taken = this.taken;
    return this.path.transmit(header, payload);
  }

  private take(piece: Piece): void {
    this.taken += 1;
    this.heldBytes -= weightOf(piece);
    this.credit.bytes += weightOf(piece);
    if (this.failure) return;
    if (this.ended.reading || this.credit.bytes >= CREDIT_AT_ONCE_BYTES) this.transmit({});
    else this.credit.timer ??= setTimeout(() => this.sendCredit(), CREDIT_DELAY_MS);
    this.closeIfDone();
  }

  private sendCredit(): void {
    this.credit.timer = undefined;
    if (this.credit.bytes > 0) this.transmit({});
  }

  private release(taken: number): void {
    const pieces = this.unacknowledged.splice(0, Math.max(0, taken - this.credited));
    const last = pieces.at(-1);
    if (!last) return;
    this.credited += pieces.length;
    const bytes = pieces.reduce((sum, piece) => sum + weightOf(piece), 0);
    this.window.taken(bytes, this.path.roundTrip(performance.now() - last.sentAt));
    this.wake();
    this.closeIfDone();
  }

  private goBack(received: number): void {
    this.round += 1;
    for (const [index, { message, bytes }] of this.unacknowledged.entries()) {
      const seq = this.credited + index;
      if (seq >= received) this.transmit({ seq, message, round: this.round }, bytes);
    }
  }

  private lose(): void {
    this.destroy(new ActionError("interrupted", "The other end closed the channel."), false);
  }

  private closeIfDone(): void {
    if (this.ended.sending && this.ended.reading && !this.isWaiting) this.destroy(undefined, false);
  }

  private async until(holds: () => boolean): Promise<void> {
    while (!holds()) {
      if (this.failure) throw this.failure;
      await new Promise<void>((resume) => this.waiters.push(resume));
    }
  }

  private wake(): void {
    const { waiters } = this;
    this.waiters = [];
    for (const resume of waiters) resume();
  }
}
