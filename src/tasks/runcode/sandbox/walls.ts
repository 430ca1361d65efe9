import { existsSync } from "node:fs";
import { dirname, sep } from "node:path";
import { ActionError } from "../../../protocol/errors.ts";
import { isWithin, realPathOf } from "../../../system/files/paths.ts";
import { realHome, settingsIn } from "../../home.ts";
import { networkFiles, searchPath } from "./environment.ts";
import { linkedRepositoryPaths } from "./linked-repository.ts";
import type { RunFolder } from "./run-folder.ts";
import { type FolderSnapshot, isRepository } from "./snapshot.ts";
import { walk } from "./walk.ts";
import { xcodePaths } from "./xcode.ts";

/** Programs, libraries and their settings. Never /run, /tmp or /var, where sockets and other programs' data live. */
const SYSTEM_FOLDERS: readonly string[] = [
  ...["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc"],
  ...(process.platform === "darwin"
    ? ["/System/Library", "/System/Cryptexes", "/Library/Apple", "/Library/Developer", "/Library/Frameworks"]
    : ["/sys/devices/system/cpu", "/var/lib/ca-certificates", "/home/linuxbrew/.linuxbrew", "/gnu/store"]),
  ...(process.platform === "darwin" ? ["/Library/Java", "/opt/homebrew", "/var/db/timezone", "/var/select"] : []),
  ...(process.platform === "darwin" ? xcodePaths() : []),
  "/nix/store",
];
const SETTINGS_FOLDERS = ["/etc", "/usr/local/etc", "/opt/homebrew/etc"];
/** Each one is a mount, and bubblewrap takes only so many. */
const MAX_RULES = 1500;
const READABLE_BY_ALL = 0o004;

export type Access = "write" | "read" | "hidden";

export interface Walls {
  /** By real path, outermost first. The innermost rule decides, and what lies under none is hidden. */
  rules: [path: string, access: Access][];
  /** Other names of visible paths, such as /bin for /usr/bin. */
  links: [link: string, target: string][];
  /** A hidden path at which the working folder is shown too. */
  cover?: { path: string; folder: string };
}

export interface Needs {
  /** The files of this run, which lie in the hidden state folder. */
  files: RunFolder;
  network: boolean;
  /** What the interpreter needs to read. */
  installed: readonly string[];
  protectedPaths: readonly string[];
  /** Leaves the working folder's secret files in view. */
  readSecrets?: boolean;
  /** The folder that the working folder is a copy of. It stays hidden, and the copy may be shown in its place. */
  original?: { path: string; isCovered: boolean };
}

/** Throws `denied` for a working folder that no wall can be put around. */
export function checkWorkingFolder(folder: string): void {
  const holdsSystem = SYSTEM_FOLDERS.some((system) => isWithin(folder, realPathOf(system)));
  if (holdsSystem || ["/proc", "/sys", "/dev"].some((kernel) => isWithin(kernel, folder))) {
    throw new ActionError(
      "denied",
      `A script may not write to ${folder}, which holds the system: set workingDir.`,
      "workingDir",
    );
  }
  if (folder.split(sep).some(isRepository)) {
    throw new ActionError(
      "denied",
      `A script may not write to ${folder}, which is git's own: choose another workingDir.`,
      "workingDir",
    );
  }
}

/** What stays private of the home folder when the working folder takes it in: from above all of it, else its settings. */
export function privateHomePaths(folder: string): string[] {
  const home = realHome();
  if (folder === home) return settingsIn(home);
  return isWithin(folder, home) ? [home] : [];
}

/** The system's settings that not every user may read. A script that runs as root would own them. */
async function privateSettings(): Promise<string[]> {
  const found: string[] = [];
  for (const folder of SETTINGS_FOLDERS) {
    await walk(realPathOf(folder), (path, { mode }) => {
      if (mode & READABLE_BY_ALL) return true;
      found.push(path);
      return false;
    });
  }
  return found;
}

export function accessAt(rules: ReadonlyMap<string, Access>, path: string): Access {
  return rules.get(path) ?? (dirname(path) === path ? "hidden" : accessAt(rules, dirname(path)));
}

const outermostFirst = ([a]: [string, unknown], [b]: [string, unknown]): number => a.length - b.length;

function linksTo(paths: readonly string[], rules: ReadonlyMap<string, Access>): Walls["links"] {
  const links: Walls["links"] = [];
  for (const [path, real] of paths.map((it): [string, string] => [it, realPathOf(it)]).sort(outermostFirst)) {
    const isThere = accessAt(rules, path) !== "hidden" || links.some(([link]) => isWithin(link, path));
    if (path !== real && !isThere) links.push([path, real]);
  }
  return links;
}

export async function planWalls(snapshot: FolderSnapshot, needs: Needs): Promise<Walls> {
  const { files, network, installed, protectedPaths, readSecrets, original } = needs;
  const { folder } = snapshot;
  const rules = new Map<string, Access>([[folder, "write"]]);
  const linked = [...snapshot.repositories.keys()].flatMap((dotGit) => linkedRepositoryPaths(dotGit, folder));
  const shown = [...SYSTEM_FOLDERS, ...installed, ...linked, ...(network ? networkFiles() : [])].filter((path) =>
    existsSync(path),
  );
  const restrict = (paths: Iterable<string>, access: Access, from: readonly Access[]): void => {
    for (const path of [...paths].sort((a, b) => a.length - b.length)) {
      if (path !== folder && from.includes(accessAt(rules, path))) rules.set(path, access);
    }
  };

  restrict(snapshot.hidden, "hidden", ["write"]);
  if (original && (original.isCovered || shown.some((path) => isWithin(realPathOf(path), original.path))))
    rules.set(original.path, "hidden");
  const allowed = shown.map(realPathOf).filter((path) => !protectedPaths.some((secret) => isWithin(secret, path)));
  restrict(allowed, "read", ["hidden", "write"]);
  // A secret file stays in view if the run needs it, as it may a CA file.
  const unneeded = readSecrets ? [] : [...snapshot.secretFiles].filter((path) => !allowed.includes(path));
  restrict([...protectedPaths, ...snapshot.channels, ...unneeded], "hidden", ["read", "write"]);
  restrict(await privateSettings(), "hidden", ["read"]);
  // What lies here is run outside the sandbox, by git or by this agent, without anyone asking for it.
  restrict([...snapshot.repositories.keys(), ...searchPath()].map(realPathOf), "read", ["write"]);

  // A folder with a rule of its own cannot be renamed, which would carry what it guards out from under the rule.
  for (const guarded of [...rules.keys()].filter((path) => isWithin(folder, path))) {
    for (let above = dirname(guarded); isWithin(folder, above); above = dirname(above)) {
      if (accessAt(rules, above) === "write") rules.set(above, "write");
    }
  }
  if (rules.size > MAX_RULES) {
    throw new ActionError(
      "invalid_request",
      `The folder ${folder} holds too many repositories, sockets and secret files to guard: choose a smaller workingDir.`,
      "workingDir",
    );
  }
  rules.set(files.input, "read").set(files.temp, "write").set(files.resultFile, "write");
  const cover = original?.isCovered ? { path: original.path, folder } : undefined;
  return { rules: [...rules].sort(outermostFirst), links: linksTo(shown, rules), cover };
}
