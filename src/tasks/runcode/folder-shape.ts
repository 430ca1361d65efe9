import { type Dirent, opendirSync } from "node:fs";
import { extname, join } from "node:path";
import { orUndefined } from "../../system/or-undefined.ts";

const MAX_LINES = 60;
const MAX_CHARACTERS = 3000;
const MAX_FOLDERS = 30;
/** Of one folder. */
const MAX_READ = 2000;
const FILES_SHOWN = 12;
const FOLDERS_SHOWN = 20;
/** Seldom what a goal is about, and large. */
const NOT_ENTERED = /^(\..*|node_modules|__pycache__|venv)$/;

export interface FolderShape {
  lines: readonly string[];
  isWhole: boolean;
}

function entriesOf(path: string): Dirent[] {
  const entries: Dirent[] = [];
  const folder = opendirSync(path);
  try {
    for (let entry = folder.readSync(); entry && entries.length < MAX_READ; entry = folder.readSync())
      entries.push(entry);
  } finally {
    folder.closeSync();
  }
  return entries.sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** One of each type comes first, so that a thousand logs do not hide the one table. */
function sample(names: string[]): string[] {
  const oneOfEach = new Map(names.toReversed().map((name) => [extname(name), name]));
  return [...new Set([...oneOfEach.values(), ...names])].slice(0, FILES_SHOWN).sort();
}

/** A name with a line break could pass for two entries, or for a part of the prompt. */
export function shownPath(path: string): string {
  return /\p{Cc}/u.test(path) ? JSON.stringify(path) : path;
}

/**
 * The paths in a folder, the shallow ones first, as far as a prompt has room. It reads no file, follows no link,
 * and leaves out the `hidden` paths. The work is bounded however large the folder is.
 */
export function folderShape(top: string, hidden: ReadonlySet<string>): FolderShape {
  const lines: string[] = [];
  const folders = [""];
  let isWhole = true;
  for (const [index, folder] of folders.entries()) {
    const isEntered =
      index < MAX_FOLDERS && lines.length < MAX_LINES && !NOT_ENTERED.test(folder.split("/").at(-2) ?? "");
    const read = isEntered ? orUndefined(() => entriesOf(join(top, folder))) : undefined;
    const entries = (read ?? []).filter(({ name }) => !hidden.has(join(top, folder, name)));
    const inner = entries.filter((entry) => entry.isDirectory()).map(({ name }) => `${folder}${name}/`);
    const files = entries.filter((entry) => !entry.isDirectory()).map(({ name }) => folder + name);
    const shown = sample(files);
    const more = files.length - shown.length + Math.max(0, inner.length - FOLDERS_SHOWN);
    folders.push(...inner.slice(0, FOLDERS_SHOWN));
    lines.push(...shown.map(shownPath));
    if (!read) lines.push(`${shownPath(folder)}...`);
    else if (more > 0) lines.push(`${shownPath(folder)}... (${more}${read.length < MAX_READ ? "" : "+"} more)`);
    else if (entries.length === 0 && folder) lines.push(shownPath(folder));
    isWhole &&= read !== undefined && more === 0;
  }
  let characters = 0;
  const kept = lines.filter((line) => {
    characters += line.length + 1;
    return characters <= MAX_CHARACTERS;
  });
  return { lines: kept, isWhole: isWhole && kept.length === lines.length };
}
