import { tmpdir } from "node:os";
import { MAX_MESSAGE_BYTES } from "../../protocol/channel/frames.ts";
import { NamelessFile } from "../../system/files/nameless-file.ts";

/** Input for readers that start at different times. It is read no further than the fastest of them wants. */
export class Spool implements AsyncIterable<Uint8Array> {
  private readonly source: AsyncIterator<Uint8Array>;
  private file: NamelessFile | undefined;
  private growing: Promise<boolean> | undefined;

  constructor(source: AsyncIterable<Uint8Array>) {
    this.source = source[Symbol.asyncIterator]();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Uint8Array, void> {
    for (let position = 0; ; ) {
      while (!this.file || position === this.file.size) {
        this.growing ??= this.grow();
        if (!(await this.growing)) return;
      }
      const bytes = this.file.read(position, MAX_MESSAGE_BYTES);
      position += bytes.length;
      yield bytes;
    }
  }

  /** False at the end. That, and a failure, stay for every later reader. */
  private async grow(): Promise<boolean> {
    const { done, value } = await this.source.next();
    if (done) return false;
    this.file ??= new NamelessFile(tmpdir());
    this.file.append(value);
    this.growing = undefined;
    return true;
  }
}
