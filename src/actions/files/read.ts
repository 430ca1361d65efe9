import { constants, type Stats } from "node:fs";
import { type FileHandle, open, stat } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type { ReadResult } from "../../protocol/actions/files.ts";
import { ActionError, systemCodeOf } from "../../protocol/errors.ts";
import { KiB, MiB } from "../../protocol/limits.ts";
import { defineFileAction, type Outcome } from "../../runner/action.ts";
import { fileError } from "../../system/files/errors.ts";
import { expandHome } from "../../system/files/paths.ts";

const PIECE_BYTES = 64 * KiB;
const LARGE = { bytes: MiB, patienceMs: 1000 };

let lastLarge: Promise<unknown> = Promise.resolve();

/** Large answers are in memory one at a time, unless a slow disk holds one up. */
function inTurn(read: () => Promise<Buffer>): Promise<Buffer> {
  const reading = Promise.race([lastLarge, sleep(LARGE.patienceMs, undefined, { ref: false })]).then(read);
  lastLarge = reading.then(
    () => {},
    () => {},
  );
  return reading;
}

function requireRegular(stats: Stats, path: string): Stats {
  if (stats.isFile()) return stats;
  const kind = stats.isDirectory() ? "a folder" : "a pipe, a socket or a device";
  throw new ActionError("invalid_request", `The path ${path} is ${kind}: name a regular file.`);
}

/** Reads to the end of the file or to `limit`. The size is only a guess: files grow, and those in /proc claim 0. */
async function readUpTo(file: FileHandle, offset: number, limit: number, size: number): Promise<Buffer> {
  const pieces: Buffer[] = [];
  for (let total = 0; total < limit; ) {
    const buffer = Buffer.allocUnsafe(Math.min(limit - total, Math.max(size - offset - total, PIECE_BYTES)));
    const { bytesRead } = await file.read({ buffer, position: offset + total });
    if (bytesRead === 0) break;
    pieces.push(buffer.subarray(0, bytesRead));
    total += bytesRead;
  }
  return pieces.length === 1 ? (pieces[0] as Buffer) : Buffer.concat(pieces);
}

async function readPart(path: string, offset: number, length: number, maxBytes: number): Promise<Outcome> {
  // Merely opening a device can act on it. The flags and the second look cover a swap between the two calls.
  requireRegular(await stat(path), path);
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
  try {
    const { size, mode } = requireRegular(await file.stat(), path);
    const read = (): Promise<Buffer> => readUpTo(file, offset, Math.min(length, maxBytes + 1), size);
    const body = await (Math.min(length, size - offset) > LARGE.bytes ? inTurn(read) : read());
    const outcome = { body, unmasked: true, result: { size, mode: mode & 0o777 } satisfies ReadResult };
    if (body.length <= maxBytes) return outcome;
    const message = `The file ${path} has ${size} bytes, and one reply holds ${maxBytes}: read it in parts, with offset and length.`;
    const error = new ActionError("output_too_large", message);
    return { ...outcome, body: body.subarray(0, maxBytes), truncated: true, error };
  } finally {
    await file.close();
  }
}

export default defineFileAction(
  "read",
  async ({ path, offset, length = Number.POSITIVE_INFINITY }, { workspace, maxBodyBytes }) => {
    const real = workspace.confine(expandHome(path));
    try {
      return await readPart(real, offset, length, maxBodyBytes);
    } catch (error) {
      if (!["ENOENT", "ENOTDIR"].includes(systemCodeOf(error) ?? "")) throw fileError(error, real, "read");
      throw new ActionError("not_found", `The file ${real} does not exist: check the path.`);
    }
  },
);
