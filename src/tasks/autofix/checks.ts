import { join, relative, sep } from "node:path";
import type { AutoFixInput, FixCommand } from "../../protocol/actions/auto-fix.ts";
import { commandLine } from "../../protocol/command-line.ts";
import { ActionError } from "../../protocol/errors.ts";
import type { ActionContext } from "../../runner/action.ts";
import { expandHome } from "../../system/files/paths.ts";
import { entryAt } from "../../system/files/transaction/disk.ts";
import type { CommandResult } from "../../system/process/spawn.ts";
import type { CommandRun, TaskCommand, TaskRun } from "../task-run.ts";
import { MAX_BLOCK_BYTES } from "../transcript/recorder.ts";
import { reportedTests } from "./guards/junit-reports.ts";
import { type Counts, shortfall, Tally } from "./guards/tally.ts";
import { FailureSampler } from "./log/failure-sampler.ts";
import { missingProgram } from "./log/missing.ts";
import { fileTimeNow } from "./rollback/disk.ts";

/** What the `timeout` program exits with. */
const TIMEOUT_STATUS = 124;

export interface Failure extends FixCommand {
  /** Such as "fails with exit code 1". */
  ending: string;
  exitCode: number | undefined;
  /** Masked. */
  output: string;
  /** Its place among the request's commands. */
  index: number;
  /** It passed, but with fewer tests or assertions than before. */
  hasShrunk?: boolean;
}

export interface Ended {
  run: CommandRun;
  ending: string | undefined;
  wasStopped: boolean;
}

/** Throws unless every folder and program is there and allowed. Returns the commands with their folders from the root. */
export function checkCommands(commands: readonly FixCommand[], context: ActionContext): FixCommand[] {
  return commands.map(({ command, workingDir }) => {
    const cwd = context.workspace.confine(expandHome(workingDir));
    if (!entryAt(cwd)?.isDirectory()) {
      throw new ActionError(
        "spawn_failed",
        `The working folder ${cwd} does not exist: check workingDir.`,
        "workingDir",
      );
    }
    context.commands.resolve({ command: command[0] ?? "", cwd });
    return { command, workingDir: relative(context.workspace.root, cwd).replaceAll(sep, "/") || "." };
  });
}

/** Runs the request's commands. */
export class Checks {
  /** What each command reported when it first got as far as its tests. */
  readonly #counts: Counts[] = [];

  constructor(
    private readonly input: AutoFixInput,
    private readonly task: TaskRun,
    private readonly context: ActionContext,
  ) {}

  /** Before any patch: a command that fails gets a second run, and is flaky if it passes that. */
  async first(): Promise<Failure | "passed" | "flaky"> {
    let verdict: "passed" | "flaky" = "passed";
    for (const [index, command] of this.input.commands.entries()) {
      const failure = await this.#check(command, index, "first");
      if (!failure) continue;
      if (cannotStart(failure)) return failure;
      await this.task.log(`It ${failure.ending}. Running it again, in case it is flaky.`);
      const again = await this.#check(command, index, "first");
      if (again) return again;
      verdict = "flaky";
    }
    return verdict;
  }

  /** The first failure of all the commands, from the start. */
  async all(): Promise<Failure | undefined> {
    // A reviewer who lets a patch remove a test has seen it go.
    const compares = this.input.autoFix || !this.input.editTests;
    for (const [index, command] of this.input.commands.entries()) {
      const failure = await this.#check(command, index, compares ? "compared" : "free");
      if (failure) return failure;
    }
    return undefined;
  }

  async #check(check: FixCommand, index: number, role: "first" | "compared" | "free"): Promise<Failure | undefined> {
    const [command = "", ...args] = check.command;
    const startedAt = await fileTimeNow();
    const [sampler, tally] = [new FailureSampler(MAX_BLOCK_BYTES / 2), new Tally()];
    const { run, ending } = await this.run(check, { command, args, cwd: check.workingDir }, (chunk) => {
      sampler.push(chunk);
      tally.push(chunk);
    });
    const { tests, assertions } = tally.end();
    const folder = join(this.context.workspace.root, check.workingDir);
    const reported = tests === undefined ? await reportedTests(check.command, folder, startedAt) : undefined;
    // An old report may be of a test that is gone, and so sets no mark. It may also be of one that is up to date, and so meets one.
    const known = this.#counts[index] ?? {};
    const now = { tests: tests ?? reported?.all, assertions };
    const fewer = !ending && role === "compared" ? shortfall(check.command, known, now) : undefined;
    // Of the two runs before any patch the smaller counts, since a runner may repeat only what has failed.
    const mark = (old?: number, fresh?: number): number | undefined =>
      role === "first" && old && fresh ? Math.min(old, fresh) : old || fresh;
    this.#counts[index] = {
      tests: mark(known.tests, tests ?? reported?.fresh),
      assertions: mark(known.assertions, assertions),
    };
    if (!ending && !fewer) return undefined;
    const output = this.context.secrets.maskText(sampler.text()) + run.output;
    return { ...check, index, ending: ending ?? fewer ?? "", exitCode: run.exit_code, output, hasShrunk: !ending };
  }

  /** Runs `request`, which is logged as `shown`, and stops it if it hangs. `ending` is absent if it passed. */
  async run(
    shown: FixCommand,
    request: Omit<TaskCommand, "signal" | "onOutput">,
    watch?: (chunk: Uint8Array) => void,
  ): Promise<Ended> {
    const { signal } = this.context;
    signal.throwIfAborted();
    await this.task.log(
      `$ ${commandLine(shown.command)}${shown.workingDir === "." ? "" : ` (in ${shown.workingDir})`}`,
    );
    // A hang must leave time for its repair, and a slow build that keeps talking must not be taken for one.
    const { timeout, commandTimeout } = this.input;
    const hung = new AbortController();
    const stopAfter = (seconds: number): NodeJS.Timeout => setTimeout(() => hung.abort(), seconds * 1000);
    const [overall, silence] = [stopAfter(commandTimeout ?? timeout / 3), stopAfter(commandTimeout ?? timeout / 6)];
    const onOutput = (chunk: Uint8Array): boolean => {
      silence.refresh();
      watch?.(chunk);
      return true;
    };
    const run = await this.task.run({ ...request, signal: hung.signal, onOutput }).finally(() => {
      clearTimeout(overall);
      clearTimeout(silence);
    });
    signal.throwIfAborted();
    const wasStopped = hung.signal.aborted;
    return { run, wasStopped, ending: run.exit_code === 0 && !wasStopped ? undefined : endingOf(run, wasStopped) };
  }
}

/** Whether every command passes now, or the one that failed does. */
export function hasAdvanced(before: Failure, after: Failure | undefined): boolean {
  return !after || (after.index > before.index && !after.hasShrunk);
}

/** The error for a command that cannot start what it runs. A fixer may install that, but no patch mends it. */
export function cannotStart({ command, exitCode, output }: Failure): ActionError | undefined {
  const missing = missingProgram(exitCode, output);
  const message = `${commandLine(command)} cannot start what it runs (${missing}): install that, or correct the command.`;
  return missing ? new ActionError("spawn_failed", message) : undefined;
}

function endingOf({ exit_code, signal, duration_ms }: CommandResult, wasStopped: boolean): string {
  if (wasStopped || exit_code === TIMEOUT_STATUS) return `hangs (stopped after ${Math.round(duration_ms / 1000)} s)`;
  return signal ? `dies of ${signal}` : `fails with exit code ${exit_code}`;
}
