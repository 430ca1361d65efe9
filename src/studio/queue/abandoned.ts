import { isLive, isUrgent } from "../../protocol/catalogue.ts";
import type { Withdrawal } from "../../protocol/extended.ts";
import { DEFAULT_TIMEOUT_SECONDS } from "../../protocol/limits.ts";
import { isOrder, POOL, type StoredAction } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { endedWith, withdrawnWith } from "./append.ts";
import { askAgentToCancel } from "./cancel.ts";
import { interrupted, REVOKED, SENDER_REVOKED } from "./endings.ts";
import { CLASSIC_JOURNAL, isOnline } from "./presence.ts";

/* Every action ends. These are the ones for which no agent will ever say how. */

export async function unfinished(store: Store, session?: string): Promise<StoredAction[]> {
  // In this order, one that is acknowledged meanwhile is on both lists and not on neither.
  const actions = new Map<string, StoredAction>();
  for (const list of ["queue", "taken"] as const) {
    for await (const page of store.list(list, session)) for (const action of page) actions.set(action.position, action);
  }
  return [...actions.values()];
}

function end(store: Store, action: StoredAction, why: Withdrawal): Promise<unknown> {
  return store.updateAction(action, (now) => (now.position === action.position ? endedWith(now, why) : undefined));
}

/** `since` is when this studio started or woke: no machine could reach it before. */
export async function endAbandoned(store: Store, offlineExpiry: number, since: number, only?: string): Promise<void> {
  const ending: Promise<unknown>[] = [];
  for (const action of await unfinished(store, only)) {
    const { journal, session, expiresAt, timeoutMs = DEFAULT_TIMEOUT_SECONDS * 1000 } = action;
    if (journal === undefined || isOrder(action)) continue;
    const presence = await store.presence(session);
    const awayMs = Date.now() - Math.max(since, presence?.lastSeen ?? 0);
    if (isOnline(presence) ? presence?.journal !== journal : awayMs > offlineExpiry) {
      ending.push(end(store, action, interrupted(isOnline(presence) ? "replaced" : "offline")));
    } else if (journal === CLASSIC_JOURNAL && Date.now() > Math.max(since, expiresAt) + timeoutMs) {
      ending.push(end(store, action, interrupted("silent")));
    }
  }
  await Promise.all(ending);
}

/** A name that is enrolled again may be another machine, which must not get the old one's work. */
export async function endRevoked(store: Store, session: string): Promise<void> {
  const revoke = async (action: StoredAction): Promise<void> => {
    const order = action.placed && (await store.action({ session: POOL, id: action.id }));
    await store.updateAction(action, (now) => {
      if (now.journal !== undefined) return endedWith(now, interrupted("revoked"));
      // Its pool gives it to another machine.
      return order && !order.final && !now.final ? { action: { ...now, held: true } } : endedWith(now, REVOKED);
    });
  };
  await Promise.all((await unfinished(store, session)).map(revoke));
}

/** Nothing more of this sender's starts, and their terminals, pipes, ports and copies end. A command may be half done, and runs on. */
export async function withdrawWorkOf(store: Store, sender: string, by: string): Promise<void> {
  const withdraw = async (action: StoredAction): Promise<void> => {
    const after = await store.updateAction(action, (now) => {
      if (isOrder(now) || now.journal === undefined) return withdrawnWith(now, SENDER_REVOKED);
      return isLive(now.name) ? withdrawnWith({ ...now, senderRevoked: true }, SENDER_REVOKED) : undefined;
    });
    if (after?.senderRevoked && !after.final) await askAgentToCancel(store, after, by);
  };
  const theirs = (await unfinished(store)).filter((it) => it.sender === sender && !isUrgent(it.name));
  // A rollout or a pool ends what it still holds.
  await Promise.all(theirs.filter((it) => isOrder(it) || !it.held).map(withdraw));
}

/** What waited when a backup was made may since have run, or been cancelled, so none of it goes out again. */
export async function settleRestored(store: Store): Promise<void> {
  if (!(await store.updateSetting("backup", () => undefined))) return;
  const withdrawn = interrupted("restored");
  const settle = (action: StoredAction): Promise<unknown> =>
    store.updateAction(action, (now) =>
      // The agent's inventory shows whether it still has one that had left.
      now.journal === undefined ? endedWith(now, withdrawn) : { action: { ...now, acknowledged: true, withdrawn } },
    );
  await Promise.all((await unfinished(store)).map(settle));
  await store.updateSetting("backup", () => "");
}
