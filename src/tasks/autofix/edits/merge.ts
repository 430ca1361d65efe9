import { indentOf } from "../code/language.ts";
import {
  countDocstrings,
  docstringOf,
  firstInBody,
  flatten,
  isDefinition,
  type Range,
  type Statement,
} from "../code/outline.ts";
import { PatchError } from "../source-file.ts";
import { areNamesakes, type Code, leftOut, likeness, loosely, wordsIn } from "./compare.ts";
import { handsOn, type Intent, isProgramGuard, meantDefinitions } from "./intent.ts";
import { reindent } from "./replace.ts";

interface Splice extends Range {
  lines: readonly string[];
}

/** Of two definitions with one name, the likelier must be ahead by this much. */
const CLEAR_LEAD = 0.2;

/**
 * Puts each definition of the fence in the place of its namesake, with the helpers and imports that it brings.
 * Examples of use, which models like to add, stay out. Nothing if the two have no definition in common.
 */
export function mergeDefinitions(path: string, file: Code, fence: Code, intent: Intent): string[] | undefined {
  const merger = new Merger(path, file, fence);
  return spliced(file, merger, merger.merge(file.statements, fence.statements, intent));
}

/** Adds definitions that the file lacks after its last one, or after the last member of the class that they belong in. */
export function addDefinitions(
  path: string,
  file: Code,
  fence: Code,
  fresh: readonly Statement[],
): string[] | undefined {
  const merger = new Merger(path, file, fence);
  const isMethod = ({ kind, head }: Statement): boolean =>
    kind === "function" && (/\.(java|cs)$/.test(path) || /\bdef \w+\((self|cls)\b/.test(fence.lines[head] ?? ""));
  if (!fresh.some(isMethod))
    return spliced(file, merger, [
      merger.appending(fresh, file.statements),
      ...merger.handingOn(fresh, fence.statements),
    ]);
  const [owner, another] = file.statements.filter((it) => it.kind === "class");
  if (!owner?.children.length || another) return undefined;
  return spliced(file, merger, [merger.appending(fresh, owner.children)]);
}

function spliced(file: Code, merger: Merger, splices: readonly Splice[]): string[] | undefined {
  if (splices.length === 0) return undefined;
  const all = [merger.newImports(splices), ...splices].sort((a, b) => a.start - b.start || a.end - b.end);
  if (all.some((splice, at) => splice.start < (all[at - 1]?.end ?? 0))) return undefined;
  return all.reduceRight(
    (lines, it) => [...lines.slice(0, it.start), ...it.lines, ...lines.slice(it.end)],
    [...file.lines],
  );
}

class Merger {
  constructor(
    private readonly path: string,
    private readonly file: Code,
    private readonly fence: Code,
  ) {}

  merge(old: readonly Statement[], fresh: readonly Statement[], intent: Intent): Splice[] {
    const byTarget = new Map<Statement, Splice[]>();
    const unmatched: Statement[] = [];
    for (const statement of fresh) {
      const target = this.#counterpart(old, statement);
      if (!target) unmatched.push(statement);
      else if (target.kind === "class" && this.#isPartial(target, statement)) {
        byTarget.set(target, this.merge(target.children, statement.children, intent));
      } else byTarget.set(target, [this.#replacing(target, statement)]);
    }
    const replaced = [...byTarget.values()].flat();
    const [first] = [...byTarget.keys()].filter((it) => it.kind !== "import").sort((a, b) => a.start - b.start);
    const helpers = meantDefinitions(
      unmatched,
      replaced.flatMap((it) => it.lines),
      this.file,
      this.fence,
      intent,
    );
    const isTop = old === this.file.statements;
    if (helpers.length === 0) return replaced;
    if (first)
      return [this.#inserting(helpers, first), ...replaced, ...(isTop ? this.handingOn(helpers, unmatched) : [])];
    return isTop || old.length === 0 ? replaced : [this.appending(helpers, old)];
  }

  /** The exports and registrations of the `fresh` definitions, at the file's end. */
  handingOn(fresh: readonly Statement[], candidates: readonly Statement[]): Splice[] {
    const { file, fence } = this;
    const known = new Set(file.lines.map(loosely));
    const lines = candidates
      .filter((it) => handsOn(it, fence, fresh))
      .map((it) => fence.textOf(it))
      .filter((text) => !text.every((line) => known.has(loosely(line))));
    const last = file.statements.findLast((it) => !isProgramGuard(it));
    const start = last?.end ?? file.lines.length;
    return lines.length > 0
      ? [{ start, end: start, lines: [...(last && isDefinition(last) ? [""] : []), ...lines.flat()] }]
      : [];
  }

  appending(fresh: readonly Statement[], siblings: readonly Statement[]): Splice {
    const last = siblings.findLast(isDefinition) ?? siblings.findLast((it) => !isProgramGuard(it));
    const start = last?.end ?? this.file.lines.length;
    const gap = this.path.endsWith(".py") && siblings === this.file.statements ? ["", ""] : [""];
    const lines = fresh.flatMap((it) => {
      const commented = { ...it, start: commentAbove(this.fence.lines, it.start) };
      return [
        ...(it.kind === "variable" && last?.kind === "variable" ? [] : gap),
        ...(last ? this.#alignedWith(last, commented) : this.fence.textOf(commented)),
      ];
    });
    return { start, end: start, lines };
  }

  newImports(splices: readonly Splice[]): Splice {
    const { file, fence } = this;
    const known = new Set([...file.lines, ...splices.flatMap((it) => it.lines)].map(loosely));
    const definedHere = new Set(file.statements.filter(isDefinition).map((it) => it.name));
    const used = wordsIn(splices.flatMap((it) => it.lines));
    const lines = this.path.endsWith(".go")
      ? this.#newGoImports(used)
      : fence.statements
          .filter((it) => it.kind === "import" && !fence.importedNames(it).some((name) => definedHere.has(name)))
          .filter(
            (it) =>
              fence.importedNames(it).some((name) => used.has(name)) || /\*|include/.test(fence.textOf(it).join()),
          )
          .map((it) => fence.textOf(it))
          .filter((text) => !text.every((line) => known.has(loosely(line))));
    const preamble = file.statements.findLast(
      (it, at) => it.kind === "import" || (at === 0 && /^(package |$)/.test(it.name)),
    );
    const start = preamble?.end ?? file.statements[0]?.start ?? 0;
    return { start, end: start, lines: lines.flat() };
  }

  /** Go names an import by the end of its path, and refuses one that stands twice or is not used. */
  #newGoImports(used: ReadonlySet<string>): string[][] {
    const specsOf = (code: Code): string[] =>
      code.statements
        .filter((it) => it.kind === "import")
        .flatMap((it) =>
          code.textOf(it).flatMap((line) => line.replace(/^\s*import/, "").match(/(\w+ +)?"[^"]+"/)?.[0] ?? []),
        );
    const known = specsOf(this.file);
    const nameOf = (spec: string): string => /^\w+|\w+(?=([./]v\d+)?"$)/.exec(spec)?.[0] ?? "";
    const fresh = specsOf(this.fence).filter((spec) => !known.includes(spec) && used.has(nameOf(spec)));
    return fresh.length > 0 && known.length === 0
      ? [["", ...fresh.map((it) => `import ${it}`)]]
      : fresh.map((it) => [`import ${it}`]);
  }

  /** Whether the fence gives only some members of a class, or drops a docstring of theirs. */
  #isPartial(target: Statement, statement: Statement): boolean {
    const fewerDocstrings =
      countDocstrings(statement.children, this.fence.lines) < countDocstrings(target.children, this.file.lines);
    return fewerDocstrings || leftOut(target.children, statement.children).length > 0;
  }

  #counterpart(old: readonly Statement[], statement: Statement): Statement | undefined {
    const { file, fence } = this;
    if (statement.kind === "other" && !/^(module exports|exports? )/.test(statement.name)) return undefined;
    const nested = isDefinition(statement) ? old.flatMap((it) => flatten(it.children)).filter(isDefinition) : [];
    const namesakes = [...old, ...nested].filter((it) => areNamesakes(it, statement));
    if (statement.kind === "import") {
      // An import is replaced only by one that still has all of its names.
      const names = fence.importedNames(statement);
      return namesakes.find((it) => names.length > 0 && file.importedNames(it).every((name) => names.includes(name)));
    }
    const sameHead = namesakes.filter((it) => loosely(file.lines[it.head]) === loosely(fence.lines[statement.head]));
    const [best, second] = (sameHead.length > 0 ? sameHead : namesakes)
      .map((target) => ({ target, fit: likeness(fence.textOf(statement), file.textOf(target)) }))
      .sort((a, b) => b.fit - a.fit);
    if (!best || !second || best.fit >= second.fit + CLEAR_LEAD) return best?.target;
    if (!isDefinition(statement)) return undefined;
    throw new PatchError(
      `${statement.name} is defined ${namesakes.length} times in ${this.path}: write it inside its class, or send a diff.`,
    );
  }

  #replacing(target: Statement, statement: Statement): Splice {
    const lines = this.#alignedWith(target, statement);
    // Models tend to drop decorators and `export`, and never mean to.
    const exported = /^export (default )?/.exec(this.file.lines[target.head] ?? "")?.[0];
    const head = statement.head - statement.start;
    if (exported && !lines[head]?.startsWith("export")) lines[head] = exported + lines[head];
    // Nor its docstring, which the prompt may have left out.
    const docstring = docstringOf(target, this.file.lines);
    const body = firstInBody(statement, this.fence.lines);
    if (docstring && body && !docstringOf(statement, this.fence.lines)) {
      lines.splice(body.start - statement.start, 0, ...this.file.textOf(docstring));
    }
    return { start: head === 0 ? target.head : target.start, end: target.end, lines };
  }

  /** Above `next`, and above its comment. */
  #inserting(helpers: readonly Statement[], next: Statement): Splice {
    const start = commentAbove(this.file.lines, next.start);
    return { start, end: start, lines: helpers.flatMap((helper) => [...this.#alignedWith(next, helper), ""]) };
  }

  #alignedWith(target: Statement, statement: Statement): string[] {
    const [from, to] = [this.fence.lines[statement.head] ?? "", this.file.lines[target.head] ?? ""];
    return reindent(this.fence.textOf(statement), indentOf(from), indentOf(to));
  }
}

/** The first line of the comment that ends just above `line`, or else `line`. */
function commentAbove(lines: readonly string[], line: number): number {
  let start = line;
  while (/^\s*(\/\/|\/?\*|# )/.test(lines[start - 1] ?? "")) start--;
  return start;
}
