import { isDefinition, type Statement } from "../code/outline.ts";
import { areNamesakes, type Code, wordsIn } from "./compare.ts";

/** What tells a new definition from an example. */
export interface Intent {
  /** The reply names the file. */
  named: boolean;
  /** The words in the failure's log, and in the reply's other edits. */
  wanted: ReadonlySet<string>;
}

const TEST_NAME = /^([tT]est([_A-Z\d]|$)|check$)/;
const TRYING_OUT = /^(print(ln|f)?|console|assert\w*|test\w*|check)( |$)/i;
const EXAMPLE_COMMENT = /^(#|\/\/)\W*(example( usage| use)?s?|usage( example)?|test(ing| it| cases?| the \w+)?)\W*$/i;

export function isProgramGuard({ name }: Statement): boolean {
  return name === "if __name__";
}

/** Whether a statement that `file` lacks only shows the code at work, as models like to do. */
export function isExample(statement: Statement, file: Code): boolean {
  if (isProgramGuard(statement)) return !file.statements.some(({ name }) => name === "main");
  const hasOwnName = isDefinition(statement) || statement.kind === "variable";
  return (hasOwnName ? TEST_NAME : TRYING_OUT).test(statement.name);
}

/** Whether it is a step of the program, such as `app.use(json())`, that an answer would not hold as an example. */
export function hasEffect(statement: Statement, fence: Code, file: Code): boolean {
  if (statement.kind !== "other" || /^(package |$)/.test(statement.name)) return false;
  const isChanged = file.statements.some((it) => areNamesakes(it, statement));
  return !isExample(statement, file) && (isChanged || !triesOut(statement, fence));
}

/** Such as `result = add(1, 2)` below the definitions. */
function triesOut(statement: Statement, fence: Code): boolean {
  const definitions = fence.statements.filter(isDefinition);
  const called = new Set(
    fence
      .textOf(statement)
      .join()
      .match(/[\w$]+(?=\()/g),
  );
  return definitions.every(({ end }) => end <= statement.start) && definitions.some(({ name }) => called.has(name));
}

/** The fence's lines before its closing example, whose variables and `main` must not replace the file's. */
export function withoutExample(fence: Code, file: Code): readonly string[] {
  const { lines, statements } = fence;
  const firstDefinition = statements.find(isDefinition);
  if (!firstDefinition) return lines;
  const announced = statements
    .map((it) => fence.commentAbove(it))
    .find(
      (at) =>
        at >= firstDefinition.end && EXAMPLE_COMMENT.test(lines[at] ?? "") && !file.lines.includes(lines[at] ?? ""),
    );
  const tail = statements.slice(
    statements.findLastIndex((it) => (it.kind !== "variable" && !TRYING_OUT.test(it.name)) || isDefinition(it)) + 1,
  );
  const isTried = (all: readonly Statement[]): boolean =>
    all.some((it) => it.kind === "other" && TRYING_OUT.test(it.name));
  const start = announced ?? (isTried(tail) && !isTried(file.statements) ? tail[0]?.start : undefined);
  return start === undefined ? lines : lines.slice(0, statements.findLast(({ end }) => end <= start)?.end);
}

/** Whether it exports or registers one of the `fresh` definitions. An example would call that. */
export function handsOn(statement: Statement, fence: Code, fresh: readonly Statement[]): boolean {
  if (statement.kind !== "other" || TRYING_OUT.test(statement.name) || isProgramGuard(statement)) return false;
  const uses = [
    ...fence
      .textOf(statement)
      .join("\n")
      .matchAll(/([\w$]+)(\(?)/g),
  ].filter(([, word]) => fresh.some(({ name }) => name === word));
  return uses.length > 0 && uses.every(([, , bracket]) => !bracket);
}

/**
 * Those of a fence's new definitions that belong in the file: all under its name, and else those that are wanted.
 * With them come the helpers that they or the `replaced` lines need, directly or through each other.
 */
export function meantDefinitions(
  unmatched: readonly Statement[],
  replaced: readonly string[],
  file: Code,
  fence: Code,
  { named, wanted }: Intent,
): Statement[] {
  // Models repeat what the file imports, to make their answer complete.
  const imported = new Set(file.statements.flatMap((it) => (it.kind === "import" ? file.importedNames(it) : [])));
  const helpers = unmatched.filter((it) => isDefinition(it) || (it.kind === "variable" && !triesOut(it, fence)));
  const words = wordsIn(replaced);
  for (const it of helpers) {
    // An example's data has a name in lower case, and is not exported.
    const isPublic = isDefinition(it) || !/^[a-z]/.test(it.name) || /^(export|pub) /.test(fence.lines[it.head] ?? "");
    const isMeant = wanted.has(it.name) || (named && isPublic);
    if (isMeant && it.name !== "main" && !imported.has(it.name) && !isExample(it, file)) words.add(it.name);
  }
  for (const word of words) {
    for (const helper of helpers)
      if (helper.name === word) for (const more of wordsIn(fence.textOf(helper))) words.add(more);
  }
  return helpers.filter(({ name }) => words.has(name));
}
