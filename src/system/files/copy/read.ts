import { createHash, hash } from "node:crypto";
import { closeSync, constants, fstatSync, openSync, read, readSync, type Stats } from "node:fs";
import { promisify } from "node:util";
import { INLINE_BYTES } from "../../../protocol/copy/records.ts";
import type { NewHash } from "../../../protocol/copy/wire.ts";
import { ActionError } from "../../../protocol/errors.ts";
import { MiB } from "../../../protocol/limits.ts";
import { orUndefined } from "../../or-undefined.ts";
import { changedError } from "../tree.ts";
import type { Pace } from "./pace.ts";
import { type Entry, entryOf, requireReal } from "./scan.ts";

/** Opening must not wait if a pipe has taken the file's place. */
const FLAGS = constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW;
/** Larger pieces make a download slower. */
const PIECE_BYTES = MiB / 4;
/** In base64: 132 bits of a SHA-256. */
const DIGEST_LENGTH = 22;
const readAt = promisify(read);

export const newSha256: NewHash = () => createHash("sha256");

function isAsSeen(entry: Entry, { ino, size, mtimeMs }: Stats): boolean {
  return ino === entry.ino && size === entry.size && Math.floor(mtimeMs * 1000) === entry.modified;
}

/** A small file's bytes. Undefined for a large one, and for one that is no longer as it was seen. */
export function readSmall(entry: Entry): Buffer | undefined {
  if (entry.size > INLINE_BYTES) return undefined;
  const fd = openSync(entry.local, FLAGS);
  try {
    const buffer = Buffer.allocUnsafe(entry.size + 1);
    const length = readSync(fd, buffer, 0, buffer.length, 0);
    return length === entry.size && isAsSeen(entry, fstatSync(fd)) ? buffer.subarray(0, length) : undefined;
  } finally {
    closeSync(fd);
  }
}

/** A file as it was when it was opened. What is appended later is not part of it. */
export class OpenFile {
  readonly entry: Entry;
  private readonly fd: number;

  constructor(
    { path, local }: Pick<Entry, "path" | "local">,
    private readonly pace: Pace,
  ) {
    requireReal(local);
    this.fd = openSync(local, FLAGS);
    this.entry = entryOf(path, local, fstatSync(this.fd));
    if (this.entry.type === "file") return;
    this.close();
    throw changedError(local);
  }

  /** Each piece is valid until the next is asked for. The one after it is read meanwhile. */
  async *pieces(start = 0, end = this.entry.size): AsyncGenerator<Buffer, void> {
    const buffers: Buffer[] = [];
    const readFrom = async (offset: number, turn: number): Promise<Buffer> => {
      buffers[turn % 2] ??= Buffer.allocUnsafe(Math.min(PIECE_BYTES, end - start));
      const buffer = buffers[turn % 2] as Buffer;
      const { bytesRead } = await readAt(this.fd, buffer, 0, Math.min(buffer.length, end - offset), offset);
      if (bytesRead === 0) throw this.wrongSize();
      return buffer.subarray(0, bytesRead);
    };
    let next = start < end ? readFrom(start, 0) : undefined;
    try {
      for (let offset = start, turn = 1; next; turn++) {
        const piece: Buffer = await next;
        offset += piece.length;
        next = offset < end ? readFrom(offset, turn) : undefined;
        next?.catch(() => {});
        yield piece;
        await this.pace();
      }
    } finally {
      // The descriptor must outlast the read.
      await next?.catch(() => {});
    }
  }

  async sha256(): Promise<Buffer> {
    const whole = createHash("sha256");
    for await (const piece of this.pieces()) whole.update(piece);
    return whole.digest();
  }

  /** Throws unless the bytes that were read, whose digest this is, are ones that the file held at one time. */
  async confirm(sha256: Buffer): Promise<void> {
    const { entry, fd } = this;
    const hasMore = readSync(fd, Buffer.alloc(1), 0, 1, entry.size) > 0;
    if (isAsSeen(entry, fstatSync(fd))) {
      if (hasMore) throw this.wrongSize();
    } else if (!sha256.equals(await this.sha256())) throw changedError(entry.local);
  }

  private wrongSize(): ActionError {
    const { entry, fd } = this;
    if (!isAsSeen(entry, fstatSync(fd))) return changedError(entry.local);
    return new ActionError(
      "io_error",
      `The file ${entry.local} does not have the size that it states, as is usual in /proc and /sys: pass its bytes through "koksmat exec --raw".`,
    );
  }

  close(): void {
    closeSync(this.fd);
  }
}

export async function withFile<T>(
  file: Pick<Entry, "path" | "local">,
  pace: Pace,
  use: (file: OpenFile) => Promise<T>,
): Promise<T> {
  const open = new OpenFile(file, pace);
  try {
    return await use(open);
  } finally {
    open.close();
  }
}

let scratch: Buffer | undefined;

/** `digestOf` for a small file that has only just been looked at, which saves a second look. */
export function quickDigest({ local, size }: Entry): string | undefined {
  if (size > INLINE_BYTES) return undefined;
  scratch ??= Buffer.allocUnsafeSlow(INLINE_BYTES + 1);
  const fd = orUndefined(() => openSync(local, FLAGS));
  if (fd === undefined) return undefined;
  const length = orUndefined(() => readSync(fd, scratch as Buffer, 0, size + 1, 0));
  closeSync(fd);
  return length === size ? hash("sha256", scratch.subarray(0, size), "base64").slice(0, DIGEST_LENGTH) : undefined;
}

/** What two ends compare. It is "" for a file that cannot be read, which equals no other. */
export async function digestOf(entry: Entry, pace: Pace): Promise<string> {
  try {
    const small = readSmall(entry);
    const digest = small
      ? hash("sha256", small, "base64")
      : (await withFile(entry, pace, (file) => file.sha256())).toString("base64");
    return digest.slice(0, DIGEST_LENGTH);
  } catch {
    await pace();
    return "";
  }
}
