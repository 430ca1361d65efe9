import { type CopyResult, copyResultSchema } from "../protocol/actions/copy.ts";
import type { ActionRequest } from "../protocol/catalogue.ts";
import type { Channel } from "../protocol/channel/channel.ts";
import type { Line } from "../protocol/channel/line.ts";
import { giveUp } from "../protocol/copy/giving-up.ts";
import { ActionError } from "../protocol/errors.ts";
import { MAX_TIMEOUT_SECONDS } from "../protocol/limits.ts";
import type { Reply } from "../protocol/reply.ts";
import type { Client } from "./client.ts";
import { newId } from "./new-id.ts";
import { Run, type Stop } from "./run.ts";

/** How long a run is waited for whose ending can no longer change what became of the copy. */
const GOODBYE_MS = 3000;

/** An error that stands for someone's wish, such as a download that was stopped in the browser, is no failure. */
function isFailure(error: unknown): error is Error {
  if (error instanceof ActionError) return error.code !== "cancelled";
  return error instanceof Error && error.name !== "AbortError";
}

/** The machine at the other end of a transfer. */
export interface Remote extends Stop {
  client: Client;
  session: string;
  /** Called with the size of each piece that has moved. */
  onMoved?(bytes: number): void;
}

/** One `push` or `pull`, as its client sees it. */
export class CopyRun {
  readonly channel: Channel;
  /** Aborts, with the reason, when the user stops the copy or its run ends. */
  readonly signal: AbortSignal;
  private readonly run: Run;
  private readonly line: Line;
  private readonly failing = new AbortController();
  private readonly ended: Promise<void>;
  private readonly finalReply: () => Promise<Reply>;

  constructor({ client, session, signal, deadline, open }: Remote, request: ActionRequest<"push" | "pull">) {
    const stop = AbortSignal.any([this.failing.signal, ...(signal ? [signal] : [])]);
    const run = new Run(client, { session, id: newId() }, { signal: stop, deadline, open });
    const line = run.openLine();
    const stopped = (): void => line.close(new ActionError("cancelled", "The copy was stopped."));
    stop.addEventListener("abort", stopped);
    this.run = run;
    this.line = line;
    this.finalReply = () => client.finalReply(run.target, deadline);
    this.channel = line.main;
    this.signal = line.signal;
    this.ended = run
      .submit({ ...request, timeout: MAX_TIMEOUT_SECONDS })
      .then(() => run.follow(() => {}))
      .finally(() => stop.removeEventListener("abort", stopped));
  }

  /** For a `push`. The machine alone knows what came of it, so one that is stopped too late still succeeds. */
  async push(send: () => Promise<unknown>): Promise<CopyResult> {
    await send().catch((error: unknown) => this.signal.aborted || this.fail(error));
    await this.ended;
    const { type, code, error_message = "The copy failed.", result } = this.run.ending ?? {};
    // After a stop, the ending comes from the run's record, which holds no result.
    if (type === "done") return copyResultSchema.parse(result ?? (await this.finalReply()).header.result);
    throw code ? new ActionError(code, error_message) : new Error(error_message);
  }

  /** For a `pull`. Its run is told once the files are here, so that the history says what happened. */
  async pull<T>(receive: () => Promise<T>): Promise<T> {
    const result = await receive().catch((error: unknown) => this.fail(error));
    this.channel.send({ type: "end" }).catch(() => {});
    await this.goodbye();
    return result;
  }

  private async fail(error: unknown): Promise<never> {
    // A failure of our own, such as a lost studio, has no code, and must not pass for a restart of the agent.
    const { ending } = this.run;
    if (isFailure(error) && !this.signal.aborted) {
      giveUp(this.line, error).catch(() => {});
      await this.goodbye();
    }
    // This cancels a run that has not ended by now.
    this.failing.abort();
    await this.goodbye();
    throw ending?.type === "error" && !ending.code ? new Error(ending.error_message) : error;
  }

  private async goodbye(): Promise<void> {
    let timer: ReturnType<typeof setTimeout> | undefined;
    await Promise.race([this.ended, new Promise((resume) => (timer = setTimeout(resume, GOODBYE_MS)))]);
    clearTimeout(timer);
  }
}
