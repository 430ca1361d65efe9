import { OUTPUT_CLOSED, OWN_FAILURE, say } from "../output.ts";
import type { Interruption } from "./interruption.ts";
import type { PrintedRun } from "./printed-run.ts";
import { describe, printJson, printSummary, sayAlterations, truncated } from "./report.ts";

/** What the shell behind ssh answers for a program that it cannot start. */
const NOT_STARTED = 127;

export function ownExitCodeOf({ ending }: Pick<PrintedRun, "ending">): number {
  const { type, code, exit_code } = ending ?? {};
  if (type === "done") return 0;
  if (code === "spawn_failed") return NOT_STARTED;
  // Windows has exit codes above 255, and a multiple of 256 would read as success here.
  return (code === "exit_nonzero" && (exit_code ?? 0) & 0xff) || OWN_FAILURE;
}

/** A command's own exit code needs no words, and neither does a cancel that the user asked for and got. */
export function sayEnding({ ending, target }: PrintedRun, { exitCode: stop }: Interruption): void {
  if (!ending || (ending.code === "cancelled" && stop !== undefined)) return;
  if (ending.type === "error" && (ending.code !== "exit_nonzero" || ending.signal)) {
    say(ending.error_message ?? "The command failed.");
  } else if (stop !== undefined && stop !== OUTPUT_CLOSED) {
    say(`The command on ${target.label} ran to its end before it could be cancelled: ${describe(ending)}.`);
  }
}

/** Nobody reads a file or a pipe as it is written, so a mask in it would pass for the command's own bytes. */
function maskedStdout(run: PrintedRun): string {
  const names = run.ending?.redacted_stdout?.join(", ");
  return `${names ? `The value of ${names}` : "A secret"} was masked in stdout, which is therefore not what the command wrote. The command's own exit code was ${ownExitCodeOf(run)}. Pass --raw for the exact bytes, or --accept-masks to keep that code.`;
}

/** Says how the commands ended, and gives the exit code. A `single` one was printed exactly, with no prefix. */
export function reportCommands(
  runs: readonly PrintedRun[],
  interruption: Interruption,
  { single, json, acceptMasks }: { single: boolean; json: boolean; acceptMasks: boolean },
): number {
  const mustBeExact = single && !json && !process.stdout.isTTY && !acceptMasks;
  const exitCodes = runs.map((run) => {
    const { code, redacted_stdout, redacted_binary } = run.ending ?? {};
    // The failure that stopped a rollout has the exit code that tells more.
    if (code === "skipped" && !single) return 1;
    const isMasked = mustBeExact && redacted_stdout !== undefined && interruption.exitCode === undefined;
    if (isMasked) say(maskedStdout(run));
    if (!isMasked || redacted_binary) sayAlterations(run);
    return isMasked || truncated(run) || (redacted_binary && !acceptMasks) ? OWN_FAILURE : ownExitCodeOf(run);
  });
  if (json) printJson(runs);
  else if (single) for (const run of runs) sayEnding(run, interruption);
  else printSummary(runs);
  return interruption.exitCode ?? Math.max(...exitCodes);
}
