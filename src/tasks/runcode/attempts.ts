import type { RunCodeResult } from "../../protocol/actions/run-code.ts";
import { ActionError } from "../../protocol/errors.ts";
import { KiB } from "../../protocol/limits.ts";
import type { Review } from "../../protocol/reply.ts";
import type { Outcome } from "../../runner/action.ts";
import { fenced, plain } from "../markdown.ts";
import type { Answer, Prompt } from "../model/chat.ts";
import { fencedBlocks } from "../model/fences.ts";
import type { TaskRun } from "../task-run.ts";
import { excerptOf } from "../transcript/excerpt.ts";
import { Effects } from "./effects.ts";
import { shownPath } from "./folder-shape.ts";
import { askForCheck, askForResult, describeRun, followUp, promptFor, type Retry, withoutScript } from "./prompt.ts";
import { resultLimit, runScript, type ScriptRun } from "./run-script.ts";
import { fenceOf } from "./runtimes/runtime.ts";
import { isNameOf } from "./runtimes/table.ts";
import { scriptIn } from "./script.ts";
import type { Setup } from "./setup.ts";

/** Of the value, the output and the files in the summary. The reply's `result` holds more. */
const SHOWN_BYTES = 16 * KiB;
/** A model may also begin a correction with "OK, …". */
const ONLY_OK = /^\W*OK[^\w\n]*(\n|$)/i;
const SAYS_NO = /^\W*(no|wrong|incorrect)\s*([,.:;!—–-]|$)/i;

function listFiles({ created, changed, deleted, omitted }: RunCodeResult["files"]): string {
  const lines = Object.entries({ created, changed, deleted }).flatMap(([change, paths]) =>
    paths.map((path) => `${change} ${shownPath(path)}`),
  );
  return [...lines, ...(omitted > 0 ? [`and ${omitted} more`] : [])].join("\n");
}

/** From the goal to a script that has run: write, review, run, review, and again while attempts are left. */
export class Attempts {
  private readonly effects = new Effects();
  private readonly wishes: string[] = [];
  /** What the model was told of each script that failed. */
  private readonly failed = new Map<string, string>();
  private latest: { code: string; run?: ScriptRun } | undefined;
  /** The script whose result the model has seen. */
  private checked: { code: string; run: ScriptRun } | undefined;
  private readonly notes: string[] = [];

  constructor(
    private readonly setup: Setup,
    private readonly task: TaskRun,
  ) {}

  /** However the task ends, what its scripts have done is reported. */
  async outcome(): Promise<Outcome> {
    let failure: ActionError | undefined;
    try {
      await this.untilDone();
    } catch (error) {
      if (!(error instanceof ActionError)) throw error;
      failure = error;
    }
    if (!this.latest) return { error: failure };
    const files = listFiles(this.effects.files(64 * KiB));
    this.task.transcript.block("Files", [files || "No file was changed.", ...this.effects.warnings].join("\n"));
    return this.report(this.latest, failure);
  }

  /** The final reply: the latest script with its run, if it had one, and what all of the scripts did to files. */
  private report({ code, run }: { code: string; run?: ScriptRun }, error?: ActionError): Outcome {
    const { setup, effects } = this;
    const { secrets } = setup.context;
    const runtime = setup.interpreter.runtime.name;
    const { value = null, output = "" } = run ?? {};
    const result: RunCodeResult = { runtime, code, value, output, files: effects.files(resultLimit(setup) / 4) };
    if (!run) result.not_run = true;
    const files = listFiles(effects.files(SHOWN_BYTES));
    // Masking comes first, because a cut could leave half a secret.
    const json = JSON.stringify(secrets.maskJson(value).value, null, 2);
    const notes = [
      error?.message,
      ...this.notes,
      !setup.sandbox && setup.warning,
      run?.hidden,
      ...effects.warnings.slice(0, 10),
    ];
    const sections = [
      ...notes.map((note) => note && plain(note)),
      `## Code\n\n${fenced(code, fenceOf(setup.interpreter.runtime))}`,
      value !== null && `## Result\n\n${fenced(excerptOf(json, SHOWN_BYTES), "json")}`,
      output !== "" && `## Output\n\n${fenced(excerptOf(output, SHOWN_BYTES))}`,
      `## Files\n\n${files ? fenced(files) : "No file was changed."}`,
    ];
    return { body: `${sections.filter(Boolean).join("\n\n")}\n`, result, error };
  }

  private async untilDone(): Promise<void> {
    const { maxAttempts } = this.setup.input;
    let retry: Retry | undefined;
    for (let attempt = 1; attempt <= maxAttempts; attempt += retry.revised ? 0 : 1) {
      await this.task.section(`Attempt ${attempt} of ${maxAttempts}${retry?.revised ? ", revised" : ""}`);
      retry = await this.round(retry, attempt === maxAttempts);
      if (!retry) return;
    }
    throw new ActionError(
      "not_fixed",
      `No script succeeded in ${maxAttempts} attempt${maxAttempts === 1 ? "" : "s"}: make the goal more exact, raise maxAttempts, or use a stronger model.`,
      "maxAttempts",
    );
  }

  private async round(failed: Retry | undefined, isLast: boolean): Promise<Retry | undefined> {
    const { setup, task } = this;
    const { runtime } = setup.interpreter;
    const prompt = promptFor(setup, task.background(), this.wishes, failed);
    const script = scriptIn(failed?.answer ?? (await task.model.ask(prompt)), runtime, setup.input.symbols);
    if ("problem" in script) {
      await task.log(script.problem);
      return {
        code: failed?.code,
        reason: [failed?.code && failed.reason, script.problem].filter(Boolean).join("\n\n"),
      };
    }
    const { code } = script;
    if (code === this.checked?.code) {
      await task.log("The model went back to its earlier script, whose result stands.");
      this.latest = this.checked;
      return undefined;
    }
    const failedBefore = this.failed.get(code);
    if (failedBefore) {
      await task.log("The model repeated a script that has failed, and it is not run again.");
      const reason = `${failedBefore}\nYou have sent this script twice. Take another approach.`;
      // The next script must be written in the knowledge of what this one has already done.
      return this.effects.count > 0 || setup.input.network ? { code, reason } : withoutScript(code, reason);
    }
    task.transcript.block("Code", code, fenceOf(runtime));
    this.latest = { code };
    if (await this.isSentBack({ code, warning: setup.warning })) {
      return { code, reason: "The user did not let it run.", revised: true };
    }

    const changesBefore = this.effects.count;
    const run = await this.run(code);
    const { failure, value, output } = run;
    const reason = describeRun(run, setup.context.secrets, listFiles(this.effects.files(SHOWN_BYTES)));
    const ran = { ok: !failure, value, output };
    const warning = [this.effects.warnings.at(-1), run.hidden].filter(Boolean).join(" ") || undefined;
    if (await this.isSentBack({ code, ran, warning, files: this.effects.files(SHOWN_BYTES) })) {
      // The person may have mended what made it fail, so any script may run again.
      this.failed.clear();
      return { code, reason, revised: true };
    }
    if (failure) {
      this.failed.set(code, reason);
      return { code, reason };
    }
    if (!setup.input.autoFix || this.checked) return undefined;
    this.checked = { code, run };
    // Another script would do again what this one has done, such as to append a line or to send a message.
    const hasActed = this.effects.count > changesBefore || setup.input.network;
    const mayRunAgain = !hasActed && !isLast;
    // A runtime with no wrapper is told to print its answer.
    const question = value === null && runtime.wrapper && mayRunAgain ? askForResult(setup) : askForCheck(setup);
    const objection = await this.objectionTo(code, followUp(prompt, code, `${reason}\n\n${question}`, runtime));
    if (!objection) return undefined;
    if (mayRunAgain) {
      const { answer, isScript } = objection;
      return isScript
        ? { code, reason, answer }
        : { code, reason: `${reason}\n\nYou said of that: ${excerptOf(answer.text, KiB)}` };
    }
    const next = hasActed
      ? "Another script is not run unattended after one that changed files or could use the network: check what this one did."
      : "No attempt is left: raise maxAttempts.";
    throw new ActionError(
      "not_fixed",
      `The script ran, but the model saw its result and wanted to correct it. ${next}`,
    );
  }

  /** Where nobody reviews a result, the model sees it once. Gives its answer, if that says no or holds another script. */
  private async objectionTo(code: string, prompt: Prompt): Promise<{ answer: Answer; isScript: boolean } | undefined> {
    const { setup, task } = this;
    const { runtime } = setup.interpreter;
    await task.log("Showing the model its result.");
    try {
      const answer = await task.model.ask(prompt);
      const script = scriptIn(answer, runtime, setup.input.symbols);
      if (ONLY_OK.test(answer.text) || ("code" in script && script.code === code)) return undefined;
      const hasOther = fencedBlocks(answer.text).some(
        (it) => (!it.language || isNameOf(runtime, it.language)) && it.code !== code,
      );
      if ("code" in script || hasOther || SAYS_NO.test(answer.text)) return { answer, isScript: "code" in script };
      if (!/^\W*OK\b/i.test(answer.text))
        this.notes.push(`The model did not confirm this result. It said: ${excerptOf(answer.text, KiB / 2)}`);
    } catch (error) {
      // The script has done its work, and a sender who is told of a failure would have it done again.
      if (setup.context.signal.aborted || !(error instanceof ActionError)) throw error;
      this.notes.push(`The model could not check this result. ${error.message}`);
    }
    return undefined;
  }

  private async run(code: string): Promise<ScriptRun> {
    const { setup, task } = this;
    await task.log(`Running the script with ${setup.interpreter.runtime.name}.`);
    const run = await runScript(code, setup, task, this.effects);
    this.latest = { code, run };
    setup.context.signal.throwIfAborted();
    if (run.failure) await task.log(`The script failed with ${run.failure}.`);
    else if (run.tooLarge) {
      throw new ActionError(
        "output_too_large",
        `The script ran, but its result is above ${Math.floor(resultLimit(setup) / KiB)} KiB: have it write a file instead.`,
      );
    } else task.transcript.block("Result", JSON.stringify(run.value), "json");
    return run;
  }

  /** Whether the reviewer wants another script. Throws `rejected`. */
  private async isSentBack(review: Omit<Review, "proposal">): Promise<boolean> {
    if (this.setup.input.autoFix) return false;
    const { decision, feedback } = await this.task.review({ ...review, runtime: this.setup.interpreter.runtime.name });
    if (decision === "reject") {
      const what = review.ran
        ? "The result was rejected; what the script did to files stays."
        : "The script was rejected, and did not run.";
      throw new ActionError("rejected", what);
    }
    if (feedback?.trim()) this.wishes.push(feedback);
    return decision === "revise";
  }
}
