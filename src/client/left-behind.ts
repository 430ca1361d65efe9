import type { RunKey } from "../protocol/api.ts";
import { commandLine } from "../protocol/command-line.ts";
import { isNewId } from "./new-id.ts";

/** For so long a machine may take to confirm a cancel, before its run is left behind. */
export const CANCEL_WAIT_MS = 10_000;

/** An id of our own making is one run's alone. One from a plan may be on many machines. */
export function followCommand({ session, id }: RunKey): string {
  const on = isNewId(id) || session === "" ? [] : ["--on", session];
  return commandLine(["koksmat", "logs", ...(id.startsWith("-") ? ["-f", ...on, "--", id] : [id, "-f", ...on])]);
}

/** What every command says of a run whose end it has not seen. */
export function leftBehind(run: RunKey): string {
  return `The run ${run.id} on ${run.session} may still start, be running or have ended: follow it with "${followCommand(run)}".`;
}

export function notConfirmed(run: RunKey): string {
  return `${run.session} has not confirmed the cancel. ${leftBehind(run)}`;
}

/** The studio may have taken a submission whose answer was lost. */
export class InDoubtError extends Error {}
