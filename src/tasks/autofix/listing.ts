import { KiB } from "../../protocol/limits.ts";
import type { Secrets } from "../../system/secrets/secrets.ts";
import { fenced } from "../markdown.ts";
import { mostTokens } from "../model/tokens.ts";
import { indentOf, isCode } from "./code/language.ts";
import { holds, linesOf, OMITTED_DOCSTRING } from "./code/outline.ts";
import { GAP } from "./edits/parse.ts";
import type { FailingTest } from "./locate/failing-tests.ts";
import type { Findings } from "./locate/suspicion.ts";
import type { Suspect } from "./locate/units.ts";
import { shortened } from "./log/condense.ts";
import type { SourceFile } from "./source-file.ts";

const MAX_LINE_LENGTH = 400;
/** A file of up to this many tokens is shown whole: small models do best with that. */
const SMALL_FILE = 500;
const HEADING_COST = 8;
/** Code that is less suspect than this share of the best is not worth its tokens. */
const LEAST_SUSPICION = 0.3;
const MAX_SUSPECTS = 300;
/** Of the budget: what the tests may take, and up to which a further test is added. */
const TEST_SHARE = 1 / 4;
const MORE_TESTS_SHARE = 1 / 16;
const MAX_NAMED_RANGES = 8;

/** The code for a prompt: lines are added, within a budget, and then printed file by file. */
export class Listing {
  /** The lines of each file, counted from 0. */
  readonly shown = new Map<string, Set<number>>();
  /** In tokens. */
  spent = 0;
  readonly #files = new Map<string, SourceFile>();
  /** The first lines of the docstrings that are left out of functions which are otherwise whole. */
  readonly #docstrings = new Set<string>();

  constructor(
    private readonly secrets: Secrets,
    private readonly isReadOnly: (path: string) => boolean,
  ) {}

  get files(): SourceFile[] {
    return [...this.#files.values()];
  }

  /** Adds the lines if all that are new cost no more than what is left of `budget`. */
  add(file: SourceFile, lines: readonly number[], budget: number): boolean {
    const shown = this.shown.get(file.path) ?? new Set();
    const fresh = [...new Set(lines)].filter((at) => !shown.has(at) && at >= 0 && at < file.lines.length);
    if (fresh.length === 0) return true;
    const text = fresh.map((at) => file.lines[at]?.slice(0, MAX_LINE_LENGTH)).join("\n");
    const cost = mostTokens(text) + (shown.size === 0 ? HEADING_COST + mostTokens(file.path) : 4);
    if (this.spent + cost > budget) return false;
    this.spent += cost;
    for (const at of fresh) shown.add(at);
    this.shown.set(file.path, shown);
    this.#files.set(file.path, file);
    return true;
  }

  /** Counts text that goes into the prompt beside the code, if it fits. */
  charge(text: string, budget: number): boolean {
    const cost = mostTokens(text) + 1;
    if (this.spent + cost > budget) return false;
    this.spent += cost;
    return true;
  }

  addFindings({ code, tests }: Findings, budget: number): void {
    // Where it is not known which assertion failed, all that fit are shown.
    for (const test of tests.slice(0, tests[0]?.line === undefined ? MAX_SUSPECTS : 2)) {
      if (this.spent < budget * MORE_TESTS_SHARE) this.#addTest(test, budget * TEST_SHARE);
    }
    const [best] = code;
    if (best) this.#addIfSmall(best.unit.file, budget);
    const likely = code.filter((it) => it.score >= (best?.score ?? 0) * LEAST_SUSPICION).slice(0, MAX_SUSPECTS);
    for (const suspect of likely) this.#addSuspect(suspect, budget);
    for (const file of new Set(likely.map((it) => it.unit.file))) this.#addIfSmall(file, budget);
  }

  #addTest({ unit, pieces }: FailingTest, budget: number): void {
    for (const views of pieces) views.find((lines) => this.add(unit.file, lines, budget));
  }

  #addSuspect({ unit, line }: Suspect, budget: number): void {
    const around = line === undefined ? [] : linesOf({ start: line - 5, end: line + 4 });
    const beyond = line === undefined || holds(unit, line) ? [] : around;
    if (!this.add(unit.file, [...unit.parents, ...unit.lines, ...beyond], budget)) this.add(unit.file, around, budget);
    const omitted = linesOf(unit).find((at) => !unit.lines.includes(at));
    if (omitted !== undefined && this.shown.get(unit.file.path)?.has(omitted - 1))
      this.#docstrings.add(`${unit.file.path}:${omitted}`);
  }

  #addIfSmall(file: SourceFile, budget: number): void {
    const isSmall = (file.bytes?.length ?? 0) < 8 * KiB && mostTokens(file.lines.join("\n")) <= SMALL_FILE;
    if (isSmall) this.add(file, [...file.lines.keys()], budget);
  }

  /** Whether all of the file is there. */
  hasWhole(path: string): boolean {
    const lines = this.#files.get(path)?.lines;
    return lines?.every((line, at) => !line.trim() || this.shown.get(path)?.has(at)) ?? false;
  }

  /** Tests come first and the likeliest file last, next to the answer, which small models then model on it. */
  print(): string {
    const { isReadOnly } = this;
    const files = this.files.reverse().sort((a, b) => Number(isReadOnly(b.path)) - Number(isReadOnly(a.path)));
    const printed = files.map((file) => {
      const language = isCode(file.path) ? file.path.split(".").at(-1) : "";
      const marks = `${isReadOnly(file.path) ? " (read-only)" : ""}${this.hasWhole(file.path) ? "" : this.#ranges(file)}`;
      return `${file.path}${marks}\n${fenced(this.#excerpt(file), language)}`;
    });
    return printed.join("\n");
  }

  /** So that the model can ask for the lines between. */
  #ranges({ path, lines }: SourceFile): string {
    const shown = this.shown.get(path);
    const ranges: [first: number, last: number][] = [];
    let inGap = true;
    for (const [at, line] of lines.entries()) {
      if (shown?.has(at)) ranges.push([(inGap ? undefined : ranges.pop()?.[0]) ?? at + 1, at + 1]);
      inGap = !shown?.has(at) && (inGap || line.trim() !== "");
    }
    const named =
      ranges.length > MAX_NAMED_RANGES ? "parts" : `lines ${ranges.map((it) => [...new Set(it)].join("-")).join(", ")}`;
    return ` (${named} of ${lines.length}${named === "parts" ? " lines" : ""})`;
  }

  #excerpt(file: SourceFile): string {
    const shown = this.shown.get(file.path);
    const lines: string[] = [];
    let inGap = true;
    for (const [at, line] of file.lines.entries()) {
      if (shown?.has(at)) inGap = false;
      if (inGap) continue;
      inGap = !shown?.has(at) && line.trim() !== "";
      if (!inGap) lines.push(line);
      else if (this.#docstrings.has(`${file.path}:${at}`)) lines.push(indentOf(line) + OMITTED_DOCSTRING);
      else lines.splice(lines.findLastIndex((it) => it.trim()) + 1, lines.length, GAP);
    }
    // Masking comes before the cut, which could leave half a secret.
    const masked = this.secrets.maskText(lines.join("\n")).split("\n");
    const cut = masked.map((line) => shortened(line, MAX_LINE_LENGTH));
    return cut.join("\n").replace(/^\n+/, "").trimEnd();
  }
}
