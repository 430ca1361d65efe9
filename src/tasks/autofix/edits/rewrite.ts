import { diffChars } from "diff";
import { indentOf, languageOf } from "../code/language.ts";
import { countDocstrings, isDefinition, type Statement } from "../code/outline.ts";
import { Code, leftOut, likeness, loosely, wordsIn } from "./compare.ts";
import { handsOn, type Intent, isExample, withoutExample } from "./intent.ts";
import { Merger } from "./merge.ts";
import { occurrences, reindent } from "./replace.ts";

/** An export, a docstring, `"use strict"`, or the guard of a Python program. */
const STRUCTURE = /export|^if |^package |^$/;

/**
 * Applies a fence of plain code, which may be the whole file, some of its functions, or a stretch of its lines.
 * What the fence merely leaves out is not lost. Returns nothing if it has no place in the file.
 */
export function applyRewrite(
  path: string,
  lines: readonly string[],
  written: readonly string[],
  intent: Intent,
): readonly string[] | undefined {
  const language = languageOf(path);
  if (lines.every((line) => !line.trim())) return written;
  // In Python, other indentation is other code.
  if (language !== "python" && occurrences(lines, written).length > 0) return lines;
  if (language === "text") {
    const isWhole = covers(lines, written, 0.8) && (lines.length <= 3 || likeness(lines, written) >= 0.5);
    return isWhole ? keepEdges(lines, written) : betweenAnchors(lines, written);
  }

  const file = new Code(lines, language);
  const fence = new Code(withoutExample(new Code(written, language), file), language);
  const [whole, merger] = [keepEdges(lines, fence.lines), new Merger(path, file, fence)];
  const lost = leftOut(file.statements, fence.statements).filter(
    (it) => it.kind !== "import" || isNeeded(file, it, fence),
  );
  const gained = leftOut(fence.statements, file.statements);
  const isComplete = lost.every((old) => gained.some((fresh) => resembles(file, old, fence, fresh)));
  const addsExamples = !file.statements.some(isStray) && gained.some((it) => isExample(it, file));
  if (isComplete && !addsExamples && keepsDocumentation(file, fence)) return whole;

  const merged = merger.merge(intent);
  if (!merged) {
    // An indented fence whose ends stand in the file is a stretch of it.
    const stretch = betweenAnchors(lines, written);
    const fresh = stretch ? [] : newDefinitions(file, fence, intent);
    if (fresh.length > 0 && fresh.every((it) => gained.includes(it))) return merger.add(fresh);
    const isWhole = gained.length >= lost.length && !lost.some(isDefinition) && covers(lines, written, 0.7);
    return isWhole ? whole : stretch;
  }
  // Where all else is the same, the one statement that is left out is the fix.
  const dropsStray = lost.length === 1 && lost.every(isStray) && !fence.statements.every(isDefinition);
  return dropsStray && merged.join("\n") === lines.join("\n") ? whole : merged;
}

/** What the fence defines, if it does no more than that. */
function newDefinitions(file: Code, fence: Code, { named, wanted }: Intent): Statement[] {
  const body = fence.statements.filter((it) => it.kind !== "import" && !/^(package |$)/.test(it.name));
  const isWanted = ({ name }: Statement): boolean => wanted.has(name);
  const fresh = body.filter(
    (it) => (isDefinition(it) || (it.kind === "variable" && isWanted(it))) && !isExample(it, file),
  );
  const onlyDefines = body.every((it) => fresh.includes(it) || handsOn(it, fence, fresh));
  return onlyDefines && (named || fresh.some(isWanted)) ? fresh : [];
}

function isStray({ kind, name }: Statement): boolean {
  return kind === "other" && !STRUCTURE.test(name);
}

/** Models tend to drop docstrings, and the licence or `#!` line above the first statement. */
function keepsDocumentation(file: Code, fence: Code): boolean {
  const hasHeader = ({ lines, statements }: Code): boolean =>
    lines.slice(0, statements[0]?.start).some((it) => it.trim());
  const docstrings = ({ lines, statements }: Code): number => countDocstrings(statements, lines);
  return (hasHeader(fence) || !hasHeader(file)) && docstrings(fence) >= docstrings(file);
}

/** Whether the fence still uses an import that it does not repeat. One that binds no name is there for its effect. */
function isNeeded(file: Code, statement: Statement, fence: Code): boolean {
  const [names, words] = [file.importedNames(statement), wordsIn(fence.lines)];
  return (
    names.length === 0 ||
    /\*|#\s*include|__future__/.test(file.textOf(statement).join()) ||
    names.some((it) => words.has(it))
  );
}

/** Whether one statement is the other with a word or two changed, such as a misspelt name. */
function resembles(file: Code, old: Statement, fence: Code, fresh: Statement): boolean {
  if (old.kind !== fresh.kind) return false;
  const hasOwnName = isDefinition(old) || old.kind === "variable";
  if (hasOwnName && !areAlike(old.name, fresh.name)) return false;
  // Two short functions share most of their words, and the new one is not meant to take the other's place.
  if (isDefinition(old))
    return (
      loosely(file.textOf(old).join("")).replace(old.name, "") ===
      loosely(fence.textOf(fresh).join("")).replace(fresh.name, "")
    );
  const [before, after] = [wordsIn(file.textOf(old)), wordsIn(fence.textOf(fresh))];
  return [...before].filter((word) => after.has(word)).length >= Math.max(before.size, after.size) / 2;
}

function areAlike(one: string, other: string): boolean {
  const changed = diffChars(one, other, { ignoreCase: true }).filter((it) => it.added || it.removed);
  return changed.reduce((sum, it) => sum + it.value.length, 0) <= 2;
}

/** Whether `written` starts at the margin and is long enough to be all of `lines`. */
function covers(lines: readonly string[], written: readonly string[], share: number): boolean {
  const size = (text: readonly string[]): number => text.filter((line) => line.trim()).length;
  return indentOf(written[0] ?? "") === "" && size(written) >= size(lines) * share;
}

/** A stretch whose first and last lines each stand once in the file. */
function betweenAnchors(lines: readonly string[], written: readonly string[]): string[] | undefined {
  const [starts, ends] = [occurrences(lines, written.slice(0, 1)), occurrences(lines, written.slice(-1))];
  const [start = 0, end = 0] = [starts[0], ends[0]];
  const old = lines.slice(start, end + 1);
  if (starts.length !== 1 || ends.length !== 1 || end <= start || likeness(old, written) < 0.5) return undefined;
  return lines.toSpliced(start, old.length, ...reindent(written, indentOf(written[0] ?? ""), indentOf(old[0] ?? "")));
}

/** A fence does not show the blank lines at the ends of a file. */
function keepEdges(lines: readonly string[], written: readonly string[]): string[] {
  const isText = (line: string): boolean => line.trim() !== "";
  return [...lines.slice(0, lines.findIndex(isText)), ...written, ...lines.slice(lines.findLastIndex(isText) + 1)];
}
