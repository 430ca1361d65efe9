import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";

/** What a patch does to one file. A rename is two of these. */
export interface Change {
  path: string;
  /** Absent for a new file. */
  before: Buffer | undefined;
  /** Absent for a deleted file. */
  after: Buffer | undefined;
  /** The file's permissions, where they are known. Without `after`, a file keeps its own and a new one gets the usual ones. */
  modes?: { before?: number; after?: number };
  /** For a new file, the deleted one that it continues. */
  from?: string;
}

/** For each new file that is a deleted one under another name, that deletion. */
export function renamesIn(changes: readonly Change[]): Map<Change, Change> {
  const deleted = changes.filter((it) => !it.after);
  const byPath = new Map(deleted.map((it) => [it.path, it]));
  const byContent = new Map(deleted.map((it) => [it.before?.toString("latin1"), it]));
  const renames = new Map<Change, Change>();
  for (const change of changes.filter((it) => !it.before)) {
    const source =
      byPath.get(change.from ?? "") ??
      (change.after?.length ? byContent.get(change.after.toString("latin1")) : undefined);
    if (source && byPath.delete(source.path)) renames.set(change, source);
  }
  return renames;
}

const gitMode = (mode = 0): string => (mode & 0o100 ? "100755" : "100644");
/** Past this, finding the shortest diff takes too long, and the whole file is shown as replaced. */
const MAX_EDIT_LENGTH = 4000;

function hunksOf(from: string, to: string, before: Buffer | undefined, after: Buffer | undefined): string {
  const [old, fresh] = [`${before ?? ""}`, `${after ?? ""}`];
  if ((before ?? Buffer.alloc(0)).equals(after ?? Buffer.alloc(0))) return "";
  if (before?.includes(0) || after?.includes(0)) return `Binary files ${from} and ${to} differ\n`;
  const options = { context: 3, headerOptions: FILE_HEADERS_ONLY, maxEditLength: MAX_EDIT_LENGTH };
  const patch = createTwoFilesPatch(from, to, old, fresh, undefined, undefined, options);
  if (patch !== undefined) return patch;
  const side = (text: string, sign: string): [range: string, lines: string] => {
    const lines = text.match(/[^\n]*\n|[^\n]+/g) ?? [];
    const end = text && !text.endsWith("\n") ? "\n\\ No newline at end of file\n" : "";
    return [`${sign}${Math.min(1, lines.length)},${lines.length}`, lines.map((line) => sign + line).join("") + end];
  };
  const [[oldRange, removed], [newRange, added]] = [side(old, "-"), side(fresh, "+")];
  return `--- ${from}\n+++ ${to}\n@@ ${oldRange} ${newRange} @@\n${removed}${added}`;
}

/** A unified diff that `git apply` takes. It has git's own headers where a plain one could not say it all. */
export function diffOf(changes: readonly Change[]): string {
  const renames = renamesIn(changes);
  const sources = new Set(renames.values());
  const parts = changes
    .filter((change) => !sources.has(change))
    .map((change) => {
      const { path, after } = change;
      const { path: oldPath, before, modes } = renames.get(change) ?? change;
      const [oldMode, newMode] = [gitMode(modes?.before), gitMode(change.modes?.after ?? modes?.before)];
      const header = [
        `diff --git a/${oldPath} b/${path}`,
        ...(!before ? [`new file mode ${newMode}`] : !after ? [`deleted file mode ${oldMode}`] : []),
        ...(before && after && oldMode !== newMode ? [`old mode ${oldMode}`, `new mode ${newMode}`] : []),
        ...(oldPath === path ? [] : [`rename from ${oldPath}`, `rename to ${path}`]),
      ];
      const hunks = hunksOf(before ? `a/${oldPath}` : "/dev/null", after ? `b/${path}` : "/dev/null", before, after);
      const isPlain = after && oldPath === path && oldMode === newMode && hunks.startsWith("---");
      return { header: `${header.join("\n")}\n`, hunks, isPlain };
    });
  const isPlain = parts.every((it) => it.isPlain);
  return parts.map(({ header, hunks }) => (isPlain ? hunks : header + hunks)).join("");
}
