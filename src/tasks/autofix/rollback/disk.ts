import { existsSync, lstatSync } from "node:fs";
import { lstat, readFile } from "node:fs/promises";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { systemCodeOf } from "../../../protocol/errors.ts";
import { fileError } from "../../../system/files/errors.ts";
import { orUndefined } from "../../../system/or-undefined.ts";

/** The file system's clock may lag by a tick. */
const CLOCK_TICK_MS = 20;

/** The present time, given once no file that is written can seem older than that. */
export function fileTimeNow(): Promise<number> {
  return sleep(CLOCK_TICK_MS, Date.now());
}

/** Caches such as Python's `.pyc` take a file of the same size and the same second for unchanged. */
export async function leaveSecondOf(paths: readonly string[]): Promise<void> {
  const times = paths.map((path) => orUndefined(() => lstatSync(path).mtimeMs) ?? 0);
  const waits = times.map((time) => (Math.floor(time / 1000) + 1) * 1000 + CLOCK_TICK_MS - Date.now());
  await sleep(waits.reduce((most, wait) => (wait <= 1000 + CLOCK_TICK_MS ? Math.max(most, wait) : most), 0));
}

/** Nothing where no regular file is. */
export async function contentOf(path: string): Promise<Buffer | undefined> {
  try {
    return (await lstat(path)).isFile() ? await readFile(path) : undefined;
  } catch (error) {
    if (["ENOENT", "ENOTDIR"].includes(systemCodeOf(error) ?? "")) return undefined;
    throw fileError(error, path, "read");
  }
}

export function missingFolders(path: string): string[] {
  const folder = dirname(path);
  return existsSync(folder) ? [] : [folder, ...missingFolders(folder)];
}

/** `a`, `a/b` and `a/b/c`, for the last of these. */
export function withFolders(path: string): string[] {
  return path.split("/").map((_, at, names) => names.slice(0, at + 1).join("/"));
}
