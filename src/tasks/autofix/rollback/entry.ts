import { createHash } from "node:crypto";
import { applyPatch, structuredPatch } from "diff";
import type { Change } from "../change.ts";
import { differOnlyInLayout, withoutLayout } from "../source-file.ts";
import { withFolders } from "./disk.ts";

/** What one step of a repair did to one file. */
export interface Entry {
  path: string;
  /** Format 1 has one entry for each file, and no steps. */
  step?: number;
  /** In base64; absent for a file that the step created. */
  original?: string;
  /** Digests of what we have written over it. Anything else there is someone's edit. */
  ours: string[];
  /** The digest of what we wrote, whatever its layout. */
  layout?: string;
  modes?: Change["modes"];
  /** Those of the folders that may have gone with a deleted file. */
  folderModes?: Record<string, number | undefined>;
  from?: string;
  /** A command wrote it, and a person may have had a hand in that, so a rollback keeps a copy. */
  doubtful?: boolean;
  /** Format 1: someone edited it between two patches, so `original` is their version, with our earlier patch in it. */
  edited?: boolean;
}

const MAX_EDIT_LENGTH = 2000;

export const originalOf = ({ original }: Entry): Buffer | undefined =>
  original === undefined ? undefined : Buffer.from(original, "base64");
export const digestOf = (bytes: Buffer | string | undefined): string =>
  bytes === undefined ? "absent" : createHash("sha256").update(bytes).digest("hex");
export const areSame = (one: Buffer | undefined, other: Buffer | undefined): boolean =>
  one && other ? one.equals(other) : one === other;

export function entryOf(change: Change, step: number, modeOf: (folder: string) => number | undefined): Entry {
  const { path, before, after, modes, from } = change;
  const layout = after && digestOf(withoutLayout(after));
  const folders = after ? undefined : withFolders(path).slice(0, -1);
  const folderModes = folders && Object.fromEntries(folders.map((it) => [it, modeOf(it)]));
  return {
    path,
    step,
    original: before?.toString("base64"),
    ours: [digestOf(after)],
    layout,
    modes,
    folderModes,
    from,
  };
}

/**
 * The entries after the commands have rewritten a patched file from `before` to `after`, as a formatter does. The patches
 * can then still be taken back. What was changed away from them, in more than layout, outlives that.
 */
export function afterRewrite(entries: readonly Entry[], path: string, before: Buffer, after: Buffer): Entry[] {
  const result = [...entries];
  let [ours, now]: (Buffer | undefined)[] = [before, after];
  for (const [at, entry] of [...entries.entries()].reverse().filter(([, it]) => it.path === path)) {
    if (!ours || !now || ours.equals(now) || !entry.ours.includes(digestOf(ours))) break;
    const original = originalOf(entry);
    const isLayout = differOnlyInLayout(ours, now);
    const unpatched: Buffer | undefined = isLayout || !original ? undefined : reverted(now, ours, original);
    result[at] = {
      ...entry,
      ours: [...(unpatched ? [] : entry.ours), digestOf(now)],
      original: unpatched?.toString("base64") ?? entry.original,
      doubtful: entry.doubtful || !unpatched,
    };
    [ours, now] = [original, unpatched];
  }
  return result;
}

/** `now` without what turned `original` into `patched`, if the two changes stand apart. */
function reverted(now: Buffer, patched: Buffer, original: Buffer): Buffer | undefined {
  const options = { context: 2, maxEditLength: MAX_EDIT_LENGTH };
  const undo = structuredPatch("", "", patched.toString("latin1"), original.toString("latin1"), "", "", options);
  const text = undo ? applyPatch(now.toString("latin1"), undo) : false;
  return text === false ? undefined : Buffer.from(text, "latin1");
}
