import type { Client } from "../client/client.ts";
import { InDoubtError } from "../client/left-behind.ts";
import { newId } from "../client/new-id.ts";
import type { ActionRecord, RunKey } from "../protocol/api.ts";
import { messageOf, SetupError } from "../protocol/errors.ts";
import type { Reply } from "../protocol/reply.ts";
import type { JsonObject } from "../protocol/request.ts";
import { sleep } from "../protocol/retry.ts";
import { onlyMachine, selectSessions, takesWork } from "../protocol/selector.ts";
import type { Call } from "./call.ts";

const PROGRESS_BYTES = 200;
/** After a cancel, for so long a submission may still get its answer. */
const SUBMIT_GRACE_MS = 3000;

async function findMachine(client: Client, selector: string, signal: AbortSignal): Promise<string> {
  const machine = onlyMachine(selector, selectSessions(selector, await client.sessions(signal)));
  if (takesWork(machine)) return machine.session;
  throw new SetupError(`${machine.session} is ${machine.state}, so nothing was sent to it.`);
}

/** Sends an action and waits as `waitFor` does. Cancelling the call cancels the run. */
export async function start(
  client: Client,
  machine: string,
  request: JsonObject,
  waitMs: number,
  call: Call,
): Promise<ActionRecord> {
  const { signal } = call;
  const run = { session: await findMachine(client, machine, signal), id: newId() };
  signal.throwIfAborted();
  // A cancel must not overtake the submission, which the studio may have already.
  const grace = new AbortController();
  signal.addEventListener("abort", () => void sleep(SUBMIT_GRACE_MS).then(() => grace.abort()));
  let record: ActionRecord | undefined;
  try {
    ({ record } = await client.submit(run.session, { ...request, id: run.id }, { signal: grace.signal }));
    signal.throwIfAborted();
    return await waitFor(client, record, waitMs, call);
  } catch (error) {
    if (signal.aborted) await client.withdraw(run);
    if (!record && !(error instanceof InDoubtError)) throw error;
    throw new Error(`${messageOf(error)} The run ${run.id} on ${run.session} may go on: call "logs" to see.`);
  }
}

/** The record once the run has ended or asks for a further review, or else after `waitMs`. */
export async function waitFor(client: Client, from: ActionRecord, waitMs: number, call: Call): Promise<ActionRecord> {
  if (from.final || waitMs === 0) return from;
  const over = new AbortController();
  const timer = setTimeout(() => over.abort(), waitMs);
  const signal = AbortSignal.any([call.signal, over.signal]);
  let record = from;
  let state: string | undefined;
  let hasPrinted = false;
  const reportLine = (line: string): void => {
    hasPrinted = true;
    call.onProgress?.(line);
  };
  // Whoever watches the record reports a studio that fails.
  if (call.onProgress) reportOutput(client, from, signal, reportLine).catch(() => {});
  try {
    for await (record of client.watchRun(from.session, from.id, signal)) {
      // The record can lag behind the output, and must not take the place of a line that says more.
      const isBehind = hasPrinted && (record.state === "running" || record.started_at === undefined);
      if (record.state !== state && !isBehind) call.onProgress?.(`${record.id} on ${record.session}: ${record.state}`);
      state = record.state;
      if (state === "review" && (from.state !== "review" || record.replies > from.replies)) break;
    }
  } catch (error) {
    if (!over.signal.aborted) throw error;
  } finally {
    clearTimeout(timer);
    over.abort();
  }
  return record;
}

async function reportOutput(
  client: Client,
  { session, id }: RunKey,
  signal: AbortSignal,
  report: (line: string) => void,
): Promise<void> {
  for await (const { header, payload } of client.follow(session, id, { tail: PROGRESS_BYTES, signal })) {
    const line = new TextDecoder()
      .decode(payload.subarray(-PROGRESS_BYTES))
      .trim()
      .split(/[\r\n]/)
      .at(-1);
    if (line && header.type === "append") report(line);
  }
}

/** The last reply that `record` counts, which holds a waiting proposal or the result. */
export async function lastReply(client: Client, record: ActionRecord, signal: AbortSignal): Promise<Reply | undefined> {
  const from = Math.max(0, record.replies - 1);
  for await (const reply of client.follow(record.session, record.id, { from, signal })) return reply;
  return undefined;
}
