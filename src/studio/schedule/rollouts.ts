import type { Withdrawal } from "../../protocol/extended.ts";
import type { RolloutRequest } from "../../protocol/schedule.ts";
import { unfinished } from "../queue/abandoned.ts";
import { newAction } from "../queue/new-action.ts";
import type { Queue } from "../queue/queue.ts";
import { ROLLOUTS, type StoredAction } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { endOrder, NEVER_MS, requestOf, UNDER_WAY } from "./orders.ts";

type Member = RolloutRequest["machines"][number];

/** What this replica has seen of a rollout. It only saves reading: the runs' records say all of it. */
interface Progress {
  wanted: RolloutRequest;
  /** In order, the machines that have not ended. */
  open: Set<Member>;
  failed: Set<Member>;
  skipped: Set<Member>;
}

const machines = (count: number): string => (count === 1 ? "1 machine" : `${count} machines`);

function skipped(why: string): Withdrawal {
  return { code: "skipped", error_message: `It was never started, because ${why}.` };
}

/**
 * Lets held runs go, a few machines at a time. It is always the turn of the first `parallel` machines that have not
 * ended. An ending is never undone, so replicas need no agreement to keep that bound.
 */
export class Rollouts {
  private known = new Map<string, Progress>();

  constructor(
    private readonly store: Store,
    private readonly queue: Queue,
    private readonly queueExpiry: number,
  ) {}

  submit(wanted: RolloutRequest, sender: string): Promise<{ action: StoredAction; created: boolean }> {
    const bytes = Buffer.from(JSON.stringify(wanted));
    const order = newAction({ session: ROLLOUTS, sender, request: { ...wanted, action: "rollout" }, bytes }, NEVER_MS);
    return this.queue.add({ ...order, ...UNDER_WAY }, bytes);
  }

  /** Gives whether any is under way. */
  async advance(): Promise<boolean> {
    const orders = await unfinished(this.store, ROLLOUTS);
    const positions = new Set(orders.map(({ position }) => position));
    this.known = new Map([...this.known].filter(([position]) => positions.has(position)));
    await Promise.all(orders.map((order) => this.move(order)));
    return orders.length > 0;
  }

  /** What waits ends first, since the end of a run that is cancelled would be the next machine's turn. */
  async cancel(order: StoredAction, sender: string): Promise<StoredAction> {
    const after = (await this.queue.withdraw(order, sender)) ?? order;
    const progress = after.final ? undefined : await this.progressOf(after);
    if (!progress) return after;
    const open = [...progress.open];
    await Promise.all(open.map((member) => this.decide(order, member, skipped(`${sender} cancelled the rollout`))));
    const runs = (await Promise.all(open.map((member) => this.runsOf(member)))).flat();
    await Promise.all(runs.map((run) => run?.rollout === order.id && !run.final && this.queue.cancel(run, sender)));
    return after;
  }

  private async move(order: StoredAction): Promise<void> {
    const progress = await this.progressOf(order);
    if (!progress) return;
    const { wanted, open, failed } = progress;
    const due = await this.takeStock(progress);
    const failures = failed.size + (wanted.unsent?.length ?? 0);
    if (open.size === 0) {
      const counts = `${machines(failures)} failed, and ${progress.skipped.size} never started.`;
      const code = order.withdrawn?.code ?? "exit_nonzero";
      const isClean = failures + progress.skipped.size === 0;
      await endOrder(this.store, order, isClean ? undefined : { code, error_message: counts });
      return;
    }
    let stop: Withdrawal | undefined;
    if (order.withdrawn)
      stop = order.withdrawn.code === "cancelled" ? skipped("the rollout was cancelled") : order.withdrawn;
    else if (failures >= (wanted.max_failures ?? Infinity)) stop = skipped(`${machines(failures)} had failed`);
    await Promise.all((stop ? [...open] : due).map((member) => this.decide(order, member, stop)));
  }

  /** Notes the machines that have ended or failed. Gives those whose turn it is, and that still have runs held. */
  private async takeStock({ wanted, open, failed, skipped }: Progress): Promise<Member[]> {
    const due: Member[] = [];
    const members = open.values();
    for (let working = 0; working < wanted.parallel; ) {
      const next = Array.from({ length: wanted.parallel - working }, () => members.next().value ?? []).flat();
      if (next.length === 0) break;
      for (const [member, runs] of await Promise.all(next.map(async (it) => [it, await this.runsOf(it)] as const))) {
        // Nobody can say any more how a run ended that has been removed.
        if (runs.some((run) => !run || (run.final?.type === "error" && !run.held))) failed.add(member);
        else if (runs.some((run) => run?.final && run.held)) skipped.add(member);
        if (runs.every((run) => !run || run.final)) open.delete(member);
        else working += 1;
        if (runs.some((run) => run?.held && !run.final)) due.push(member);
      }
    }
    return due;
  }

  /** Starts a machine, or ends its runs with `stop`. What becomes of its first run holds for the rest of its plan. */
  private async decide(order: StoredAction, member: Member, stop: Withdrawal | undefined): Promise<void> {
    const runs = (await this.runsOf(member)).filter((run) => run !== undefined);
    const own = runs.filter(({ rollout }) => rollout === order.id);
    let verdict = stop;
    for (const [index, run] of own.entries()) {
      const after =
        run.held && !run.final ? await (verdict ? this.queue.endHeld(run, verdict) : this.release(run)) : run;
      if (index === 0) verdict = after?.held ? (stop ?? skipped("its plan's first step was cancelled")) : undefined;
    }
    // One that was held for another rollout would keep this one waiting.
    for (const run of runs) {
      if (run.held && !run.final && !own.includes(run)) await this.adopt(run, order);
    }
  }

  private release(run: StoredAction): Promise<StoredAction | undefined> {
    return this.store.updateAction(run, (now) =>
      now.held && !now.final
        ? { action: { ...now, held: undefined, expiresAt: Date.now() + this.queueExpiry } }
        : undefined,
    );
  }

  /** A plan that is sent again finds the runs of a rollout that its sender never got to start. */
  private async adopt(run: StoredAction, order: StoredAction): Promise<void> {
    if (run.rollout === undefined || (await this.queue.isAwaited(run))) return;
    await this.store.updateAction(run, (now) => (now.held ? { action: { ...now, rollout: order.id } } : undefined));
  }

  private runsOf({ session, ids }: Member): Promise<(StoredAction | undefined)[]> {
    return Promise.all(ids.map((id) => this.store.action({ session, id })));
  }

  private async progressOf(order: StoredAction): Promise<Progress | undefined> {
    const known = this.known.get(order.position);
    const wanted = known ? undefined : await requestOf<RolloutRequest>(this.store, order);
    if (!wanted) return known;
    const progress: Progress = { wanted, open: new Set(wanted.machines), failed: new Set(), skipped: new Set() };
    this.known.set(order.position, progress);
    return progress;
  }
}
