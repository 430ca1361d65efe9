import { existsSync, lstatSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, sep } from "node:path";
import { ActionError } from "../../protocol/errors.ts";
import { orUndefined } from "../or-undefined.ts";

/** As many as Linux follows. */
const MAX_LINKS = 40;

function isLink(path: string): boolean {
  // What cannot be looked at cannot be opened either, and that error says more.
  return orUndefined(() => lstatSync(path, { throwIfNoEntry: false }))?.isSymbolicLink() ?? false;
}

export function isFolder(path: string): boolean {
  return orUndefined(() => statSync(path))?.isDirectory() ?? false;
}

/** Where an absolute path leads, also when its end does not exist or is a dangling link. Throws for a loop of links. */
export function realPathOf(absolute: string): string {
  let links = 0;
  function follow(path: string): string {
    // Unlike the portable one, the native call gives the letter case on disk and expands Windows' short names.
    if (existsSync(path)) return realpathSync.native(path);
    if (dirname(path) === path) return path;
    const folder = follow(dirname(path));
    const entry = join(folder, basename(path));
    if (!isLink(entry)) return entry;
    if (++links > MAX_LINKS) throw new Error("its symbolic links form a loop");
    const target = readlinkSync(entry);
    // `join` would cancel a `..` against a name that may itself be a link.
    return follow(isAbsolute(target) ? target : folder + sep + target);
  }
  return follow(absolute);
}

/**
 * A path as a person means it: a leading `~` is this user's home folder. Throws for `~name`, another user's.
 * Names that come from a disk or a listing are literal, and must not pass through here.
 */
export function expandHome(written: string): string {
  const path = written.replaceAll(sep, "/");
  if (path === "~" || path.startsWith("~/")) return homedir() + written.slice(1);
  // The lock files of office programs, such as ~$report.docx and ~lock.tmp, are plain names.
  if (!/^~([\w-]+$|[\w.-]+\/)/.test(path)) return written;
  throw new ActionError(
    "invalid_request",
    `The path ${written} starts with a user's name, which is not looked up: write the full path, or ./${written} for that very name.`,
  );
}

/** Whether `path` is `folder` or lies below it. Both are absolute and normalised. */
export function isWithin(folder: string, path: string): boolean {
  return (
    path.startsWith(folder) && (path.length === folder.length || path[folder.length] === sep || folder.endsWith(sep))
  );
}

/** The same for all spellings that some file system takes for one name. */
export function foldPath(path: string): string {
  return (/[^ -~]/.test(path) ? path.normalize("NFC").toUpperCase() : path).toLowerCase();
}

/** Whether Windows takes this name for a device, for a stream of another file, or for another name. */
export function isWindowsAlias(name: string): boolean {
  return /:|[. ]$|^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)/i.test(name);
}
