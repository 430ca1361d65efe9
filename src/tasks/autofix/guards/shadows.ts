import { posix } from "node:path";
import { importedBy } from "../code/imported.ts";
import { languageOf } from "../code/language.ts";
import type { EditContext } from "../edits/target.ts";
import { MISSING_MODULE } from "../log/missing.ts";
import type { ReadOnlyFiles } from "./read-only.ts";

const JVM_TEST_LIBRARY = /(^|\/)(org\/(junit|testng|assertj|hamcrest|opentest4j|mockito)|junit\/framework)\//;

/** The name by which a file is imported. */
function moduleName(path: string): string {
  const { name, dir } = posix.parse(path);
  return ["__init__", "index"].includes(name) && dir ? posix.basename(dir) : name;
}

const names = (line: string, name: string): boolean => line.split(/[^\w-]+/).includes(name);

/** Whether the log says that this module is not found. */
export function isMissed(path: string, log: string): boolean {
  const name = moduleName(path);
  return log.split("\n").some((line) => MISSING_MODULE.test(line) && names(line, name));
}

/**
 * Whether a new file would be loaded in place of what the tests import. One that the `log` misses is welcome.
 * `added` are the lines that the patch adds to existing files.
 */
export function isShadow(
  path: string,
  { project, folder }: Pick<EditContext, "project" | "folder">,
  readOnly: ReadOnlyFiles,
  log: string,
  added: string[],
): boolean {
  const language = languageOf(path);
  if (language === "jvm") return JVM_TEST_LIBRARY.test(path);
  if (language !== "python" && language !== "script") return false;
  const name = moduleName(path);
  const mentions = (line: string): boolean => names(line, name);
  if (isMissed(path, log)) return false;
  // Python looks in the command's folder first, also for the modules that the runner itself imports.
  const isTopLevel =
    language === "python" && [`${name}.py`, `${name}/__init__.py`].includes(posix.relative(folder, path));
  if (isTopLevel && !added.some(mentions)) return true;
  return project.paths
    .filter((other) => languageOf(other) === language && readOnly.roleOf(other))
    .some((file) => {
      const text = `${project.peek(file) ?? ""}`;
      // Of a file that cannot be parsed, any mention counts.
      return mentions(text) && (importedBy(file, text)?.some(mentions) ?? true);
    });
}
