import { accessSync, constants } from "node:fs";
import { dirname } from "node:path";
import { STICKY } from "../../../protocol/copy/records.ts";
import { orUndefined } from "../../or-undefined.ts";
import { entryAt } from "../transaction/disk.ts";

const isOwn = (path: string): boolean => entryAt(path)?.uid === process.getuid?.();

/** The user's own folders count, since a sync unlocks them. */
export function mayWriteIn(folder: string): boolean {
  return isOwn(folder) || orUndefined(() => accessSync(folder, constants.W_OK) ?? true) === true;
}

export function mayRemove(path: string): boolean {
  const folder = dirname(path);
  if (isOwn(folder)) return true;
  const isSticky = ((entryAt(folder)?.mode ?? 0) & STICKY) !== 0;
  return mayWriteIn(folder) && (!isSticky || process.getuid?.() === 0 || isOwn(path));
}
