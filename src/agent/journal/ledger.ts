import { randomUUID } from "node:crypto";
import { KiB } from "../../protocol/limits.ts";
import type { Reply } from "../../protocol/reply.ts";
import type { Leader } from "../../system/process/tree.ts";
import { type Ending, RecentActions } from "./memory.ts";
import {
  type EntrySnapshot,
  JOURNAL_FORMAT,
  type JournalRecord,
  type ReplyRecord,
  type SnapshotRecord,
  type Ticket,
} from "./records.ts";
import { type Extent, segmentOf } from "./segments.ts";

/** A reply weighs at least this much against the spool limit, which so bounds the index in memory too. */
const MIN_REPLY_WEIGHT = KiB;

/** Stands in recovery for a reply whose segment has gone: delivered, as a later record will say, or else lost. */
const HOLE = -1;
const TERMS_KEPT = 100;

/** An action from its acceptance to the delivery of its final reply. */
export class JournalEntry {
  /** Kept until the action starts. */
  request: Extent | undefined;
  started = false;
  leaders: Leader[] = [];
  delivered = 0;
  /** Position and length of each undelivered reply, in turn: plain numbers, since an outage can leave a million. */
  pending: number[] = [];
  /** The final reply is written. */
  ended = false;
  /** That reply is known to be `done`. */
  succeeded = false;
  /** A final reply that a full disk would not take. It follows the pending ones. */
  unsavedFinal: Reply | undefined;

  constructor(
    readonly key: number,
    readonly ticket: Ticket,
  ) {}

  get next(): number {
    return this.delivered + this.pending.length / 2;
  }

  extentOf(seq: number): Extent {
    const index = (seq - this.delivered) * 2;
    return { position: this.pending[index] ?? 0, length: this.pending[index + 1] ?? 0 };
  }
}

function tally(bySegment: Map<number, number>, position: number, change: number): void {
  const segment = segmentOf(position);
  const count = (bySegment.get(segment) ?? 0) + change;
  if (count > 0) bySegment.set(segment, count);
  else bySegment.delete(segment);
}

/** The state that the journal's records add up to. The same `apply` runs live and in recovery. */
export class Ledger {
  journalId: string = randomUUID();
  /** The latest, oldest first. */
  terms: string[] = [];
  folder: string | undefined;
  nextKey = 0;
  memory = new RecentActions();
  readonly entries = new Map<number, JournalEntry>();
  /** The open entries that can have duplicates, by the digest of their id. */
  readonly byName = new Map<string, Set<JournalEntry>>();
  /** How many undelivered replies each segment holds. */
  readonly pinned = new Map<number, number>();
  /** How many bytes of waiting requests each segment holds. */
  readonly requestBytesIn = new Map<number, number>();
  spooledBytes = 0;

  apply(record: JournalRecord, extent: Extent, payloadLength: number): void {
    const payload = { position: extent.position + extent.length - payloadLength, length: payloadLength };
    if (record.kind === "snapshot") {
      this.restore(record);
      this.placeRequests(record, payload.position);
      return;
    }
    if (record.kind === "term") {
      this.terms = [...this.terms.slice(1 - TERMS_KEPT), record.term];
      return;
    }
    if (record.kind === "accepted")
      this.placeRequest(this.add(record.key, record.ticket), payloadLength > 0 ? payload : undefined);
    const entry = this.entries.get(record.key);
    if (!entry) return;
    if (record.kind === undefined) this.addReply(entry, record, extent);
    else if (record.kind === "process") entry.leaders.push(record.leader);
    else if (record.kind === "delivered") this.deliver(entry, record.upTo);
    else if (record.kind === "summary") this.memory.summarise(entry.ticket.remembered?.name ?? "", record.text);
    else if (record.kind === "started") this.markStarted(entry);
    else if (record.kind === "refused") {
      this.cutFrom(entry, entry.delivered);
      this.markStarted(entry);
    }
  }

  add(key: number, ticket: Ticket): JournalEntry {
    const entry = new JournalEntry(key, ticket);
    this.entries.set(key, entry);
    this.nextKey = Math.max(this.nextKey, key + 1);
    const name = ticket.remembered?.name;
    if (name !== undefined) this.byName.set(name, (this.byName.get(name) ?? new Set<JournalEntry>()).add(entry));
    return entry;
  }

  markStarted(entry: JournalEntry): void {
    entry.started = true;
    this.placeRequest(entry, undefined);
  }

  /** The action will never start, or start again. */
  settle(entry: JournalEntry, ending: Ending): void {
    this.markStarted(entry);
    if (entry.ticket.remembered) this.memory.ended(entry.ticket.remembered, ending);
  }

  /** After recovery: what follows a lost reply must not be sent as if the output were whole. */
  cutAtHoles(): void {
    for (const entry of this.entries.values()) {
      const hole = entry.pending.indexOf(HOLE);
      if (hole >= 0) this.cutFrom(entry, entry.delivered + hole / 2);
    }
  }

  /** Requests move with it, except from a segment that holds `stayBytes` of them: many would be copied again and again. */
  snapshot(stayBytes = Number.POSITIVE_INFINITY): SnapshotRecord {
    const stays = ({ position }: Extent): boolean => (this.requestBytesIn.get(segmentOf(position)) ?? 0) >= stayBytes;
    const entries = [...this.entries.values()].map(
      ({ key, ticket, started, leaders, delivered, next, ended, request }): EntrySnapshot => ({
        key,
        ticket,
        started,
        leaders,
        delivered,
        next,
        ended,
        ...(request && stays(request) ? { requestBytes: 0, request } : { requestBytes: request?.length ?? 0 }),
      }),
    );
    const { journalId: journal, terms, folder, nextKey } = this;
    return {
      kind: "snapshot",
      format: JOURNAL_FORMAT,
      journal,
      terms,
      folder,
      nextKey,
      entries,
      memory: this.memory.snapshot(),
    };
  }

  /** The requests that wait have moved into this snapshot's payload. */
  placeRequests(snapshot: SnapshotRecord, payloadPosition: number): void {
    let position = payloadPosition;
    for (const { key, requestBytes, request } of snapshot.entries) {
      const entry = this.entries.get(key);
      if (entry) this.placeRequest(entry, requestBytes > 0 ? { position, length: requestBytes } : request);
      position += requestBytes;
    }
  }

  private placeRequest(entry: JournalEntry, request: Extent | undefined): void {
    if (entry.request) tally(this.requestBytesIn, entry.request.position, -entry.request.length);
    if (request) tally(this.requestBytesIn, request.position, request.length);
    entry.request = request;
  }

  private restore(snapshot: SnapshotRecord): void {
    this.terms = snapshot.terms ?? [];
    this.folder = snapshot.folder;
    this.journalId = snapshot.journal;
    this.nextKey = snapshot.nextKey;
    this.memory = new RecentActions(snapshot.memory);
    const kept = new Set(snapshot.entries.map(({ key }) => key));
    for (const entry of this.entries.values()) if (!kept.has(entry.key)) this.drop(entry);
    for (const { key, ticket, started, leaders, delivered, next, ended } of snapshot.entries) {
      const entry = this.entries.get(key) ?? this.add(key, ticket);
      this.release(entry, delivered - entry.delivered);
      entry.delivered = delivered;
      // The segment that recorded a refusal may have been reclaimed since.
      this.cutFrom(entry, next);
      while (entry.next < next) entry.pending.push(HOLE, 0);
      Object.assign(entry, { started, leaders, ended });
    }
  }

  private addReply(entry: JournalEntry, { seq, type }: ReplyRecord, { position, length }: Extent): void {
    if (seq !== entry.next || entry.ended) return;
    entry.pending.push(position, length);
    this.pin(position, length, 1);
    if (type === "append") return;
    entry.ended = true;
    entry.succeeded = type === "done";
    this.settle(entry, type);
  }

  private deliver(entry: JournalEntry, upTo: number): void {
    // One more than was written is an unsaved final.
    if (upTo >= entry.next + (entry.ended ? 0 : 1)) this.drop(entry);
    else this.release(entry, upTo - entry.delivered);
    entry.delivered = upTo;
  }

  private drop(entry: JournalEntry): void {
    this.release(entry, entry.pending.length / 2);
    this.placeRequest(entry, undefined);
    this.entries.delete(entry.key);
    const name = entry.ticket.remembered?.name ?? "";
    const namesakes = this.byName.get(name);
    if (namesakes?.delete(entry) && namesakes.size === 0) this.byName.delete(name);
  }

  private release(entry: JournalEntry, count: number): void {
    this.unpin(entry.pending.splice(0, Math.max(0, count) * 2));
  }

  private cutFrom(entry: JournalEntry, seq: number): void {
    this.unpin(entry.pending.splice((seq - entry.delivered) * 2));
    entry.ended = false;
  }

  private unpin(released: number[]): void {
    for (let index = 0; index < released.length; index += 2)
      this.pin(released[index] ?? 0, released[index + 1] ?? 0, -1);
  }

  private pin(position: number, length: number, change: 1 | -1): void {
    if (position === HOLE) return;
    tally(this.pinned, position, change);
    this.spooledBytes += change * Math.max(length, MIN_REPLY_WEIGHT);
  }
}
