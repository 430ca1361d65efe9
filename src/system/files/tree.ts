import { createHash } from "node:crypto";
import { constants, type Stats } from "node:fs";
import { lstat, open, readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import type { ListEntry } from "../../protocol/actions/transfer.ts";
import { STAGE_NAME } from "../../protocol/copy/names.ts";
import { ActionError, messageOf, systemCodeOf } from "../../protocol/errors.ts";
import { TRANSFER_CHUNK_BYTES } from "../../protocol/limits.ts";
import { fileError } from "./errors.ts";

export interface WalkOptions {
  depth?: number;
  /** Starts behind this entry. */
  after?: string;
  /** Throws for a path that must be neither described nor entered. */
  check?(path: string): void;
}

/** Windows reports every file as writable by all, and no folder as searchable. */
export function portableMode(stats: Stats): number {
  if (process.platform !== "win32") return stats.mode & 0o777;
  return stats.isDirectory() ? 0o755 : stats.mode & 0o644;
}

function entryOf(path: string, stats: Stats): ListEntry {
  if (!stats.isFile() && !stats.isDirectory()) {
    const reason = stats.isSymbolicLink() ? "It is a symbolic link." : "It is a socket, pipe or device.";
    return { ...other(path, reason), modified: stats.mtimeMs };
  }
  const folder = stats.isDirectory();
  const mode = portableMode(stats);
  return { path, type: folder ? "folder" : "file", size: folder ? 0 : stats.size, mode, modified: stats.mtimeMs };
}

function other(path: string, reason: string): ListEntry {
  return { path, type: "other", size: 0, mode: 0, modified: 0, reason };
}

/** `root` and what lies below it, each folder before its entries, in a fixed order. Only `root` may be a link. */
export function walk(
  root: string,
  { depth = Number.POSITIVE_INFINITY, after, check }: WalkOptions = {},
): AsyncGenerator<ListEntry, void> {
  async function* visit(names: string[], passed: string[] | undefined): AsyncGenerator<ListEntry, void> {
    const path = join(root, ...names);
    let entry: ListEntry;
    let children: string[] = [];
    try {
      entry = entryOf(names.join("/"), await (names.length === 0 ? stat : lstat)(path));
      if (entry.type !== "other") check?.(path);
      if (entry.type === "folder" && names.length < depth)
        children = (await readdir(path)).filter((name) => !STAGE_NAME.test(name)).sort();
    } catch (error) {
      if (names.length === 0) throw error;
      const garbled = systemCodeOf(error) === "ENOENT" && path.includes("\uFFFD");
      entry = other(names.join("/"), garbled ? "Its name is not UTF-8." : messageOf(error));
    }
    if (passed === undefined) yield entry;
    const [next = "", ...deeper] = passed ?? [];
    for (const child of children)
      if (child >= next) yield* visit([...names, child], child === next ? deeper : undefined);
  }
  return visit([], after?.split("/"));
}

export function changedError(path: string): ActionError {
  return new ActionError("io_error", `The file ${path} changed while it was read: try again when it is at rest.`);
}

/** The bytes of a file as `entry` describes it. Throws at the end if the file has changed since. */
export async function* readUnchanged(
  path: string,
  entry: Pick<ListEntry, "size" | "modified">,
): AsyncGenerator<Buffer, void> {
  // Opening must not wait if a pipe has taken the file's place.
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK).catch((error: unknown) => {
    throw fileError(error, path, "read");
  });
  try {
    let offset = 0;
    while (offset <= entry.size) {
      // One byte too many is asked for, so that a file which holds more than its size says is not cut short.
      const length = Math.min(TRANSFER_CHUNK_BYTES, entry.size + 1 - offset);
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, offset);
      offset += bytesRead;
      if (bytesRead > 0) yield buffer.subarray(0, bytesRead);
      if (bytesRead === 0 || (bytesRead < length && offset === entry.size)) break;
    }
    if (offset !== entry.size || (await file.stat()).mtimeMs !== entry.modified) throw changedError(path);
  } finally {
    await file.close();
  }
}

export async function sha256Of(pieces: AsyncIterable<Buffer> | Iterable<Buffer>, signal: AbortSignal): Promise<string> {
  const hash = createHash("sha256");
  for await (const piece of pieces) {
    signal.throwIfAborted();
    hash.update(piece);
  }
  return hash.digest("hex");
}
