import { StudioError } from "../protocol/errors.ts";
import { retry } from "../protocol/retry.ts";
import { released } from "../system/heap.ts";
import { type Batch, Batches, MAX_BATCH_BYTES, type Share, SMALL_BATCH_BYTES, unsavedFrame } from "./batches.ts";
import type { Journal } from "./journal/journal.ts";
import type { JournalEntry } from "./journal/ledger.ts";
import type { Outage } from "./outage.ts";
import type { Transports } from "./transport/transports.ts";

export interface DeliveryEvents {
  /** All that the action had said so far has arrived. */
  caughtUp(entry: JournalEntry): void;
  /** The studio will never take the action's next reply. The undelivered ones are gone. */
  refused(entry: JournalEntry, reason: string): void;
}

/** The only code that posts replies: at once when idle, in batches when busy, and again until the studio has them. */
export class Delivery {
  private readonly batches = new Batches({
    transportOf: ({ ticket }) => this.transports.of(ticket),
    sendableUpTo: (entry) => this.sendableUpTo(entry),
  });
  /** Their final reply is written, and must be durable before it leaves. */
  private readonly heldBack = new Set<JournalEntry>();
  /** A copy of an agent must not speak for the original's actions, so only the holder of the session reports. */
  private holdsSession = false;
  /** Requests that are in flight, or wait for another try. */
  private lanes = 0;
  private opening = false;
  /** After a refusal its `seq` is given to another reply, so the answers to batches from before it say nothing. */
  private readonly refusals = new WeakMap<JournalEntry, number>();
  private backOff = new AbortController();
  /** Large buffers are used again while output floods, and collected once it stops. */
  private readonly spareBuffers: WeakRef<Buffer>[] = [];

  constructor(
    private readonly journal: Journal,
    private readonly transports: Transports,
    private readonly outage: Outage,
    private readonly events: DeliveryEvents,
  ) {}

  /** The entry has a new reply. */
  notify(entry: JournalEntry): void {
    if (!this.batches.offer(entry) || this.opening) return;
    // What becomes ready in the same turn of the event loop shares a request.
    this.opening = true;
    setImmediate(() => {
      this.opening = false;
      this.openLanes();
    });
  }

  /** Sends the entry's final reply once `durable` settles. */
  async notifyFinal(entry: JournalEntry, durable: Promise<void>): Promise<void> {
    this.heldBack.add(entry);
    await durable.catch(() => {});
    this.heldBack.delete(entry);
    this.notify(entry);
  }

  setHolding(holdsSession: boolean): void {
    if (this.holdsSession === holdsSession) return;
    this.holdsSession = holdsSession;
    for (const entry of this.journal.ledger.entries.values()) this.notify(entry);
  }

  /** The studio is back: stop waiting for the next retry. */
  wake(): void {
    this.backOff.abort();
    this.backOff = new AbortController();
  }

  private openLanes(): void {
    for (let batch = this.batches.take(this.lanes); batch; batch = this.batches.take(this.lanes))
      void this.runLane(batch);
  }

  private async runLane(first: Batch): Promise<void> {
    this.lanes++;
    const lane = {};
    let batch: Batch | undefined = first;
    let hasFailed = false;
    // A failed batch waits with its lane and then goes to the back of the line, so it holds up no other action.
    const attempt = async (): Promise<void> => {
      if (hasFailed) {
        this.giveBack(batch);
        batch = this.batches.take(this.lanes - 1);
      }
      hasFailed = true;
      if (batch) await this.send(batch);
      hasFailed = false;
    };
    const onFailure = (error: Error): void => this.outage.failed(lane, error);
    do await retry(attempt, { signal: this.backOff.signal, onFailure }).catch(() => {});
    while (hasFailed);
    this.outage.succeeded(lane);
    this.giveBack(batch);
    this.lanes--;
    this.openLanes();
  }

  private async send(batch: Batch): Promise<void> {
    try {
      await this.batches.during(batch, () => this.post(batch));
    } catch (error) {
      if (!(error instanceof StudioError && error.permanent)) throw error;
      const [{ entry, from, upTo, isAhead }, ...more] = batch.shares as [Share, ...Share[]];
      if (more.length > 0 || upTo > from + 1) this.batches.limitBelow(batch.bytes);
      else if (!isAhead) this.refuse(entry, error.message);
    }
  }

  private giveBack(batch: Batch | undefined): void {
    for (const share of batch?.shares ?? []) {
      if (this.sendableUpTo(share.entry) <= share.entry.delivered) this.events.caughtUp(share.entry);
      this.batches.giveBack(share);
    }
  }

  private sendableUpTo(entry: JournalEntry): number {
    const { keepsQueue } = this.transports.of(entry.ticket);
    if (!this.journal.ledger.entries.has(entry.key) || (keepsQueue && !this.holdsSession)) return 0;
    return entry.next + (entry.unsavedFinal ? 1 : 0) - (this.heldBack.has(entry) ? 1 : 0);
  }

  private async post({ shares, bytes }: Batch): Promise<void> {
    const pooled = bytes > SMALL_BATCH_BYTES && bytes <= MAX_BATCH_BYTES;
    const buffer = pooled
      ? (this.spareBuffers.pop()?.deref() ?? Buffer.allocUnsafeSlow(MAX_BATCH_BYTES))
      : Buffer.allocUnsafe(bytes);
    let offset = 0;
    for (const { entry, from, upTo } of shares) {
      for (let seq = from; seq < upTo; seq++) {
        if (seq < entry.next) {
          const extent = entry.extentOf(seq);
          this.journal.read(extent, buffer, offset);
          offset += extent.length;
        } else offset += unsavedFrame(entry).copy(buffer, offset);
      }
    }

    const { ticket } = (shares[0] as Share).entry;
    const refusalsBefore = shares.map(({ entry }) => this.refusals.get(entry));
    const { refused } = await this.transports.of(ticket).send(buffer.subarray(0, bytes), ticket.replyTo);

    if (pooled) this.spareBuffers.push(new WeakRef(buffer));
    else released(bytes);
    for (const [index, { entry, from, upTo, isAhead, flight }] of shares.entries()) {
      const isOutdated = this.refusals.get(entry) !== refusalsBefore[index];
      flight.failed ||= isOutdated;
      if (upTo <= entry.delivered || isOutdated) continue;
      const refusal = refused.find(({ id, seq }) => id === entry.ticket.id && seq >= from && seq < upTo);
      flight.failed ||= refusal !== undefined;
      // It may only have come too early, so it is asked again in its turn.
      if (refusal && isAhead) continue;
      this.journal.delivered(entry, refusal?.seq ?? upTo);
      if (refusal) this.refuse(entry, refusal.reason);
    }
  }

  private refuse(entry: JournalEntry, reason: string): void {
    this.refusals.set(entry, (this.refusals.get(entry) ?? 0) + 1);
    this.journal.refused(entry);
    this.events.refused(entry, reason);
  }
}
