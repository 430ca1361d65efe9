import { joined } from "./bytes.ts";

/**
 * A frame carries JSON and raw bytes together, so that output is never turned into text on its way:
 * the header's length and the payload's length (each 4 bytes, big-endian), the header as JSON, the payload.
 */
export const FRAMES_TYPE = "application/vnd.koksmat.frames";
export const FRAME_PREFIX_BYTES = 8;

export interface Frame<Header = unknown> {
  header: Header;
  payload: Uint8Array;
}

export class FrameError extends Error {}

/** A browser has none. It spares the zeroing, takes small pieces from a pool, and turns a part into text with no view of it. */
const NodeBuffer: typeof Buffer | undefined = globalThis.Buffer;
const encoder = new TextEncoder();
const decoder = new TextDecoder();

function lengthAt(bytes: Uint8Array, at: number): number {
  let length = 0;
  for (let index = at; index < at + 4; index++) length = length * 256 + (bytes[index] as number);
  return length;
}

/** All of a frame that comes before its payload, and then `room` bytes that the caller must fill. */
export function frameHead(header: unknown, payloadLength: number, room = 0): Uint8Array {
  const text = JSON.stringify(header);
  const json = NodeBuffer?.from(text) ?? encoder.encode(text);
  const length = FRAME_PREFIX_BYTES + json.length + room;
  const head = NodeBuffer?.allocUnsafe(length) ?? new Uint8Array(length);
  for (let index = 0; index < 4; index++) {
    head[3 - index] = json.length >>> (8 * index);
    head[7 - index] = payloadLength >>> (8 * index);
  }
  head.set(json, FRAME_PREFIX_BYTES);
  return head;
}

/** The pieces to write one after another. Payloads are not copied. */
export function encodeFrames(frames: readonly Frame[]): Uint8Array[] {
  return frames.flatMap(({ header, payload }) => [frameHead(header, payload.length), payload]);
}

/** The whole length of the frame whose prefix starts `bytes`. */
export function frameLength(bytes: Uint8Array): number {
  return FRAME_PREFIX_BYTES + lengthAt(bytes, 0) + lengthAt(bytes, 4);
}

/** Decodes exactly one frame. Its payload is a view of `bytes`. */
export function decodeFrame(bytes: Uint8Array): Frame {
  const payloadStart = FRAME_PREFIX_BYTES + lengthAt(bytes, 0);
  try {
    const text = NodeBuffer?.isBuffer(bytes)
      ? bytes.toString("utf8", FRAME_PREFIX_BYTES, payloadStart)
      : decoder.decode(bytes.subarray(FRAME_PREFIX_BYTES, payloadStart));
    return { header: JSON.parse(text), payload: bytes.subarray(payloadStart) };
  } catch {
    throw new FrameError("A frame's header is not JSON.");
  }
}

/** Cuts a stream of bytes into frames. A frame that lies within one chunk is not copied. */
export class FrameReader {
  private chunks: Uint8Array[] = [];
  private held = 0;
  private needed = FRAME_PREFIX_BYTES;

  constructor(private readonly maxFrameBytes: number) {}

  push(chunk: Uint8Array): Frame[] {
    const frames: Frame[] = [];
    let rest = chunk;
    while (this.held + rest.length >= this.needed) {
      const missing = this.needed - this.held;
      const bytes = this.held === 0 ? rest.subarray(0, missing) : joined([...this.chunks, rest.subarray(0, missing)]);
      const length = frameLength(bytes);
      if (length > this.maxFrameBytes)
        throw new FrameError(`A frame is over the limit of ${this.maxFrameBytes} bytes.`);
      if (length > this.needed) {
        this.needed = length;
        continue;
      }
      frames.push(decodeFrame(bytes));
      rest = rest.subarray(missing);
      this.chunks = [];
      this.held = 0;
      this.needed = FRAME_PREFIX_BYTES;
    }
    if (rest.length > 0) this.chunks.push(rest);
    this.held += rest.length;
    return frames;
  }

  end(): void {
    if (this.held > 0) throw new FrameError("The data ends in the middle of a frame.");
  }
}

export function decodeFrames(bytes: Uint8Array): Frame[] {
  const reader = new FrameReader(Number.POSITIVE_INFINITY);
  const frames = reader.push(bytes);
  reader.end();
  return frames;
}
