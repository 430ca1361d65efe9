import PQueue from "p-queue";
import type { ReviewDecision } from "../protocol/actions/control.ts";
import { ActionError } from "../protocol/errors.ts";
import type { Withdrawal } from "../protocol/extended.ts";
import { KiB } from "../protocol/limits.ts";
import type { Action } from "../runner/action.ts";
import { released } from "../system/heap.ts";
import { giveWayTo } from "../system/process/rests.ts";
import type { CheckedRequest } from "./admit.ts";
import { finish, writeFinal } from "./finish.ts";
import { Job, type JobServices } from "./job.ts";
import type { JournalEntry } from "./journal/ledger.ts";

export interface DispatchServices extends Omit<JobServices, "slots" | "others" | "onState"> {
  /** An action needs the new code. It stays in the journal, for the next start. */
  onUpgrade(): void;
  onStart(entry: JournalEntry): void;
  onCrash(error: unknown): void;
  /** The agent holds less than before. */
  onRoom(): void;
}

const LARGE_BYTES = 256 * KiB;
const LARGE_HOLD_MS = 1000;

/** Jobs, and the size of their requests. */
export class Backlog {
  readonly jobs = new Set<Job>();
  bytes = 0;

  set(job: Job, isIn: boolean): void {
    if (this.jobs.has(job) === isIn) return;
    this.jobs[isIn ? "add" : "delete"](job);
    this.bytes += isIn ? job.request.bytes : -job.request.bytes;
  }
}

/** Runs the accepted actions, side by side, and lets them be cancelled and reviewed. */
export class Dispatcher {
  readonly jobs = new Map<JournalEntry, Job>();
  /** Those that wait for dependencies. */
  readonly blocked = new Backlog();
  /** Those that wait for a slot, and large ones that have just started. */
  readonly ready = new Backlog();
  /** Those that run and need no slot. */
  readonly slotless = new Backlog();
  /** The studio had these stopped ahead of the `cancel` that names them. */
  private readonly cancelledEarly = new Set<string>();
  private readonly services: DispatchServices & JobServices;
  private readonly largeHolds = new WeakMap<Job, NodeJS.Timeout>();
  private readonly refusedBefore = new WeakSet<JournalEntry>();

  constructor(services: DispatchServices) {
    const others = { cancel: (target: string) => this.cancel(target), review: this.review.bind(this) };
    const slots = new PQueue({ concurrency: services.concurrency });
    this.services = { ...services, slots, others, onState: (job) => this.count(job) };
  }

  get running(): number {
    return this.services.slots.pending;
  }

  dispatch(entry: JournalEntry, request: CheckedRequest): void {
    giveWayTo("action");
    const job = new Job(entry, request, this.services);
    this.jobs.set(entry, job);
    this.count(job);
    this.services.lease.watch();
    this.run(job).catch(this.services.onCrash);
  }

  /** Keeps an action from starting, because the studio no longer wants it. */
  withdraw(entry: JournalEntry | undefined, id: string, { code, error_message, ended }: Withdrawal): void {
    const job = entry && this.jobs.get(entry);
    if (code === "cancelled" && !ended) this.cancelledEarly.add(id);
    if (job && (ended || !job.hasStarted)) job.runner.stop(new ActionError(code, error_message));
  }

  refuse(entry: JournalEntry, error: ActionError): void {
    finish(entry, { error }, this.services);
  }

  /** The studio will never take the entry's next reply. */
  replyRefused(entry: JournalEntry, reason: string): void {
    const { journal, log } = this.services;
    log.warn({ id: entry.ticket.id, reason }, "The studio refused a reply for good");
    const error = new ActionError(
      "io_error",
      `The studio refused a reply of this action, so the rest is lost. ${reason}`,
    );
    const job = this.jobs.get(entry);
    if (job) job.loseOutput(error);
    // It does not even take the error, so there is no more to say.
    else if (this.refusedBefore.has(entry)) journal.delivered(entry, entry.next + 1);
    else writeFinal(entry, { error }, this.services);
    this.refusedBefore.add(entry);
  }

  private async run(job: Job): Promise<void> {
    const { entry, request } = job;
    const outcome = await this.load(request)
      .then((action) => action && job.run(action))
      .catch((thrown: unknown) => job.runner.failure(thrown));
    this.jobs.delete(entry);
    this.count(job);
    // A reply with no duration says that the action never started.
    if (outcome && job.startedAt !== undefined && !request.action.urgent)
      outcome.duration_ms ??= Math.round(performance.now() - job.startedAt);
    if (outcome) finish(entry, outcome, this.services, job);
    else this.services.onUpgrade();
    released(request.bytes + (outcome?.body?.length ?? 0));
  }

  private count(job: Job): void {
    const state = this.jobs.has(job.entry) ? job.state : undefined;
    // A large request holds others back as it starts, to bound memory, but not for as long as it may run.
    const isLarge = state === "running" && job.request.bytes > LARGE_BYTES;
    if (isLarge) this.largeHolds.set(job, setTimeout(() => this.endHold(job), LARGE_HOLD_MS).unref());
    else clearTimeout(this.largeHolds.get(job));
    if (state === "running") this.services.onStart(job.entry);
    this.slotless.set(job, state === "running" && job.request.action.slotless === true);
    this.blocked.set(job, state === "blocked");
    this.ready.set(job, state === "queued" || isLarge);
    if (state !== "queued") this.services.onRoom();
  }

  private endHold(job: Job): void {
    this.ready.set(job, false);
    this.services.onRoom();
  }

  /** Undefined where the code went with an upgrade. */
  private load({ action }: CheckedRequest): Promise<Action | undefined> {
    const { loadAction, wasUpgraded } = this.services;
    return loadAction(action).catch((error: unknown) => (wasUpgraded() ? undefined : Promise.reject(error)));
  }

  private cancel(target: string): void {
    const jobs = [...this.jobs.values()].filter(({ id }) => id === target);
    if (!this.cancelledEarly.delete(target) && jobs.length === 0)
      throw new ActionError("not_found", `The target "${target}" is not running or waiting here: it may have ended.`);
    for (const job of jobs)
      job.runner.stop(
        new ActionError("cancelled", `The action was cancelled${job.hasStarted ? "" : " before it started"}.`),
      );
  }

  private review(target: string, proposal: string, decision: ReviewDecision): void {
    const job = [...this.jobs.values()].find(({ id, review }) => id === target && review?.proposal === proposal);
    if (!job)
      throw new ActionError(
        "not_found",
        `The target "${target}" is not waiting for a review of that proposal: answer its latest one.`,
      );
    job.review?.decide(decision);
    job.review = undefined;
  }
}
