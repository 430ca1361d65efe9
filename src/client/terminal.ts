import type { Actions } from "../protocol/catalogue.ts";
import type { Channel } from "../protocol/channel/channel.ts";
import { KiB, MAX_TIMEOUT_SECONDS } from "../protocol/limits.ts";
import { MAX_TERMINAL_SIDE, type TerminalSize } from "../protocol/terminal.ts";
import type { Client } from "./client.ts";
import { newId } from "./new-id.ts";
import { type Ending, Run } from "./run.ts";

/** After this, leaving no longer waits for the line, and cancels the run where that ends no named terminal. */
const GOODBYE_MS = 2000;
const INPUT_PIECE_BYTES = 32 * KiB;
const SENT = Promise.resolve();

export type TerminalOptions = Actions["shell"]["fields"] & {
  /** In seconds. By default the longest that a run can have. */
  timeout?: number;
  /** The exact bytes. The program waits while the promise is pending. */
  onOutput(bytes: Uint8Array): unknown;
  /** The terminal is there. `owner` is the id of the run that holds it and its recording: cancel that to end it. */
  onReady?(owner: string): void;
};

export type TerminalEnd =
  /** With `confirmed`, the machine has heard of it. */
  | { reason: "left"; confirmed: boolean }
  /** Another client has attached. */
  | { reason: "replaced" }
  /** Of the program, or of a failure. */
  | { reason: "ended"; ending: Ending };

function withinLimits({ cols, rows }: Partial<TerminalSize>): TerminalSize {
  return { cols: Math.min(cols || 80, MAX_TERMINAL_SIDE), rows: Math.min(rows || 24, MAX_TERMINAL_SIDE) };
}

/** A terminal on a machine: a new one, or the caller's own of that `name`. Nothing here throws: see `ended`. */
export class RemoteTerminal {
  /** Comes after the last output. */
  readonly ended: Promise<TerminalEnd>;
  readonly run: Run;
  private readonly channel: Channel;
  private readonly submitted: Promise<void>;
  private readonly watching = new AbortController();
  private owner: string | undefined;
  private leaving: Promise<boolean> | undefined;
  private isReplaced = false;
  private isHidden = false;
  private untilHiddenChanges: AbortController | undefined;
  private writing: Promise<void> | undefined;

  /** Nothing is sent until `checked` resolves, and its failure becomes the ending. */
  constructor(
    private readonly client: Client,
    session: string,
    private readonly options: TerminalOptions,
    checked: Promise<void> = Promise.resolve(),
  ) {
    const { onOutput: _, onReady: __, timeout = MAX_TIMEOUT_SECONDS, ...fields } = options;
    this.run = new Run(client, { session, id: newId() }, { deadline: this.watching.signal });
    this.channel = this.run.openLine().main;
    this.submitted = checked.then(
      () => this.run.submit({ ...fields, ...withinLimits(fields), action: "shell", timeout }),
      (error: unknown) => this.run.fail(error),
    );
    this.ended = this.follow();
  }

  /** Types. Awaiting it is the back-pressure, and calls that do not wait keep their order. */
  write(input: string | Uint8Array): Promise<void> {
    const bytes = typeof input === "string" ? new TextEncoder().encode(input) : input;
    const send = async (): Promise<void> => {
      for (let at = 0; at < bytes.length; at += INPUT_PIECE_BYTES)
        await this.channel.write(bytes.subarray(at, at + INPUT_PIECE_BYTES));
    };
    const sending = this.writing?.then(send) ?? (bytes.length > INPUT_PIECE_BYTES ? send() : this.channel.offer(bytes));
    if (!sending) return SENT;
    const writing = sending
      .catch(() => {})
      .then(() => {
        if (this.writing === writing) this.writing = undefined;
      });
    this.writing = writing;
    return writing;
  }

  resize(size: Partial<TerminalSize>): void {
    this.channel.send({ type: "resize", ...withinLimits(size) }).catch(() => {});
  }

  /** A hidden page should let go of the stream of events. Output still flows, but the ending is seen only afterwards. */
  setHidden(isHidden: boolean): void {
    if (isHidden !== this.isHidden) this.untilHiddenChanges?.abort();
    this.isHidden = isHidden;
  }

  /** A named terminal goes on, and any other is hung up. No more output is handed over. */
  async leave(): Promise<void> {
    this.leaving ??= this.sayGoodbye().finally(() => this.watching.abort());
    await this.leaving;
  }

  private async sayGoodbye(): Promise<boolean> {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const end = (): Promise<void> => this.channel.end();
    const wasHeard = await new Promise<boolean>((resolve) => {
      timer = setTimeout(resolve, GOODBYE_MS, false);
      (this.writing?.then(end) ?? end()).then(
        () => resolve(true),
        () => resolve(false),
      );
    });
    clearTimeout(timer);
    const holdsNamed = this.options.name !== undefined && this.owner === this.run.target.id;
    if (!wasHeard && !holdsNamed && !this.run.ending) await this.client.withdraw(this.run.target);
    return wasHeard;
  }

  private async follow(): Promise<TerminalEnd> {
    const reading = this.read();
    await this.submitted;
    await this.watchRun();
    const { ending } = this.run;
    this.run.openLine().close();
    if (this.leaving) {
      const confirmed = await this.leaving;
      return this.isReplaced ? { reason: "replaced" } : { reason: "left", confirmed };
    }
    await reading;
    // A run that only attached ends with no exit code when its terminal goes on without it.
    if (!ending || (ending.type === "done" && ending.exit_code === undefined)) return { reason: "replaced" };
    return { reason: "ended", ending };
  }

  private async watchRun(): Promise<void> {
    const { signal } = this.watching;
    while (!this.run.ending && !signal.aborted) {
      this.untilHiddenChanges = new AbortController();
      const until = AbortSignal.any([signal, this.untilHiddenChanges.signal]);
      await (this.isHidden ? new Promise((resume) => until.addEventListener("abort", resume)) : this.run.watch(until));
    }
  }

  private async read(): Promise<void> {
    try {
      for await (const { message, bytes } of this.channel) {
        if (message.type === "data" && !this.leaving) await this.options.onOutput(bytes);
        else if (message.type === "ready") {
          this.owner = String(message.owner);
          this.options.onReady?.(this.owner);
        } else if (message.type === "replaced") {
          this.isReplaced = true;
          void this.leave();
        }
      }
    } catch (error) {
      // The line breaks with the run's ending, which says more. Without one, as at a refusal, nothing else would.
      if (this.run.ending || this.watching.signal.aborted) return;
      this.run.fail(error);
      this.watching.abort();
    }
  }
}
