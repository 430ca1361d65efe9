import { rm } from "node:fs/promises";
import type { ExecuteInput } from "../../protocol/actions/commands.ts";
import type { ActionError } from "../../protocol/errors.ts";
import { type ActionContext, defineAction, type Outcome } from "../../runner/action.ts";
import { outcomeOfExit } from "../../runner/exit.ts";
import { liveInput } from "../../runner/live-input.ts";
import { expandHome } from "../../system/files/paths.ts";
import { stagedUpload } from "../../system/files/uploads.ts";
import type { CommandRequest } from "../../system/process/spawn.ts";

export default defineAction("execute", (input, context) =>
  runCommand(input, context, { onOutput: context.emit, mergeOutput: input.merge_stderr }),
);

export async function runCommand(
  input: ExecuteInput,
  context: ActionContext,
  output: Pick<CommandRequest, "onOutput" | "mergeOutput" | "untilOutputEnds">,
): Promise<Outcome> {
  const { command, args, cwd, env, stdin: text, stdin_base64: base64, stdin_upload: upload } = input;
  const { commands, workspace, signal } = context;
  const file = upload === undefined ? undefined : stagedUpload(workspace, upload);
  const whole = file ? { file } : base64 ? Buffer.from(base64, "base64") : text ? Buffer.from(text) : undefined;
  const stdin = input.stdin_live ? liveInput(context.openLine().main) : whole;
  try {
    const result = await commands.run({ command, args, cwd: cwd && expandHome(cwd), env, stdin, signal, ...output });
    if (result.stopped) return { ...result, error: signal.reason as ActionError };
    return outcomeOfExit(command, result);
  } finally {
    if (file) await rm(file, { force: true });
  }
}
