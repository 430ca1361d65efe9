import { Window } from "../protocol/channel/window.ts";
import { encodeFrames } from "../protocol/frames.ts";
import { KiB, MiB } from "../protocol/limits.ts";
import type { Reply } from "../protocol/reply.ts";
import type { JournalEntry } from "./journal/ledger.ts";
import type { Transport } from "./transport/transport.ts";

/** Four pieces of output with their headers. The studio answers nobody else while it takes in a batch. */
export const MAX_BATCH_BYTES = MiB + 16 * KiB;
export const SMALL_BATCH_BYTES = 64 * KiB;
const MAX_BYTES_IN_FLIGHT = 15 * MiB;
/** On a slower line, batches that share it would wait too long at the studio for the ones before them. */
const SLOWEST_ROUND_TRIP_MS = 1000;
/** Batches that go ahead leave this many lanes to other actions. */
const SPARE_LANES = 2;

/** One action's batches that are on their way. After a failure no more join them, and a new flight begins. */
interface Flight {
  upTo: number;
  open: number;
  failed: boolean;
}

/** The replies of one action in one request: from `from` up to, and without, `upTo`. */
export interface Share {
  entry: JournalEntry;
  from: number;
  upTo: number;
  /** Earlier replies of the action were still on their way. */
  isAhead: boolean;
  flight: Flight;
}

export interface Batch {
  shares: Share[];
  bytes: number;
}

export interface BatchRules {
  transportOf(entry: JournalEntry): Transport;
  /** The `seq` of its first reply that cannot leave yet. */
  sendableUpTo(entry: JournalEntry): number;
}

export function unsavedFrame({ unsavedFinal, ticket }: JournalEntry): Buffer {
  const { header, payload } = unsavedFinal as Reply;
  return Buffer.concat(encodeFrames([{ header: { id: ticket.id, ...header }, payload }]));
}

/** Chooses which replies leave next. At a distance an action has several batches in flight, which the studio puts in order. */
export class Batches {
  /** Halves with each failure, since a slow line or a proxy may be the cause, and grows back while it works. */
  private batchBytes = MAX_BATCH_BYTES;
  private proxyLimit = MAX_BATCH_BYTES;
  private roundTripMs = 0;
  private readonly window = new Window();
  private readonly ready = new Set<JournalEntry>();
  private readonly flights = new Map<JournalEntry, Flight>();

  constructor(private readonly rules: BatchRules) {}

  /** Gives whether the entry has a reply that has not left. */
  offer(entry: JournalEntry): boolean {
    const hasMore = this.rules.sendableUpTo(entry) > this.firstUnsent(entry);
    if (hasMore) this.ready.add(entry);
    return hasMore;
  }

  /** Undefined where nothing may leave while `lanes` requests are open. */
  take(lanes: number): Batch | undefined {
    const batch: Batch = { shares: [], bytes: 0 };
    const { transportOf } = this.rules;
    let count = 0;
    for (const entry of this.ready) {
      const transport = transportOf(entry);
      if (lanes >= transport.limits.lanes || count >= transport.limits.repliesPerRequest) break;
      const hasLane = !this.flights.has(entry) || lanes < transport.limits.lanes - SPARE_LANES;
      if (!this.offer(entry)) this.ready.delete(entry);
      else if (hasLane && transport === transportOf(batch.shares[0]?.entry ?? entry))
        count += this.addTo(batch, entry, count);
      if (batch.bytes > SMALL_BATCH_BYTES) break;
    }
    // To the back of the line.
    for (const { entry } of batch.shares) this.offer(entry);
    return count > 0 ? batch : undefined;
  }

  /** Counts the batch as in flight while `post` runs, and learns from how that goes. */
  async during(batch: Batch, post: () => Promise<void>): Promise<void> {
    const { bytes } = batch;
    const [isAlone, began] = [this.window.inFlight === 0, performance.now()];
    this.window.sent(bytes);
    try {
      await post();
    } catch (error) {
      this.window.forget(bytes);
      this.roundTripMs = SLOWEST_ROUND_TRIP_MS;
      if (bytes > SMALL_BATCH_BYTES) this.batchBytes = Math.min(this.batchBytes, bytes / 2);
      for (const { flight } of batch.shares) flight.failed = true;
      throw error;
    }
    this.roundTripMs = Math.min(performance.now() - began, isAlone ? Number.POSITIVE_INFINITY : this.roundTripMs);
    this.window.taken(bytes, this.roundTripMs);
    this.batchBytes = Math.min(this.proxyLimit, this.batchBytes + bytes / 4);
  }

  /** A proxy may allow less than the studio does. */
  limitBelow(bytes: number): void {
    this.proxyLimit = bytes / 2;
    this.batchBytes = bytes / 2;
  }

  /** The share's request is over. After a failure, all that the studio has not confirmed leaves again. */
  giveBack({ entry, from, flight }: Share): void {
    flight.open -= 1;
    const isOver = flight.open === 0 || (flight.failed && from <= entry.delivered);
    if (isOver && this.flights.get(entry) === flight) this.flights.delete(entry);
    this.offer(entry);
  }

  /** The answer to a batch of an earlier flight may confirm more than the present one has sent. */
  private firstUnsent(entry: JournalEntry): number {
    return Math.max(this.flights.get(entry)?.upTo ?? 0, entry.delivered);
  }

  /** Gives the number of replies that it has added. */
  private addTo(batch: Batch, entry: JournalEntry, count: number): number {
    const transport = this.rules.transportOf(entry);
    const earlier = this.flights.get(entry);
    const from = this.firstUnsent(entry);
    const end = Math.min(
      earlier ? this.aheadUpTo(entry, earlier) : this.rules.sendableUpTo(entry),
      from + transport.limits.repliesPerRequest - count,
    );
    // A short answer does not wait for a flood's bytes to cross.
    const room = Math.min(this.batchBytes, count > 0 ? SMALL_BATCH_BYTES : MAX_BATCH_BYTES);
    let [upTo, bytes] = [from, batch.bytes];
    for (; upTo < end; upTo++) {
      const length = upTo < entry.next ? entry.extentOf(upTo).length : unsavedFrame(entry).length;
      if (bytes > 0 && bytes + length > room) break;
      bytes += length;
    }
    const { inFlight } = this.window;
    if (upTo === from || (bytes > SMALL_BATCH_BYTES && inFlight > 0 && inFlight + bytes > MAX_BYTES_IN_FLIGHT))
      return 0;
    const flight = earlier ?? { upTo, open: 0, failed: false };
    flight.upTo = upTo;
    flight.open += 1;
    this.flights.set(entry, flight);
    this.ready.delete(entry);
    batch.shares.push({ entry, from, upTo, isAhead: earlier !== undefined, flight });
    batch.bytes = bytes;
    return upTo - from;
  }

  private aheadUpTo(entry: JournalEntry, { failed }: Flight): number {
    const mayGo = this.rules.transportOf(entry).keepsReplies && this.roundTripMs < SLOWEST_ROUND_TRIP_MS;
    if (!mayGo || failed || !this.window.isOpen) return 0;
    // A studio takes an `error` for the end whatever is missing before it, so that one waits for its turn.
    return Math.min(this.rules.sendableUpTo(entry), entry.next - (entry.ended && !entry.succeeded ? 1 : 0));
  }
}
