import { isUrgent } from "../../protocol/catalogue.ts";
import type { Handout, Inventory } from "../../protocol/extended.ts";
import { MAX_ACTIONS_PER_POLL, MiB } from "../../protocol/limits.ts";
import { MAX_HANDOUT_BYTES } from "../limits.ts";
import { isListed, type Presence, type StoredAction } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { endAbandoned } from "./abandoned.ts";
import { Acknowledgements } from "./acknowledgements.ts";
import { EXPIRED } from "./endings.ts";
import { checkInventory } from "./inventory.ts";
import { type Claimant, claimSession, journalOf, noteConflict, noteGoodbye, noteHangUp } from "./presence.ts";
import type { Queue, Taker } from "./queue.ts";
import { Wakeup } from "./wakeup.ts";

export interface Poll extends Claimant {
  take: "all" | "urgent" | "none";
  ack: string[];
  started?: string[];
  inventory?: Inventory;
  /** The credential that opened the poll has not been revoked since. */
  isAllowed(): Promise<boolean>;
  /** Sends part of the answer, if it can, so that the poll stays open and no action waits for the agent's next one. */
  sendPart?(part: PollAnswer): boolean;
}

/** What an open poll has sent already. */
interface Sent {
  ids: Set<string>;
  bytes: number;
}

/** An agent acknowledges all of them in its next poll. */
const MAX_ACTIONS_IN_PARTS = 500;
const MAX_BYTES_IN_PARTS = 4 * MiB;

export interface HandedAction {
  header: Handout;
  /** The request. It is empty where the agent has it already and must drop it, or must first send its inventory. */
  payload: Uint8Array;
}

export interface PollAnswer {
  handed: HandedAction[];
  /** After how long the studio last made sure that this poll holds the session. */
  heldMs: number;
}

function takerFor(poll: Poll): Taker {
  return { journal: journalOf(poll), grant: poll.progress };
}

/** Holds agents' polls, and hands actions out to them. */
export class Polls {
  private readonly acknowledgements: Acknowledgements;
  /** The polls that have found nothing and wait. */
  private readonly idle = new Map<string, Poll>();

  constructor(
    private readonly store: Store,
    private readonly queue: Queue,
    private readonly queueExpiry: number,
  ) {
    this.acknowledgements = new Acknowledgements(store);
  }

  readonly takerOf = async ({ session, name }: StoredAction): Promise<Taker | undefined> => {
    const poll = this.idle.get(session);
    const suits = poll?.machine && !poll.signal.aborted && (poll.take === "all" || isUrgent(name));
    return suits && (await poll.isAllowed()) ? takerFor(poll) : undefined;
  };

  async answer(poll: Poll): Promise<PollAnswer> {
    const { session, signal } = poll;
    const began = performance.now();
    const heldMs = (): number => Math.round(performance.now() - began);
    // An inventory says more, and is judged by what had been acknowledged before it.
    if (!poll.inventory) await this.acknowledgements.add(poll, poll.ack, poll.started);
    if (poll.take === "none") return noteGoodbye(this.store, poll).then(() => ({ handed: [], heldMs: 0 }));
    const deadline = Date.now() + poll.holdMs;
    const { presence, previous } = await claimSession(this.store, poll);
    const { poll: name = "", polls } = presence;
    const withdrawn = await this.takeStock(poll, previous);
    const sent: Sent = { ids: new Set(), bytes: 0 };
    let noticed = false;
    const wakeup = new Wakeup((watcher) => this.store.watchSession(session, watcher), signal);
    try {
      while (!signal.aborted) {
        const lookedAfter = heldMs();
        const presence = await this.store.presence(session);
        if (presence?.poll !== name) break;
        // Classic agents cannot be told apart, so neither is refused. But one alone never has two polls open.
        if (!poll.machine && presence.polls !== polls && !noticed) {
          noticed = true;
          await noteConflict(this.store, poll);
        }
        const handed = [...withdrawn.splice(0), ...(await this.handOut(poll, sent))];
        if (handed.length > 0) {
          const answer = { handed, heldMs: lookedAfter };
          for (const { header } of handed) sent.ids.add(header.id);
          for (const { payload } of handed) sent.bytes += payload.length;
          const hasRoom = sent.ids.size < MAX_ACTIONS_IN_PARTS && sent.bytes < MAX_BYTES_IN_PARTS;
          if (hasRoom && Date.now() < deadline && poll.sendPart?.(answer)) continue;
          return answer;
        }
        this.idle.set(session, poll);
        const woken = await wakeup.next(deadline - Date.now());
        if (this.idle.get(session) === poll) this.idle.delete(session);
        if (!woken || Date.now() >= deadline) break;
      }
      if (signal.aborted) await noteHangUp(this.store, session, name);
      return { handed: withdrawn, heldMs: heldMs() };
    } finally {
      wakeup.close();
    }
  }

  close(): Promise<void> {
    return this.acknowledgements.flush();
  }

  /** Ends what this agent will never report on, and gives what it must not start. */
  private async takeStock(poll: Poll, previous: Presence | undefined): Promise<HandedAction[]> {
    const { store, queueExpiry } = this;
    const { session, machine, progress, inventory } = poll;
    const isCheck = machine && progress && inventory;
    if (!isCheck && previous?.journal === journalOf(poll)) return [];
    await this.acknowledgements.flush();
    const withdrawn = isCheck
      ? await checkInventory(store, { session, machine, progress, inventory, previous, queueExpiry })
      : await endAbandoned(store, Infinity, Date.now(), session).then(() => []);
    await this.queue.failDependants(session);
    return withdrawn.map((header) => ({ header, payload: new Uint8Array() }));
  }

  private async handOut(poll: Poll, sent: Sent): Promise<HandedAction[]> {
    for (;;) {
      const chosen = await this.choose(poll, sent);
      if (chosen.length === 0 || poll.signal.aborted || !(await poll.isAllowed())) return [];
      const marked = await Promise.all(chosen.map((action) => this.mark(action, poll)));
      const handed = marked.filter((it) => it !== undefined);
      // A cancel or another poll may have got to all of these first, and more may wait behind them.
      if (handed.length > 0 || chosen.every(({ journal }) => journal !== undefined)) return handed;
    }
  }

  private async choose(poll: Poll, sent: Sent): Promise<StoredAction[]> {
    const chosen: StoredAction[] = [];
    const most = poll.machine ? MAX_ACTIONS_PER_POLL : 1;
    let bytes = 0;
    for await (const page of this.store.list(poll.take === "urgent" ? "urgent" : "queue", poll.session)) {
      const expired = new Set(page.filter((it) => it.journal === undefined && !it.held && it.expiresAt <= Date.now()));
      if (expired.size > 0) await this.queue.expire([...expired]);
      for (const action of page) {
        if (expired.has(action) || sent.ids.has(action.id) || !this.isDue(action, poll)) continue;
        const group = poll.take === "urgent" ? [...(await this.unreceivedTarget(action, poll)), action] : [action];
        for (const it of group) bytes += it.requestBytes;
        if (chosen.length > 0 && (chosen.length + group.length > most || bytes > MAX_HANDOUT_BYTES)) return chosen;
        chosen.push(...group.filter((it) => !sent.ids.has(it.id) && !chosen.some(({ id }) => id === it.id)));
      }
    }
    return chosen;
  }

  private isDue(action: StoredAction, poll: Poll): boolean {
    if (action.journal === undefined) return !action.held;
    return action.journal === journalOf(poll) && !this.acknowledgements.has(action);
  }

  /** A `cancel` that overtook a target which was lost on the way would find nothing, and the target would run later. */
  private async unreceivedTarget({ session, target }: StoredAction, poll: Poll): Promise<StoredAction[]> {
    const action = target === undefined ? undefined : await this.store.action({ session, id: target });
    return action?.journal !== undefined && isListed("queue", action) && this.isDue(action, poll) ? [action] : [];
  }

  private async mark(action: StoredAction, poll: Poll): Promise<HandedAction | undefined> {
    const { id, sender, grant } = action;
    if (poll.progress && grant && grant.term !== poll.progress.term)
      return { header: { id, sender, check: true }, payload: new Uint8Array() };
    const taker = takerFor(poll);
    let isOurs = action.journal === taker.journal;
    if (!isOurs) {
      await this.store.updateAction(action, (now) => {
        isOurs = now.journal === undefined && !now.final && !now.held;
        // A classic agent acknowledges nothing and would run a repeat, so it gets each action once.
        return isOurs ? { action: { ...now, ...taker, acknowledged: poll.machine ? undefined : true } } : undefined;
      });
    }
    const payload = isOurs ? await this.store.request(action) : undefined;
    // Only the agent knows whether an earlier answer got through, so it is the one to end the action.
    const withdrawn = action.withdrawn ?? (action.expiresAt <= Date.now() ? EXPIRED : undefined);
    return payload && { header: { id, sender, withdrawn }, payload };
  }
}
