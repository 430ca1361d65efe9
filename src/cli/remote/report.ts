import type { Ending } from "../../client/run.ts";
import { MiB } from "../../protocol/limits.ts";
import { say } from "../output.ts";
import type { PrintedRun } from "./printed-run.ts";
import { Collector, MAX_JSON_OUTPUT_BYTES, PrefixPrinter, type Printer } from "./printers.ts";

/** Makes the printer of each action, for output that several of them share. */
export function sharedPrinters(json: boolean, labels: readonly string[]): (label: string) => Printer {
  const budget = { bytes: MAX_JSON_OUTPUT_BYTES };
  const width = widest(labels);
  return (label) => (json ? new Collector(budget) : new PrefixPrinter(label.padEnd(width)));
}

function widest(labels: readonly string[]): number {
  return labels.reduce((width, label) => Math.max(width, label.length), 0);
}

export function truncated({ printer }: PrintedRun): boolean {
  return printer instanceof Collector && printer.truncated;
}

/** What we printed is not what the action wrote, in a way that its reader could miss. */
function isDamaged(run: PrintedRun): boolean {
  return run.ending?.redacted_binary === true || truncated(run);
}

export function succeeded(run: PrintedRun): boolean {
  return run.ending?.type === "done" && !isDamaged(run);
}

/** Says where the output differs from what the action wrote. */
export function sayAlterations(run: PrintedRun): void {
  const { redacted = 0, redacted_binary } = run.ending ?? {};
  const { label } = run.target;
  if (redacted_binary) {
    say(
      `A secret was masked (redacted) inside the binary output of ${label}, which is now damaged: write it to a file there, and fetch that with "koksmat cp".`,
    );
  } else if (redacted > 0) {
    say(`A secret was masked (redacted) ${redacted === 1 ? "once" : `${redacted} times`} in the output of ${label}.`);
  }
  if (truncated(run)) {
    say(
      `The output of ${label} is cut short, since --json holds ${MAX_JSON_OUTPUT_BYTES / MiB} MiB: leave --json out.`,
    );
  }
}

export function describe({ type, code, exit_code, signal, duration_ms, error_message }: Ending): string {
  const time = duration_ms === undefined ? "" : ` in ${(duration_ms / 1000).toFixed(1)} s`;
  if (type === "done") return `done${time}`;
  if (code === "exit_nonzero" && (signal || exit_code)) return `${signal ?? `exit code ${exit_code}`}${time}`;
  return `${code ?? "failed"}: ${error_message}`;
}

/** A line for each action, and the count. It goes to stderr, so that stdout holds output alone. */
export function printSummary(runs: readonly PrintedRun[]): void {
  const width = widest(runs.map(({ target }) => target.label));
  const rows = runs.map((run) => {
    const notes = `${run.existed ? " (submitted before)" : ""}${isDamaged(run) ? " (output damaged)" : ""}`;
    return `${run.target.label.padEnd(width)}  ${run.ending ? describe(run.ending) : "unknown"}${notes}\n`;
  });
  const isSkipped = ({ ending }: PrintedRun): boolean => ending?.code === "skipped";
  const named = (heading: string, some: readonly PrintedRun[]): string =>
    some.length > 0 ? `${heading}: ${some.map(({ target }) => target.label).join(", ")}\n` : "";
  const failed = runs.filter((run) => !succeeded(run) && !isSkipped(run));
  const names = runs.some(({ rollout }) => rollout)
    ? named("Failed", failed) + named("Never started", runs.filter(isSkipped))
    : "";
  process.stderr.write(`\n${rows.join("")}${names}${runs.filter(succeeded).length} of ${runs.length} succeeded.\n`);
}

export function printJson(runs: readonly PrintedRun[]): void {
  const results = runs.map(({ target: { session, id }, existed, ending, printer, cutShort }) => ({
    session,
    id,
    ...(existed && { existed }),
    ...ending,
    ...(printer instanceof Collector && printer.fields()),
    ...(cutShort && { truncated: true }),
  }));
  process.stdout.write(`${JSON.stringify(results)}\n`);
}
