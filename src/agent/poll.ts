import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { StudioError } from "../protocol/errors.ts";
import type { Inventory, Machine, PollRequest } from "../protocol/extended.ts";
import { retry } from "../protocol/retry.ts";
import { released } from "../system/heap.ts";
import type { Intake } from "./intake.ts";
import type { Journal } from "./journal/journal.ts";
import type { JournalEntry } from "./journal/ledger.ts";
import { type Lease, stopwatch } from "./lease.ts";
import type { Outage } from "./outage.ts";
import type { Incoming, PollAnswer } from "./transport/transport.ts";
import type { Transports } from "./transport/transports.ts";

/** An empty answer quicker than this earns a pause, which doubles up to it. */
const INSTANT_MS = 1000;
const FIRST_PAUSE_MS = 25;
/** How long a studio's picture of this machine's load may be out of date. */
const REPORT_AFTER_MS = 1000;
/** An action that was accepted or has started is reported after one to two of these. Most reply sooner, which tells it too. */
const REPORT_ACTION_AFTER_MS = 50;
const GOODBYE_MS = 1000;
/** An answer that took this much longer than two round trips may be out of date. */
const STALE_MS = 300;
const MAX_ROUND_TRIP_MS = 1000;
const [HELD_BY_ANOTHER, HELD_BY_A_CLONE] = [409, 412];

export interface PollServices {
  transports: Transports;
  intake: Intake;
  journal: Journal;
  lease: Lease;
  outage: Outage;
  machine(): Machine;
  inventory(): Pick<Inventory, "waiting" | "started">;
  /** Whether this agent, and no other, holds the session. */
  onHolding(holding: boolean): void;
  /** The studio answers again after an outage. */
  onBack(): void;
}

interface Answered {
  incoming: Incoming[];
  /** Of a check: the lease's lapses before it. */
  lapses: number | undefined;
}

interface OpenPoll {
  request: PollRequest;
  aborter: AbortController;
  elapsedMs(): number;
  /** Set once it has been answered in part. */
  next?: PollAnswer["next"];
}

/** A clone has the same random numbers ahead of it, but not the same clock. */
function uniqueName(): string {
  return `${randomUUID()}.${process.hrtime.bigint().toString(36)}`;
}

/** Keeps exactly one poll open, also while commands run. */
export class Poller {
  /** Epoch milliseconds. Attempts go on through an outage, so they show that the loop lives. */
  lastAttemptAt = Date.now();
  lastAnswerAt: number | undefined;
  /** Names this run of the agent. */
  boot = uniqueName();
  /** The shortest since the last check. */
  roundTripMs = 0;
  private term = { name: "", lapses: -1 };
  /** What is in the journal, and what is also durable there, so that every poll names it until one is answered. */
  private accepted: string[] = [];
  private acks: string[] = [];
  /** The starts that every poll names until one is answered, and those that came since the last poll left. */
  private started: string[] = [];
  private readonly starts = new Set<JournalEntry>();
  private taking = false;
  private serial = 0;
  private open: OpenPoll | undefined;
  private reportTimer: NodeJS.Timeout | undefined;
  private actionTimer: NodeJS.Timeout | undefined;
  private readonly stopper = new AbortController();

  constructor(private readonly services: PollServices) {}

  /** An answer is on its way in that would be out of date after a freeze. */
  get isDeciding(): boolean {
    return this.checking || this.taking;
  }

  private get keepsQueue(): boolean {
    return this.services.transports.current.keepsQueue;
  }

  private get checking(): boolean {
    return this.open?.request.inventory !== undefined && this.keepsQueue;
  }

  async run(): Promise<void> {
    const { intake, outage } = this.services;
    const { signal } = this.stopper;
    const onFailure = (error: Error): void => outage.failed(this, error);
    const attempt = (): Promise<Answered | undefined> => this.pollOnce();
    let pauseMs = FIRST_PAUSE_MS;
    while (!signal.aborted && !(intake.stopping && !this.keepsQueue)) {
      const began = performance.now();
      const busy = await retry(attempt, { signal, onFailure }).then(
        (answered) => !answered || this.takeAll(answered),
        () => false,
      );
      if (busy || performance.now() - began > INSTANT_MS) pauseMs = FIRST_PAUSE_MS;
      else {
        await sleep(pauseMs * (0.5 + Math.random() / 2));
        pauseMs = Math.min(pauseMs * 2, INSTANT_MS);
      }
    }
  }

  /** Call it when the agent's load or state may have changed. */
  refresh(): void {
    if (!this.open || this.checking || !this.keepsQueue) return;
    if (this.open.request.take !== this.take || !this.services.lease.holds) this.open.aborter.abort();
    this.reportTimer ??= setTimeout(() => {
      this.reportTimer = undefined;
      const [told, now] = [this.open?.request.machine, this.services.machine()];
      const same = (["running", "waiting", "slotless", "draining"] as const).every((it) => told?.[it] === now[it]);
      // Until the studio hears what was accepted, it would hand that to this machine's earlier snapshot too.
      if (!same || this.accepted.length > 0) this.giveUpHeldPoll();
    }, REPORT_AFTER_MS).unref();
  }

  noteStart(entry: JournalEntry): void {
    this.starts.add(entry);
    this.reportSoon();
  }

  async stop(): Promise<void> {
    const { transports, outage } = this.services;
    this.stopper.abort();
    this.open?.aborter.abort();
    if (!this.keepsQueue || outage.ongoing) return;
    await this.secureAccepted();
    await transports.poll({ ...this.news(), take: "none" }, AbortSignal.timeout(GOODBYE_MS)).catch(() => {});
  }

  /** What the studio sends while a poll is replaced comes a round trip late, so a run of quick actions must not cause that. */
  private reportSoon(): void {
    if (this.actionTimer) return;
    const before = new Set(this.untold());
    if (before.size === 0) return;
    this.actionTimer = setTimeout(() => {
      this.actionTimer = undefined;
      if (this.untold().some((id) => before.has(id))) this.giveUpHeldPoll();
      else this.reportSoon();
    }, REPORT_ACTION_AFTER_MS).unref();
  }

  private untold(): string[] {
    const { intake } = this.services;
    return [...this.accepted.filter((id) => intake.entryOf(id)?.next === 0), ...this.untoldStarts()];
  }

  /** A reply tells of a start too. */
  private untoldStarts(): string[] {
    return [...this.starts].flatMap(({ next, ticket }) => (next === 0 && ticket.id) || []);
  }

  private giveUpHeldPoll(): void {
    if (!this.checking && this.keepsQueue) this.open?.aborter.abort();
  }

  private get take(): PollRequest["take"] {
    return this.services.intake.stopping || this.services.intake.full ? "urgent" : "all";
  }

  private news(): Omit<PollRequest, "take"> {
    const { machine, journal } = this.services;
    const progress = {
      term: this.term.name,
      serial: ++this.serial,
      nonce: uniqueName(),
      accepted: journal.ledger.nextKey,
    };
    this.started.push(...this.untoldStarts());
    this.starts.clear();
    return { machine: machine(), ack: [...this.acks], started: [...this.started], progress };
  }

  private nextRequest(): PollRequest {
    const { lease, journal, inventory } = this.services;
    if (lease.holds) return { ...this.news(), take: this.take };
    if (this.term.lapses !== lease.lapses) {
      this.term = { name: uniqueName(), lapses: lease.lapses };
      journal.beginTerm(this.term.name);
    }
    const held = { ...inventory(), terms: journal.ledger.terms, away_ms: lease.awayMs };
    // A small answer at once also tells that the studio is there, and that this machine is welcome.
    return { ...this.news(), take: "urgent", hold: false, inventory: held };
  }

  /** Takes one answer, or the next part of one. Undefined for a poll that we gave up ourselves, or that has no more. */
  private async pollOnce(): Promise<Answered | undefined> {
    const { transports, intake, lease, outage, onHolding, onBack } = this.services;
    if (!this.open) await this.secureAccepted();
    if (this.stopper.signal.aborted || (intake.stopping && !this.keepsQueue)) return undefined;
    this.refresh();
    const open = this.open ?? { request: this.nextRequest(), aborter: new AbortController(), elapsedMs: stopwatch() };
    const lapses = open.request.inventory && lease.lapses;
    const goOn = open.next;
    this.open = open;
    this.lastAttemptAt = Date.now();
    lease.watch();
    try {
      const { incoming, heldMs, next } = await (goOn?.() ?? transports.poll(open.request, open.aborter.signal));
      lease.watch();
      if (heldMs !== undefined) this.judgeDelay(Math.abs(open.elapsedMs() - heldMs));
      if (!goOn) [this.acks, this.started] = [[], []];
      open.next = next;
      if (!next) this.open = undefined;
      this.lastAnswerAt = Date.now();
      if (goOn && incoming.length === 0) return undefined;
      onHolding(true);
      if (outage.succeeded(this)) onBack();
      return { incoming, lapses: this.keepsQueue ? lapses : undefined };
    } catch (error) {
      this.open = undefined;
      if (open.aborter.signal.aborted) return undefined;
      const status = error instanceof StudioError ? error.status : undefined;
      if (status === HELD_BY_ANOTHER || status === HELD_BY_A_CLONE) onHolding(false);
      if (status === HELD_BY_A_CLONE) this.boot = uniqueName();
      if (lease.holds) lease.lapse();
      throw error;
    }
  }

  /** A studio with no queue has nothing to acknowledge, and loses what is sent while no poll is open. */
  private async secureAccepted(): Promise<void> {
    const accepted = this.accepted.splice(0);
    if (accepted.length === 0) return;
    await this.services.journal.sync().then(
      () => this.acks.push(...accepted),
      () => {},
    );
  }

  /** The delay is a round trip, and any time for which the answer lay somewhere, as in the socket of a frozen agent. */
  private judgeDelay(delayMs: number): void {
    this.roundTripMs = Math.min(delayMs, this.checking ? MAX_ROUND_TRIP_MS : this.roundTripMs);
    if (delayMs > 2 * this.roundTripMs + STALE_MS && !this.checking) this.services.lease.lapse();
  }

  /** Gives whether there was any news. */
  private async takeAll({ incoming, lapses }: Answered): Promise<boolean> {
    const { intake, lease } = this.services;
    let anyNew = lapses !== undefined;
    this.taking = true;
    for (let item = incoming.shift(); item; item = incoming.shift()) {
      if (item.handout?.check) lease.lapse();
      const taken = item.handout?.check ? { isNew: true, saved: false } : await intake.take(item);
      anyNew ||= taken.isNew;
      released(item.request.length);
      if (item.handout && taken.saved) this.accepted.push(item.handout.id);
    }
    this.taking = false;
    if (lapses !== undefined) lease.renew(lapses);
    if (this.open) this.reportSoon();
    return anyNew || this.open !== undefined;
  }
}
