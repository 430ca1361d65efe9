import { statSync } from "node:fs";
import { join, posix } from "node:path";
import { setImmediate } from "node:timers/promises";
import { MiB } from "../../../protocol/limits.ts";
import { isCode, languageOf } from "../code/language.ts";
import { outline } from "../code/outline.ts";
import type { RecentChanges } from "../git.ts";
import { isTestPath } from "../guards/read-only.ts";
import type { Project } from "../project.ts";
import type { SourceFile } from "../source-file.ts";
import { byKinship, Imports } from "./imports.ts";
import { wordsOf } from "./units.ts";

export interface Candidate {
  file: SourceFile;
  /** From 1, for a file that the failure names, down to nearly 0. */
  closeness: number;
  imports: readonly string[];
  /** It is the nearest file that is named like a failing test. */
  isSubject: boolean;
}

const MAX_FILES = 400;
const MAX_BYTES = 4 * MiB;
const IMPORT_DECAY = 0.7;
const UNRELATED = 0.05;

/** The files worth reading, so that the work does not grow with the repository. `seeds` are those that the failure names. */
export async function candidatesFor(
  project: Project,
  folder: string,
  seeds: readonly string[],
  hints: readonly string[],
): Promise<Candidate[]> {
  const imports = new Imports(project);
  const sources = project.paths.filter((path) => isCode(path) && !/\.min\.|\.d\.ts$/.test(path));
  const stems = new Set(seeds.filter(isTestPath).map(stemOf));
  const namesakes = sources.filter((path) => stems.has(stemOf(path)) && !isTestPath(path));
  const subjectOf = (test: string): string[] =>
    byKinship(
      test,
      namesakes.filter((path) => stemOf(path) === stemOf(test)),
    ).slice(0, 1);
  const subjects = new Set(seeds.filter(isTestPath).flatMap(subjectOf));
  const isSubject = (path: string): boolean => subjects.has(path);
  const found = new Map<string, Candidate>();
  let bytes = 0;

  async function spread(starts: readonly string[], closeness: number): Promise<void> {
    const queue = starts.map((path) => ({ path, closeness }));
    for (const next of queue) {
      if (found.size >= MAX_FILES || bytes > MAX_BYTES) return;
      const file = found.has(next.path) ? undefined : project.read(next.path);
      if (!file) continue;
      const used = !isCode(file.path) && isTestPath(file.path) ? [] : imports.of(file);
      found.set(file.path, { file, closeness: next.closeness, imports: used, isSubject: isSubject(file.path) });
      bytes += file.bytes?.length ?? 0;
      for (const path of used) queue.push({ path, closeness: Math.max(UNRELATED, next.closeness * IMPORT_DECAY) });
      // Parsing here, between pauses, keeps the agent responsive. The outline is remembered.
      if (isCode(file.path)) outline(file.lines, languageOf(file.path));
      await setImmediate();
    }
  }

  const origin = seeds[0] ?? posix.join(folder, "_");
  // These two come first, so that a wide net of imports cannot crowd them out.
  const likely = [...byKinship(origin, namesakes).slice(0, 5), ...hints.slice(0, 50)];
  const reserved = likely.flatMap((path) => project.read(path) ?? []);
  await spread(seeds, 1);
  for (const file of reserved) {
    if (!found.has(file.path))
      found.set(file.path, { file, closeness: 0.3, imports: imports.of(file), isSubject: isSubject(file.path) });
  }
  const importedByReserved = reserved.flatMap((file) => found.get(file.path)?.imports ?? []);
  await spread(importedByReserved, 0.2);
  const rest = sources.filter((path) => seeds.length === 0 || !isTestPath(path));
  await spread(byKinship(origin, rest).slice(0, MAX_FILES), UNRELATED);
  return [...found.values()];
}

/** `user_store`, for `UserStoreTest.java`, `test_user_store.py` and `user-store/index.ts` alike. */
export function stemOf(path: string): string {
  const name = posix.basename(path.replace(/\/(index|__init__|mod)\.\w+$/, ".x")).replace(/\.\w+$/, "");
  return (
    wordsOf(name)
      .filter((word) => word !== "test" && word !== "spec")
      .join("_") || name
  );
}

/** Where git knows nothing: the files that were saved well after most of the others. */
export function newestFiles(project: Project, candidates: readonly Candidate[]): RecentChanges {
  const times = candidates
    .map(({ file }) => ({
      path: file.path,
      time: statSync(join(project.workspace.root, file.path), { throwIfNoEntry: false })?.mtimeMs ?? 0,
    }))
    .sort((a, b) => b.time - a.time);
  const usual = times[Math.floor(times.length / 2)]?.time ?? 0;
  return times
    .filter(({ time }) => time > usual + 5000)
    .slice(0, 5)
    .map(({ path }) => new Map([[path, []]]));
}
