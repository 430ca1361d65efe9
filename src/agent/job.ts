import { randomUUID } from "node:crypto";
import type PQueue from "p-queue";
import { fieldsOf } from "../protocol/action-fields.ts";
import type { ReviewDecision } from "../protocol/actions/control.ts";
import { isLive } from "../protocol/catalogue.ts";
import { CLIENT_GONE_MS } from "../protocol/channel/frames.ts";
import type { Line } from "../protocol/channel/line.ts";
import { ActionError } from "../protocol/errors.ts";
import { MAX_REVIEW_HOURS } from "../protocol/limits.ts";
import type { Review, UnnumberedReply } from "../protocol/reply.ts";
import { type JsonObject, parseFields } from "../protocol/request.ts";
import type { Action, ActionContext, Outcome } from "../runner/action.ts";
import { Runner } from "../runner/runner.ts";
import { type CheckedRequest, parseRequest } from "./admit.ts";
import type { Delivery } from "./deliver.ts";
import type { Dependencies } from "./dependencies.ts";
import type { Journal } from "./journal/journal.ts";
import type { JournalEntry } from "./journal/ledger.ts";
import type { Lease } from "./lease.ts";
import { openLine, sealFor } from "./open-line.ts";
import type { AgentOptions } from "./options.ts";
import type { Starts } from "./starts.ts";
import type { Transport } from "./transport/transport.ts";

export interface JobServices extends AgentOptions {
  journal: Journal;
  delivery: Delivery;
  dependencies: Dependencies;
  lease: Lease;
  slots: PQueue;
  starts: Starts;
  others: ActionContext["others"];
  onState(job: Job): void;
}

/** The classic wire takes a request for each reply, so this many are a few seconds of delay. */
const MIN_CROWD = 50;

/** `blocked` waits for dependencies and `queued` for a slot or the lease; `idle` has started, and waits without a slot. */
type State = "blocked" | "queued" | "running" | "idle";

/** The start of the mark that the entry's processes carry. */
export function markOf(journal: Journal, entry: JournalEntry): string {
  return `${journal.ledger.journalId}.${entry.key}.`;
}

/** One accepted action, from its wait for dependencies and a slot to its outcome. */
export class Job {
  state: State = "queued";
  review: { proposal: string; decide(decision: ReviewDecision): void } | undefined;
  /** Set once a piece of output could not be kept. Nothing after it is, so that what did arrive has no gap. */
  outputLost: ActionError | undefined;
  readonly id: string;
  readonly runner: Runner;
  readonly transport: Transport;
  startedAt: number | undefined;
  private line: Line | undefined;
  private releaseSlot: (() => void) | undefined;

  constructor(
    readonly entry: JournalEntry,
    readonly request: CheckedRequest,
    private readonly services: JobServices,
  ) {
    this.id = entry.ticket.id ?? randomUUID();
    if (request.common.task_dependencies.length > 0) this.state = "blocked";
    this.transport = services.transports.of(entry.ticket);
    const { journal, workspace, commands, others, allowedForwards } = services;
    this.runner = new Runner({
      context: {
        id: this.id,
        sender: entry.ticket.sender,
        signerKey: entry.ticket.signerKey,
        workspace,
        commands,
        others,
        allowedForwards,
        secrets: request.secrets,
        withoutSlot: this.withoutSlot,
        openLine: () => this.openLine(),
      },
      limits: this.transport.limits,
      tracking: { mark: markOf(journal, entry), onStart: (leader) => journal.noteProcess(entry, leader) },
      crowded: () => entry.pending.length >= Math.max(MIN_CROWD, this.transport.limits.repliesPerRequest),
      idle: () => entry.pending.length === 0,
      append: (stream, payload, wait) =>
        this.append({ header: { type: "append", stream, ...(wait && { waiting_for_model: wait }) }, payload }),
      whenRoom: () => (this.outputLost ? undefined : journal.whenRoom()),
      ask: (review) => this.ask(review),
    });
  }

  get hasStarted(): boolean {
    return this.state === "running" || this.state === "idle";
  }

  /** Only a studio that keeps a queue can be asked whether an action is still wanted. */
  get lacksLease(): boolean {
    return this.transport.keepsQueue && !this.request.action.leaseless && !this.services.lease.holds;
  }

  /** It would not end by itself, or only for a client that is gone. */
  get endsAtDrain(): boolean {
    const { slotless = false, name } = this.request.action;
    return slotless || (isLive(name) && (this.line?.silentMs ?? 0) >= CLIENT_GONE_MS);
  }

  loseOutput(reason: ActionError): void {
    this.outputLost ??= reason;
    this.runner.stop(reason);
  }

  async run(action: Action): Promise<Outcome> {
    const { journal, dependencies, slots } = this.services;
    const { timeout, task_dependencies: needed } = this.request.common;
    const { signal } = this.runner;
    const { urgent } = this.request.action;
    if (needed.length > 0 || slots.pending >= slots.concurrency) this.leaveToJournal(action);
    const results = needed.length > 0 ? await dependencies.wait(this.id, needed, timeout * 1000, signal) : [];
    this.enter("queued");
    try {
      if (!urgent) {
        await this.awaitLease();
        if (!this.request.action.slotless) await this.takeSlot();
        await this.runner.unlessStopped(journal.whenRoom());
        await this.awaitLease();
      }
      const fields = this.fields();
      const input = parseFields(action.input, fields);
      if (!urgent) await journal.start(this.entry).then(() => this.services.starts.turn());
      // The process may have stood still in that sync. Nothing is awaited between this look and the action.
      while (this.lacksLease) await this.awaitLease();
      signal.throwIfAborted();
      this.enter("running");
      this.startedAt = performance.now();
      const description = fields.task_description as string | undefined;
      return await this.runner.run(action, input, { timeout, description, dependencies: results });
    } finally {
      this.line?.close();
      this.releaseSlot?.();
    }
  }

  private openLine(): Line {
    const { session, verifySignature } = this.services;
    if (this.line) return this.line;
    const line = openLine(
      this.transport.link,
      { session, id: this.id },
      verifySignature && sealFor(this.request.common.channel_key),
    );
    // Whatever the action makes of a broken channel, it must not go on after input was tampered with.
    line.signal.addEventListener(
      "abort",
      () => line.signal.reason?.code === "denied" && this.runner.stop(line.signal.reason),
    );
    this.line = line;
    return line;
  }

  private enter(state: State): void {
    this.state = state;
    this.services.onState(this);
  }

  /** Frees the request while it waits. A wrong one fails now, and not after its wait. */
  private leaveToJournal(action: Action): void {
    parseFields(action.input, this.request.fields);
    if (!this.entry.request) return;
    this.request.fields = undefined;
    this.request.common.task_description = undefined;
  }

  private fields(): JsonObject {
    const { request } = this.entry;
    return (
      this.request.fields ?? fieldsOf(parseRequest(request ? this.services.journal.read(request) : new Uint8Array()))
    );
  }

  private async awaitLease(): Promise<void> {
    if (this.lacksLease) await this.runner.unlessStopped(this.services.lease.renewed());
  }

  private append({ header, payload }: UnnumberedReply): void {
    if (this.outputLost) return;
    try {
      this.services.journal.append(this.entry, header, payload);
      this.services.delivery.notify(this.entry);
    } catch (error) {
      this.loseOutput(error as ActionError);
    }
  }

  private ask(review: Review): Promise<ReviewDecision> {
    const question: UnnumberedReply = {
      header: { type: "append", stream: "log", review },
      payload: Buffer.from(
        `Waiting for a review of proposal ${review.proposal}, for up to ${MAX_REVIEW_HOURS} hours.\n`,
      ),
    };
    if (!this.transport.fits(question, this.entry.ticket.replyTo)) {
      throw new ActionError(
        "output_too_large",
        "The proposal is too large to send for review: ask for a smaller change.",
      );
    }
    const decision = new Promise<ReviewDecision>((decide) => {
      this.review = { proposal: review.proposal, decide };
    });
    this.append(question);
    return this.runner.unlessStopped(decision).finally(() => {
      this.review = undefined;
    });
  }

  private readonly withoutSlot = async <T>(waiting: Promise<T>): Promise<T> => {
    this.releaseSlot?.();
    this.state = "idle";
    const value = await waiting;
    // A stopped job goes on without a slot, since the value may be a lock that it must give back.
    await this.takeSlot(1).catch(() => {});
    this.state = "running";
    return value;
  };

  private takeSlot(priority = 0): Promise<void> {
    // The queue's own `signal` would free the slot of a stopped job while its processes are still ending.
    const released = new Promise<void>((release) => {
      this.releaseSlot = release;
    });
    return this.runner.unlessStopped(
      new Promise<void>((taken) => {
        const hold = (): Promise<void> => {
          taken();
          return released;
        };
        void this.services.slots.add(hold, { priority });
      }),
    );
  }
}
