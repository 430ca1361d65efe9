import type { Actions } from "../protocol/catalogue.ts";
import type { Client } from "./client.ts";
import { CommandStreams, sendInput } from "./command-streams.ts";
import { type Exit, exitOf } from "./exit.ts";
import { CANCEL_WAIT_MS } from "./left-behind.ts";
import { newId } from "./new-id.ts";
import { Run, requireLive } from "./run.ts";

export type PipeOptions = Pick<Actions["pipe"]["fields"], "cwd" | "env"> & {
  /** Without it the command has no input. It is cancelled if the command ends first. */
  stdin?: ReadableStream<Uint8Array>;
  /** Closed after the last byte, and aborted if the output is not whole. Without it those bytes are dropped. */
  stdout?: WritableStream<Uint8Array>;
  stderr?: WritableStream<Uint8Array>;
  /** In seconds. */
  timeout?: number;
  signal?: AbortSignal;
};

export type PipeResult = Exit;

async function* piecesOf(reader?: ReadableStreamDefaultReader<Uint8Array>): AsyncGenerator<Uint8Array, void> {
  for (let next = await reader?.read(); next && !next.done; next = await reader?.read()) yield next.value;
}

/** Runs the action `pipe` between web streams. A stream that fails cancels the command, and its error is thrown. */
export async function pipe(
  client: Client,
  session: string,
  [command, ...args]: readonly string[],
  { stdin, stdout, stderr, signal, ...fields }: PipeOptions,
): Promise<PipeResult> {
  await requireLive(client, session, signal);
  const [failing, abandoning] = [new AbortController(), new AbortController()];
  const stop = signal ? AbortSignal.any([signal, failing.signal]) : failing.signal;
  const stopped = new Promise<false>((resume) => stop.addEventListener("abort", () => resume(false)));
  const patience = stopped.then(() => setTimeout(() => abandoning.abort(), CANCEL_WAIT_MS));
  const fail = (error: unknown): void => failing.abort(error);
  const reader = stdin?.getReader();
  const writers = { stdout: stdout?.getWriter(), stderr: stderr?.getWriter() };
  const run = new Run(client, { session, id: newId() }, { signal: stop, deadline: abandoning.signal });
  const streams = new CommandStreams(run, {
    onOutput: (stream, bytes) => writers[stream]?.write(bytes).catch(fail),
    onBroken: fail,
  });
  sendInput(piecesOf(reader), [streams]).catch(fail);
  try {
    await run.submit({ ...fields, action: "pipe", command, args });
    await run.follow(() => {});
    await Promise.race([streams.finish(), stopped]);
    stop.throwIfAborted();
    const exit = exitOf(run.ending);
    await Promise.all([writers.stdout?.close(), writers.stderr?.close()]);
    return exit;
  } catch (error) {
    for (const writer of Object.values(writers)) writer?.abort(error).catch(() => {});
    throw error;
  } finally {
    reader?.cancel().catch(() => {});
    void patience.then(clearTimeout);
  }
}
