import { headers } from "@nats-io/transport-node";
import { forEachAsync } from "../../../system/for-each.ts";
import type { Connection } from "./connection.ts";
import { Stream } from "./stream.ts";

/** The sequence numbers of its chunks, or a few bytes themselves, in base64. */
export type BlobRef = number[] | string;

const SUBJECT = "koksmat.data";
const OWNER_HEADER = "Koksmat-Action";
const WIDTH = 4;
const INLINE_BYTES = 256;
/** Far longer than a writer can take from storing a blob to storing the record that names it. */
const ORPHAN_AGE_MS = 3_600_000;
const SWEEP_PAST_OWNED = 16;

/** Saves a small value its own round trip, at the price of every replica's memory. */
export function inlined(bytes: Uint8Array): BlobRef | undefined {
  return bytes.length <= INLINE_BYTES ? Buffer.from(bytes).toString("base64") : undefined;
}

/** Requests and output, of any size. A blob never changes, and is stored before the record that names it. */
export class Blobs {
  static async open(connection: Connection): Promise<Blobs> {
    const description = "koksmat studio: requests and output";
    return new Blobs(await Stream.open(connection, { name: "KOKSMAT_DATA", description, subjects: [SUBJECT] }));
  }

  private constructor(private readonly stream: Stream) {}

  get chunkBytes(): number {
    return this.stream.connection.messageBytes;
  }

  /** `owner` is the position of its action. */
  async write(owner: string, bytes: Uint8Array): Promise<BlobRef> {
    const { chunkBytes } = this;
    const seqs = Array.from({ length: Math.ceil(bytes.length / chunkBytes) }, () => 0);
    const writeChunk = async (_: number, index: number): Promise<void> => {
      const header = headers();
      header.set(OWNER_HEADER, owner);
      const chunk = bytes.subarray(index * chunkBytes, (index + 1) * chunkBytes);
      seqs[index] = await this.stream.append(SUBJECT, chunk, header);
    };
    await forEachAsync(seqs, writeChunk, WIDTH);
    return seqs;
  }

  /** Undefined once it is deleted. */
  async read(owner: string, blob: BlobRef): Promise<Buffer | undefined> {
    if (typeof blob === "string") return Buffer.from(blob, "base64");
    const chunks: (Uint8Array | undefined)[] = [];
    const readChunk = async (seq: number, index: number): Promise<void> => {
      chunks[index] = await this.chunk(owner, seq);
    };
    await forEachAsync(blob, readChunk, WIDTH);
    if (!chunks.every((chunk) => chunk !== undefined)) return undefined;
    const only = chunks.length === 1 && chunks[0];
    return only ? Buffer.from(only.buffer, only.byteOffset, only.length) : Buffer.concat(chunks);
  }

  /** What a failure leaves behind, `sweep` finds later. */
  async delete(owner: string, blobs: (BlobRef | undefined)[]): Promise<void> {
    const seqs = blobs.flatMap((blob) => (Array.isArray(blob) ? blob : []));
    const deleteChunk = async (seq: number): Promise<void> => {
      if (await this.chunk(owner, seq)) await this.stream.delete(seq);
    };
    await forEachAsync(seqs, deleteChunk, WIDTH).catch(() => {});
  }

  /** Deletes chunks that no action owns. The oldest actions go first, so such chunks gather at the stream's start. */
  async sweep(isOwner: (position: string) => Promise<boolean>, now = Date.now()): Promise<void> {
    let owned = 0;
    for await (const { seq, time, header } of this.stream.on(SUBJECT)) {
      if (time.getTime() > now - ORPHAN_AGE_MS) return;
      if (!(await isOwner(header.get(OWNER_HEADER)))) await this.stream.delete(seq);
      else if (++owned === SWEEP_PAST_OWNED) return;
    }
  }

  /** A stream that has lost its end gives the same numbers out again, to other actions. */
  private async chunk(owner: string, seq: number): Promise<Uint8Array | undefined> {
    const message = await this.stream.read(seq);
    return message?.header.get(OWNER_HEADER) === owner ? message.data : undefined;
  }
}
