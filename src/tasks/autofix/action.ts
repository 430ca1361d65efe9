import type { AutoFixResult } from "../../protocol/actions/auto-fix.ts";
import { commandLine } from "../../protocol/command-line.ts";
import { ActionError, messageOf } from "../../protocol/errors.ts";
import { type Action, type ActionContext, defineAction, type Outcome } from "../../runner/action.ts";
import { fileError } from "../../system/files/errors.ts";
import { fenced, plain } from "../markdown.ts";
import type { TaskSettings } from "../settings.ts";
import { type TaskRun, withTaskRun } from "../task-run.ts";
import { excerptOf } from "../transcript/excerpt.ts";
import { Attempts } from "./attempts.ts";
import { diffOf } from "./change.ts";
import { cannotStart, checkCommands } from "./checks.ts";
import { checkFixers } from "./commands/mender.ts";
import { NOT_INSTALLED } from "./log/missing.ts";
import { recoverRepairs } from "./recover.ts";
import { Repair, type RepairInput } from "./repair.ts";
import { describeReplaced, describeRollback } from "./rollback/report.ts";
import { lockTree } from "./tree-lock.ts";

const HEADLINES: Record<AutoFixResult["outcome"], string> = {
  passed: "**Passed.** Every command passes, and nothing was changed.",
  flaky: "**Flaky.** A command failed, and then passed unchanged. Nothing was changed.",
  fixed: "**Fixed.** Every command passes with this patch.",
  not_fixed: "**Not fixed.**",
};

export default function autoFix(settings: TaskSettings): Action {
  return defineAction("AutoFix", async (request, context) => {
    const commands = checkCommands(request.commands, context);
    const executables = context.commands.options.allowed?.length
      ? context.commands.options.allowed
      : commands.map((it) => it.command[0]);
    const promptTemplate = (request.promptTemplate ?? settings.promptTemplate)?.replaceAll("{executables}", () =>
      executables.join(", "),
    );
    const fixers = checkFixers(request, commands[0]?.workingDir ?? ".", context);
    const input = { ...request, commands, fixers, promptTemplate };
    const subject = commands.map((it) => commandLine(it.command)).join(" && ");
    return withTaskRun(
      settings,
      context,
      { type: "AutoFix", subject, model: input.model, maxAttempts: input.maxAttempts },
      (task) => repairAlone(input, task, context, settings),
    );
  });
}

async function repairAlone(
  input: RepairInput,
  task: TaskRun,
  context: ActionContext,
  settings: TaskSettings,
): Promise<Outcome> {
  const { workspace, signal, withoutSlot } = context;
  const onWait = (): Promise<void> => task.log("Waiting for another AutoFix in this folder to finish.");
  // The lock's holder may need a slot to come back from its review.
  const unlock = await withoutSlot(lockTree(workspace.stateDir, workspace.root, signal, onWait)).catch(
    (error: unknown) => {
      throw fileError(error, workspace.stateDir, "written");
    },
  );
  try {
    signal.throwIfAborted();
    for (const line of await recoverRepairs(workspace, true)) await task.log(line);
    return await carryOut(new Repair(input, task, context), settings);
  } finally {
    await unlock();
  }
}

async function carryOut(repair: Repair, settings: TaskSettings): Promise<Outcome> {
  const { input, task, context, checks, ledger } = repair;
  const attempts = new Attempts(repair, settings);

  async function report(
    outcome: AutoFixResult["outcome"],
    details: string[],
    rest: Partial<AutoFixResult> = {},
  ): Promise<Outcome> {
    const replaced = await ledger.replaced.summary();
    const { tokens } = task.model;
    const result: AutoFixResult = {
      outcome,
      diff: "",
      attempts: attempts.count,
      tokens,
      ...rest,
      ...(replaced && { replaced }),
    };
    const history = repair.history.map((line, at) => `${at + 1}. ${plain(line)}`).join("\n");
    const cost = tokens > 0 && `Attempts: ${result.attempts}. Tokens: ${tokens}.`;
    const parts = [HEADLINES[outcome], ...details, replaced && plain(describeReplaced(replaced)), history, cost];
    return { result, body: `${parts.filter(Boolean).join("\n\n")}\n` };
  }

  const first = await checks.first();
  if (typeof first === "string") return report(first, []);
  const missing = input.fixers.length === 0 && cannotStart(first);
  if (missing) throw missing;
  try {
    await attempts.mend(first);
    const ran = ledger.commandsSince(0);
    // A fixer may install what was missing outside the project, where no change is seen.
    const isMended = ledger.holdsWorkOfCommands || cannotStart(first) || NOT_INSTALLED.test(first.output);
    const diff = diffOf(await ledger.keep());
    // With no patch left, it is someone's own edit that made the commands pass.
    if (!diff && ran.length === 0) return report("passed", []);
    if (!diff && !isMended) {
      const idle = `It passed after ${ran.map((line) => `"${line}"`).join(" and ")}, which changed no file of the project. Unless that mended something elsewhere, the failure will come back.`;
      return report("flaky", [plain(idle)], { ran });
    }
    if (diff) task.transcript.block("The verified patch", diff, "diff");
    const shown = diff
      ? fenced(excerptOf(context.secrets.maskText(diff), context.maxBodyBytes / 8), "diff")
      : "It changes none of the project's own files.";
    return report("fixed", [shown], { diff, ...(ran.length > 0 && { ran }) });
  } catch (thrown) {
    const cause: unknown = context.signal.aborted ? context.signal.reason : thrown;
    const rollback = await ledger.rollBack().catch((error: unknown) => {
      throw new ActionError(
        "io_error",
        `The patch failed and is still in place, until the next AutoFix or the next start takes it back. ${messageOf(error)}`,
      );
    });
    for (const line of describeRollback(rollback)) await task.log(line);
    // The report names the copies of all the rollbacks together.
    const notes = describeRollback({ ...rollback, copies: undefined });
    if (!(cause instanceof ActionError)) throw cause;
    const { kept } = rollback;
    const error = kept.length > 0 ? new ActionError(cause.code, `${cause.message} ${notes.at(-1)}`) : cause;
    return {
      ...(await report("not_fixed", [cause.message, ...notes].map(plain), kept.length > 0 ? { kept } : {})),
      error,
    };
  }
}
