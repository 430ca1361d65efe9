import { isUrgent } from "../protocol/catalogue.ts";
import { ActionError } from "../protocol/errors.ts";
import type { Inventory } from "../protocol/extended.ts";
import { MiB } from "../protocol/limits.ts";
import { endOrphans } from "../system/process/tree.ts";
import { type Admission, type AdmitRules, admit, earlierUse } from "./admit.ts";
import type { Delivery } from "./deliver.ts";
import type { Backlog, Dispatcher } from "./dispatch.ts";
import { markOf } from "./job.ts";
import type { Journal } from "./journal/journal.ts";
import type { JournalEntry } from "./journal/ledger.ts";
import { shortDigest } from "./journal/memory.ts";
import type { Ticket } from "./journal/records.ts";
import type { Incoming } from "./transport/transport.ts";
import type { Transports } from "./transport/transports.ts";

/** From here on a bundled studio is asked to keep further actions in its own queue. */
const FULL = { actions: 1000, bytes: 12 * MiB };
/**
 * Past this, an action is refused. It holds for those that wait for dependencies, and apart from them for those that wait
 * for a slot where the studio has no such queue.
 */
const OVERFULL = { actions: 10_000, bytes: 1024 * MiB };

/** A studio that has the final reply ignores this. One that has lost it, say to an old backup, would wait for ever. */
const ALREADY_RAN = new ActionError(
  "interrupted",
  "This action has already run on this machine and was not run again: send it with a new id.",
);
const ID_TAKEN = new ActionError(
  "invalid_request",
  "The field id names an earlier action with other content: use a new id.",
);

export interface Taken {
  isNew: boolean;
  /** It may be acknowledged once the journal is synced. */
  saved: boolean;
}

/**
 * A sender may send a refused action again, so only the same refusal to the same address is a duplicate.
 * But where the studio keeps the refusal as that id's answer, the action must never run later.
 */
function rememberAsRefused(ticket: Ticket, { code }: ActionError, idIsTaken: boolean, keepsReplies: boolean): void {
  const { remembered, replyTo } = ticket;
  if (!remembered || (keepsReplies && !idIsTaken)) return;
  const fingerprint = shortDigest(remembered.fingerprint + replyTo + code);
  // Dependants must not take this for the end of the action that really has the id.
  const name = idIsTaken || code === "wrong_session" ? fingerprint : remembered.name;
  ticket.remembered = { name, fingerprint, refused: true };
}

/** Takes requests into the journal and on to the dispatcher, each at most once. */
export class Intake {
  stopping = false;

  constructor(
    private readonly rules: AdmitRules,
    private readonly transports: Transports,
    private readonly journal: Journal,
    private readonly dispatcher: Dispatcher,
  ) {}

  get full(): boolean {
    return holds(this.dispatcher.ready, FULL);
  }

  async take(incoming: Incoming): Promise<Taken> {
    const { journal, dispatcher } = this;
    const { id = "", withdrawn } = incoming.handout ?? {};
    if (withdrawn) dispatcher.withdraw(this.entryOf(id), id, withdrawn);
    if (withdrawn && incoming.request.length === 0) return { isNew: true, saved: false };
    const admission = await admit(incoming, this.rules);
    const { ticket } = admission;
    const { keepsReplies } = this.transports.of(ticket);
    const earlier = earlierUse(ticket, journal.ledger);
    const isRepeat = (use: typeof earlier): boolean => use === "open" || (use === "closed" && !keepsReplies);
    const repeat = { isNew: false, saved: !journal.fault };
    if (isRepeat(earlier)) return repeat;

    const clash = earlier === "closed" ? ALREADY_RAN : earlier && admission.claimsId ? ID_TAKEN : undefined;
    const unwanted = withdrawn && new ActionError(withdrawn.code, withdrawn.error_message);
    const verdict = clash ?? unwanted ?? this.unlessBusy(admission);
    if (verdict instanceof ActionError) {
      rememberAsRefused(ticket, verdict, clash !== undefined, keepsReplies);
      if (isRepeat(earlierUse(ticket, journal.ledger))) return repeat;
      const { entry, saved } = journal.accept(ticket);
      dispatcher.refuse(entry, verdict);
      // Something that is no studio can give the same nameless answer for ever.
      return { isNew: saved && ticket.id !== undefined, saved };
    }
    const { entry, saved } = journal.accept(ticket, incoming.request);
    if (journal.fault && !isUrgent(ticket.action)) {
      rememberAsRefused(ticket, journal.fault, false, keepsReplies);
      dispatcher.refuse(entry, journal.fault);
    } else dispatcher.dispatch(entry, verdict);
    return { isNew: saved, saved };
  }

  /** What the journal holds for a bundled studio. */
  inventory(): Pick<Inventory, "waiting" | "started"> {
    const inventory = { waiting: [] as string[], started: [] as string[] };
    for (const entry of this.journal.ledger.entries.values()) {
      const { id = "" } = entry.ticket;
      const job = this.dispatcher.jobs.get(entry);
      if (this.transports.of(entry.ticket).keepsQueue)
        inventory[(job ? job.hasStarted : entry.started) ? "started" : "waiting"].push(id);
    }
    return inventory;
  }

  /** Ends the processes that the last run left behind. Files can be restored only after that. */
  async endOrphans(): Promise<void> {
    const unfinished = [...this.journal.ledger.entries.values()].filter(({ started, ended }) => started && !ended);
    await Promise.all(unfinished.map((entry) => endOrphans(entry.leaders, markOf(this.journal, entry))));
  }

  /** Takes up what the last run left in the journal. */
  async resume(delivery: Delivery): Promise<void> {
    for (const entry of [...this.journal.ledger.entries.values()]) {
      if (entry.ended) delivery.notify(entry);
      else await this.resumeEntry(entry);
    }
  }

  private async resumeEntry(entry: JournalEntry): Promise<void> {
    const { request, ticket } = entry;
    const interrupt = (why: string): void => this.dispatcher.refuse(entry, new ActionError("interrupted", why));
    if (!request)
      return interrupt(
        "The agent stopped before this action ended, and it will not be run again: check what it did, then send it anew.",
      );
    const { wire, id = "", sender } = ticket;
    const handout = sender === undefined ? undefined : { id, sender };
    // Checked again, since the allow-lists and keys may have changed.
    const { verdict } = await admit({ wire, request: this.journal.read(request), handout }, this.rules);
    if (verdict instanceof ActionError) return this.dispatcher.refuse(entry, verdict);
    if (Date.now() - ticket.acceptedAt > verdict.common.timeout * 1000) {
      return interrupt(
        "The agent stopped before this action started, and its time-out has passed since: send it anew.",
      );
    }
    this.dispatcher.dispatch(entry, verdict);
  }

  entryOf(id: string): JournalEntry | undefined {
    // Only an unsigned action of an agent with --trust-key goes by another name, and those start no work.
    return [...(this.journal.ledger.byName.get(shortDigest(id)) ?? [])].find((it) => this.dispatcher.jobs.has(it));
  }

  private unlessBusy({ ticket, verdict }: Admission): Admission["verdict"] {
    if (verdict instanceof ActionError) return verdict;
    const isQueuedHere = !this.transports.of(ticket).keepsQueue && !isUrgent(ticket.action);
    if (isQueuedHere && this.stopping)
      return new ActionError("interrupted", "The agent is stopping, so this action was not run: send it again later.");
    const { memory } = this.journal.ledger;
    const isBlocked = verdict.common.task_dependencies.some((id) => memory.endingOf(shortDigest(id)) === undefined);
    const { blocked, ready } = this.dispatcher;
    if (!(isBlocked ? holds(blocked, OVERFULL) : isQueuedHere && holds(ready, OVERFULL))) return verdict;
    return new ActionError(
      "io_error",
      `Too many actions wait on this agent (the limit is ${OVERFULL.actions}, or ${OVERFULL.bytes / MiB} MiB), so this one was not run: send it again later.`,
    );
  }
}

function holds({ jobs, bytes }: Backlog, limit: typeof FULL): boolean {
  return jobs.size >= limit.actions || bytes >= limit.bytes;
}
