import { fsync, lstatSync, type Stats } from "node:fs";
import { dirname, sep } from "node:path";
import { promisify } from "node:util";
import { systemCodeOf } from "../../../protocol/errors.ts";
import { forEachAsync } from "../../for-each.ts";
import { syncFolder } from "../atomic-file.ts";

/** Enough to keep the thread pool busy, and few enough that the journal's own syncs never queue for long. */
export const SYNCS_AT_ONCE = 16;

export const syncFile = promisify(fsync);

/** The entry at `path`, if there is one. */
export function entryAt(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (["ENOTDIR", "ENAMETOOLONG"].includes(systemCodeOf(error) ?? "")) return undefined;
    throw error;
  }
}

/** It survives a rename, and changes with any edit. Empty for no file. */
export function fingerprintOf(stats: Stats | undefined): string {
  return stats ? `${stats.ino}:${stats.size}:${stats.mtimeMs}` : "";
}

/** Where a file's new or old content waits: in its own folder, since only there a rename is sure to be atomic. */
export function besideFile(path: string, transaction: string, index: number, kind: "new" | "old"): string {
  return `${dirname(path)}${sep}.koksmat-${transaction}-${index}.${kind}`;
}

export function syncFoldersOf(paths: readonly string[]): Promise<void> {
  const folders = new Set(paths.map((path) => dirname(path)));
  return forEachAsync(folders, (folder) => entryAt(folder)?.isDirectory() && syncFolder(folder), SYNCS_AT_ONCE);
}
