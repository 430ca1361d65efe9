import { indentOf, type Language } from "../code/language.ts";
import { isDefinition, outline, type Range, type Statement } from "../code/outline.ts";
import { addTo } from "../multimap.ts";
import { reindent } from "./replace.ts";

/** A file, or a fence of a reply, with its outline. */
export class Code {
  readonly statements: readonly Statement[];

  constructor(
    readonly lines: readonly string[],
    language: Language,
  ) {
    this.statements = outline(lines, language);
  }

  textOf({ start, end }: Range): string[] {
    return this.lines.slice(start, end);
  }

  /** One of these statements, indented as `target` is in `file`. */
  alignedWith(file: Code, target: Statement, statement: Statement): string[] {
    const [from, to] = [this.lines[statement.head] ?? "", file.lines[target.head] ?? ""];
    return reindent(this.textOf(statement), indentOf(from), indentOf(to));
  }

  /** The first line of the comment that ends just above a statement, or else its own. */
  commentAbove({ start }: Range): number {
    let first = start;
    while (/^\s*(\/\/|\/?\*|# )/.test(this.lines[first - 1] ?? "")) first--;
    return first;
  }

  /** The names in an import, without its keywords and its quoted path. */
  importedNames(statement: Statement): string[] {
    const words = wordsIn(this.textOf(statement).map((line) => line.replace(/["'].*?["']/g, "")));
    return [...words].filter((word) => !/^(import|from|const|let|var|require|use|as)$/.test(word));
  }
}

export function wordsIn(lines: readonly string[]): Set<string> {
  return new Set(lines.join(" ").match(/[\w$]+/g));
}

export function areNamesakes(one: Statement, other: Statement): boolean {
  if ((one.variant ?? other.variant) !== (other.variant ?? one.variant)) return false;
  // An arrow function is told from another value by its first line alone, which is not always enough.
  return (
    one.name === other.name && (one.kind === other.kind || [one.kind, other.kind].sort().join() === "function,variable")
  );
}

/** The statements, members of classes and methods of objects that have no counterpart among `fresh`. */
export function leftOut(old: readonly Statement[], fresh: readonly Statement[]): Statement[] {
  const unused = new Map<string, Statement[]>();
  for (const statement of fresh) addTo(unused, statement.name, statement);
  return old.flatMap((statement) => {
    const namesakes = unused.get(statement.name) ?? [];
    const at = namesakes.findIndex((it) => areNamesakes(it, statement));
    const [match] = at < 0 ? [] : namesakes.splice(at, 1);
    if (!match) return [statement];
    if (statement.kind === "function") return [];
    const members = leftOut(statement.children, match.children);
    return statement.kind === "class" ? members : members.filter(isDefinition);
  });
}

/** The share of the lines of `part` that `whole` has too. */
export function likeness(part: readonly string[], whole: readonly string[]): number {
  const known = new Set(whole.map((line) => line.trim()));
  const telling = part.map((line) => line.trim()).filter((line) => /\w/.test(line));
  return telling.filter((line) => known.has(line)).length / Math.max(1, telling.length);
}

export function loosely(line = ""): string {
  return line.replace(/[\s;]/g, "").replaceAll("'", '"');
}
