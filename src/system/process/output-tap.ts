import { Socket, type SocketConstructorOpts } from "node:net";
import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { MiB } from "../../protocol/limits.ts";
import type { Fifo } from "./fifo.ts";
import { newRests } from "./rests.ts";

/** How long output may go on after the command's exit, from children that it left running. */
const GRACE_MS = 400;
const TICK_MS = 20;
/** More than a pipe holds, so what comes beyond it is not the command's own. */
const MAX_PIPE_BYTES = MiB;

type Consumer = (chunk: Uint8Array) => Promise<void> | void;

/** Reads one output channel of a child, and stops reading while the consumer is busy. */
export class OutputTap {
  /** Resolves when no process can write to it any more. */
  readonly closed: Promise<void>;
  private readonly source: Readable;
  private readonly rest = newRests();
  private open = true;
  private busy: Promise<void> | undefined;
  private bytes = 0;
  private failure: { error: unknown } | undefined;

  constructor(
    channel: Fifo | Readable,
    private consumer: Consumer | undefined,
  ) {
    if ("reader" in channel) {
      const onread = {
        buffer: channel.buffer,
        callback: (length: number) => this.take(channel.buffer.subarray(0, length)),
      };
      const options = { fd: channel.reader, readable: true, writable: false, onread };
      this.source = new Socket(options as SocketConstructorOpts).once("end", () =>
        this.source.once("close", channel.recycle),
      );
      this.source.resume();
    } else {
      this.source = channel.on("data", (chunk: Buffer) => this.take(chunk) || channel.pause());
    }
    this.source.on("error", (error) => {
      this.failure ??= { error };
    });
    this.closed = new Promise((resolve) => {
      this.source.once("close", () => {
        this.open = false;
        resolve();
      });
    });
  }

  /** Calls `listener` in the turn in which the last writer is found to have gone. */
  onEnd(listener: () => void): void {
    this.source.once("end", listener);
  }

  /** Call it after the exit. Resolves when all of the command's own output has been consumed. */
  async finish(): Promise<void> {
    const [exitedAt, bytesAtExit] = [performance.now(), this.bytes];
    // Time spent waiting for the consumer does not count, or an outage would cut the end off.
    for (let readingMs = 0; this.open && readingMs < GRACE_MS; readingMs += TICK_MS) {
      await this.busy;
      await Promise.race([this.closed, sleep(TICK_MS)]);
      if (this.bytes - bytesAtExit > MAX_PIPE_BYTES && performance.now() - exitedAt > GRACE_MS) break;
    }
    // A background process would die of SIGPIPE if the channel closed, so it is read on and its bytes are dropped.
    this.consumer = undefined;
    if (this.open && this.source instanceof Socket) this.source.unref();
    await this.busy;
    if (this.failure) throw this.failure.error;
  }

  private take(chunk: Uint8Array): boolean {
    this.bytes += chunk.length;
    const consumer = this.consumer;
    if (!consumer) return true;
    let waiting: unknown;
    try {
      const consuming = consumer(chunk);
      const resting = this.rest(chunk.length);
      waiting = resting ? Promise.all([consuming, resting]) : consuming;
    } catch (error) {
      waiting = Promise.reject(error);
    }
    if (!(waiting instanceof Promise)) return true;
    this.busy = waiting
      .catch((error: unknown) => {
        this.failure ??= { error };
        this.consumer = undefined;
      })
      .then(() => {
        this.busy = undefined;
        this.source.resume();
      });
    return false;
  }
}
