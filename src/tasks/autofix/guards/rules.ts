import type { FixCommand } from "../../../protocol/actions/auto-fix.ts";
import { type Change, renamesIn } from "../change.ts";
import { isCode } from "../code/language.ts";
import type { EditContext } from "../edits/target.ts";
import { addedLines, PatchError, SourceFile } from "../source-file.ts";
import { refuseEvasion } from "./content.ts";
import { differOnlyInPlainKeys, isLockFile, manifestParts } from "./manifests.ts";
import { isTestPath, type ReadOnlyFiles } from "./read-only.ts";
import { isOnlyFormatted, isOnlyTidied } from "./same-code.ts";
import { isShadow } from "./shadows.ts";

export interface PatchRules {
  /** Absent when the request lets tests be edited. */
  readOnly: ReadOnlyFiles | undefined;
  /** The commands run the examples in doc comments. */
  doctests: boolean;
  /** What the failing command printed. */
  log: string;
  /** A person reviews the patch, or the request lets it change dependencies. */
  dependencies?: boolean;
}

export function rulesFor(
  { commands, editTests }: { commands: readonly FixCommand[]; editTests: boolean },
  readOnly: ReadOnlyFiles,
  log: string,
): PatchRules {
  const doctests = /doc-?test/i.test(`${commands.map((it) => it.command)} ${log}`);
  return { readOnly: editTests ? undefined : readOnly, doctests, log };
}

/** Who wrote a patch. The model's command is a "package manager" if it is one of those that write lock files. */
export type Author = "model" | "command" | "package manager" | "fixer";

/** Throws a `PatchError` if the request does not allow these changes. */
export function refuseForbidden(
  changes: readonly Change[],
  place: Pick<EditContext, "project" | "folder">,
  rules: PatchRules,
  author: Author,
): void {
  const renames = renamesIn(changes);
  const moved = new Set(renames.values());
  const linesOf = (bytes: Buffer | undefined): readonly string[] =>
    bytes?.includes(0) ? [] : new SourceFile("", bytes).lines;
  const added = (): string[] =>
    changes.flatMap(({ before, after }) => (before ? addedLines(linesOf(before), linesOf(after)) : []));
  const { readOnly } = rules;
  for (const change of changes) {
    const { path, before, after } = change;
    if (author !== "fixer" && turnsBinary(change))
      throw new PatchError(`${path} would hold a NUL byte, so that neither a diff nor a guard could read it.`);
    if (changesOnlyDependencies(change, rules, author) || !readOnly) continue;
    if (readOnly.roleOf(path)) {
      if (isHarmless(change, author)) continue;
      throw readOnlyError(path, rules);
    }
    // What a generator writes anew often switches a linter off, and is what the tests import.
    if (moved.has(change) || (author === "fixer" && !before)) continue;
    const old = renames.get(change)?.before ?? before;
    try {
      if (!old?.includes(0))
        refuseEvasion(new SourceFile(path, old), linesOf(after), rules.doctests, author === "fixer");
    } catch (error) {
      if (!(error instanceof PatchError && isHarmless(change, author))) throw error;
    }
    if (!before && isShadow(path, place, readOnly, rules.log, added())) {
      throw new PatchError(
        `The new ${path} could take the place of a module that the tests or their runner load (editTests is off): fix the existing code instead.`,
        "editTests",
      );
    }
  }
}

function turnsBinary({ path, before, after }: Change): boolean {
  return !!after?.includes(0) && (before ? !before.includes(0) : isCode(path));
}

/** A formatter goes over the tests too. In their data, only the sender's own may touch even the layout. */
function isHarmless({ path, before, after, modes }: Change, author: Author): boolean {
  if (author === "model" || !before || !after) return false;
  if (author === "fixer") return isOnlyTidied(path, before, after);
  const isData = isTestPath(path) && !isCode(path) && !path.endsWith(".json");
  return !isData && modes?.before === modes?.after && isOnlyFormatted(path, before, after);
}

/** Whether it changes nothing in a manifest or a lock file that could disarm a check. Throws if dependencies must stay. */
function changesOnlyDependencies({ path, before, after }: Change, rules: PatchRules, author: Author): boolean {
  if (isTestPath(path)) return false;
  const [old, fresh] = manifestParts(path, before, after) ?? [];
  // A lock file that its own tool has written only follows the manifest.
  const differs = isLockFile(path)
    ? author === "model" || author === "command"
    : old?.dependencies !== fresh?.dependencies;
  if (differs && !rules.dependencies) {
    throw new PatchError(
      `The patch changes the dependencies in ${path}, and nobody reviews it (editDependencies is off): do without that change.`,
      "editDependencies",
    );
  }
  if (!old || !fresh || !before || !after) return isLockFile(path);
  return old.rest === fresh.rest || differOnlyInPlainKeys(path, old, fresh);
}

export function readOnlyError(path: string, { readOnly }: PatchRules): PatchError {
  return new PatchError(
    `${path} is ${readOnly?.roleOf(path)} and read-only (editTests is off): fix the source code instead.`,
    "editTests",
  );
}
