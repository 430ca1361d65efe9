import { createHash } from "node:crypto";
import { commandLine } from "../../protocol/command-line.ts";
import { ActionError } from "../../protocol/errors.ts";
import { listOf } from "../list-of.ts";
import type { TaskSettings } from "../settings.ts";
import type { Change } from "./change.ts";
import { cannotStart, type Failure } from "./checks.ts";
import { Fixers } from "./commands/fixers.ts";
import { runFixer } from "./commands/mender.ts";
import { ModelCommands } from "./commands/model-commands.ts";
import { type Edit, isCommand } from "./edits/edit.ts";
import { type Offers, patchForms } from "./edits/forms.ts";
import { parseEdits } from "./edits/parse.ts";
import { lookupsIn } from "./lookups.ts";
import { buildPatch } from "./patch.ts";
import { RepairPrompt } from "./prompt.ts";
import { promptSizeFor } from "./prompt-size.ts";
import type { Answer, Mender, Repair, Scene } from "./repair.ts";
import { PatchError } from "./source-file.ts";

const LOOKUP_ROUNDS = 3;
const MAX_COMMANDS = 5;
const ADVICE = {
  editTests: "set editTests if the fault is in a test or its configuration",
  editDependencies: "set editDependencies if the dependencies may change",
  task_description: "say more in task_description",
};

/** One answer: its edits, and the commands that run after them. */
interface Proposal {
  changes: Change[];
  commands: Mender[];
}

/** The loop: ask for a patch, have it reviewed, apply it, run the commands. Each patch builds on the one before. */
export class Attempts {
  count = 0;
  /** Digests of the answers that have had their chance. */
  readonly #answers = new Set<string>();
  /** Those of the present attempt. */
  #recent: string[] = [];
  /** How many patches are in place. */
  #patches = 0;
  readonly #fixers: Fixers;
  readonly #commands: ModelCommands;

  constructor(
    private readonly repair: Repair,
    settings: TaskSettings,
  ) {
    this.#fixers = new Fixers(repair);
    this.#commands = new ModelCommands(repair, settings);
  }

  /** Returns once every command has passed. Throws otherwise. */
  async mend(first: Failure): Promise<void> {
    const { input, task } = this.repair;
    let failure = await this.#fixers.mend(first);
    if (failure) this.#needModel(failure);
    while (failure) {
      if (this.count === input.maxAttempts)
        throw this.#notFixed(failure, `after ${this.count} attempt${this.count === 1 ? "" : "s"}`);
      await task.section(`Attempt ${++this.count} of ${input.maxAttempts}`);
      const patches = this.#patches;
      failure = await this.#attempt(failure);
      // A right patch may yet need formatting, and that costs no token.
      if (failure && this.#patches > patches) failure = await this.#fixers.mend(failure);
    }
  }

  #needModel(failure: Failure): void {
    const { input, task, remedy } = this.repair;
    const missing = cannotStart(failure);
    if (missing) throw missing;
    try {
      task.model.choice();
    } catch (error) {
      if (input.fixers.length === 0 || !(error instanceof ActionError)) throw error;
      const still = `${commandLine(failure.command)} still ${failure.ending} after the fixers`;
      const why = [...this.#fixers.failed.values(), error.message].join(" ");
      throw new ActionError("not_fixed", `${still}${remedy ? `: ${ADVICE[remedy]}.` : `. ${why}`}`, remedy);
    }
  }

  /** What the model may answer with, beside edits. */
  async offers(): Promise<Offers> {
    const { input, context } = this.repair;
    const allowed = context.commands.options.allowed ?? [];
    return { commands: await this.#commands.areOffered(), allowed, fixers: input.fixers.map(({ line }) => line) };
  }

  /** Returns what fails afterwards. */
  async #attempt(failure: Failure): Promise<Failure | undefined> {
    const { repair } = this;
    const size = await promptSizeFor(repair.task.model);
    const repairPrompt = await RepairPrompt.gather(repair.context, repair.input, failure, size);
    const scene = { ...repairPrompt.editContext, rules: repair.rulesFrom(repairPrompt.rules) };
    const step = repair.ledger.step;
    try {
      const proposal = await this.#propose(repairPrompt, failure);
      const answer = await this.#apply(proposal, scene);
      if (answer === "applied") return await this.#verify(proposal, scene, failure, step);
      // The same answer is no repetition if it never had its chance.
      for (const digest of this.#recent) this.#answers.delete(digest);
      if (answer === "stale") {
        await repair.takeBack(step);
        repair.lesson = "";
        return await repair.verify(scene, "that change");
      }
      await repair.turnDown(step, scene, failure);
      // A person decides how often to revise, and the token budget still holds.
      this.count--;
    } catch (error) {
      if (!(error instanceof PatchError)) throw error;
      repair.lesson = [`Your last reply was not applied. ${error.message}`, error.detail].filter(Boolean).join("\n");
      await repair.refused(error);
      await repair.turnDown(step, scene, failure);
    }
    return failure;
  }

  /** Each part is reviewed before the next, which may run it, and a fixer would do so with no sandbox. */
  async #apply({ changes, commands }: Proposal, scene: Scene): Promise<Answer> {
    const { repair } = this;
    let answer = changes.length > 0 ? await repair.offer(changes) : "applied";
    for (const command of commands) {
      if (answer !== "applied") break;
      const step = repair.ledger.step;
      answer = repair.input.fixers.includes(command)
        ? await runFixer(repair, scene, command).then(() => repair.offerSince(step))
        : await this.#commands.run(scene, command, commands.length + changes.length === 1);
    }
    return answer;
  }

  async #verify(
    { changes, commands }: Proposal,
    scene: Scene,
    before: Failure,
    step: number,
  ): Promise<Failure | undefined> {
    const { repair } = this;
    const edited = changes.length > 0 ? [`the patch to ${listOf(changes.map(({ path }) => path))}`] : [];
    const failure = await repair.verify(scene, [...edited, ...commands.map(({ line }) => `"${line}"`)].join(" and "));
    const onlyFixers = changes.length === 0 && commands.every((it) => repair.input.fixers.includes(it));
    if (failure?.hasShrunk || (failure && onlyFixers && areAlike(before, failure))) {
      repair.lesson = `Your last change was taken back. ${repair.history.at(-1)}`;
      await repair.takeBack(step);
      return before;
    }
    repair.lesson = "Your last change is in the code above, and was not enough.";
    this.#patches++;
    return failure;
  }

  async #propose(repairPrompt: RepairPrompt, failure: Failure): Promise<Proposal> {
    const { input, task, history, feedback, lesson } = this.repair;
    const { editContext } = repairPrompt;
    this.#recent = [];
    const forms = patchForms(await this.offers());
    for (let round = 0; ; round++) {
      const notes = [task.background(), ...feedback, lesson];
      const turn = { forms, lookups: LOOKUP_ROUNDS - round, attempts: input.maxAttempts - this.count + 1 };
      const { text, cutOff } = await task.model.ask(repairPrompt.build(input.promptTemplate, notes, turn));
      const mayLookUp = round < LOOKUP_ROUNDS && lookupsIn(text).length > 0;
      // Each attempt starts from a fresh prompt, and may need the same file again. A command acts on the code as it is by then.
      const mayRun = /\b(RUN|FIXER)\b/.test(text);
      this.#refuseRepeat([text.trim(), mayLookUp ? `${history.length}` : mayRun ? `${this.#patches}` : ""], failure);
      if (cutOff)
        throw new PatchError("The reply was cut off at the length limit: send only the function that changes.");
      const sources = [...editContext.shown.keys()].map((path) => editContext.project.read(path)?.lines ?? []);
      const edits = parseEdits(text, sources).filter((it) => !("code" in it && lookupsIn(it.code[0] ?? "").length > 0));
      const lookups = edits.length === 0 && mayLookUp ? lookupsIn(text) : [];
      if (lookups.length === 0) return this.#proposalOf(edits, repairPrompt, failure);
      await task.log(`The model asks: ${lookups.map(({ verb, subject }) => `${verb} ${subject}`).join(", ")}`);
      await repairPrompt.lookUp(lookups);
    }
  }

  async #proposalOf(edits: readonly Edit[], { editContext, rules }: RepairPrompt, failure: Failure): Promise<Proposal> {
    const changes = buildPatch(edits, editContext, this.repair.rulesFrom(rules));
    // Models like to end on running the tests, which follows anyway.
    const checks = changes.length > 0 ? this.repair.input.commands.map(({ command }) => commandLine(command)) : [];
    const asked = edits.filter(isCommand).filter((it) => !("run" in it && checks.includes(it.run)));
    if (asked.length > MAX_COMMANDS) throw new PatchError(`A reply may run ${MAX_COMMANDS} commands at most.`);
    const commands: Mender[] = [];
    for (const edit of asked) {
      const command =
        "run" in edit
          ? await this.#commands.check(edit.run, editContext.folder)
          : this.repair.input.fixers[edit.fixer - 1];
      if (!command) throw new PatchError("There is no fixer of that number.");
      commands.push(command);
    }
    const lines = commands.map(({ line }) => `${this.#patches} ${line}`);
    this.#refuseRepeat([...changes.flatMap(({ path, after }) => [path, after ?? "\0"]), ...lines], failure);
    return { changes, commands };
  }

  #refuseRepeat(answer: readonly (string | Buffer)[], failure: Failure): void {
    const digest = answer.reduce((hash, part) => hash.update(part).update("\0"), createHash("sha256")).digest("hex");
    if (this.#answers.has(digest)) {
      this.repair.history.push("The model repeated an earlier answer.");
      throw this.#notFixed(failure, "and the model repeats itself");
    }
    this.#answers.add(digest);
    this.#recent.push(digest);
  }

  #notFixed(failure: Failure, when: string): ActionError {
    const field = this.repair.remedy ?? "task_description";
    return new ActionError(
      "not_fixed",
      `${commandLine(failure.command)} still ${failure.ending} ${when}: ${ADVICE[field]}, or use a stronger model.`,
      field,
    );
  }
}

/** Whether two failures are the same but for their numbers and their layout. */
function areAlike(one: Failure, other: Failure): boolean {
  const gist = ({ index, exitCode, output }: Failure): string =>
    `${index} ${exitCode} ${output.replace(/\P{L}/gu, "")}`;
  return gist(one) === gist(other);
}
