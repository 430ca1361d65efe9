import { readFileSync, realpathSync, type Stats, statSync } from "node:fs";
import { basename, dirname, sep } from "node:path";
import { ActionError } from "../../../protocol/errors.ts";
import { KiB } from "../../../protocol/limits.ts";
import { isWithin } from "../../../system/files/paths.ts";
import { orUndefined } from "../../../system/or-undefined.ts";
import { holdsPrivateKey, isSecretPath } from "../../../system/secrets/secret-files.ts";
import { walk } from "./walk.ts";

const MAX_ENTRIES = 500_000;
/** Installed packages are public, and need their certificates and data. */
const IN_PACKAGES = /\/(node_modules|site-packages)\//;
/** Reading every file would take too long, so a key under a harmless name is looked for only in small ones like these. */
const MAY_BE_KEY = /\/\.?[^./]+$|\.(json|ya?ml|txt)$/i;
const MAX_KEY_BYTES = 16 * KiB;

export type FolderChange = "created" | "changed" | "deleted";

/** A working folder as it was before a script ran in it. */
export interface FolderSnapshot {
  readonly folder: string;
  /** Paths that the script cannot see, and that are not looked into. */
  readonly hidden: ReadonlySet<string>;
  /** By path from the folder. */
  readonly files: Map<string, Stamp>;
  /** Each `.git` by its path, with its inode, by which it is known after a move. */
  readonly repositories: Map<string, number>;
  /** Sockets and pipes, which lead to processes outside. */
  readonly channels: string[];
  /** The real paths of its secret files. */
  readonly secretFiles: Set<string>;
}

/** No program can set the time of the last change, as it can the time of the last write. */
type Stamp = Pick<Stats, "ctimeMs" | "size">;

export const isRepository = (path: string): boolean => basename(path).toLowerCase() === ".git";

/** Where `path` really lies, if it is a secret file of `folder`. The folder's own name counts, as that of `.aws` does. */
function secretFileAt(folder: string, path: string, stats: Stats): string | undefined {
  const name = path.slice(dirname(folder).length).replaceAll(sep, "/");
  if (stats.isDirectory() || IN_PACKAGES.test(name)) return undefined;
  return orUndefined(() => {
    const mayBeKey = stats.isFile() && stats.size <= MAX_KEY_BYTES && MAY_BE_KEY.test(name);
    if (!isSecretPath(name) && !(mayBeKey && holdsPrivateKey(readFileSync(path, "latin1")))) return undefined;
    const real = realpathSync.native(path);
    return isWithin(folder, real) && statSync(real).isFile() ? real : undefined;
  });
}

export async function snapshotFolder(folder: string, hiddenPaths: readonly string[]): Promise<FolderSnapshot> {
  const snapshot: FolderSnapshot = {
    folder,
    hidden: new Set(hiddenPaths),
    files: new Map(),
    repositories: new Map(),
    channels: [],
    secretFiles: new Set(),
  };
  let entries = 0;
  await walk(folder, (path, stats) => {
    if (++entries > MAX_ENTRIES) {
      throw new ActionError(
        "invalid_request",
        `The folder ${folder} holds more than ${MAX_ENTRIES} files, too many to report on: choose a smaller workingDir.`,
        "workingDir",
      );
    }
    if (snapshot.hidden.has(path)) return false;
    if (isRepository(path)) {
      snapshot.repositories.set(path, stats.ino);
      return false;
    }
    const secretFile = secretFileAt(folder, path, stats);
    if (secretFile) snapshot.secretFiles.add(secretFile);
    if (stats.isSocket() || stats.isFIFO()) snapshot.channels.push(path);
    if (!stats.isDirectory())
      snapshot.files.set(path.slice(folder.length + 1), { ctimeMs: stats.ctimeMs, size: stats.size });
    return true;
  });
  return snapshot;
}

/** Reports each file that differs from the snapshot, which is used up, and returns the repositories that are new. */
export async function compareFolder(
  snapshot: FolderSnapshot,
  report: (path: string, change: FolderChange) => void,
): Promise<string[]> {
  const known = new Set(snapshot.repositories.values());
  const repositories: string[] = [];
  await walk(snapshot.folder, (path, stats) => {
    if (snapshot.hidden.has(path)) return false;
    const name = path.slice(snapshot.folder.length + 1);
    if (isRepository(path)) {
      if (known.has(stats.ino)) return false;
      repositories.push(path);
      report(name, "created");
      return false;
    }
    if (stats.isDirectory()) return true;
    const before = snapshot.files.get(name);
    snapshot.files.delete(name);
    if (!before) report(name, "created");
    else if (before.ctimeMs !== stats.ctimeMs || before.size !== stats.size) report(name, "changed");
    return false;
  });
  for (const name of snapshot.files.keys()) report(name, "deleted");
  return repositories;
}
