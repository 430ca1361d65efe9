import { randomUUID } from "node:crypto";
import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** It has no name by the time that it holds anything, so it goes with its descriptors, however this process ends. */
export class NamelessFile {
  /** Stands at the file's start. */
  readonly reader: number;
  size = 0;
  private readonly writer: number;

  constructor(folder: string) {
    const path = join(folder, `koksmat-${randomUUID()}`);
    this.writer = openSync(path, "wx", 0o600);
    try {
      this.reader = openSync(path, "r");
    } catch (error) {
      closeSync(this.writer);
      throw error;
    } finally {
      unlinkSync(path);
    }
  }

  append(bytes: Uint8Array): void {
    writeFileSync(this.writer, bytes);
    this.size += bytes.length;
  }

  read(position = 0, most = this.size): Buffer {
    const bytes = Buffer.allocUnsafe(Math.min(most, this.size - position));
    return bytes.subarray(0, readSync(this.reader, bytes, 0, bytes.length, position));
  }

  /** Leaves `reader` open, for the caller to close. */
  handOver(): number {
    closeSync(this.writer);
    return this.reader;
  }

  close(): void {
    closeSync(this.handOver());
  }
}
