import { decodeFrames, frameHead } from "../../../protocol/frames.ts";
import { forEachAsync } from "../../../system/for-each.ts";
import type { StoredReply } from "../records.ts";
import { type BlobRef, type Blobs, inlined } from "./blobs.ts";

/**
 * Where an action's replies lie, from the `seq` `first` on. At level 0 the blob holds them as frames; above, it holds
 * FAN_OUT extents of the level below. So a record stays small however many replies it has, and any is found quickly.
 */
export interface Extent {
  first: number;
  level: number;
  bytes: number;
  blob: BlobRef;
}

interface Run {
  first: number;
  bytes: number;
  pieces: Uint8Array[];
}

const FAN_OUT = 16;
const WRITE_WIDTH = 4;
const MAX_BLOBS_PER_READ = 256;

/** The replies of one action. */
export class Replies {
  /** The blobs that `add` has made. */
  readonly written: BlobRef[] = [];

  constructor(
    private readonly blobs: Blobs,
    private readonly owner: string,
  ) {}

  /** Gives the extents with these replies at their end. */
  async add(before: Extent[], replies: StoredReply[]): Promise<Extent[]> {
    const runs = runsOf(replies, this.blobs.chunkBytes);
    const isFinal = replies.at(-1)?.header.type !== "append";
    const leaves: Extent[] = [];
    const writeRun = async ({ first, bytes, pieces }: Run, index: number): Promise<void> => {
      const frames = Buffer.concat(pieces, bytes);
      const blob = (isFinal && inlined(frames)) || (await this.write(frames));
      leaves[index] = { first, level: 0, bytes, blob };
    };
    await forEachAsync(runs, writeRun, WRITE_WIDTH);
    const extents = [...before];
    for (const leaf of leaves) {
      extents.push(leaf);
      for (let level = 0; extents.at(-FAN_OUT)?.level === level; level++) {
        extents.push(await this.parentOf(extents.splice(-FAN_OUT), level + 1));
      }
    }
    return extents;
  }

  /** From the `seq` `from` and below `end`, and no more once past `maxBytes`. */
  async read(extents: Extent[], from: number, end: number, maxBytes: number): Promise<StoredReply[]> {
    const leaves: Extent[] = [];
    let wanted = 0;
    for await (const extent of this.walk(extents, from)) {
      if (extent.first >= end) break;
      if (extent.level > 0) continue;
      wanted += extent.bytes;
      // A blob of which only the start fits would be fetched again by the next read.
      if (leaves.length > 0 && wanted > maxBytes) break;
      if (leaves.push(extent) === MAX_BLOBS_PER_READ || wanted > maxBytes) break;
    }
    const replies: StoredReply[] = [];
    let bytes = 0;
    for (const frames of await Promise.all(leaves.map(({ blob }) => this.blobs.read(this.owner, blob)))) {
      if (frames === undefined) break;
      for (const { header, payload } of decodeFrames(frames)) {
        const reply = { ...(header as Omit<StoredReply, "payload">), payload };
        if (reply.header.seq !== from + replies.length || reply.header.seq >= end || bytes > maxBytes) continue;
        replies.push(reply);
        bytes += payload.length + 1;
      }
    }
    return replies;
  }

  async blobsOf(extents: Extent[]): Promise<BlobRef[]> {
    const blobs: BlobRef[] = [];
    for await (const { blob } of this.walk(extents, 0)) blobs.push(blob);
    return blobs;
  }

  /** Every extent that holds a reply from `from` on, each before its children. */
  private async *walk(extents: Extent[], from: number): AsyncGenerator<Extent> {
    for (const [index, extent] of extents.entries()) {
      if ((extents[index + 1]?.first ?? Infinity) <= from) continue;
      yield extent;
      const children = extent.level > 0 && (await this.blobs.read(this.owner, extent.blob));
      if (children) yield* this.walk(JSON.parse(children.toString()) as Extent[], from);
    }
  }

  private async parentOf(children: Extent[], level: number): Promise<Extent> {
    const bytes = children.reduce((sum, child) => sum + child.bytes, 0);
    const blob = await this.write(Buffer.from(JSON.stringify(children)));
    return { first: (children[0] as Extent).first, level, bytes, blob };
  }

  private async write(bytes: Uint8Array): Promise<BlobRef> {
    const blob = await this.blobs.write(this.owner, bytes);
    this.written.push(blob);
    return blob;
  }
}

/** Groups replies into blobs of one chunk. A larger reply gets its own. */
function runsOf(replies: StoredReply[], maxBytes: number): Run[] {
  const runs: Run[] = [];
  for (const { header, offset, payload } of replies) {
    const head = frameHead({ header, offset }, payload.length);
    const bytes = head.length + payload.length;
    const run = runs.at(-1);
    if (run && run.bytes + bytes <= maxBytes) {
      run.pieces.push(head, payload);
      run.bytes += bytes;
    } else runs.push({ first: header.seq, bytes, pieces: [head, payload] });
  }
  return runs;
}
