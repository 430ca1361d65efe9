import { resolve, win32 } from "node:path";
import { nameOf, type Place, withSlashes } from "./places.ts";

const namesOf = (path: string): string[] => path.split("/").filter((name) => name !== "" && name !== ".");

/** The ways to write a source in front of a path, each with what stands for that within the copy. */
function prefixesOf(source: Place, isAlone: boolean, isAbsolute: boolean): [written: string[], within: string[]][] {
  const [names, name] = [namesOf(withSlashes(source)), nameOf(source)];
  if (source.sessions !== undefined && /[*?[]/.test(name)) return [[names.slice(0, -1), []]];
  const within = isAlone || name === "" ? [] : [name];
  // A shell's $PWD keeps the links that the process's own folder has lost.
  const bases = isAbsolute && source.sessions === undefined ? [process.cwd(), process.env.PWD ?? ""] : [];
  const absolute = bases.map((base) => namesOf(withSlashes({ ...source, path: resolve(base, source.path) })));
  return [names, names.slice(-1), ...absolute].map((written) => [written, within]);
}

/**
 * For rsync and tar, the path to leave out starts with the source: `x/data` for `data` in `x`. Such a pattern gets that
 * meaning too, since `--delete` would otherwise remove what it was written to spare.
 */
export function withSourceReadings(patterns: readonly string[], sources: readonly Place[]): string[] {
  let hasAdded = false;
  return patterns.flatMap((pattern) => {
    const not = pattern.startsWith("!") ? "!" : "";
    // Only an exception to such a reading is read in that way, so that no other pattern spares less.
    if (not && !hasAdded) return pattern;
    const path = pattern.slice(not.length);
    const names = namesOf(path);
    const prefixes = sources.flatMap((source) => prefixesOf(source, sources.length === 1, win32.isAbsolute(path)));
    const readings = prefixes
      .filter(([{ length }]) => length > 0 && length < names.length)
      .filter(([written]) => written.every((name, at) => name === names[at]))
      .map(([written, within]) => [...within, ...names.slice(written.length)].join("/"))
      .map((reading) => `${not}/${reading}${pattern.endsWith("/") ? "/" : ""}`);
    hasAdded ||= readings.length > 0;
    return [pattern, ...new Set(readings)];
  });
}
