import { createHash, type Hash } from "node:crypto";
import { readlinkSync, type Stats } from "node:fs";
import { basename, dirname, relative, sep } from "node:path";
import { ActionError } from "../../../protocol/errors.ts";
import { MiB } from "../../../protocol/limits.ts";
import { entryAt } from "../../../system/files/transaction/disk.ts";
import type { Workspace } from "../../../system/files/workspace.ts";
import { orUndefined } from "../../../system/or-undefined.ts";
import { type HomeSettings, isHomeSetting } from "../../home.ts";
import { walk } from "../../runcode/sandbox/walk.ts";
import { isInCache, isVersionControl } from "../ignore-rules.ts";
import type { Place } from "./pack.ts";

const MAX_ENTRIES = 500_000;
const MAX_SOURCE_BYTES = 2048 * MiB;
export const MAX_FILE_BYTES = 64 * MiB;
/** Of what git ignores, this much is kept, the smallest folders first. */
const IGNORED_ROOM = { bytes: 128 * MiB, files: 20_000 };

/** One entry of a folder, at one time. */
export interface Seen {
  kind: "file" | "folder" | "link" | "other";
  /** It changes with any edit. */
  stamp: string;
  inode: number;
  size: number;
  mode: number;
  modified: number;
  /** The outermost ignored path that it is, or lies in. */
  ignoredAs?: string;
  /** A link's target. */
  target?: string;
  /** Where a file's bytes are kept, if they are. */
  place?: Place;
  /** For a folder that is summed up, what each of its files is known by after a move. */
  files?: string[];
}

/** By path from the root. */
export type Survey = Map<string, Seen>;
export type Ignores = (absolute: string, isFolder: boolean) => boolean;

/** Where a command's changes are looked for. */
export interface Reach {
  top: string;
  ignores?: Ignores;
  /** The user's other programs write there all the time, and a rollback must not take that back. */
  homeSettings?: HomeSettings;
}

export function seenAt(absolute: string, stats: Stats): Seen {
  const { ino: inode, size, mtimeMs: modified } = stats;
  const isOpaque = isVersionControl(basename(absolute));
  const kind = isOpaque
    ? "other"
    : stats.isFile()
      ? "file"
      : stats.isDirectory()
        ? "folder"
        : stats.isSymbolicLink()
          ? "link"
          : "other";
  const target = kind === "link" ? orUndefined(() => readlinkSync(absolute)) : undefined;
  // A shared folder needs its setgid bit.
  const mode = stats.mode & (kind === "folder" ? 0o7777 : 0o777);
  // No program can set the time of an inode's change back.
  const stamp =
    kind === "file" ? `${inode}:${size}:${modified}:${stats.ctimeMs}` : `${kind}:${kind === "folder" ? mode : target}`;
  return { kind, stamp, inode, size, mode, modified, target };
}

/** What lies in one ignored folder. */
interface Contents {
  path: string;
  hash: Hash;
  files: string[];
  /** Its entries in the survey. Absent once it is summed up. */
  listed?: string[];
}

export const identityOf = ({ inode, size }: Seen): string => `${inode}:${size}`;

/**
 * `top` and all below it, but koksmat's own files and the inside of repositories. An ignored folder with too many files to keep
 * is summed up in its own entry, which saves most of the memory. A second survey is told which ones, in `summed`.
 */
export async function survey(
  workspace: Workspace,
  root: string,
  { top, ignores, homeSettings }: Reach,
  summed?: ReadonlySet<string>,
): Promise<Survey> {
  const found: Survey = new Map();
  const hidden = new Set(workspace.protectedPaths);
  const contentsOf = new Map<string, Contents>();
  const pathOf = (absolute: string): string => relative(root, absolute).replaceAll(sep, "/") || ".";
  const own = entryAt(top);
  if (own) found.set(pathOf(top), seenAt(top, own));
  await walk(top, (absolute, stats) => {
    if (hidden.has(absolute) || isHomeSetting(homeSettings, absolute)) return false;
    checkSize(top, { entries: found.size });
    const [seen, outer] = [seenAt(absolute, stats), contentsOf.get(dirname(absolute))];
    if (outer) {
      if (!isInCache(absolute.slice(top.length))) outer.hash.update(`${absolute}\0${seen.stamp}\0`);
      if (seen.kind === "folder") contentsOf.set(absolute, outer);
      if (seen.kind === "file" && !summed) outer.files.push(identityOf(seen));
      if (outer.files.length > IGNORED_ROOM.files) {
        for (const path of outer.listed ?? []) found.delete(path);
        outer.listed = undefined;
      }
      if (!outer.listed) return seen.kind === "folder";
    }
    const path = pathOf(absolute);
    seen.ignoredAs = outer?.path ?? (summed?.has(path) || ignores?.(absolute, stats.isDirectory()) ? path : undefined);
    found.set(path, seen);
    outer?.listed?.push(path);
    if (seen.ignoredAs === path && seen.kind === "folder")
      contentsOf.set(absolute, {
        path,
        hash: createHash("sha256"),
        files: [],
        listed: summed?.has(path) ? undefined : [],
      });
    return seen.kind === "folder";
  });
  for (const { path, hash, files, listed } of new Set(contentsOf.values()))
    if (!listed) Object.assign(found.get(path) ?? {}, { stamp: hash.digest("hex"), files });
  return found;
}

/**
 * The paths that there is no room to keep. An ignored folder is kept whole or not at all, since half a rollback would
 * break a folder of packages.
 */
export function tooLargeToKeep(found: Survey, top: string): Set<string> {
  const left = new Set<string>();
  const ignored = new Map<string, { bytes: number; files: number }>();
  let sourceBytes = 0;
  for (const [path, { kind, size, ignoredAs, files: summed }] of found) {
    if (summed) left.add(path);
    if (kind !== "file") continue;
    if (size > MAX_FILE_BYTES) left.add(ignoredAs ?? path);
    else if (ignoredAs === undefined) sourceBytes += size;
    else {
      const { bytes = 0, files = 0 } = ignored.get(ignoredAs) ?? {};
      ignored.set(ignoredAs, { bytes: bytes + size, files: files + 1 });
    }
  }
  checkSize(top, { bytes: sourceBytes });
  const room = { ...IGNORED_ROOM };
  for (const [path, { bytes, files }] of [...ignored].sort(([, a], [, b]) => a.bytes - b.bytes)) {
    if (left.has(path) || bytes > room.bytes || files > room.files) left.add(path);
    else Object.assign(room, { bytes: room.bytes - bytes, files: room.files - files });
  }
  return left;
}

/** Throws for a folder that is too large to copy. `bytes` are those that git does not ignore. */
export function checkSize(top: string, { entries = 0, bytes = 0 }: { entries?: number; bytes?: number }): void {
  if (entries <= MAX_ENTRIES && bytes <= MAX_SOURCE_BYTES) return;
  const what = entries > MAX_ENTRIES ? `${MAX_ENTRIES} files` : "2 GiB that git does not ignore";
  throw new ActionError(
    "invalid_request",
    `The folder ${top} holds more than ${what}, too much to copy before a command changes it: run that in a repository of its own, or choose a smaller root.`,
  );
}
