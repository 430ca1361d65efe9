import { countDocstrings, flatten, isDefinition, type Statement } from "../code/outline.ts";
import { PatchError } from "../source-file.ts";
import { areNamesakes, type Code, leftOut, likeness, loosely } from "./compare.ts";
import { importReplacedBy, newImports } from "./imports.ts";
import { handsOn, hasEffect, type Intent, isExample, isProgramGuard, meantDefinitions } from "./intent.ts";
import { isExportList, replacing, replacingHead } from "./replacement.ts";
import { inserting, type Splice, spliced } from "./splice.ts";

/** Of two definitions with one name, the likelier must be ahead by this much. */
const CLEAR_LEAD = 0.2;
const METHOD_HEAD: [path: RegExp, head: RegExp][] = [
  [/\.(java|cs)$/, /./],
  [/\.py$/, /\bdef \w+\((self|cls)\b/],
  [/\.rs$/, /\bfn .*\((&|mut |'\w+ )*self\b/],
  [/\.[cm]?[jt]sx?$/, /^(?!.*\bfunction\b)[\w\s#*$]+[(<]/],
];

/** Puts the statements of a fence into a file. Examples of use, which models like to add, stay out. */
export class Merger {
  constructor(
    private readonly path: string,
    private readonly file: Code,
    private readonly fence: Code,
  ) {}

  /** Each in the place of its namesake, with the helpers and imports that it brings. Nothing if the two have none in common. */
  merge(intent: Intent): string[] | undefined {
    const { file, fence } = this;
    const { targets, unmatched, splices } = this.#match(file.statements, fence.statements);
    if (splices.length === 0) return undefined;
    const helpers = meantDefinitions(
      unmatched,
      splices.flatMap((it) => it.lines),
      file,
      fence,
      intent,
    );
    // What follows the definitions may need any of the file's.
    const lastDefinition = fence.statements.findLast(isDefinition)?.end ?? Number.POSITIVE_INFINITY;
    const late = helpers.filter((it) => it.start >= lastDefinition);
    const early = helpers.filter((it) => !late.includes(it));
    const closing = unmatched.filter((it) => late.includes(it) || handsOn(it, fence, helpers));
    const stray = unmatched.find((it) => !closing.includes(it) && hasEffect(it, fence, file) && !this.#isInFile(it));
    if (stray && intent.named)
      throw new PatchError(
        `It is not clear where "${fence.lines[stray.head]?.trim()}" goes in ${this.path}: send a diff.`,
      );
    return this.#apply([...this.#placing(early, targets, file.statements), ...splices, ...this.#atEnd(closing)]);
  }

  /** Adds definitions that the file lacks after its last one, or after the last member of the class that they belong in. */
  add(fresh: readonly Statement[]): string[] | undefined {
    const { file, fence } = this;
    if (!fresh.some((it) => this.#isMethod(it))) {
      const closing = fence.statements.filter((it) => handsOn(it, fence, fresh));
      return this.#apply([this.#appending(fresh, file.statements), ...this.#atEnd(closing)]);
    }
    // In Rust, a method goes into the type's own `impl`.
    const [owner, another] = file.statements.filter(
      (it) => it.kind === "class" && (!this.path.endsWith(".rs") || it.variant === "impl "),
    );
    return owner?.children.length && !another ? this.#apply([this.#appending(fresh, owner.children)]) : undefined;
  }

  #apply(splices: readonly Splice[]): string[] | undefined {
    return spliced(this.file.lines, [newImports(this.path, this.file, this.fence, splices), ...splices]);
  }

  #isMethod({ kind, head }: Statement): boolean {
    const line = this.fence.lines[head] ?? "";
    return kind === "function" && METHOD_HEAD.some(([path, pattern]) => path.test(this.path) && pattern.test(line));
  }

  #match(
    old: readonly Statement[],
    fresh: readonly Statement[],
  ): { targets: Map<Statement, Statement>; unmatched: Statement[]; splices: Splice[] } {
    const { file, fence } = this;
    const targets = new Map<Statement, Statement>();
    // Of a definition as it was and as it should be, the later counts.
    const byTarget = new Map<Statement, Splice[]>();
    for (const statement of fresh) {
      const target = this.#counterpart(old, statement, fresh);
      if (!target) continue;
      targets.set(statement, target);
      const isPartial = this.#isPartial(target, statement);
      byTarget.set(
        target,
        isPartial ? this.#mergingMembers(target, statement) : [replacing(file, target, fence, statement)],
      );
    }
    return { targets, unmatched: fresh.filter((it) => !targets.has(it)), splices: [...byTarget.values()].flat() };
  }

  #mergingMembers(target: Statement, statement: Statement): Splice[] {
    const { file, fence } = this;
    const { targets, unmatched, splices } = this.#match(target.children, statement.children);
    const members = unmatched.filter((it) => it.kind !== "other" && it.name !== "main" && !isExample(it, file));
    const unclear = unmatched.some((it) => it.kind === "other" && !/^(pass|)$/.test(it.name) && !this.#isInFile(it));
    if (unclear || (target.kind !== "class" && members.length > 0))
      throw new PatchError(
        `The code block gives only a part of ${target.name} in ${this.path}: write all of it, or send a diff.`,
      );
    return [
      ...replacingHead(file, target, fence, statement),
      ...this.#placing(members, targets, target.children),
      ...splices,
    ];
  }

  /** Whether the fence gives only some members of a class or of an object, or drops a docstring of theirs. */
  #isPartial(target: Statement, statement: Statement): boolean {
    if (target.kind === "function" || target.kind === "import") return false;
    const missing = leftOut(target.children, statement.children);
    if (target.kind !== "class") return missing.some(isDefinition) && statement.children.some(isDefinition);
    const fewerDocstrings =
      countDocstrings(statement.children, this.fence.lines) < countDocstrings(target.children, this.file.lines);
    return fewerDocstrings || missing.length > 0;
  }

  #counterpart(old: readonly Statement[], statement: Statement, siblings: readonly Statement[]): Statement | undefined {
    const { file, fence } = this;
    if (statement.kind === "import")
      return old === file.statements ? importReplacedBy(statement, fence, file) : undefined;
    if (statement.kind === "other" && !isExportList(statement)) return undefined;
    const hasHeadOf = (target: Statement, it: Statement): boolean =>
      loosely(file.lines[target.head]) === loosely(fence.lines[it.head]);
    // A variant that another definition of the fence repeats exactly is that one's.
    const isFree = (target: Statement): boolean =>
      hasHeadOf(target, statement) || !statement.variant || !siblings.some((it) => hasHeadOf(target, it));
    const nested = isDefinition(statement) ? old.flatMap((it) => flatten(it.children)).filter(isDefinition) : [];
    const namesakes = [...old, ...nested].filter((it) => this.#areNamesakes(it, statement) && isFree(it));
    const sameHead = namesakes.filter((it) => hasHeadOf(it, statement));
    const [best, second] = (sameHead.length > 0 ? sameHead : namesakes)
      .map((target) => ({ target, fit: likeness(fence.textOf(statement), file.textOf(target)) }))
      .sort((a, b) => b.fit - a.fit);
    if (!best || !second || best.fit >= second.fit + CLEAR_LEAD) return best?.target;
    if (!isDefinition(statement)) return undefined;
    throw new PatchError(
      `${statement.name} is defined ${namesakes.length} times in ${this.path}: write it inside its class, or send a diff.`,
    );
  }

  /** `export { a }` is named by its first words, and so is another list of exports. */
  #areNamesakes(target: Statement, statement: Statement): boolean {
    const listsOwn = (code: Code, it: Statement): boolean => /^export\s*\{[^"']*$/.test(code.textOf(it).join(""));
    return areNamesakes(target, statement) || (listsOwn(this.file, target) && listsOwn(this.fence, statement));
  }

  /** Each after the statement that it follows in the fence, or else before the one that it precedes. */
  #placing(
    fresh: readonly Statement[],
    targets: ReadonlyMap<Statement, Statement>,
    siblings: readonly Statement[],
  ): Splice[] {
    const known = [...targets].filter(([it]) => it.kind !== "import");
    return fresh.map((statement) => {
      const [, previous] = known.findLast(([it]) => it.start < statement.start) ?? [];
      const [, next] = known.find(([it]) => it.start > statement.start) ?? [];
      if (previous) return inserting(previous.end, this.#following(previous, [statement]));
      // The order of fields may count, so one with no other to go by comes last among them.
      const lastField = siblings.findLast((it) => it.kind === "variable" && it.end <= (next?.start ?? 0));
      if (statement.kind === "variable" && lastField)
        return inserting(lastField.end, this.#following(lastField, [statement]));
      if (!next) return this.#appending([statement], siblings);
      const gap = statement.kind === "variable" && next.kind === "variable" ? [] : [""];
      return inserting(this.file.commentAbove(next), [...this.#commented(statement, next), ...gap]);
    });
  }

  #appending(fresh: readonly Statement[], siblings: readonly Statement[]): Splice {
    const isField = siblings !== this.file.statements && fresh.every((it) => it.kind === "variable");
    const last =
      siblings.findLast((it) => (isField ? it.kind === "variable" : isDefinition(it))) ??
      siblings.findLast((it) => !isProgramGuard(it));
    return inserting(last?.end ?? this.file.lines.length, this.#following(last, fresh));
  }

  /** Such as exports and registrations. */
  #atEnd(statements: readonly Statement[]): Splice[] {
    const fresh = statements.filter((it) => !this.#isInFile(it));
    const last = this.file.statements.findLast((it) => !isProgramGuard(it));
    return fresh.length > 0 ? [inserting(last?.end ?? this.file.lines.length, this.#following(last, fresh))] : [];
  }

  /** The lines of `fresh` as they follow `previous`, with the blank lines around definitions. */
  #following(previous: Statement | undefined, fresh: readonly Statement[]): string[] {
    const gap = this.path.endsWith(".py") && (!previous || this.file.statements.includes(previous)) ? ["", ""] : [""];
    return fresh.flatMap((it, at) => {
      const isApart = [fresh[at - 1] ?? previous, it].some(
        (one) => one && (isDefinition(one) || one.kind === "import"),
      );
      return [...(isApart ? gap : []), ...this.#commented(it, previous)];
    });
  }

  #commented(statement: Statement, beside: Statement | undefined): string[] {
    const { file, fence } = this;
    const whole = { ...statement, start: fence.commentAbove(statement) };
    return beside ? fence.alignedWith(file, beside, whole) : fence.textOf(whole);
  }

  #isInFile(statement: Statement): boolean {
    const known = new Set(this.file.lines.map((line) => loosely(line).replace(/,$/, "")));
    return this.fence.textOf(statement).every((line) => known.has(loosely(line).replace(/,$/, "")));
  }
}
