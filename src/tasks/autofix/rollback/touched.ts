import { MiB } from "../../../protocol/limits.ts";
import { isSecretPath } from "../../../system/secrets/secret-files.ts";
import type { Change } from "../change.ts";
import { isKey } from "../project.ts";
import { PatchError } from "../source-file.ts";
import { areSame } from "./entry.ts";
import type { Seen } from "./survey.ts";

const MAX_PATCH_BYTES = 64 * MiB;

/** An entry that differs between two surveys. */
export interface Touched {
  path: string;
  before?: Seen;
  after?: Seen;
}

export type Versions = [before: Buffer | undefined, after: Buffer | undefined];

/** What a command did to the project's own files, as a patch. Ignored and secret files are no part of one. */
export async function patchOf(
  touched: readonly Touched[],
  versionsOf: (file: Touched) => Promise<Versions>,
): Promise<Change[]> {
  const changes: Change[] = [];
  let bytes = 0;
  for (const { path, before, after } of touched) {
    const kinds = [before?.kind, after?.kind].filter(Boolean);
    if ((before ?? after)?.ignoredAs || isSecretPath(path) || kinds.every((kind) => kind === "folder")) continue;
    if (kinds.some((kind) => kind !== "file"))
      throw new PatchError(`${path} is a link or a pipe, or was a folder, which a patch cannot hold.`);
    bytes += (before?.size ?? 0) + (after?.size ?? 0);
    if (bytes > MAX_PATCH_BYTES) throw new PatchError("The changed files hold more than 64 MiB, too much for a patch.");
    const [old, fresh] = await versionsOf({ path, before, after });
    if ([old, fresh].some((it) => it && isKey(it)) || (areSame(old, fresh) && before?.mode === after?.mode)) continue;
    changes.push({ path, before: old, after: fresh, modes: { before: before?.mode, after: after?.mode } });
  }
  return changes.sort((a, b) => (a.path < b.path ? -1 : 1));
}
