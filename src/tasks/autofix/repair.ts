import type { AutoFixInput, FixCommand } from "../../protocol/actions/auto-fix.ts";
import { commandLine } from "../../protocol/command-line.ts";
import { ActionError } from "../../protocol/errors.ts";
import { KiB } from "../../protocol/limits.ts";
import type { Review } from "../../protocol/reply.ts";
import type { ActionContext } from "../../runner/action.ts";
import { listOf } from "../list-of.ts";
import { fenced } from "../markdown.ts";
import type { TaskRun } from "../task-run.ts";
import { excerptOf } from "../transcript/excerpt.ts";
import { type Change, diffOf } from "./change.ts";
import { Checks, type Failure, hasAdvanced } from "./checks.ts";
import type { PatchRules } from "./guards/rules.ts";
import { snapshotTests } from "./guards/test-snapshot.ts";
import { Ledger } from "./ledger.ts";
import type { Project } from "./project.ts";
import { ledgersFolder } from "./recover.ts";
import { describeRollback } from "./rollback/report.ts";
import type { PatchError } from "./source-file.ts";

/** A command that may mend the failure. */
export interface Mender extends FixCommand {
  /** As its author wrote it. */
  line: string;
}

export interface RepairInput extends Omit<AutoFixInput, "fixers"> {
  fixers: Mender[];
}

/** The project as a patch finds it, and the rules that the patch is held to. */
export interface Scene {
  project: Project;
  /** The failing command's folder, from the root. */
  folder: string;
  rules: PatchRules;
}

/** What became of a patch that was offered. It is stale if someone has changed its files meanwhile. */
export type Answer = "applied" | "revise" | "stale";

/** What every patch goes through, whoever made it: the review, the commands, and the way back. */
export class Repair {
  readonly checks: Checks;
  readonly ledger: Ledger;
  /** What became of each patch. */
  readonly history: string[] = [];
  /** What the model is told about the last patch. */
  lesson = "";
  readonly feedback: string[] = [];
  /** The field that would have allowed a patch that was refused. */
  remedy: PatchError["field"];

  constructor(
    readonly input: RepairInput,
    readonly task: TaskRun,
    readonly context: ActionContext,
  ) {
    this.checks = new Checks(input, task, context);
    this.ledger = Ledger.start(context.workspace, ledgersFolder(context.workspace));
  }

  rulesFrom(rules: PatchRules): PatchRules {
    return { ...rules, dependencies: this.input.editDependencies || !this.input.autoFix };
  }

  record(line: string): Promise<void> {
    this.history.push(line);
    return this.task.log(line);
  }

  refused(error: PatchError, what = "Not applied"): Promise<void> {
    this.remedy = error.field ?? this.remedy;
    return this.record(`${what}: ${error.message}`);
  }

  /** Whether to go on. Throws for a rejection. */
  async approved(review: Omit<Review, "proposal">): Promise<boolean> {
    if (this.input.autoFix) return true;
    const { decision, feedback } = await this.task.review(review);
    if (decision === "continue") return true;
    const what = review.diff === undefined ? "command" : "patch";
    await this.record(
      decision === "reject" ? `The reviewer rejected the ${what}.` : "The reviewer asked for another patch.",
    );
    if (decision === "reject")
      throw new ActionError("rejected", `The ${what} was rejected${feedback ? ` (${feedback})` : ""}.`);
    const shown = this.context.secrets.maskText([review.command, review.diff].filter(Boolean).join("\n"));
    this.lesson = `The reviewer turned down this ${what}, so it is not applied:\n${fenced(excerptOf(shown, 2 * KiB))}`;
    if (feedback) this.feedback.push(`Reviewer: ${feedback}`);
    return false;
  }

  /** Has the changes reviewed, and applies them. */
  async offer(changes: readonly Change[], command?: string): Promise<Answer> {
    const diff = diffOf(changes);
    if (command === undefined) this.task.transcript.block("Patch", diff, "diff");
    if (!(await this.approved({ diff, command }))) return "revise";
    const paths = changes.map(({ path }) => path);
    if (!(await this.ledger.apply(changes, this.context.signal))) return this.stale(paths);
    await this.task.log(`Patched ${listOf(paths)}.`);
    return "applied";
  }

  async stale(paths: readonly string[]): Promise<Answer> {
    await this.record(`Not applied: someone has changed ${listOf(paths)} meanwhile.`);
    return "stale";
  }

  /** As `offer`, for what commands have changed from `step` on. It is out of the files for as long as the review takes. */
  async offerSince(step: number): Promise<Answer> {
    const changes = this.input.autoFix ? [] : await this.ledger.changesSince(step);
    if (changes.length === 0) return "applied";
    await this.takeBack(step, "patches");
    return this.offer(changes, this.ledger.commandsSince(step).join(" && "));
  }

  /** Returns what could not be taken back. */
  async takeBack(step: number, only?: "patches" | "the rest"): Promise<string[]> {
    if (step === this.ledger.step) return [];
    const rollback = await this.ledger.rollBack(step, only);
    for (const line of describeRollback(rollback)) await this.task.log(line);
    return rollback.beyondRepair;
  }

  /** Takes back what was refused. Throws if what stays of it mends `failure`, since any later patch would get the credit. */
  async turnDown(step: number, scene: Scene, failure: Failure): Promise<void> {
    const left = listOf(await this.takeBack(step));
    if (!left || !hasAdvanced(failure, await this.verify(scene, `what is left in ${left}`))) return;
    const advice = this.remedy ? `set ${this.remedy} to accept that patch` : "accept that patch";
    throw new ActionError(
      "not_fixed",
      `${commandLine(failure.command)} passes only by what a refused fixer has left in ${left}: ${advice}, or make ${left} anew.`,
      this.remedy,
    );
  }

  /** Runs the commands with `what`, and records how they end. Throws if that changes the tests, whether they pass or not. */
  async verify({ project, rules }: Scene, what: string): Promise<Failure | undefined> {
    const restoreTests = rules.readOnly && (await snapshotTests(project, rules.readOnly, this.ledger));
    let notes: string[] = [];
    const failure = await this.ledger
      .across(() => this.checks.all())
      .finally(async () => {
        notes = (await restoreTests?.()) ?? [];
        for (const note of notes) await this.record(note);
      });
    if (notes.length > 0) {
      throw new ActionError(
        "not_fixed",
        `Tests or their configuration changed while the commands ran with ${what}, so the run proves nothing: set editTests if the commands are meant to change them. ${notes[0]}`,
        "editTests",
      );
    }
    const ending = failure ? `${commandLine(failure.command)} ${failure.ending}` : "every command passes";
    await this.record(`With ${what}, ${ending}${failure?.hasShrunk ? ", which is no fix" : ""}.`);
    return failure;
  }
}
