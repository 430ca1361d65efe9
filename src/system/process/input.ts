import { openSync } from "node:fs";
import { Socket } from "node:net";
import { tmpdir } from "node:os";
import type { Writable } from "node:stream";
import { NamelessFile } from "../files/nameless-file.ts";
import type { Fifo } from "./fifo.ts";
import { startWatchdog } from "./watchdog.ts";

/** A file, since Linux cannot open Node's socket as /dev/stdin. */
export function openWholeInput(input: Uint8Array | { file: string }): number {
  if ("file" in input) return openSync(input.file, "r");
  const file = new NamelessFile(tmpdir());
  try {
    file.append(input);
  } catch (error) {
    file.close();
    throw error;
  }
  return file.handOver();
}

/**
 * Writes `source` to a running command, which reads an end of file only where `source` has returned. If that throws,
 * the pipe stays open. If this process dies, a watchdog holds it open until it has ended the command.
 */
export class InputFeed {
  private pipe: Writable | undefined;
  private watchdog: ReturnType<typeof startWatchdog> | undefined;

  /** With no `fifo`, the socket that Node gives the child serves. */
  constructor(
    private readonly source: AsyncIterable<Uint8Array>,
    readonly fifo: Fifo | undefined,
    private readonly mark: string,
  ) {
    // What the command leaves in the background may keep its stdin, so no later command gets this pipe.
    fifo?.retire();
    if (fifo) this.pipe = new Socket({ fd: fifo.writer, readable: false, writable: true });
  }

  beforeSpawn(): void {
    if (this.fifo) this.watchdog = startWatchdog(this.mark, this.fifo.writer);
  }

  start(pid: number, childStdin: Writable | null): void {
    if (childStdin) {
      this.pipe = childStdin;
      // Node has no public way to this descriptor.
      const held = (childStdin as { _handle?: { fd?: number } })._handle?.fd;
      // On Windows the command ends with this process, and is watched already.
      if (process.platform !== "win32") this.watchdog = startWatchdog(this.mark, held);
    }
    this.watchdog?.watch(pid);
    if (this.pipe) this.feed(this.pipe.on("error", () => {})).catch(() => {});
  }

  close(): void {
    this.watchdog?.release();
    this.watchdog = undefined;
    this.pipe?.destroy();
  }

  private async feed(pipe: Writable): Promise<void> {
    for await (const bytes of this.source) {
      const failure = await new Promise((written) => pipe.write(bytes, written));
      if (failure) break;
    }
    this.close();
  }
}
