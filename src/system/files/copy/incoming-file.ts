import { createHash } from "node:crypto";
import { closeSync, fchmodSync, futimesSync, openSync, writeSync } from "node:fs";
import { damaged, type RecordOf, untrusted } from "../../../protocol/copy/records.ts";
import { orUndefined } from "../../or-undefined.ts";
import { blockSizeFor, SIGNATURE_BYTES, signBlocks } from "./delta.ts";
import { secondsOf } from "./draft-tree.ts";
import type { Pace } from "./pace.ts";
import { OpenFile } from "./read.ts";

/** A file in its stage, while its bytes arrive. */
export class IncomingFile {
  private fd: number | undefined;
  private hash: ReturnType<typeof createHash> | undefined;
  /** The files of whose blocks it may be made, numbered through. */
  private readonly bases: { local: string; blocks: number; open?: OpenFile }[] = [];
  private blockSize = 0;

  constructor(
    readonly record: RecordOf<"file">,
    readonly spot: { local: string; replaces?: string },
    private readonly keepsTime: boolean,
    private readonly similar: readonly string[] = [],
  ) {}

  open(flags = "wx"): this {
    this.fd = openSync(this.spot.local, flags, 0o600);
    // The bytes inside a record are checked with the records.
    if (flags === "wx" && this.record.via !== "inline") this.hash = createHash("sha256");
    return this;
  }

  write(bytes: Uint8Array): void {
    this.hash?.update(bytes);
    for (let done = 0; done < bytes.length; ) done += writeSync(this.fd as number, bytes, done);
  }

  /** The signatures of the similar files. One that cannot be read has no blocks to offer. */
  async sign(pace: Pace): Promise<{ size: number; signatures: Buffer }> {
    const files = this.similar.flatMap((local) => orUndefined(() => new OpenFile({ path: "", local }, pace)) ?? []);
    const size = blockSizeFor(files.reduce((sum, { entry }) => sum + entry.size, 0));
    const parts: Buffer[] = [];
    for (const file of files) {
      const part = await signBlocks(file.pieces(), size).catch(() => Buffer.alloc(0));
      file.close();
      parts.push(part);
      this.bases.push({ local: file.entry.local, blocks: part.length / SIGNATURE_BYTES });
    }
    this.blockSize = size;
    return { size, signatures: Buffer.concat(parts) };
  }

  /** Gives how many bytes that was. */
  async reuse({ block, count }: RecordOf<"reuse">, pace: Pace): Promise<number> {
    let first = 0;
    for (const base of this.bases) {
      const [from, to] = [Math.max(block - first, 0), Math.min(block + count - first, base.blocks)];
      first += base.blocks;
      if (from >= to) continue;
      base.open ??= new OpenFile({ path: "", local: base.local }, pace);
      for await (const piece of base.open.pieces(from * this.blockSize, to * this.blockSize)) this.write(piece);
    }
    if (block + count > first) throw untrusted("a block that was never offered");
    return count * this.blockSize;
  }

  finish(sha256?: string): void {
    const { fd = -1, record, hash } = this;
    try {
      if (hash && hash.digest("hex") !== sha256) throw damaged(record.path ? `The file ${record.path}` : "The file");
      // Some file systems have no modes.
      orUndefined(() => fchmodSync(fd, record.mode));
      const time = this.keepsTime ? secondsOf(record.modified) : record.via === "kept" && new Date();
      if (time) futimesSync(fd, time, time);
    } finally {
      this.close();
    }
  }

  close(): void {
    const { fd } = this;
    this.fd = undefined;
    for (const base of this.bases.splice(0)) base.open?.close();
    if (fd !== undefined) closeSync(fd);
  }
}
