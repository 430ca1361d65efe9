import * as z from "zod";
import { ActionError } from "../errors.ts";
import { KiB } from "../limits.ts";

/*
 * A copy is one stream of records each way. The receiver says what it has, and the sender walks the source beside that
 * listing and sends what differs. Both go in the order of `comparePaths`, so neither waits for an answer or keeps a list.
 *
 *   receiver   have… listed                                      blocks, for each `later` file
 *   sender     folder | file | link | remove | skip… walked      fill (reuse | data)… close, for each      end
 *
 * A path is below the source, which itself is "". Every entry comes after the record of its folder.
 */

/** A file up to this size travels inside its record, and is never sent in parts. */
export const INLINE_BYTES = 64 * KiB;
/** How many files of one copy can be sent in parts. Any more are sent whole. */
export const MAX_LATER_FILES = 50_000;

const BAD_PATH = /\0|(^|\/)\.{0,2}(\/|$)/;
export const isPlainPath = (path: string): boolean => path === "" || !BAD_PATH.test(path);

const path = z.string().max(4096).refine(isPlainPath);
const count = z.int().min(0);
const mode = count.max(0o777);
/** Without it, anyone could remove anyone's files from a folder that all may write to. */
export const STICKY = 0o1000;
/** Epoch microseconds. */
const modified = z.number();
const record = <Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) =>
  z.object({ type: z.literal(type), ...shape });

export const recordSchema = z.discriminatedUnion("type", [
  /** One that the receiver `had` just the `same` comes only for the sake of what it holds. */
  record("folder", { path, mode: count.max(STICKY | 0o777), modified, had: z.enum(["same", "other"]).optional() }),
  record("link", { path, target: z.string().min(1).max(4096), modified }),
  /**
   * Its bytes are: `inline` the record's own; `stream` the data up to `close`; `later` sent after `walked`; `kept` those
   * of an interrupted copy; `same` those that the target has; `dry` not sent.
   */
  record("file", {
    path,
    mode,
    modified,
    size: count,
    via: z.enum(["inline", "stream", "later", "kept", "same", "dry"]),
    length: count.optional(),
  }),
  record("remove", { path }),
  /** A folder that the source lacks, and that stays for something in it. It comes for the sake of the removals there. */
  record("enter", { path }),
  /** The source neither has nor excludes it, so only the receiver's own rules keep it. */
  record("spared", { path }),
  /** Only in a dry run: it would go with its folder, whose place a file or a link takes. */
  record("displaced", { path }),
  record("skip", { path, reason: z.string().max(8192) }),
  /** The source lacks it, but the receiver could not look at it, so it is not removed. */
  record("stays", { path, reason: z.string().max(8192) }),
  record("walked", {}),
  record("fill", {}),
  record("reuse", { block: count, count }),
  record("close", { sha256: z.string() }),
  /** `sha256` is of all frames before this one. */
  record("end", { files: count, bytes: count, sha256: z.string() }),

  record("have", { length: count }),
  record("listed", {}),
  record("blocks", { size: count.min(1).max(2 ** 26), length: count }),
]);

export type CopyRecord = z.infer<typeof recordSchema>;
export type RecordOf<Type extends CopyRecord["type"]> = Extract<CopyRecord, { type: Type }>;

/** Name by name, so that a folder is followed at once by all that it holds. */
export function comparePaths(a: string, b: string): number {
  const shared = Math.min(a.length, b.length);
  for (let at = 0; at < shared; at++) {
    const [x, y] = [a.charCodeAt(at), b.charCodeAt(at)];
    if (x !== y) return (x === 47 ? 0 : x) - (y === 47 ? 0 : y);
  }
  return a.length - b.length;
}

export function isBelow(folder: string, path: string): boolean {
  return folder === "" ? path !== "" : path.startsWith(folder) && path[folder.length] === "/";
}

export function parentOf(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf("/")));
}

/** Holds a sender to its order: each entry once, and inside a folder that it sent, so that none lies behind a link. */
export class EntryOrder {
  private last: string | undefined;
  private readonly folders: string[] = [];

  take(path: string, isFolder: boolean): void {
    const { last, folders } = this;
    if (last === undefined ? path !== "" : comparePaths(last, path) >= 0) throw untrusted("names out of order");
    while (folders.length > 0 && !isBelow(folders.at(-1) as string, path)) folders.pop();
    if (path !== "" && folders.at(-1) !== parentOf(path))
      throw untrusted(`${path}, which leads out of the folders that it sent`);
    this.last = path;
    if (isFolder) folders.push(path);
  }
}

export function untrusted(what: string): ActionError {
  return new ActionError("invalid_request", `The other end of the copy cannot be trusted: it sent ${what}.`);
}

export function damaged(what: string): ActionError {
  return new ActionError("io_error", `${what} did not arrive as it was sent, so nothing was written: copy it again.`);
}
