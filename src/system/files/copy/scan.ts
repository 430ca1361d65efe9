import { lstatSync, readdirSync, readlinkSync, realpathSync, type Stats } from "node:fs";
import { dirname, sep } from "node:path";
import { STAGE_NAME } from "../../../protocol/copy/names.ts";
import { STICKY } from "../../../protocol/copy/records.ts";
import { ActionError, messageOf, systemCodeOf } from "../../../protocol/errors.ts";
import { portableMode } from "../tree.ts";
import type { Filter } from "./filter.ts";

/** So many entries are looked at in one go, right after their folder was seen to be where it was. */
const BATCH = 64;

export interface Entry {
  path: string;
  local: string;
  /** An `other` is something that no copy holds, and an `unknown` something that could not be looked at. */
  type: "file" | "folder" | "link" | "other" | "unknown";
  mode: number;
  /** Epoch microseconds. */
  modified: number;
  size: number;
  ino: number;
  /** A link's target, or why an `other` or an `unknown` is left out. */
  text: string;
  /** An `unknown` that `check` refused. */
  isProtected?: boolean;
  /** Of a file, once it has been read. */
  digest?: string;
  /** At a target, for what `delete` must leave: the path of the .gitignore that says so, or "" for another reason. */
  sparedBy?: string;
  /** Only its name and kind are told. */
  isUnread?: boolean;
}

export type Sparing = Pick<Entry, "sparedBy" | "isUnread">;

export interface ScanOptions {
  filter: Filter;
  /** With it, what `filter` excludes is not left out, but marked. */
  spare?(path: string, local: string, isFolder: boolean): Sparing | undefined;
  /** Throws for a path that must be neither described nor entered. */
  check?(local: string): void;
  /** Gives a file's digest at once, if it can. Nothing in this process can move the file between the look and that. */
  digest?(file: Entry): string | undefined;
}

export function inFolder(folder: string, name: string): string {
  return folder.endsWith(sep) ? folder + name : folder + sep + name;
}

function hasLink(path: string): boolean {
  return path !== dirname(path) && (lstatSync(path).isSymbolicLink() || hasLink(dirname(path)));
}

/** A copy can put a link in a folder's place, and another copy that is under way must not follow it. */
export function requireReal(path: string): void {
  // Where letter case does not count, a real path may also just be spelt differently.
  if (realpathSync.native(path) === path || !hasLink(path)) return;
  throw new ActionError("io_error", `The path ${path} has become a symbolic link meanwhile: look at it and try again.`);
}

export function entryOf(path: string, local: string, stats: Stats): Entry {
  const { ino, size, mtimeMs } = stats;
  const modified = Math.floor(mtimeMs * 1000);
  const entry: Entry = { path, local, type: "file", mode: portableMode(stats), modified, size, ino, text: "" };
  if (stats.isFile()) return entry;
  if (stats.isDirectory()) return { ...entry, type: "folder", mode: entry.mode | (stats.mode & STICKY), size: 0 };
  if (!stats.isSymbolicLink()) return { ...entry, type: "other", text: "It is a socket, pipe or device." };
  const bytes = readlinkSync(local, "buffer");
  const text = bytes.toString();
  if (!bytes.equals(Buffer.from(text))) return { ...entry, type: "other", text: "Its target is not UTF-8." };
  return { ...entry, type: "link", size: 0, text: text.replaceAll(sep, "/") };
}

function unknown(path: string, local: string, text: string): Entry {
  return { path, local, type: "unknown", mode: 0, modified: 0, size: 0, ino: 0, text };
}

/** Undefined for what is excluded, or has gone since its folder was read. */
export function look(path: string, local: string, { filter, spare, check, digest }: ScanOptions): Entry | undefined {
  let sparing: Sparing | undefined;
  try {
    const stats = lstatSync(local);
    const isFolder = stats.isDirectory();
    if (spare) sparing = spare(path, local, isFolder);
    else if (filter.excludes(path, local, isFolder)) return undefined;
    if (sparing?.isUnread)
      return { ...unknown(path, local, ""), type: isFolder ? "folder" : "file", digest: "", ...sparing };
    check?.(local);
    const entry = entryOf(path, local, stats);
    if (digest && entry.type === "file") entry.digest = digest(entry);
    return sparing ? { ...entry, ...sparing } : entry;
  } catch (error) {
    if (error instanceof ActionError) return { ...unknown(path, local, error.message), ...sparing, isProtected: true };
    if (systemCodeOf(error) !== "ENOENT") return { ...unknown(path, local, messageOf(error)), ...sparing };
    const isGarbled = local.includes("\uFFFD") && !filter.excludes(path, local, false);
    return isGarbled ? unknown(path, local, "Its name is not UTF-8.") : undefined;
  }
}

export function namesIn(folder: string): string[] {
  const names = readdirSync(folder).sort();
  // Names that are not UTF-8 can read alike.
  return names.filter((name, index) => name !== names[index - 1] && !STAGE_NAME.test(name));
}

/** `top` and what lies below it, in the order of `comparePaths`. No link is followed. */
export function* scan(top: Entry, options: ScanOptions): Generator<Entry, void> {
  let names: string[] = [];
  try {
    if (top.type === "folder" && !top.isUnread) names = namesIn(top.local);
  } catch (error) {
    if (top.path === "") throw error;
    return yield { ...unknown(top.path, top.local, messageOf(error)), sparedBy: top.sparedBy };
  }
  yield top;
  const prefix = top.path === "" ? "" : `${top.path}/`;
  for (let at = 0; at < names.length; at += BATCH) {
    requireReal(top.local);
    const batch = names.slice(at, at + BATCH).map((name) => look(prefix + name, inFolder(top.local, name), options));
    for (const entry of batch) {
      if (entry?.type === "folder") yield* scan(entry, options);
      else if (entry) yield entry;
    }
  }
}
