import { setMaxListeners } from "node:events";
import { constants } from "node:os";
import { CANCEL_WAIT_MS, notConfirmed } from "../../client/left-behind.ts";
import type { RunKey } from "../../protocol/api.ts";
import { exitCodeOfWrite, say } from "../output.ts";
import { SAME_PRESS_MS } from "../signals.ts";

const NOTICE_AFTER_MS = 3000;

/** Turns Ctrl-C, a termination and a closed stdout into a request to stop, so that remote work can be ended first. */
export class Interruption {
  /** What to exit with, once stopped. */
  exitCode: number | undefined;
  /** The runs that were sent and whose end has not been seen. */
  readonly open = new Set<RunKey>();
  private stoppedAt = 0;
  private readonly stopping = new AbortController();
  private readonly abandoning = new AbortController();
  readonly signal = this.stopping.signal;
  /** Aborts when the winding up has taken too long. */
  readonly deadline = this.abandoning.signal;
  readonly stopped = new Promise<undefined>((stop) => this.signal.addEventListener("abort", () => stop(undefined)));

  constructor() {
    setMaxListeners(0, this.signal, this.deadline);
    for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
      const listener = (): void => {
        this.stop(128 + constants.signals[name]);
        // A closing terminal, npm and `timeout` each send several signals for one request.
        if (name === "SIGHUP" || performance.now() - this.stoppedAt <= SAME_PRESS_MS) return;
        for (const run of this.open) say(notConfirmed(run));
        process.off(name, listener).kill(process.pid, name);
      };
      process.on(name, listener);
    }
    for (const stream of [process.stdout, process.stderr]) {
      stream.on("error", (error) => this.stop(exitCodeOfWrite(error)));
    }
  }

  stop(exitCode: number): void {
    if (this.signal.aborted) return;
    this.exitCode = exitCode;
    this.stoppedAt = performance.now();
    this.stopping.abort();
    setTimeout(() => this.sayWaiting(), NOTICE_AFTER_MS).unref();
    setTimeout(() => this.abandoning.abort(), CANCEL_WAIT_MS).unref();
  }

  private sayWaiting(): void {
    const sessions = new Set([...this.open].map(({ session }) => session));
    if (sessions.size > 0) say(`Waiting for ${[...sessions].join(", ")} to confirm the cancel; Ctrl-C leaves now.`);
  }
}
