import * as z from "zod";
import { type Outline, outlineSchema } from "../actions/copy.ts";
import { hexOf, joined } from "../bytes.ts";
import type { Channel, Piece } from "../channel/channel.ts";
import { packFrame } from "../channel/frames.ts";
import { FrameReader, frameHead } from "../frames.ts";
import { jsonIn } from "../http.ts";
import { KiB, MiB } from "../limits.ts";
import { type CopyRecord, damaged, recordSchema, untrusted } from "./records.ts";

/*
 * `records` messages are a stream of frames. A frame's header is a list of records, and its payload the `length` bytes
 * of each. `data` messages are the bytes of the open file, as they are. A `pull` starts with its outline, as JSON in
 * `names` messages, and then `start`.
 */

const BATCH_BYTES = 128 * KiB;
const RECORD_WEIGHT = 128;
const MAX_FRAME_BYTES = 32 * MiB;
const NO_BYTES = new Uint8Array();
const batchSchema = z.array(recordSchema);

export type NewHash = () => { update(bytes: Uint8Array): unknown; digest(): Uint8Array };
export type Received = { record: CopyRecord | { type: "data" }; bytes: Uint8Array };
/** Sees what the sender sends. `bytes` counts file data. */
export type Observer = (record: Received["record"], bytes: number) => void;

/** Gathers records, so that many small files share a message. Awaiting any method is the back-pressure. */
export class RecordWriter {
  /** All bytes beside the records themselves. */
  sentBytes = 0;
  private records: CopyRecord[] = [];
  private parts: Uint8Array[] = [];
  private weight = 0;
  private ended = false;
  private readonly hash: ReturnType<NewHash>;

  constructor(
    private readonly channel: Pick<Channel, "send">,
    newHash: NewHash,
    private readonly observe?: Observer,
  ) {
    this.hash = newHash();
  }

  /** `bytes` must stay as they are, and the record's `length` must be theirs. */
  add(record: CopyRecord, bytes: Uint8Array = NO_BYTES): Promise<void> | undefined {
    this.records.push(record);
    this.parts.push(bytes);
    this.sentBytes += bytes.length;
    this.weight += RECORD_WEIGHT + bytes.length;
    this.observe?.(record, bytes.length);
    return this.weight >= BATCH_BYTES ? this.flush() : undefined;
  }

  async data(bytes: Uint8Array): Promise<void> {
    await this.flush();
    await this.channel.send({ type: "data" }, bytes);
    this.sentBytes += bytes.length;
    this.observe?.({ type: "data" }, bytes.length);
  }

  async flush(): Promise<void> {
    if (this.records.length === 0) return;
    const frame = packFrame(this.records, joined(this.parts));
    [this.records, this.parts, this.weight] = [[], [], 0];
    if (!this.ended) this.hash.update(frame);
    await this.channel.send({ type: "records" }, frame);
  }

  async end(totals: { files: number; bytes: number }): Promise<void> {
    await this.flush();
    this.ended = true;
    await this.add({ type: "end", ...totals, sha256: hexOf(this.hash.digest()) });
    await this.flush();
  }
}

/** The records as they arrive, each well formed. An `end` comes only if all before it are as they were sent. */
export async function* readRecords(pieces: AsyncIterable<Piece>, newHash: NewHash): AsyncGenerator<Received[], void> {
  const frames = new FrameReader(MAX_FRAME_BYTES);
  const hash = newHash();
  for await (const { message, bytes } of pieces) {
    if (message.type === "data") yield [{ record: { type: "data" }, bytes }];
    if (message.type !== "records") continue;
    for (const { header, payload } of frames.push(bytes)) {
      const { data: records } = batchSchema.safeParse(header);
      if (!records) throw untrusted("a malformed record, or a name that leads out of the target");
      const end = records.find((record) => record.type === "end");
      if (end && (records.length > 1 || end.sha256 !== hexOf(hash.digest()))) throw damaged("The copy");
      if (!end) for (const part of [frameHead(header, payload.length), payload]) hash.update(part);
      let offset = 0;
      yield records.map((record) => {
        const start = offset;
        offset += "length" in record ? (record.length ?? 0) : 0;
        return { record, bytes: payload.subarray(start, offset) };
      });
      if (end) return;
    }
  }
}

export async function sendOutline(channel: Channel, outline: Outline): Promise<void> {
  await channel.send({ type: "names" }, new TextEncoder().encode(JSON.stringify(outline)));
  await channel.send({ type: "start" });
}

export async function readOutline(pieces: AsyncIterable<Piece>): Promise<Outline> {
  const parts: Uint8Array[] = [];
  let size = 0;
  for await (const { message, bytes } of pieces) {
    size += bytes.length;
    if (message.type !== "names" || size > MAX_FRAME_BYTES) break;
    parts.push(bytes);
  }
  if (parts.length === 0) return {};
  const { data: outline } = outlineSchema.safeParse(jsonIn(joined(parts)));
  if (!outline) throw untrusted("a name that leads out of the target");
  return outline;
}
