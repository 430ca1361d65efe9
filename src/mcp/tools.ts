import { isUtf8 } from "node:buffer";
import type { CallToolResult } from "@modelcontextprotocol/server";
import * as z from "zod";
import type { Client } from "../client/client.ts";
import { CANCEL_WAIT_MS } from "../client/left-behind.ts";
import { readResultSchema } from "../protocol/actions/files.ts";
import { type ActionRequest, CATALOGUE } from "../protocol/catalogue.ts";
import { messageOf } from "../protocol/errors.ts";
import { KiB } from "../protocol/limits.ts";
import { commonFieldsSchema, idSchema } from "../protocol/request.ts";
import { labelsOf, matchSessions } from "../protocol/selector.ts";
import type { Call } from "./call.ts";
import { cutCleanly, PAGE_BYTES, report, resultOf, statusOf } from "./report.ts";
import { lastReply, start, waitFor } from "./runs.ts";

/** Below the minute after which many hosts cancel a call, and with it the run. */
const WAIT_SECONDS = 50;

export interface Tool<Input extends z.ZodObject = z.ZodObject> {
  title: string;
  description: string;
  /** Any other can destroy something. */
  readOnly?: true;
  input: Input;
  run(client: Client, input: z.output<Input>, call: Call): Promise<CallToolResult>;
}

const tool = <Input extends z.ZodObject>(definition: Tool<Input>): Tool => definition;

const { cwd, env, stdin } = CATALOGUE.execute.input.shape;
const read = CATALOGUE.read.input.unwrap().shape;
/* A task's tool has the catalogue's fields, but none that skips a review or opens secret files. It refuses any other. */
const { autoFix: _patches, commands: _commands, ...fix } = CATALOGUE.AutoFix.input.unwrap().shape;
const { autoFix: _scripts, readSecrets: _secrets, ...code } = CATALOGUE.RunCode.input.unwrap().shape;

const machine = z.string().min(1).describe('Its name, as "machines" lists it');
const id = idSchema.describe("The run's id");
const path = read.path.describe("Relative to the machine's root folder");
const command = z.array(z.string()).min(1).describe('The program and its arguments, such as ["git", "status"]');
const length = z
  .int()
  .min(4)
  .max(256 * KiB)
  .default(PAGE_BYTES)
  .describe("At most this many bytes");
const seconds = z.number().min(0).max(3600);
const running = {
  timeout: commonFieldsSchema.shape.timeout.describe("Seconds after which the run is ended"),
  wait: seconds.default(WAIT_SECONDS).describe("Seconds after which this call returns, while the run goes on"),
};
const REVIEWED = 'waits for a person to review it in the console, and this call then returns. Go on with "logs"';

async function send(
  client: Client,
  { machine, wait = WAIT_SECONDS }: { machine: string; wait?: number },
  request: ActionRequest,
  call: Call,
): Promise<CallToolResult> {
  const record = await start(client, machine, request, wait * 1000, call);
  return report(client, record, call.signal).catch(async (error: unknown) => {
    // The host never learnt the id.
    if (call.signal.aborted && !record.final) await client.withdraw(record);
    throw new Error(`${statusOf(client, record)} Its output cannot be read. ${messageOf(error)}`);
  });
}

export const TOOLS: Record<string, Tool> = {
  machines: tool({
    title: "List machines",
    description: "Lists the machines that this token reaches, with their state and labels.",
    readOnly: true,
    input: z.strictObject({ selector: z.string().optional().describe('Only these, as in "web-*,env=prod"') }),
    async run(client, { selector }, { signal }) {
      const all = await client.sessions(signal);
      const machines = (selector ? matchSessions(selector, all) : all).map((it) => {
        const { platform, running, concurrency } = it.machine ?? {};
        return { machine: it.session, state: it.state, labels: labelsOf(it), platform, running, concurrency };
      });
      return { content: [{ type: "text", text: JSON.stringify({ machines }) }], structuredContent: { machines } };
    },
  }),

  run: tool({
    title: "Run a command",
    description:
      'Runs a program on one machine, with no shell: for pipes and globs use ["sh", "-c", "…"]. Gives the exit code, and stdout and stderr together. Long output is cut to its start and end; "logs" has the rest.',
    input: z.strictObject({ machine, command, cwd, env, stdin, ...running }),
    run: (client, { machine, wait, command: [command = "", ...args], ...fields }, call) =>
      send(client, { machine, wait }, { ...fields, action: "execute", command, args }, call),
  }),

  logs: tool({
    title: "Read a run's output",
    description:
      "Gives a run's state, and the start and end of its output or a page of it from `offset`. It can wait for the run to end, and never cancels it.",
    readOnly: true,
    input: z.strictObject({
      machine,
      id,
      offset: z.int().min(0).optional().describe("The first byte of the page"),
      length: length.describe("With `offset`: at most this many bytes"),
      wait: seconds.default(0).describe(`Seconds to wait for its end or its next review, such as ${WAIT_SECONDS}`),
    }),
    async run(client, { machine, id, offset, length, wait }, call) {
      const record = await waitFor(client, await client.action(machine, id, call.signal), wait * 1000, call);
      const page = offset === undefined ? undefined : { offset, length };
      return { ...(await report(client, record, call.signal, page)), isError: false };
    },
  }),

  cancel: tool({
    title: "Cancel a run",
    description: "Stops a run, and says whether its machine has confirmed that.",
    input: z.strictObject({ machine, id }),
    async run(client, { machine, id }, call) {
      const record = await waitFor(client, await client.cancel(machine, id, call.signal), CANCEL_WAIT_MS, call);
      const { state, final } = record;
      const fields = { status: statusOf(client, record), machine, id, state, code: final?.code };
      return resultOf(fields, "", !final || final.code === "interrupted");
    },
  }),

  read_file: tool({
    title: "Read a file",
    description: "Reads one page of a file on a machine: as text, or as base64 where it is not UTF-8.",
    readOnly: true,
    input: z.strictObject({ machine, path, offset: read.offset.describe("The first byte"), length }),
    async run(client, { machine, ...fields }, call) {
      const record = await start(client, machine, { ...fields, action: "read" }, WAIT_SECONDS * 1000, call);
      const reply = record.state === "done" && (await lastReply(client, record, call.signal));
      if (!reply) return report(client, record, call.signal);
      const { size } = readResultSchema.parse(reply.header.result);
      const isLast = reply.payload.length < fields.length || fields.offset + reply.payload.length === size;
      const text = isLast ? reply.payload : cutCleanly(reply.payload);
      const [bytes, encoding] = isUtf8(text) ? [text, undefined] : [reply.payload, "base64" as const];
      const content = Buffer.from(bytes).toString(encoding);
      const next_offset = isLast ? undefined : fields.offset + bytes.length;
      const more = isLast ? "" : ` Call again with offset ${next_offset} for more.`;
      const status = `The file has ${size} bytes${encoding ? ", shown as base64" : ""}.${more}`;
      return resultOf({ status, size, content, encoding, next_offset }, content);
    },
  }),

  write_file: tool({
    title: "Write a file",
    description: "Writes a file on a machine, whole or not at all, and makes its folders.",
    input: z.strictObject({
      machine,
      path,
      content: z.string(),
      encoding: z.literal("base64").optional().describe("Of `content`, where it is not text"),
      mode: z.string().optional().describe('Permission bits, such as "755"'),
      force: z.boolean().default(false).describe("Replace a file that exists"),
    }),
    run: (client, { machine, path, content, force, ...file }, call) =>
      send(client, { machine }, { action: "write", files: [{ ...file, file_name: path, data: content }], force }, call),
  }),

  auto_fix: tool({
    title: "Repair a failing command",
    description: `AutoFix: the given fixers, and then the machine's own model, patch the source until a command passes. Each patch ${REVIEWED}.`,
    input: z.strictObject({
      machine,
      command,
      workingDir: code.workingDir.describe("Relative to the machine's root folder"),
      description: z.string().optional().describe("What the model should know about the task"),
      ...fix,
      ...running,
    }),
    run(client, { machine, wait, command, workingDir, description, ...fields }, call) {
      const request = { ...fields, commands: [{ command, workingDir }], task_description: description };
      return send(client, { machine, wait }, { ...request, action: "AutoFix" }, call);
    },
  }),

  run_code: tool({
    title: "Have a script written and run",
    description: `RunCode: the machine's own model writes a script for a goal, and it runs in a sandbox. Each script ${REVIEWED}.`,
    input: z.strictObject({
      machine,
      ...code,
      // The catalogue's own schema refers to itself, which some hosts cannot pass to their model.
      symbols: z.record(z.string(), z.unknown()).optional().describe("Values that the script finds as variables"),
      ...running,
    }),
    run: (client, { machine, wait, symbols, ...fields }, call) =>
      send(client, { machine, wait }, { ...fields, symbols: code.symbols.parse(symbols), action: "RunCode" }, call),
  }),
};
