import { join } from "node:path";
import { MiB } from "../../../protocol/limits.ts";
import { entryAt, fingerprintOf } from "../../../system/files/transaction/disk.ts";
import { changeFiles } from "../../../system/files/transaction/transaction.ts";
import { forEachAsync } from "../../../system/for-each.ts";
import type { Ledger } from "../ledger.ts";
import type { Project } from "../project.ts";
import { contentOf } from "../rollback/disk.ts";
import type { Replaced } from "../rollback/replaced.ts";
import { isLockFile } from "./manifests.ts";
import type { ReadOnlyFiles } from "./read-only.ts";
import { isOnlyFormatted } from "./same-code.ts";

/** Past this, a change is still noticed, but cannot be taken back. */
const MAX_KEPT_BYTES = 64 * MiB;

interface Seen {
  path: string;
  stamp: string;
  mode: number;
  bytes: Buffer | undefined;
}

/**
 * Notes the read-only files before a patched run, whose writes to them would void a pass. Gives their `restore`.
 * What the unpatched commands write too is left out.
 */
export async function snapshotTests(
  project: Project,
  readOnly: ReadOnlyFiles,
  { isOutput, replaced }: Pick<Ledger, "isOutput" | "replaced">,
): Promise<() => Promise<string[]>> {
  const files: Seen[] = [];
  let room = MAX_KEPT_BYTES;
  await forEachAsync(project.paths, (path) => {
    if (!readOnly.roleOf(path) || path.endsWith(".snap") || isLockFile(path)) return;
    const stats = entryAt(join(project.workspace.root, path));
    if (!stats || isOutput(path, stats.mtimeMs)) return;
    const bytes = stats.size <= room ? project.peek(path) : undefined;
    // What the model may not see, such as a binary fixture, is none of our business.
    if (!bytes && stats.size <= room) return;
    room -= bytes?.length ?? 0;
    files.push({ path, stamp: stampOf(project, path), mode: stats.mode & 0o777, bytes });
  });
  return () => restore(project, files, replaced);
}

/** Puts back each file that has changed in more than its layout. Returns a sentence for each. */
async function restore(project: Project, files: readonly Seen[], copies: Replaced): Promise<string[]> {
  const { workspace } = project;
  const notes: string[] = [];
  await forEachAsync(files, async ({ path, stamp, mode, bytes }) => {
    if (stampOf(project, path) === stamp) return;
    if (!bytes) return void notes.push(`${path} has changed, and could not be restored.`);
    const absolute = join(workspace.root, path);
    const now = await contentOf(absolute);
    if (now && isOnlyFormatted(path, bytes, now)) return;
    // It may have been a person who saved the file while the commands ran.
    const copy = now?.length ? copies.keep(path) : undefined;
    const target = workspace.confine(path);
    if (target !== absolute) return void notes.push(`${path} has become a link, and was not restored.`);
    await changeFiles(workspace, [{ path: target, content: bytes, mode, replaces: now ?? "nothing" }]);
    notes.push(`Restored ${path}${copy ? `, whose changed version is in ${copy}` : ""}.`);
  });
  return notes;
}

/** No program can set the time of an inode's change back. */
function stampOf({ workspace }: Project, path: string): string {
  const stats = entryAt(join(workspace.root, path));
  return `${fingerprintOf(stats)}:${stats?.ctimeMs}`;
}
