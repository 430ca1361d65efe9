import { streamed } from "../heap.ts";

/** Gathers the body of a request or an answer. It is sized by the Content-Length, so a large one is held once and not twice. */
export class Body {
  private buffer: Buffer;
  private length = 0;

  constructor(
    contentLength: unknown,
    private readonly maxBytes: number,
  ) {
    this.buffer = Buffer.allocUnsafe(Math.min(Number(contentLength) || 0, maxBytes));
  }

  get bytes(): Buffer {
    return this.buffer.subarray(0, this.length);
  }

  /** False once it is over the limit. */
  add(chunk: Buffer): boolean {
    streamed(chunk.length);
    const start = this.length;
    this.length += chunk.length;
    if (this.length > this.maxBytes) return false;
    if (this.length > this.buffer.length) this.buffer = Buffer.concat([this.buffer], this.length * 2);
    chunk.copy(this.buffer, start);
    return true;
  }
}
