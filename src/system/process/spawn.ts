import { once } from "node:events";
import { closeSync } from "node:fs";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { execa, type Options, type ResultPromise } from "execa";
import { checkDescriptors } from "./descriptors.ts";
import { openFifo } from "./fifo.ts";
import { InputFeed, openWholeInput } from "./input.ts";
import { OutputTap } from "./output-tap.ts";
import { isZombie, realTimeSignalOf } from "./table.ts";
import { endTree } from "./tree.ts";
import { startWatchdog } from "./watchdog.ts";

export interface CommandRequest {
  command: string;
  args: readonly string[];
  /** Absolute, or relative to the root. */
  cwd?: string;
  /** Added to the inherited environment. */
  env?: Readonly<Record<string, string>>;
  /** Start from `env` alone. */
  cleanEnv?: boolean;
  /** An iterable is passed on while the command runs, and only its return is an end of file. */
  stdin?: Uint8Array | { file: string } | AsyncIterable<Uint8Array>;
  /** Our own helper, such as git or a sandbox, and no command from a request: `--allow-command` does not apply. */
  trusted?: boolean;
  /** Keeps stdout and stderr in the order in which they were written, and reports both as stdout. */
  mergeOutput?: boolean;
  /** As with ssh, it lasts until the processes that it has left in the background have closed its output too. */
  untilOutputEnds?: boolean;
  /** Ends the whole process tree, or keeps it from starting. A result is still returned. */
  signal: AbortSignal;
  /** The command waits while the promise is pending. `chunk` is reused afterwards, so copy what you keep. */
  onOutput(stream: "stdout" | "stderr", chunk: Uint8Array): Promise<void> | void;
}

export interface CommandResult {
  exit_code?: number;
  signal?: string;
  duration_ms: number;
  /** `signal` aborted before it was over. */
  stopped?: boolean;
}

export interface Launch
  extends Pick<CommandRequest, "args" | "stdin" | "mergeOutput" | "untilOutputEnds" | "signal" | "onOutput"> {
  program: string;
  cwd: string;
  env: Record<string, string | undefined>;
  mark: string;
  /** Ends the tree if this process ends first. */
  watchdog?: boolean;
  onStart?(pid: number): void;
}

/** A process whose first thread has ended looks like a zombie and runs on, so the wait for its exit has a limit. */
const REAP_MS = 1000;
/** A flood would pay too much for a look at its process with each chunk. */
const FLOOD_CHUNK_BYTES = 4096;

/** The operating system refused to start the program; `cause` says why. */
export class LaunchError extends Error {}

/** A process that was frozen runs its overdue timers before it hears of the children that ended meanwhile. */
async function hasExited(pid: number, exit: Promise<unknown>): Promise<boolean> {
  const patience = isZombie(pid) ? sleep(REAP_MS, false, { ref: false }) : nextTurn().then(() => nextTurn(false));
  return Promise.race([exit.then(() => true), patience]);
}

function endsBefore(taps: readonly OutputTap[], signal: AbortSignal): Promise<boolean> {
  const stopped = signal.aborted ? sleep(0, false) : once(signal, "abort").then(() => false);
  return Promise.race([Promise.all(taps.map(({ closed }) => closed)).then(() => true), stopped]);
}

export async function launch(request: Launch): Promise<CommandResult> {
  const { signal, mergeOutput, stdin: given } = request;
  const [live, whole] = given && Symbol.asyncIterator in given ? [given] : [undefined, given];
  const feed = live && new InputFeed(live, await openFifo(), request.mark);
  const stdin = whole ? openWholeInput(whole) : feed?.fifo?.reader;
  const out = await openFifo();
  const err = mergeOutput ? out : await openFifo();

  const startedAt = performance.now();
  let child: ResultPromise;
  let watchdog: ReturnType<typeof startWatchdog> | undefined;
  try {
    signal.throwIfAborted();
    checkDescriptors();
    // On Windows a later start could not tell a command's orphans from strangers.
    if (request.watchdog || process.platform === "win32") watchdog = startWatchdog(request.mark);
    feed?.beforeSpawn();
    child = execa(request.program, request.args, {
      cwd: request.cwd,
      env: request.env,
      extendEnv: false,
      stdio: [stdin ?? (live ? "pipe" : "ignore"), out?.writer ?? "pipe", err?.writer ?? "pipe"] as Options["stdio"],
      // A session of its own: the tree can be signalled as one, and Ctrl-C in our terminal does not reach it.
      detached: process.platform !== "win32",
      buffer: false,
      cleanup: false,
      reject: false,
    });
  } catch (cause) {
    feed?.close();
    watchdog?.release();
    for (const fifo of new Set([out, err])) if (fifo) new OutputTap(fifo, undefined);
    if (signal.aborted) return { duration_ms: 0, stopped: true };
    throw new LaunchError("", { cause });
  } finally {
    for (const descriptor of new Set([stdin, out?.writer, err?.writer]))
      if (descriptor !== undefined) closeSync(descriptor);
  }
  const channels = [
    { channel: out ?? child.stdout, stream: "stdout" as const },
    {
      channel: err && err === out ? null : (err ?? child.stderr),
      stream: mergeOutput ? ("stdout" as const) : ("stderr" as const),
    },
  ];
  // Node gives exit code 0 for a signal that it has no name for. But a dying process closes its output before it can be
  // reaped, and Node reads its channels before it reaps, so at that moment the system can still be asked.
  let realTime: string | undefined;
  const lookForRealTimeSignal = (): void => {
    if (child.pid !== undefined && child.exitCode === null) realTime ??= realTimeSignalOf(child.pid);
  };
  const take = (stream: "stdout" | "stderr", chunk: Uint8Array): Promise<void> | void => {
    // An end that lies behind the last bytes is reported a turn later, which can be too late.
    if (chunk.length < FLOOD_CHUNK_BYTES) lookForRealTimeSignal();
    return request.onOutput(stream, chunk);
  };
  const taps = channels.flatMap(({ channel, stream }) =>
    channel ? [new OutputTap(channel, (chunk) => take(stream, chunk))] : [],
  );

  const { pid } = child;
  if (pid === undefined) {
    feed?.close();
    watchdog?.release();
    throw new LaunchError("", { cause: (await child).cause });
  }
  watchdog?.watch(pid);
  request.onStart?.(pid);
  feed?.start(pid, child.stdin);

  for (const tap of taps) tap.onEnd(lookForRealTimeSignal);
  // execa's own promise would also wait for a background process that holds the output open.
  const exited = new Promise<Pick<CommandResult, "exit_code" | "signal">>((resolve) => {
    child.once("exit", (code, name) =>
      resolve(code === null || realTime ? { signal: name ?? realTime } : { exit_code: code }),
    );
  });
  let stopping: Promise<boolean> | undefined;
  const stop = (): void => {
    stopping = hasExited(pid, exited).then(async (tooLate) => {
      if (!tooLate) await endTree([pid], request.mark, () => child.exitCode === null && child.signalCode === null);
      return !tooLate;
    });
  };
  if (signal.aborted) stop();
  else signal.addEventListener("abort", stop, { once: true });
  const exit = await exited;
  const duration_ms = Math.round(performance.now() - startedAt);
  // From here on its pid may be another process's, and its output may wait long for an absent studio.
  signal.removeEventListener("abort", stop);
  const stopped = (await stopping) || (request.untilOutputEnds && !(await endsBefore(taps, signal)));
  watchdog?.release();
  feed?.close();
  await Promise.all(taps.map((tap) => tap.finish()));
  return { ...exit, duration_ms, ...(stopped && { stopped }) };
}
