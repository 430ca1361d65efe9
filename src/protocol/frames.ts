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

const encoder = new TextEncoder();
const decoder = new TextDecoder();

/** Node can spare the zeroing, which costs as much as the copy, and takes small pieces from a pool. */
const allocate = globalThis.Buffer?.allocUnsafe ?? ((length: number): Uint8Array => new Uint8Array(length));
const byteLength = globalThis.Buffer?.byteLength ?? ((text: string): number => encoder.encode(text).length);

/** All of a frame that comes before its payload, and then `room` bytes that the caller must fill. */
export function frameHead(header: unknown, payloadLength: number, room = 0): Uint8Array {
  const json = JSON.stringify(header);
  const jsonLength = byteLength(json);
  const head = allocate(FRAME_PREFIX_BYTES + jsonLength + room);
  const view = new DataView(head.buffer, head.byteOffset);
  view.setUint32(0, jsonLength);
  view.setUint32(4, payloadLength);
  encoder.encodeInto(json, head.subarray(FRAME_PREFIX_BYTES));
  return head;
}

/** The pieces to write one after another. Payloads are not copied. */
export function encodeFrames(frames: readonly Frame[]): Uint8Array[] {
  return frames.flatMap(({ header, payload }) => [frameHead(header, payload.length), payload]);
}

/** The whole length of the frame whose prefix starts `bytes`. */
export function frameLength(bytes: Uint8Array): number {
  const view = new DataView(bytes.buffer, bytes.byteOffset, FRAME_PREFIX_BYTES);
  return FRAME_PREFIX_BYTES + view.getUint32(0) + view.getUint32(4);
}

/** Decodes exactly one frame. Its payload is a view of `bytes`. */
export function decodeFrame(bytes: Uint8Array): Frame {
  const payloadStart = FRAME_PREFIX_BYTES + new DataView(bytes.buffer, bytes.byteOffset).getUint32(0);
  try {
    const header: unknown = JSON.parse(decoder.decode(bytes.subarray(FRAME_PREFIX_BYTES, payloadStart)));
    return { header, payload: bytes.subarray(payloadStart) };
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
