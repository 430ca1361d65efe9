import { posix } from "node:path";
import { orUndefined } from "../../../system/or-undefined.ts";
import { isSecretPath } from "../../../system/secrets/secret-files.ts";
import { quotesOf, withoutQuotes } from "../../../system/secrets/secret-quotes.ts";
import { isCode } from "../code/language.ts";
import type { Project } from "../project.ts";

const MAX_FILES = 50;
const PATH = /(?<![\w.@/\\-])[\w@/\\-]*\.[\w.@/\\-]+/g;

/**
 * Runners quote the line at which they failed, and programs print their settings. This takes out of a log what it
 * quotes from the project's secret files, and from ignored files that it names.
 */
export function withoutHiddenText(log: readonly string[], project: Project, folder: string): string[] {
  const named = [...new Set(log.join("\n").match(PATH))]
    .filter((name) => !/node_modules|site-packages/.test(name))
    .slice(0, 2000)
    .flatMap((name) => [posix.join(folder, name), name])
    .filter((path) => project.admit(path) === undefined);
  const quotes = [...new Set([...project.secretPaths.slice(0, MAX_FILES), ...named])]
    .slice(0, 4 * MAX_FILES)
    // An ignored file that is not code may be the run's own report, which holds the very failure.
    .filter((path) => isSecretPath(path) || isCode(path))
    .flatMap((path) => orUndefined(() => quotesOf(project.workspace.confine(path), isSecretPath(path))) ?? []);
  return withoutQuotes(log.join("\n"), quotes).split("\n");
}
