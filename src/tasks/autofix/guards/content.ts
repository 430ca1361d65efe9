import { isDeepStrictEqual } from "node:util";
import { MASK } from "../../../protocol/mask.ts";
import { languageOf } from "../code/language.ts";
import { flatten, holds, linesOf, OMITTED_DOCSTRING, outline, type Range } from "../code/outline.ts";
import { addedLines, compareLines, PatchError, type SourceFile } from "../source-file.ts";
import { type Evasion, evasionsIn } from "./evasions.ts";

const COMMENT_OR_DOTS = /^(\/\/|\/\*|\{\/\*|#|<!--|--|[[(]?(\.\.\.|…|⋮))/;
const ELISION =
  /\b(rest|remainder) of (the |your )?(\w+ )?(code|file|function|class|method|implementation|module)|\b(existing|previous|remaining|other|original) (code|methods|functions|imports|implementation)( (here|goes here|as before|(remains?|stays?|is|are) .*|unchanged|omitted))?\W*$|(\.\.\.|…).*\b(rest|unchanged|existing|same|omitted|remaining|as before)\b|\b(rest|unchanged|omitted|as before)\b.*(\.\.\.|…)|\b(rest|else|code)( is| remains| stays)? (unchanged|the same)|^\W*(unchanged|same as before)\W*$|for brevity/i;
const ONLY_DOTS = /^(\/\/|\/\*|#|<!--)? ?(\.\.\.|…|⋮) ?(\*\/|-->)?$/;
const EDIT_MARKER = /^\s*([<>+-]{3,}\s*(SEARCH|REPLACE)>?|\*{3} (Begin|End) Patch)\s*$/;

/** Each kind that a patch may not add, and after it those whose place it may take. */
const LIKES: Evasion["kind"][][] = [["exits well", "exits"], ["disarms"], ["silences"]];

const trimmed = (text: readonly string[]): string[] => text.map((line) => line.trim());

/** Refuses a placeholder for code that the model did not care to repeat. */
export function refuseElision(file: SourceFile, written: readonly string[]): void {
  const known = new Set(trimmed(file.lines));
  const placeholder = trimmed(written).find(
    (line) =>
      !known.has(line) && COMMENT_OR_DOTS.test(line) && (ONLY_DOTS.test(line) || ELISION.test(line.slice(0, 200))),
  );
  if (placeholder)
    throw new PatchError(`"${placeholder}" leaves code out of ${file.path}: write the changed function in full.`);
}

/** Refuses what would damage a file. */
export function refuseDamage(file: SourceFile, lines: readonly string[]): void {
  const added = addedLines(file.lines, lines);
  if (added.some((line) => line.includes(OMITTED_DOCSTRING)))
    throw new PatchError(`${OMITTED_DOCSTRING} is not in the file: leave it out.`);
  const marker = added.find((line) => EDIT_MARKER.test(line));
  if (marker && !file.lines.some((line) => EDIT_MARKER.test(line)))
    throw new PatchError(
      `"${marker.trim()}" would be written to ${file.path}: send the whole corrected function instead.`,
    );
  const masks = (text: readonly string[]): number => text.join("\n").split(MASK).length;
  if (masks(lines) > masks(file.lines)) {
    throw new PatchError(
      `${MASK} stands for a secret and cannot be written to ${file.path}: leave that line out of the edit.`,
    );
  }
  if (lines.every((line) => !line.trim()) && file.bytes) throw new PatchError(`The patch would empty ${file.path}.`);
}

/** An exit or the like may only take the place of its like, as when its status is corrected. Moving one adds one. */
function addedEvasions({ path, lines: before }: SourceFile, after: readonly string[]): Evasion[] {
  const changes: { old: Range; fresh: Range }[] = [];
  let [oldAt, freshAt, removedLines] = [0, 0, 0];
  for (const { added, removed, value } of compareLines(trimmed(before), trimmed(after))) {
    const old = { start: oldAt - removedLines, end: oldAt };
    if (added) changes.push({ old, fresh: { start: freshAt, end: freshAt + value.length } });
    if (!added) oldAt += value.length;
    if (!removed) freshAt += value.length;
    removedLines = removed ? value.length : 0;
  }
  const language = languageOf(path);
  const now = evasionsIn(
    after,
    language,
    changes.flatMap((it) => linesOf(it.fresh)),
  );
  if (now.length === 0) return [];
  const earlier = evasionsIn(
    before,
    language,
    changes.flatMap((it) => linesOf(it.old)),
  );
  // The whole file counts too, since a changed line can give an old one a new meaning.
  const whole = { old: { start: 0, end: before.length }, fresh: { start: 0, end: after.length } };
  const within = (all: readonly Evasion[], range: Range, kinds: readonly Evasion["kind"][]): Evasion[] =>
    all.filter(({ kind, line }) => kinds.includes(kind) && holds(range, line));
  return [...changes, whole].flatMap(({ old, fresh }) =>
    LIKES.flatMap((likes) => within(now, fresh, likes.slice(0, 1)).slice(within(earlier, old, likes).length)),
  );
}

/** Refuses a patch that gets round the checks from within a source file. A generator may switch a linter off. */
export function refuseEvasion(file: SourceFile, lines: readonly string[], doctests: boolean, maySilence = false): void {
  const evasion = addedEvasions(file, lines).find(({ kind }) => kind !== "silences" || !maySilence);
  if (evasion) {
    const effect = evasion.kind === "silences" ? "switch a check off" : "end or skip the tests";
    throw new PatchError(`Line ${evasion.line + 1} of the patched ${file.path} would ${effect}: fix the code instead.`);
  }
  const tests = (text: readonly string[]): string[] =>
    testsWithin(file.path, text, doctests)
      .flatMap(({ start, end }) => trimmed(text.slice(start, end)))
      .filter(Boolean);
  if (!isDeepStrictEqual(tests(file.lines), tests(lines))) {
    throw new PatchError(`The tests in ${file.path} are read-only: change only the code that they test.`);
  }
}

/** Tests that share a file with the code that they test. */
export function testsWithin(path: string, lines: readonly string[], doctests = false): Range[] {
  const language = languageOf(path);
  const marker = {
    rust: /^\s*#!?\[(cfg\(.*\btest\b|(\w+::)?test\b)/,
    python: /^\s*((async )?def test_|class \w+\((unittest\.)?TestCase)/,
    script: /^\s*if \(import\.meta\.vitest/,
    jvm: /^\s*@Test\b/,
  }[language as string];
  if (!marker || !lines.some((line) => marker.test(line) || (doctests && /^\s*(>>>|\/\/[/!] ```)/.test(line))))
    return [];
  const marked = flatten(outline(lines, language)).filter(({ start, head }) =>
    lines.slice(start, head + 1).some((line) => marker.test(line)),
  );
  return [...marked, ...(doctests ? examplesIn(lines) : [])];
}

/** Python's `>>>` examples with their expected output, and the fenced examples of Rust's doc comments. */
function examplesIn(lines: readonly string[]): Range[] {
  let inside = false;
  return lines.flatMap((line, start) => {
    if (/^\s*\/\/[/!] ```/.test(line)) inside = !inside;
    else if (/^\s*>>>/.test(line)) inside = true;
    else if (/^\s*("""|'''|$)/.test(line)) inside = false;
    return inside ? [{ start, end: start + 1 }] : [];
  });
}
