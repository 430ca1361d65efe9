import { posix } from "node:path";
import { isCode } from "../code/language.ts";
import type { RecentChanges } from "../git.ts";
import { isTestPath, type ReadOnlyFiles } from "../guards/read-only.ts";
import type { Project } from "../project.ts";
import { candidatesFor, newestFiles } from "./candidates.ts";
import { referencesIn } from "./references.ts";
import { type Findings, rankSuspects } from "./suspicion.ts";

export interface Search {
  project: Project;
  readOnly: ReadOnlyFiles;
  /** The failing command, and its folder from the root. */
  command: readonly string[];
  folder: string;
  /** Without noise. */
  log: readonly string[];
  recent: RecentChanges;
}

const MAX_SEEDS = 40;

/** Finds the code behind a failure, with no model. */
export async function locate({ project, readOnly, command, folder, log, recent }: Search): Promise<Findings> {
  const references = referencesIn(log, project, folder);
  const exact = references.filter((it) => it.line !== undefined || it.name !== undefined).map((it) => it.path);
  const mentioned = [...references, ...referencesIn(command, project, folder)].map((it) => it.path);
  const named = [...exact, ...testsNamedIn(log, project)];
  const loose = [...mentioned, ...readOnly.started].filter(isCode);
  const seeds = [...new Set(named.some(isTestPath) ? named : [...named, ...loose])].slice(0, MAX_SEEDS);
  const hints = [...mentioned, ...recent.flatMap((files) => [...files.keys()].filter(isCode))];
  const candidates = await candidatesFor(project, folder, seeds, hints);
  const changes = recent.some((files) => files.size > 0) ? recent : newestFiles(project, candidates);
  const isTest = (path: string): boolean =>
    isTestPath(path) || (readOnly.started.has(path) && readOnly.roleOf(path) !== undefined);
  return rankSuspects(candidates, { log, references, seeds, recent: changes, isTest });
}

/** JVM runners name a failing class, and unittest a module, with no file. */
function testsNamedIn(log: readonly string[], project: Project): string[] {
  const names = new Set(
    log
      .slice(0, 500)
      .join("\n")
      .match(/\b([A-Z]\w*(Tests?|Spec|IT)|test_\w+)\b/g),
  );
  if (names.size === 0) return [];
  return project.paths.filter((path) => names.has(posix.parse(path).name) && isTestPath(path));
}
