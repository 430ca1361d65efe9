/** Lines `start` up to, but without, `end`, counted from 0. */
export interface Range {
  start: number;
  end: number;
}

/** A statement with all that is nested in it. Its range includes decorators and annotations. */
export interface Statement extends Range {
  kind: "class" | "function" | "variable" | "import" | "other";
  /** What it defines; for the kinds that define nothing, its first words. */
  name: string;
  /** What tells it from another definition of that name, such as a receiver. Undefined where there is no syntax tree. */
  variant?: string;
  /** The line after the decorators. */
  head: number;
  /** Those that start on a later line than its head. */
  children: Statement[];
}

export type Label = Pick<Statement, "kind" | "name">;

export const MAX_NESTING = 12;

/** Up to the first quote, so that a docstring has none. */
export function firstWords(line: string): string {
  const [code = ""] = line
    .trim()
    .slice(0, 300)
    .split(/\b[rRbBuU]?["']|["'`]/, 1);
  return (code.match(/[\w$]+/g) ?? []).slice(0, 2).join(" ");
}
