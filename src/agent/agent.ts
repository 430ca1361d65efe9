import { availableParallelism, hostname, loadavg } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ActionError, messageOf, SetupError } from "../protocol/errors.ts";
import type { Machine } from "../protocol/extended.ts";
import type { AgentHealth } from "../protocol/health.ts";
import { VERSION } from "../protocol/version.ts";
import { Delivery } from "./deliver.ts";
import { Dependencies } from "./dependencies.ts";
import { Dispatcher } from "./dispatch.ts";
import { Intake } from "./intake.ts";
import type { Job } from "./job.ts";
import { Journal } from "./journal/journal.ts";
import { shortDigest } from "./journal/memory.ts";
import { Lease } from "./lease.ts";
import { JournalFolder } from "./lock.ts";
import type { AgentOptions } from "./options.ts";
import { Outage } from "./outage.ts";
import { Poller } from "./poll.ts";
import { Starts } from "./starts.ts";

/** After a cancel: time for KILL to follow TERM, and for the last replies. */
const AFTER_CANCEL_MS = { ending: 15_000, delivering: 3000 };

export type StopCause = "request" | "upgrade" | "failure";

/** Wires poll, intake, journal, dispatch and delivery together, and owns their start and their drain. */
export class Agent {
  private stoppedBy: StopCause = "request";
  private readonly host = hostname();
  private readonly cores = availableParallelism();
  private readonly lease: Lease;
  private readonly outage: Outage;
  private readonly delivery: Delivery;
  private readonly dispatcher: Dispatcher;
  private readonly intake: Intake;
  private readonly poller: Poller;
  private readonly stopRequested = new AbortController();
  private polling = true;
  private cancelAt = Number.POSITIVE_INFINITY;

  static async open(options: AgentOptions): Promise<Agent> {
    const { session, workspace, spoolLimit, log } = options;
    // A session id is opaque text, and a file system may ignore letter case.
    const folder = join(workspace.stateDir, "journal", Buffer.from(shortDigest(session), "base64url").toString("hex"));
    const held = await JournalFolder.take(folder).catch((error: unknown) => {
      throw new SetupError(
        `The state folder ${workspace.stateDir} cannot be used (${messageOf(error)}): choose another with --state-dir.`,
      );
    });
    if (!held)
      throw new SetupError(
        `An agent for "${session}" already runs with the state folder ${workspace.stateDir}: stop that one first.`,
      );
    const onDeleted = (): void => {
      log.warn(`The state folder ${workspace.stateDir} was deleted, and is made anew`);
      held.makeAgain((error) => agent.fail(error));
    };
    const agent = new Agent(options, await new Journal({ folder, spoolLimit, log, onDeleted }).open(), held);
    return agent;
  }

  private constructor(
    private readonly options: AgentOptions,
    private readonly journal: Journal,
    private readonly folder: JournalFolder,
  ) {
    const { transports, log } = options;
    this.outage = new Outage(log);
    this.lease = new Lease({
      isNeeded: () => this.poller.isDeciding || this.dispatcher.blocked.jobs.size + this.dispatcher.ready.jobs.size > 0,
      onLapse: () => this.poller.refresh(),
    });
    this.delivery = new Delivery(journal, transports, this.outage, {
      caughtUp: (entry) => this.dispatcher.jobs.get(entry)?.runner.output.flush(),
      refused: (entry, reason) => this.dispatcher.replyRefused(entry, reason),
    });
    this.dispatcher = new Dispatcher({
      ...options,
      journal,
      delivery: this.delivery,
      dependencies: new Dependencies(journal.ledger),
      lease: this.lease,
      starts: new Starts(() => this.poller.roundTripMs),
      onRoom: () => this.poller.refresh(),
      onStart: (entry) => transports.of(entry.ticket).keepsQueue && this.poller.noteStart(entry),
      onCrash: (error) => this.fail(error),
      onUpgrade: () => {
        log.warn("koksmat's files have changed, as in an upgrade; the next start runs what waits");
        this.stoppedBy = "upgrade";
        this.drain();
      },
    });
    this.intake = new Intake(options, transports, journal, this.dispatcher);
    const onBack = (): void => this.delivery.wake();
    this.poller = new Poller({
      transports,
      intake: this.intake,
      journal,
      lease: this.lease,
      outage: this.outage,
      machine: () => this.machine(),
      inventory: () => this.intake.inventory(),
      onHolding: (holding) => this.delivery.setHolding(holding),
      onBack,
    });
  }

  /** Resolves once it has drained. */
  async run(): Promise<StopCause> {
    // The processes that a copy of a journal names belong to the original.
    if (!this.journal.isCopy) await this.intake.endOrphans();
    await this.options.restoreFiles();
    await this.intake.resume(this.delivery);
    // A stop that is too short for the clocks to show.
    const onContinue = (): void => this.lease.lapse();
    if (process.platform !== "win32") process.on("SIGCONT", onContinue);
    this.poller.run().catch((error: unknown) => {
      this.polling = false;
      this.lease.lapse();
      this.fail(error);
    });
    const { signal } = this.stopRequested;
    if (!signal.aborted) await new Promise((stop) => signal.addEventListener("abort", stop));
    await this.finishWork();
    await this.poller.stop();
    const left = this.journal.ledger.entries.size;
    if (left > 0)
      this.options.log.warn({ actions: left }, "Some actions stay in the journal, and the next start takes them up");
    await this.journal.close();
    this.folder.release();
    process.off("SIGCONT", onContinue);
    return this.stoppedBy;
  }

  /** Takes no more work, finishes what it has taken, and delivers it. */
  drain(): void {
    this.cancelAt = Math.min(this.cancelAt, performance.now() + this.options.drainTimeoutMs);
    this.intake.stopping = true;
    this.stopRequested.abort();
    this.poller.refresh();
    this.delivery.wake();
  }

  /** Ends a drain now, by cancelling what is left. */
  cancel(): void {
    this.cancelAt = 0;
    this.drain();
  }

  health(): AgentHealth {
    const { running, jobs, slotless } = this.dispatcher;
    return {
      lastPollAttemptAt: this.poller.lastAttemptAt,
      lastPollAnswerAt: this.poller.lastAnswerAt,
      studioFailing: this.outage.ongoing,
      journalHealthy: !this.journal.fault,
      stopping: this.intake.stopping,
      running,
      waiting: Math.max(0, jobs.size - running - slotless.jobs.size),
      spooledBytes: this.journal.ledger.spooledBytes,
    };
  }

  private fail(error: unknown): void {
    const stack = error instanceof Error ? error.stack : undefined;
    this.options.log.error({ stack }, `The agent has failed, and stops once what runs has ended: ${messageOf(error)}`);
    this.stoppedBy = "failure";
    this.drain();
  }

  /** One that lacks a dependency, or a studio to ask, cannot get it any more and waits for the next start. */
  private mayStillRun(job: Job): boolean {
    const noAnswerComes = this.outage.ongoing || !this.polling;
    return job.hasStarted || (job.state === "queued" && !(job.lacksLease && noAnswerComes));
  }

  private async finishWork(): Promise<void> {
    const active = (): Job[] => [...this.dispatcher.jobs.values()].filter((job) => this.mayStillRun(job));
    const undelivered = (): boolean =>
      this.journal.ledger.spooledBytes > 0 || [...this.journal.ledger.entries.values()].some((it) => it.unsavedFinal);
    const cancelled = new ActionError("cancelled", "The action was cancelled because its agent was stopped.");
    const interrupted = new ActionError("interrupted", "The agent was stopped.");
    while ((active().length > 0 || undelivered()) && performance.now() < this.cancelAt) {
      for (const job of active()) if (job.endsAtDrain) job.runner.stop(interrupted);
      // With no poll open, no review can come.
      if (!this.options.transports.current.keepsQueue)
        for (const job of active()) if (job.review) job.runner.stop(cancelled);
      await sleep(20);
    }
    for (const job of active()) job.runner.stop(job.request.action.group === "live" ? interrupted : cancelled);
    await until(() => active().length === 0, AFTER_CANCEL_MS.ending);
    await until(() => !undelivered(), AFTER_CANCEL_MS.delivering);
  }

  private machine(): Machine {
    const { running, waiting, stopping } = this.health();
    const { workspace, labels, concurrency, verifySignature } = this.options;
    return {
      journal: this.journal.ledger.journalId,
      boot: this.poller.boot,
      host: this.host,
      platform: `${process.platform}-${process.arch}`,
      code_page: this.options.codePage,
      version: VERSION,
      root: workspace.root,
      labels,
      concurrency,
      signed_only: verifySignature !== undefined,
      has_model: this.options.hasModel,
      channels: true,
      running,
      waiting,
      slotless: this.dispatcher.slotless.jobs.size,
      load: Math.round(((loadavg()[0] ?? 0) / this.cores) * 100) / 100,
      draining: stopping,
    };
  }
}

async function until(holds: () => boolean, limitMs: number): Promise<void> {
  for (const deadline = performance.now() + limitMs; !holds() && performance.now() < deadline; ) await sleep(20);
}
