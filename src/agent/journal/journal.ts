import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { ActionError, messageOf, systemCodeOf } from "../../protocol/errors.ts";
import { MiB } from "../../protocol/limits.ts";
import type { ReplyHeader, UnnumberedReply } from "../../protocol/reply.ts";
import type { Log } from "../../system/log.ts";
import type { Leader } from "../../system/process/tree.ts";
import type { JournalEntry, Ledger } from "./ledger.ts";
import type { JournalRecord, Ticket } from "./records.ts";
import { inodeOf, replay } from "./replay.ts";
import { type Extent, Segments, segmentOf } from "./segments.ts";

/** Room for a snapshot, given up when the disk is full: only a new segment lets the old ones, and their space, go. */
const RESERVE_BYTES = MiB;
const REPAIR_EVERY_MS = 500;
const DELIVERY_TIME_MS = 100;
const NOTHING = new Uint8Array();

export interface JournalOptions {
  folder: string;
  spoolLimit: number;
  log: Log;
  segmentBytes?: number;
  /** Someone has deleted its files. It goes on in the folder that this makes anew, unless this throws. */
  onDeleted?(): void;
}

/** What was accepted, started, said and delivered, on disk. A failed write throws `io_error`, and is mended in the background. */
export class Journal {
  readonly ledger: Ledger;
  readonly isCopy: boolean;
  private readonly segments: Segments;
  private readonly segmentBytes: number;
  private snapshotBytes = 0;
  private lastSync: Promise<unknown> = Promise.resolve();
  private syncFrom = Number.POSITIVE_INFINITY;
  private nextSync: Promise<void> | undefined;
  private room: Promise<void> | undefined;
  private openRoom = (): void => {};
  /** Why nothing can be accepted or started for now. */
  fault: ActionError | undefined;
  private repairTimer: NodeJS.Timeout | undefined;
  private closed = false;

  constructor(private readonly options: JournalOptions) {
    this.segmentBytes = options.segmentBytes ?? 16 * MiB;
    this.segments = new Segments(options.folder);
    const { ledger, damagedBytes, isCopy } = replay(this.segments, options.folder);
    this.ledger = ledger;
    this.isCopy = isCopy;
    if (damagedBytes > 0)
      options.log.warn({ bytes: damagedBytes }, "The journal's end was torn or damaged; all before it is kept");
  }

  /** Starts this run's segment. On a full disk the journal opens all the same, and mends itself later. */
  async open(): Promise<this> {
    await this.repair().catch((error: unknown) => this.fail(error));
    return this;
  }

  /** It need not be durable: a journal that has lost it is only trusted with less. */
  beginTerm(term: string): void {
    this.note({ kind: "term", term });
  }

  /** On a full disk the entry is kept in memory alone, so that it can still be answered; `saved` says which. */
  accept(ticket: Ticket, request: Uint8Array = NOTHING): { entry: JournalEntry; saved: boolean } {
    const key = this.ledger.nextKey;
    if (this.segments.activeIsDeleted) this.snapshotBytes = 0;
    const saved = !this.fault && this.tryWrite({ kind: "accepted", key, ticket }, request);
    return { entry: this.ledger.entries.get(key) ?? this.ledger.add(key, ticket), saved };
  }

  /** Resolves when no crash can make the action start again. */
  async start(entry: JournalEntry): Promise<void> {
    if (this.fault) throw this.fault;
    this.write({ kind: "started", key: entry.key });
    await this.sync();
  }

  noteProcess(entry: JournalEntry, leader: Leader): void {
    this.tryWrite({ kind: "process", key: entry.key, leader });
  }

  append(entry: JournalEntry, header: Omit<ReplyHeader, "seq">, payload: Uint8Array): void {
    this.write({ key: entry.key, id: entry.ticket.id, ...header, seq: entry.next }, payload);
  }

  /** Never throws: where the disk takes no more, `fallback` gives the reply to hold in memory. */
  end(
    entry: JournalEntry,
    final: UnnumberedReply,
    summary: string,
    fallback: (error: ActionError) => UnnumberedReply,
  ): UnnumberedReply {
    if (summary) this.tryWrite({ kind: "summary", key: entry.key, text: summary });
    try {
      this.append(entry, final.header, final.payload);
      return final;
    } catch (error) {
      const held = fallback(error as ActionError);
      entry.unsavedFinal = { header: { ...held.header, seq: entry.next }, payload: held.payload };
      this.ledger.settle(entry, held.header.type === "done" ? "done" : "error");
      return held;
    }
  }

  delivered(entry: JournalEntry, upTo: number): void {
    this.note({ kind: "delivered", key: entry.key, upTo });
  }

  refused(entry: JournalEntry): void {
    entry.unsavedFinal = undefined;
    this.note({ kind: "refused", key: entry.key });
  }

  read(extent: Extent, target: Uint8Array = Buffer.allocUnsafe(extent.length), offset = 0): Uint8Array {
    this.segments.read(extent, target, offset);
    return target;
  }

  /** Pending while the undelivered output is over the limit. */
  whenRoom(): Promise<void> | undefined {
    if (this.hasRoom()) return undefined;
    this.room ??= new Promise((resolve) => {
      this.openRoom = resolve;
    });
    return this.room;
  }

  /**
   * Resolves when the state so far is durable, and with `entry` its replies too. Other output in older segments is left
   * to the system, since most is delivered and deleted first. Callers in one turn of the event loop share one sync.
   */
  sync(entry?: JournalEntry): Promise<void> {
    if (entry?.pending.length)
      this.syncFrom = Math.min(this.syncFrom, segmentOf(entry.extentOf(entry.delivered).position));
    if (!this.nextSync) {
      this.nextSync = this.lastSync.then(() => nextTurn()).then(() => this.syncAndReclaim());
      this.lastSync = this.nextSync.catch(() => {});
    }
    return this.nextSync;
  }

  syncUnlessDelivered(entry: JournalEntry): void {
    setTimeout(() => this.ledger.entries.has(entry.key) && this.sync(entry), DELIVERY_TIME_MS).unref();
  }

  async close(): Promise<void> {
    this.syncFrom = 0;
    await this.sync().catch(() => {});
    this.closed = true;
    clearTimeout(this.repairTimer);
    await this.lastSync;
    this.segments.close();
  }

  private hasRoom(): boolean {
    const { spooledBytes, pinned } = this.ledger;
    // A few undelivered replies can hold on to whole segments, so those count too.
    return spooledBytes < this.options.spoolLimit && (pinned.size - 2) * this.segmentBytes < this.options.spoolLimit;
  }

  private write(record: JournalRecord, payload: Uint8Array = NOTHING): void {
    try {
      // Nothing may follow the end of an earlier run's segment, which can be torn.
      if (this.snapshotBytes === 0 || this.activeGrowth > this.segmentBytes) this.rotate();
      this.ledger.apply(record, this.segments.append(record, payload), payload.length);
    } catch (error) {
      throw this.fail(error);
    }
  }

  private tryWrite(record: JournalRecord, payload?: Uint8Array): boolean {
    try {
      this.write(record, payload);
      return true;
    } catch {
      return false;
    }
  }

  /** Records what has happened at the studio, and so holds whether or not the disk takes it. */
  private note(record: JournalRecord): void {
    if (!this.tryWrite(record)) this.ledger.apply(record, { position: 0, length: 0 }, 0);
    if (this.room && this.hasRoom()) {
      this.openRoom();
      this.room = undefined;
    }
    try {
      // Delivered output does not lie about on an idle machine.
      if (this.ledger.entries.size === 0 && this.activeGrowth > Math.max(this.segmentBytes / 16, this.snapshotBytes))
        this.rotate();
    } catch (error) {
      this.fail(error);
    }
    if (this.reclaimable().length > 0) void this.sync();
  }

  private get activeGrowth(): number {
    return this.segments.activeBytes - this.snapshotBytes;
  }

  private rotate(): void {
    if (this.segments.activeIsDeleted) {
      this.options.onDeleted?.();
      this.ledger.folder = inodeOf(this.options.folder);
    }
    const snapshot = this.ledger.snapshot(this.segmentBytes / 4);
    const requests = Buffer.allocUnsafe(snapshot.entries.reduce((sum, { requestBytes }) => sum + requestBytes, 0));
    let offset = 0;
    for (const { key, requestBytes } of snapshot.entries) {
      const request = this.ledger.entries.get(key)?.request;
      if (request && requestBytes > 0) this.read(request, requests, offset);
      offset += requestBytes;
    }
    const { position, length } = this.segments.start(snapshot, requests);
    this.ledger.placeRequests(snapshot, position + length - requests.length);
    this.snapshotBytes = this.segments.activeBytes;
    void this.sync();
  }

  private reclaimable(): number[] {
    const { pinned, requestBytesIn } = this.ledger;
    return this.segments.numbers.filter(
      (it) => it !== this.segments.active && !pinned.has(it) && !requestBytesIn.has(it),
    );
  }

  private async syncAndReclaim(): Promise<void> {
    this.nextSync = undefined;
    // A request that stays in an older segment is acknowledged after this sync too.
    const from = Math.min(this.syncFrom, this.segments.active, ...this.ledger.requestBytesIn.keys());
    this.syncFrom = Number.POSITIVE_INFINITY;
    if (this.closed) return;
    // Chosen before the sync, which makes durable the snapshot and the deliveries that free them.
    const spent = this.snapshotBytes > 0 ? this.reclaimable() : [];
    try {
      await this.segments.sync(
        this.segments.numbers.filter((number) => number >= from && !spent.includes(number)),
        this.ledger.entries.size <= 1,
      );
    } catch (error) {
      throw this.fail(error);
    }
    for (const number of spent) this.segments.remove(number).catch((error: unknown) => this.fail(error));
  }

  private fail(cause: unknown): ActionError {
    if (!this.fault) {
      const fix = /^(ENOSPC|EDQUOT|EFBIG)/.test(systemCodeOf(cause) ?? "ENOSPC")
        ? "free some space there"
        : "check that folder";
      const message = `The agent cannot write its journal in ${this.options.folder} (${messageOf(cause)}): ${fix}.`;
      this.fault = new ActionError("io_error", message);
      this.options.log.error(message);
      this.scheduleRepair();
    }
    return this.fault;
  }

  private scheduleRepair(): void {
    if (this.closed) return;
    this.repairTimer = setTimeout(() => {
      this.repair().then(
        () => this.options.log.info("The journal can be written again"),
        () => this.scheduleRepair(),
      );
    }, REPAIR_EVERY_MS).unref();
  }

  /** A snapshot makes up for every record that could not be written. */
  private async repair(): Promise<void> {
    const reserve = join(this.options.folder, "reserve");
    rmSync(reserve, { force: true });
    this.rotate();
    await this.sync();
    try {
      writeFileSync(reserve, new Uint8Array(RESERVE_BYTES), { mode: 0o600 });
    } catch (error) {
      rmSync(reserve, { force: true });
      throw error;
    }
    this.fault = undefined;
  }
}
