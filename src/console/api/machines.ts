import type { Identity, Session } from "../../protocol/api.ts";
import { mayReadOutput } from "../../protocol/catalogue.ts";
import { takesWork } from "../../protocol/selector.ts";
import { Store, usePart, useStore } from "../lib/store.ts";
import { client, identity } from "./client.ts";

export const machines = new Store<Session[] | undefined>(undefined);

let byName = new Map<string, Session>();
const alphabet = new Intl.Collator(undefined, { numeric: true });

/** A machine that has not changed keeps its object, so that nothing that shows it is drawn again. */
function latest(machine: Session): Session {
  const known = byName.get(machine.session);
  return known && JSON.stringify(known) === JSON.stringify(machine) ? known : machine;
}

export async function watchMachines(signal: AbortSignal): Promise<void> {
  for await (const reported of client.watchMachines(signal)) {
    const sessions = reported.map(latest).sort((a, b) => alphabet.compare(a.session, b.session));
    byName = new Map(sessions.map((machine) => [machine.session, machine]));
    machines.set(sessions);
  }
}

export function findMachine(name: string): Session | undefined {
  return byName.get(name);
}

export function useMachine(name: string): Session | undefined {
  return usePart(machines, () => findMachine(name), [name]);
}

export function isThere(name: string): boolean {
  const machine = findMachine(name);
  return machine !== undefined && takesWork(machine);
}

export function useIsThere(name: string): boolean {
  return usePart(machines, () => isThere(name), [name]);
}

export function isWindows(name: string): boolean {
  return findMachine(name)?.machine?.platform.startsWith("win") ?? false;
}

/** An agent that has polled without describing itself speaks the classic protocol. */
export function isClassic(session: Session | undefined): boolean {
  return session?.last_seen !== undefined && !session.machine;
}

export function useIsOperator(): boolean {
  return useStore(identity)?.role === "operator";
}

export function useMayReadOutput(action: string | undefined): boolean {
  const user = useStore(identity);
  return action !== undefined && user != null && mayReadOutput(user.role, action);
}

/** An operator of some machines may not enrol or revoke. */
export function managesAccess(user: Identity | null | undefined): boolean {
  return user?.role === "operator" && user.session === undefined && user.machines === undefined;
}

/** The browser holds no signing key, so a machine that wants signatures would refuse whatever it sent. */
export function acceptsUnsigned(session: Session | undefined): boolean {
  return !session?.machine?.signed_only;
}

export function useCanSend(name: string): boolean {
  const accepts = usePart(machines, (all) => all !== undefined && acceptsUnsigned(findMachine(name)), [name]);
  return useIsOperator() && accepts;
}
