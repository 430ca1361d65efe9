import { isUrgent } from "../../protocol/catalogue.ts";
import type { Withdrawal } from "../../protocol/extended.ts";
import { HttpError } from "../http/error.ts";
import { type ActionKey, isOrder, POOL, ROLLOUTS, type StoredAction } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { type Appended, append, endedWith, type IncomingReply, withdrawnWith } from "./append.ts";
import { askAgentToCancel } from "./cancel.ts";
import { cancelledBy, EXPIRED, FORSAKEN, lostDependency } from "./endings.ts";
import { newAction, type Submission } from "./new-action.ts";

export interface QueueSettings {
  queueExpiry: number;
  retentionSize: number;
}

/** To whom an action goes. */
export type Taker = Pick<StoredAction, "journal" | "grant">;

const NO_OUTPUT = new Uint8Array();
/** While the store is full, an action may still have this much, so that small ones such as a clean-up can end. */
const OUTPUT_WHEN_FULL = 64 * 1024;
const RECENT_MS = 500;

/** An action's life: it is submitted, and ends by an agent's reply or, if it never left, here. */
export class Queue {
  /** Unfinished actions alone fill the store. */
  full = false;
  readonly counts = { submitted: 0, outputBytes: 0 };
  private latest: StoredAction | undefined;

  constructor(
    private readonly store: Store,
    private readonly settings: QueueSettings,
  ) {}

  /** `takerOf` names a poll that waits for this action, so that one commit can also hand it out. */
  async submit(
    submission: Submission,
    takerOf?: (action: StoredAction) => Promise<Taker | undefined>,
  ): Promise<{ action: StoredAction; created: boolean }> {
    const fresh = newAction(submission, this.settings.queueExpiry);
    const isPlain = fresh.dependencies.length === 0 && fresh.target === undefined;
    if (isPlain && !fresh.held) Object.assign(fresh, await takerOf?.(fresh));
    else if (!fresh.held && (await this.cancelsHere(fresh))) fresh.acknowledged = true;
    let { action, created } = await this.add(fresh, submission.bytes);
    if (fresh.acknowledged) action = (await this.endHere(action, { type: "done" })) ?? action;
    else if (!isPlain && (await this.failIfStranded(action))) {
      await this.failDependants(action.session);
      action = (await this.store.action(action)) ?? action;
    }
    return { action, created };
  }

  /** Gives the action that has this id, which is the earlier one if the content is the same. */
  async add(fresh: StoredAction, bytes: Uint8Array): Promise<{ action: StoredAction; created: boolean }> {
    if (this.full && (isOrder(fresh) || !isUrgent(fresh.name))) {
      throw new HttpError(507, "Unfinished actions fill the studio's store: cancel some, or raise --retention-size.");
    }
    this.latest = fresh;
    const action = await this.store.createAction(fresh, bytes);
    if (action.digest !== fresh.digest) {
      throw new HttpError(409, `The id "${action.id}" belongs to an action with other content: use a new id.`);
    }
    const created = action.position === fresh.position;
    if (created) this.counts.submitted += 1;
    return { action, created };
  }

  /** Another action than this one has just been submitted, so someone may be waiting for a quick answer. */
  hasOthersThan({ id }: ActionKey): boolean {
    return this.latest !== undefined && this.latest.id !== id && Date.now() - this.latest.submittedAt < RECENT_MS;
  }

  async record(key: ActionKey, replies: IncomingReply[]): Promise<Appended["refused"]> {
    const limit = this.full ? OUTPUT_WHEN_FULL : this.settings.retentionSize;
    const unknown = { seq: replies[0]?.header.seq ?? 0, reason: "The studio has handed out no action with this id." };
    let appended: Appended = { refused: unknown };
    const action = await this.store.updateAction(key, (before) => {
      if (before.journal !== undefined) appended = append(before, replies, limit);
      return appended.change;
    });
    for (const { payload } of appended.change?.replies ?? []) this.counts.outputBytes += payload.length;
    if (action?.name === "review" && action.final?.type === "done") await this.closeReview(action);
    return appended.refused;
  }

  async cancel(key: ActionKey, sender: string): Promise<StoredAction | undefined> {
    const action = await this.withdraw(key, sender);
    if (action && !action.final) await askAgentToCancel(this.store, action, sender);
    return action;
  }

  /** As `cancel`, but an action that has started goes on. */
  async withdraw(key: ActionKey, sender: string): Promise<StoredAction | undefined> {
    const action = await this.store.updateAction(key, (it) => withdrawnWith(it, cancelledBy(sender)));
    if (action && action.journal === undefined) await this.failDependants(key.session);
    return action;
  }

  async expire(actions: StoredAction[]): Promise<void> {
    const sessions = new Set<string>();
    const expire = async (action: StoredAction): Promise<void> => {
      if (!action.held) await this.endHere(action, { type: "error", ...EXPIRED });
      else if (await this.isAwaited(action)) return;
      else await this.endHeld(action, FORSAKEN);
      sessions.add(action.session);
    };
    await Promise.all(actions.map(expire));
    for (const session of sessions) await this.failDependants(session);
  }

  /** Whether the rollout or the pool that holds this action may still let it go. */
  async isAwaited({ id, rollout }: StoredAction): Promise<boolean> {
    const order = await this.store.action(rollout ? { session: ROLLOUTS, id: rollout } : { session: POOL, id });
    return order !== undefined && !order.final;
  }

  /** Leaves an action alone once it has been let go. */
  endHeld(key: ActionKey, why: Withdrawal): Promise<StoredAction | undefined> {
    return this.store.updateAction(key, (action) => (action.held ? endedWith(action, why) : undefined));
  }

  /** An agent never hears of an action that ended here, so its dependants would wait there in vain. */
  async failDependants(session?: string): Promise<void> {
    for (let again = true; again; ) {
      again = false;
      for await (const page of this.store.list("dependent", session)) {
        for (const action of page) if (await this.failIfStranded(action)) again = true;
      }
    }
  }

  /** True if the action has now ended here too. */
  private async failIfStranded(action: StoredAction): Promise<boolean> {
    if (action.final || action.started || action.replies > 0) return false;
    const dependencies = await Promise.all(action.dependencies.map((id) => this.store.action({ ...action, id })));
    const lost = dependencies.find((it) => it?.final?.type === "error" && (it.journal === undefined || it.lost));
    if (lost === undefined) return false;
    const after = await this.endHere(action, { type: "error", ...lostDependency(lost.id) });
    if (after === undefined || after.final) return after?.journal === undefined;
    await this.store.updateAction(action, (it) =>
      it.lostDependency
        ? undefined
        : { action: { ...it, lostDependency: lost.id, withdrawn: lostDependency(lost.id) } },
    );
    await askAgentToCancel(this.store, action, action.sender, `cancel-${action.position}`);
    return false;
  }

  /** A `cancel` whose target never left has nothing to do on the agent. */
  private async cancelsHere({ name, session, target, sender, dependencies }: StoredAction): Promise<boolean> {
    if (name !== "cancel" || target === undefined || dependencies.length > 0) return false;
    const action = await this.withdraw({ session, id: target }, sender);
    return action !== undefined && action.journal === undefined;
  }

  /** Leaves an action alone once it has been handed out. */
  private endHere(key: ActionKey, header: IncomingReply["header"]): Promise<StoredAction | undefined> {
    return this.store.updateAction(key, (action) =>
      action.journal === undefined ? append(action, [{ header, payload: NO_OUTPUT }]).change : undefined,
    );
  }

  private async closeReview({ session, target, proposal }: StoredAction): Promise<void> {
    if (target === undefined) return;
    await this.store.updateAction({ session, id: target }, (action) =>
      action.proposal === proposal ? { action: { ...action, proposal: undefined } } : undefined,
    );
  }
}
