import { type Failure, hasAdvanced } from "../checks.ts";
import { Git } from "../git.ts";
import { ReadOnlyFiles } from "../guards/read-only.ts";
import { rulesFor } from "../guards/rules.ts";
import { Project } from "../project.ts";
import type { Mender, Repair, Scene } from "../repair.ts";
import { PatchError } from "../source-file.ts";
import { runFixer } from "./mender.ts";

/** Tries the request's fixers with no model: each alone, then all together. Only those that help stay. */
export class Fixers {
  /** A sentence for each that failed with no effect, as a mistyped one does. */
  readonly failed = new Map<Mender, string>();
  /** Refused by a guard or by the reviewer. The model may still ask for them. */
  readonly #barred = new Set<Mender>();
  /** One that changes no file here may have installed something elsewhere, but only the first time. */
  readonly #tried = new Set<Mender>();

  constructor(private readonly repair: Repair) {}

  get #usable(): Mender[] {
    return this.repair.input.fixers.filter((it) => !this.#barred.has(it));
  }

  /** Returns what still fails. */
  async mend(first: Failure): Promise<Failure | undefined> {
    const { repair } = this;
    if (this.#usable.length === 0) return first;
    await repair.task.section("Fixers");
    const [scene, start] = [await this.#sceneOf(first), repair.ledger.step];
    let failure: Failure | undefined = first;
    for (let last: Failure | undefined; failure && failure !== last; failure = await this.#advance(scene, failure))
      last = failure;
    if (failure === first || repair.input.autoFix) return failure;
    const answer = await repair.offerSince(start);
    if (answer === "applied") return repair.verify(scene, "the reviewed patch");
    if (answer === "revise") {
      for (const fixer of this.#usable) this.#barred.add(fixer);
      await repair.turnDown(start, scene, first);
    } else await repair.takeBack(start);
    return first;
  }

  /** Returns `failure` itself if nothing helps. */
  async #advance(scene: Scene, failure: Failure): Promise<Failure | undefined> {
    const { repair } = this;
    let anyChanged = false;
    for (const fixer of this.#usable) {
      const [step, isNew] = [repair.ledger.step, !this.#tried.has(fixer)];
      this.#tried.add(fixer);
      const changed = (await this.#run(scene, [fixer], failure)).length > 0;
      anyChanged ||= changed;
      const outcome = changed || (isNew && !this.#barred.has(fixer)) ? await this.#verify(scene, [fixer]) : failure;
      if (hasAdvanced(failure, outcome)) return outcome;
      await repair.takeBack(step);
    }
    return anyChanged && this.#usable.length > 1 ? this.#together(scene, failure) : failure;
  }

  async #together(scene: Scene, failure: Failure): Promise<Failure | undefined> {
    const { repair } = this;
    const step = repair.ledger.step;
    const attempt = async (fixers: readonly Mender[]): Promise<{ ran: Mender[]; outcome: Failure | undefined }> => {
      await repair.takeBack(step);
      const ran = await this.#run(scene, fixers, failure);
      return { ran, outcome: ran.length > 1 ? await this.#verify(scene, ran) : failure };
    };
    let best = await attempt(this.#usable);
    let last = best;
    // Each has failed alone, so of two both are needed.
    for (const fixer of hasAdvanced(failure, best.outcome) ? best.ran : []) {
      if (best.ran.length <= 2) break;
      last = await attempt(best.ran.filter((it) => it !== fixer));
      if (!last.outcome || (hasAdvanced(failure, last.outcome) && last.outcome.index === best.outcome?.index))
        best = last;
    }
    if (last !== best) last = await attempt(best.ran);
    if (hasAdvanced(failure, last.outcome)) return last.outcome;
    await repair.takeBack(step);
    return failure;
  }

  /** Returns those that changed something. The others are taken back. */
  async #run(scene: Scene, fixers: readonly Mender[], failure: Failure): Promise<Mender[]> {
    const { repair } = this;
    const changing: Mender[] = [];
    for (const fixer of fixers) {
      const step = repair.ledger.step;
      try {
        const { hasChanged, ending } = await runFixer(repair, scene, fixer);
        if (ending && !hasChanged) this.failed.set(fixer, `The fixer "${fixer.line}" ${ending}, and changed nothing.`);
        else this.failed.delete(fixer);
        if (hasChanged) changing.push(fixer);
        else if (fixers.length > 1) await repair.takeBack(step);
      } catch (error) {
        if (!(error instanceof PatchError)) throw error;
        this.#barred.add(fixer);
        await repair.refused(error, `What "${fixer.line}" did is refused`);
        await repair.turnDown(step, scene, failure);
      }
    }
    return changing;
  }

  #verify(scene: Scene, fixers: readonly Mender[]): Promise<Failure | undefined> {
    return this.repair.verify(scene, fixers.map(({ line }) => `"${line}"`).join(" and "));
  }

  async #sceneOf({ workingDir: folder, output: log }: Failure): Promise<Scene> {
    const { context, input } = this.repair;
    const { workspace, commands, signal } = context;
    const project = await Project.scan(workspace, [workspace.confine(folder)], signal, new Git(commands, signal));
    const rules = rulesFor(input, new ReadOnlyFiles(project, input.commands), log);
    return { project, folder, rules: this.repair.rulesFrom(rules) };
  }
}
