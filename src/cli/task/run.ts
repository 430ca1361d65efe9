import { messageOf, SetupError } from "../../protocol/errors.ts";
import type { JsonObject } from "../../protocol/request.ts";
import { wordedFor } from "../../protocol/wording.ts";
import type { TaskType } from "../../tasks/library/types.ts";
import { NO_MODEL } from "../../tasks/model/choice.ts";
import { visible } from "../../tasks/transcript/visible.ts";
import { fieldNamesOf } from "../field-names.ts";
import { withClient } from "../operator.ts";
import { say } from "../output.ts";
import { canAsk } from "../prompt.ts";
import { Interruption } from "../remote/interruption.ts";
import { exactPrinter } from "../remote/printers.ts";
import { type TaskValues, travellingOptions } from "./options.ts";
import { reportWriter } from "./report-file.ts";
import { requestFields } from "./request.ts";
import type { Finished, TaskJob } from "./runner.ts";
import { terminalSummary } from "./summary.ts";

/** Progress can quote the model, so it is made harmless. A command's own output passes as it is. */
function printer(json: boolean): TaskJob["print"] {
  const decoder = new TextDecoder();
  return (stream, bytes) => {
    if (stream !== "log") return exactPrinter.print(json ? "stderr" : stream, bytes);
    return exactPrinter.print(stream, Buffer.from(visible(decoder.decode(bytes, { stream: true }))));
  };
}

function printReply(reply: Finished["reply"], options: TaskValues, reviewed: boolean): void {
  const { json } = options;
  const summary = terminalSummary(reply.body, reviewed && process.stdout.isTTY);
  // On a terminal, the error follows right below.
  const shown =
    process.stdout.isTTY && reply.error_message ? summary.replace(`\n\n${reply.error_message}`, "") : summary;
  if (json) process.stdout.write(`${JSON.stringify(reply)}\n`);
  else if (reply.body !== reply.error_message) process.stdout.write(`\n${visible(shown).trimEnd()}\n`);
  const message = wordedFor(fieldNamesOf(options), reply);
  if (message) say(visible(message));
}

/** Settings in this machine's environment or configuration are for this machine: only typed ones travel. */
function typedSettings(options: TaskValues, typed: ReadonlySet<string>): JsonObject {
  return Object.fromEntries(Object.entries(options).filter(([name]) => name in travellingOptions && typed.has(name)));
}

/** All of `koksmat fix` and `koksmat code` but their arguments. Gives the exit code. */
export async function runTaskCommand(
  type: TaskType,
  { options, typed }: { options: TaskValues; typed: ReadonlySet<string> },
  own: JsonObject,
): Promise<number> {
  const { session, json } = options;
  const fields = requestFields(type, options, own);
  if (session === undefined && options.model === undefined && !fields.fixers) throw new SetupError(NO_MODEL);
  if (!fields.autoFix && !canAsk()) {
    const what = type === "AutoFix" ? "patches" : "the code";
    throw new SetupError(`There is no terminal on which to review ${what}: pass --yes to go on without a review.`);
  }
  const writeReport = options.report === undefined ? undefined : reportWriter(options.report);
  const interruption = new Interruption();
  const job = { type, fields, options, interruption, print: printer(json) };
  const conclude = async (finished: Finished): Promise<number> => {
    const { reply } = finished;
    printReply(reply, options, !fields.autoFix);
    if (reply.code === "invalid_request") return 2;
    const reported = (await writeReport?.(finished)) ?? true;
    if (reply.type === "done") return reported ? 0 : 1;
    return interruption.exitCode ?? 1;
  };
  if (session === undefined) return conclude(await (await import("./here.ts")).runHere(job));
  const { runOnAgent } = await import("./on-agent.ts");
  const sent = { ...job, fields: { ...fields, ...typedSettings(options, typed) } };
  return withClient(options, (client) =>
    runOnAgent(client, session, sent).then(conclude, (error: unknown) => {
      if (interruption.exitCode === undefined) throw error;
      say(client.hasSubmitted ? messageOf(error) : "The task was never sent.");
      return interruption.exitCode;
    }),
  );
}
