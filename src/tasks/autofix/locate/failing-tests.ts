import { languageOf } from "../code/language.ts";
import { holds, linesOf, type Range } from "../code/outline.ts";
import { type Row, type Table, tablesIn } from "../code/tables.ts";
import { identifiersIn, type Suspect, type Unit } from "./units.ts";

/** Ways to show one piece of a failing test, as lines of its file. The fullest that fits is taken. */
export type Views = number[][];

export interface FailingTest extends Suspect {
  /** The test itself, and then the tables and helpers of its file that it uses. */
  pieces: Views[];
}

const MAX_SHOWN = 3;
const MAX_FAILED_ROWS = 2;
const MAX_HELPERS = 4;
const LINES_BEFORE = 10;
const MAX_SCRIPT_LINES = 60;
/** The words with which a statement hands a test to its runner. */
const DECLARES_TEST = /^(describe|suite|context|it|specify|test|t|tape?|Deno|QUnit|RSpec)$/;

/** Of the test code that the log names, the tests themselves: not what only starts them, nor the helpers that they call. */
export function testsAmong(named: readonly Suspect[]): Suspect[] {
  const isBare = ({ lines, names, uses }: Unit): boolean =>
    lines.length === 1 && names.length === 0 && (uses[0]?.length ?? 0) <= 2;
  const telling = named.filter(({ unit }) => !isBare(unit));
  const calls = (from: Unit, to: Unit): boolean =>
    from.head !== to.head && from.uses.some((line) => line.includes(to.names[0] ?? ""));
  const tests = telling.filter(({ unit }) => !telling.some((other) => calls(other.unit, unit)));
  return tests.length > 0 ? tests : [...named];
}

/** The tests whose names or titles the log has. */
export function testsByTitle(units: readonly Unit[], log: readonly string[]): Unit[] {
  const text = log.join("\n");
  const words = new Set(identifiersIn(text));
  return units.filter(({ names: [name], file, head }) => {
    if (name) return name.length > 5 && words.has(name);
    const title = /^\s*(?:\w+\.)?(?:it|test)\(["'`](.+?)["'`]/.exec(file.lines[head] ?? "")?.[1] ?? "";
    return title.length > 5 && text.includes(title);
  });
}

/** Works out how the first few tests can be shown. Any others are shown by their units alone. */
export function withViews(tests: readonly Suspect[], units: readonly Unit[], log: readonly string[]): FailingTest[] {
  const tables = new Map<string, Table[]>();
  const text = log.join("\n");
  return tests.map((test, at) => {
    const { unit, line } = test;
    if (at >= MAX_SHOWN) return { ...test, pieces: [[unit.lines]] };
    const { file, whole, head } = unit;
    const inFile = tables.get(file.path) ?? tablesIn(file.lines, languageOf(file.path));
    tables.set(file.path, inFile);
    // JUnit names its source of parameters in a string, and the failed case by its number.
    const used = new Set(identifiersIn(file.lines.slice(whole.start, whole.end).join("\n")));
    const number = Number(/^(?:\(.*?\))? ?\[(\d+)\]/m.exec(text.split(unit.names[0] ?? "\0")[1] ?? "")?.[1]);
    const viewsOf = (range: Range): Views => {
      const own = inFile.filter(({ start, end }) => start >= range.start && end <= range.end);
      return [linesOf(range), ...withFailedRows(range, own, text, number, line)];
    };
    const around =
      line === undefined || line <= head ? unit.lines : linesOf({ start: line - LINES_BEFORE, end: line + 3 });
    const [all = [], fewerRows, onlyRows = []] = viewsOf(whole);
    const near = [head, ...onlyRows, ...around.filter((it) => holds(whole, it))];
    const helpers = units.filter(
      (it) => it.file === file && it.head !== head && it.start === it.whole.start && used.has(it.names[0] ?? ""),
    );
    const own = [...asScript(unit), all, fewerRows ?? all, near, [head, line ?? head]];
    return { ...test, pieces: [own, ...helpers.slice(0, MAX_HELPERS).map((it) => viewsOf(it.whole))] };
  });
}

/** A check that stands in no function rests on the statements before it, so its test is the script so far. */
function asScript({ names, parents, uses, whole }: Unit): Views {
  if (names.length > 0 || parents.length > 0 || DECLARES_TEST.test(uses[0]?.[0] ?? "")) return [];
  return [linesOf({ start: Math.max(0, whole.start - MAX_SCRIPT_LINES), end: whole.end })];
}

/** The range without the rows that passed, and then the failed rows alone. Nothing if it has no table. */
function withFailedRows(
  range: Range,
  tables: readonly Table[],
  log: string,
  number: number,
  line: number | undefined,
): Views {
  const passed = new Set<number>();
  const failed: number[] = [];
  for (const table of tables) {
    // The arguments of the failing call, and the fields of one row, are no table.
    if (passed.has(table.start) || table.rows.length <= MAX_FAILED_ROWS + 2) continue;
    const rows = failedRows(table, log, number, line);
    const kept = new Set([
      table.start,
      table.end - 1,
      ...(rows.length > 0 ? rows : table.rows.slice(0, 1)).flatMap(linesOf),
    ]);
    for (const at of linesOf(table)) if (!kept.has(at)) passed.add(at);
    if (rows.length > 0) failed.push(...kept);
  }
  return passed.size > 0
    ? [linesOf(range).filter((at) => !passed.has(at)), failed.filter((at) => !passed.has(at))]
    : [];
}

/** The rows that the log points at, or whose values it prints. A value counts by its length, and less if rows share it. */
function failedRows({ rows }: Table, log: string, number: number, line: number | undefined): Row[] {
  const named = rows.find((row) => line !== undefined && holds(row, line)) ?? rows[number - 1];
  if (named) return [named];
  const sharers = new Map<string, number>();
  for (const value of rows.flatMap(({ values }) => [...new Set(values)]))
    sharers.set(value, (sharers.get(value) ?? 0) + 1);
  const words = new Set(log.match(/\w+/g));
  // Go puts underscores for the spaces in a subtest's name.
  const isPrinted = (value: string): boolean =>
    /^\w+$/.test(value) && value.length < 4
      ? words.has(value)
      : log.includes(value) || log.includes(value.replaceAll(" ", "_"));
  const scored = rows.map((row) => {
    const printed = [...new Set(row.values)].filter(isPrinted);
    const score = printed.reduce((sum, value) => sum + value.length / (sharers.get(value) ?? 1), 0);
    return { row, score: (score * printed.length) / Math.max(1, row.values.length) };
  });
  const ranked = scored.filter(({ score }) => score > 0).sort((a, b) => b.score - a.score);
  const best = ranked[0]?.score ?? 0;
  return ranked.slice(0, MAX_FAILED_ROWS).flatMap(({ row, score }) => (score >= best / 3 ? [row] : []));
}
