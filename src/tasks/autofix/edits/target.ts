import { existsSync } from "node:fs";
import { isAbsolute, join, posix } from "node:path";
import { isCode, languageOf } from "../code/language.ts";
import { flatten, isDefinition, outline } from "../code/outline.ts";
import type { Project } from "../project.ts";
import { PatchError, SourceFile } from "../source-file.ts";
import { likeness } from "./compare.ts";
import type { TextEdit } from "./edit.ts";
import { occurrences } from "./replace.ts";

export interface EditContext {
  project: Project;
  /** The failing command's folder, from the root. */
  folder: string;
  /** The lines of each file that the model has seen, counted from 0. */
  shown: ReadonlyMap<string, ReadonlySet<number>>;
}

const NOT_CODE = /^(sh|bash|shell|console|text|txt|plaintext|output|log)$/;
const LEAD_IN =
  /^((the|updated|fixed|corrected|modified|new|final|file ?name|file ?path|file|path|in|code|for|\d+\.)\b[\s:]*)+/i;

/** The path in a line that is nothing but a file's name, however it is dressed: `### File: **src/a.js** (fixed):`. */
export function pathIn(label: string): string | undefined {
  const bare = label
    .slice(0, 500)
    .replace(/^\s*(\/\/+|\/\*+|<!--|#+|[-*>] )|(\*\/|-->)\s*$|\b(title|file(name)?|path)=|\s\([\w ,-]*\)/g, "")
    .replace(/[`*"'<>[\]]/g, "")
    .replace(/^[\s:]+|[\s:]+$|:\d+(-\d+)?:?$/g, "")
    .replace(/\\_/g, "_")
    .replaceAll("\\", "/");
  const path = /\s/.test(bare) ? bare.replace(LEAD_IN, "") : bare.replace(/^(file|path):/i, "");
  return /^\S*(\/[\w.-]+|\.[A-Za-z]\w*|[a-z]file)$/.test(path) && !/[(){};=,]/.test(path) ? path : undefined;
}

/** The existing files that a model may mean by `name`, which it may have shortened or given a made-up folder. */
export function filesNamed(name: string, { project, folder, shown }: EditContext): SourceFile[] {
  const meant = name.startsWith(`${folder}/`) ? [name, posix.join(folder, name)] : [posix.join(folder, name), name];
  const exact = meant.flatMap((path) => project.read(path) ?? []);
  const endings = project.endingIn(posix.normalize(name));
  const seen = [...shown.keys()].filter(
    (path) => endings.includes(path) || `/${name}`.endsWith(`/path/to/${posix.basename(path)}`),
  );
  const paths = exact.length > 0 ? exact.map((it) => it.path) : seen.length > 0 ? seen : endings;
  const preferred = paths.filter((path) => shown.has(path));
  return [...new Set(preferred.length > 0 ? preferred : exact.length > 0 ? paths.slice(0, 1) : paths)].flatMap(
    (path) => project.read(path) ?? [],
  );
}

/** What the whole reply says about the files that one of its edits may mean. */
export interface Placing {
  /** Where a new file of this name goes, from the root. Throws if it may not be written. */
  newPath(name: string): string;
  /** Whether a new file is meant as new, however much it is like another. */
  isWanted(path: string): boolean;
}

/** The name that the reply gives an edit's file, if any. */
export function nameOf(edit: TextEdit, { shown }: EditContext): string | undefined {
  const labels = "code" in edit ? [...edit.labels, nameLine(edit.code) ?? ""] : edit.labels;
  return edit.path ?? labels.map((label) => (shown.has(label.trim()) ? label.trim() : pathIn(label))).find(Boolean);
}

/** The file that an edit is for. Nothing for a fence that is no edit, such as an example or a command. */
export function targetOf(
  edit: TextEdit,
  editContext: EditContext,
  placing: Placing,
): { file: SourceFile; named: boolean } | undefined {
  const shown = [...editContext.shown.keys()].flatMap((path) => editContext.project.read(path) ?? []);
  const name = nameOf(edit, editContext);
  if (name === undefined) {
    const mentioned = edit.labels
      .flatMap((it) => it.match(/[\w./-]+\.\w+/g)?.slice(0, 5) ?? [])
      .flatMap((it) => filesNamed(it, editContext));
    const file = bestFit(edit, [...new Set([...shown, ...mentioned])]);
    return file && { file, named: false };
  }
  const isCreation = "replacement" in edit && edit.replacement.search.length === 0 && !edit.replacement.below;
  if (isCreation && !exactFile(name, editContext))
    return { file: new SourceFile(placing.newPath(name), undefined), named: true };
  const candidates = filesNamed(name, editContext);
  if (candidates.length > 1) {
    const file = bestFit(edit, candidates);
    if (!file) throw new PatchError(`Several files are called ${name}: give the whole path.`);
    return { file, named: true };
  }
  const file = candidates[0] ?? new SourceFile(placing.newPath(name), undefined);
  if (edit.path !== undefined || (!file.bytes && placing.isWanted(file.path))) return { file, named: true };
  // A small model makes up a name, or gives the test's, for code that plainly belongs to another file that it was shown.
  const isMisnamed =
    !file.bytes || ("code" in edit && fitOf(edit, file) < 0.1 && !/assert|expect/.test(edit.code.join()));
  const others = shown.filter((it) => isMisnamed && languageOf(it.path) === languageOf(name));
  return { file: bestFit(edit, others, file.bytes ? 2.3 : 1.3) ?? file, named: true };
}

/** The first line of a fence, if it only names the file. */
export function nameLine(code: readonly string[]): string | undefined {
  const [first = ""] = code;
  const path = /^#(!|include|import)/.test(first) ? undefined : pathIn(first);
  return path && isCode(path) ? first : undefined;
}

/** The file of exactly this name, from the command's folder or from the root. */
function exactFile(name: string, { project, folder }: EditContext): SourceFile | undefined {
  return project.read(posix.join(folder, name)) ?? project.read(name);
}

/**
 * Where a new file goes. A model names files from the command's folder, as the log does, or from the root, as the prompt
 * does. `names` are all that its reply gives, and those of existing files tell which.
 */
export function newPathOf(name: string, names: readonly string[], { project, folder }: EditContext): string {
  const exists = (path: string): boolean => existsSync(join(project.workspace.root, path));
  const inFolder = posix.join(folder, name);
  const isFromRoot = (): boolean => {
    if (isAbsolute(name) || posix.normalize(name).startsWith(`${folder}/`)) return true;
    if (names.some((it) => project.read(posix.join(folder, it)))) return false;
    const hasOwnFolder = posix.dirname(name) !== "." && exists(posix.dirname(name));
    return names.some((it) => project.read(it)) || (hasOwnFolder && !exists(posix.dirname(inFolder)));
  };
  const path = project.admit(isFromRoot() ? name : inFolder);
  if (path === undefined || (exists(path) && !project.read(path)))
    throw new PatchError(`${name} is outside the project, ignored or secret, and cannot be changed.`);
  if (exists(path)) throw new PatchError(`${path} already exists.`);
  return path;
}

function bestFit(edit: TextEdit, files: readonly SourceFile[], enough = 0.5): SourceFile | undefined {
  const [best, second] = files.map((file) => ({ file, fit: fitOf(edit, file) })).sort((a, b) => b.fit - a.fit);
  if (!best || best.fit < enough) return undefined;
  if (best.fit === second?.fit)
    throw new PatchError(`The edit fits ${best.file.path} and ${second.file.path}: put the file's path above it.`);
  return best.file;
}

function fitOf(edit: TextEdit, file: SourceFile): number {
  if ("replacement" in edit) {
    const search = edit.replacement.search.filter((line) => line.trim());
    const found =
      search.length > 0 &&
      (occurrences(file.lines, search).length > 0 || file.lines.join("\n").includes(search.join("\n")));
    return found ? 2 : likeness(search, file.lines);
  }
  const language = languageOf(file.path);
  if (NOT_CODE.test(edit.language) && language !== "shell" && language !== "text") return 0;
  const definedIn = (lines: readonly string[]): string[] =>
    flatten(outline(lines, language))
      .filter(isDefinition)
      .map((it) => it.name);
  const known = new Set(definedIn(file.lines));
  const [first] = definedIn(edit.code).filter((name) => known.has(name));
  // The code under repair comes first in a fence that goes on to repeat the test.
  return likeness(edit.code, file.lines) + (first === undefined ? 0 : first === definedIn(edit.code)[0] ? 2 : 1);
}
