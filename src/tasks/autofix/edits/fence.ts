import { isCode } from "../code/language.ts";
import { OMITTED_DOCSTRING } from "../code/outline.ts";
import { refuseElision } from "../guards/content.ts";
import { compareLines, PatchError, type SourceFile } from "../source-file.ts";
import { likeness } from "./compare.ts";
import { indentedLike } from "./indentation.ts";
import type { Intent } from "./intent.ts";
import { GAP } from "./parse.ts";
import { applyRewrite } from "./rewrite.ts";
import { type EditContext, nameLine } from "./target.ts";

/** More unseen lines than this cannot have been replaced on purpose. */
const MAX_UNSEEN_LOSS = 3;

/** The lines after a fence of plain code, which may repeat the marks of the prompt. Nothing if it has no place in the file. */
export function applyFence(
  file: SourceFile,
  current: readonly string[],
  code: readonly string[],
  editContext: EditContext,
  intent: Intent,
): readonly string[] | undefined {
  const first = nameLine(code);
  const named = first !== undefined && first !== file.lines[0];
  const text = (isCode(file.path) ? indentedLike(file.lines, code) : code)
    .slice(named ? 1 : 0)
    .filter((line) => line.trim() !== OMITTED_DOCSTRING)
    .join("\n");
  let lines: readonly string[] | undefined = current;
  for (const piece of text.split(new RegExp(`^${GAP}$`, "m")).filter((it) => it.trim())) {
    const part = piece
      .replace(/^(\s*\n)+/, "")
      .trimEnd()
      .split("\n");
    refuseElision(file, part);
    // A quotation of the old code after the new must not undo it.
    if (lines && (current === file.lines || likeness(part, file.lines) < 1))
      lines = applyRewrite(file.path, lines, part, intent);
  }
  if (!lines) return undefined;
  refuseUnseenLoss(file, lines, editContext.shown.get(file.path));
  return keepTrailingSpace(current, lines);
}

export function repeatsExcerpt(file: SourceFile, code: readonly string[], { shown }: EditContext): boolean {
  const excerpt = file.lines.filter((_, at) => shown.get(file.path)?.has(at));
  return likeness(code, excerpt) === 1 && likeness(excerpt, code) === 1;
}

/** Models drop the spaces at the ends of the lines that they copy. That counts only where it is all that they change. */
function keepTrailingSpace(old: readonly string[], fresh: readonly string[]): readonly string[] {
  const trimmed = (lines: readonly string[]): string[] => lines.map((line) => line.trimEnd());
  const runs = compareLines(trimmed(old), trimmed(fresh));
  if (!runs.some((run) => run.added || run.removed)) return fresh;
  let [inOld, inFresh] = [0, 0];
  return runs.flatMap(({ added, removed, value: { length } }) => {
    if (!added) inOld += length;
    if (!removed) inFresh += length;
    return removed ? [] : added ? fresh.slice(inFresh - length, inFresh) : old.slice(inOld - length, inOld);
  });
}

function refuseUnseenLoss(file: SourceFile, lines: readonly string[], seen: ReadonlySet<number> | undefined): void {
  let [at, lost] = [0, 0];
  for (const { added, removed, value } of compareLines(file.lines, lines)) {
    if (removed) lost += value.filter((line, offset) => line.trim() && !seen?.has(at + offset)).length;
    if (added) lost -= value.length;
    else at += value.length;
  }
  if (lost > MAX_UNSEEN_LOSS)
    throw new PatchError(`That would delete lines of ${file.path} that you have not seen: send a diff.`);
}
