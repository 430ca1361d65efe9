import type { Range } from "../code/outline.ts";

/** Lines that take the place of a range. */
export interface Splice extends Range {
  lines: readonly string[];
}

export function inserting(at: number, lines: readonly string[]): Splice {
  return { start: at, end: at, lines };
}

/** Nothing where two overlap. Insertions at one place keep their order. */
export function spliced(lines: readonly string[], splices: readonly Splice[]): string[] | undefined {
  const all = splices.toSorted((a, b) => a.start - b.start || a.end - b.end);
  if (all.some((splice, at) => splice.start < (all[at - 1]?.end ?? 0))) return undefined;
  return all.reduceRight((text, it) => [...text.slice(0, it.start), ...it.lines, ...text.slice(it.end)], [...lines]);
}
