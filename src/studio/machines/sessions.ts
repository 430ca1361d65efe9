import type { Session } from "../../protocol/api.ts";
import { unknownSession } from "../access/sight.ts";
import { HttpError } from "../http/error.ts";
import { isOnline } from "../queue/presence.ts";
import type { Presence, StoredMachine } from "../store/records.ts";
import type { Store } from "../store/store.ts";

/** A refused machine tries again well within this. */
const CONFLICT_SHOWN_MS = 2 * 60_000;

function stateOf(presence: Presence | undefined, record: StoredMachine | undefined): Session["state"] {
  if (record?.revokedAt !== undefined) return "revoked";
  if (!isOnline(presence)) return "offline";
  if (presence?.machine?.draining) return "draining";
  return record?.paused ? "paused" : "online";
}

/** When a machine that joined by token is forgotten, unless it polls before. */
export function forgetAt(
  record: StoredMachine | undefined,
  presence: Presence | undefined,
  since = 0,
): number | undefined {
  if (!record?.joined || isOnline(presence)) return undefined;
  return Math.max(record.joined.at, presence?.lastSeen ?? 0, since) + record.joined.forgetAfter;
}

/** What the API shows of one machine. */
function sessionOf(session: string, presence: Presence | undefined, record: StoredMachine | undefined): Session {
  const { machine, lastSeen, conflict } = presence ?? {};
  const labels = { ...machine?.labels, ...record?.labels };
  return {
    session,
    state: stateOf(presence, record),
    paused: record?.paused,
    labels,
    fixed_labels: record?.labels,
    last_seen: lastSeen,
    forget_at: forgetAt(record, presence),
    machine: machine && { ...machine, labels },
    conflict: conflict && conflict.at > Date.now() - CONFLICT_SHOWN_MS ? conflict : undefined,
  };
}

/** The sessions that have polled, and those that have or had a credential to do so. */
export async function sessionsOf(store: Store): Promise<Session[]> {
  const [credentials, present, stored] = await Promise.all([store.credentials(), store.presences(), store.machines()]);
  const presences = new Map(present.map((it) => [it.session, it]));
  const records = new Map(stored.map((it) => [it.session, it]));
  const enrolled = credentials.flatMap(({ role, session }) => (role === "agent" ? (session ?? []) : []));
  const names = [...new Set([...enrolled, ...presences.keys(), ...records.keys()])].sort();
  return names.map((name) => sessionOf(name, presences.get(name), records.get(name)));
}

/** Undefined for a name that the studio does not know. */
export async function findSession(store: Store, session: string): Promise<Session | undefined> {
  const [presence, record] = await Promise.all([store.presence(session), store.machine(session)]);
  const isKnown =
    presence ?? record ?? (await store.credentials()).find((it) => it.role === "agent" && it.session === session);
  return isKnown && sessionOf(session, presence, record);
}

export async function knownSession(store: Store, session: string): Promise<Session> {
  const found = await findSession(store, session);
  if (found) return found;
  throw unknownSession(session);
}

/** What waited for a mistyped or a revoked name would go to whichever machine gets that name next. */
export async function requireRecipient(store: Store, session: string): Promise<void> {
  if ((await knownSession(store, session)).state !== "revoked") return;
  throw new HttpError(410, `The machine "${session}" has been revoked: enrol it again, or choose another.`);
}
