import { randomUUID } from "node:crypto";
import { chmodSync, constants, copyFileSync, existsSync, lstatSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import type { AutoFixResult } from "../../../protocol/actions/auto-fix.ts";
import { fileError } from "../../../system/files/errors.ts";
import { orUndefined } from "../../../system/or-undefined.ts";
import { contentOf } from "./disk.ts";
import { areSame } from "./entry.ts";

export const COPIES_LAST_DAYS = 30;
const MAX_LISTED = 1000;

/** Keeps what a task's rollbacks overwrite without being sure who wrote it: a person may save a file while a command runs. */
export class Replaced {
  readonly folder: string;
  /** How many copies have been made. */
  count = 0;
  readonly #copies = new Map<string, string[]>();

  constructor(
    stateDir: string,
    private readonly root: string,
  ) {
    this.folder = join(stateDir, "replaced", randomUUID());
  }

  /** Copies the regular file at `path`, which is named from the root. Returns the copy's path. */
  keep(path: string): string {
    if (this.count++ === 0) removeExpired(dirname(this.folder));
    // Where a name is taken, perhaps by a file that has since become a folder, the copy goes to `~2`, `~3` and so on.
    for (let round = 1; ; round++) {
      const copy = join(this.folder, round === 1 ? "" : `~${round}`, path);
      if (isTaken(copy)) continue;
      try {
        mkdirSync(dirname(copy), { recursive: true, mode: 0o700 });
        copyFileSync(join(this.root, path), copy, constants.COPYFILE_FICLONE);
        chmodSync(copy, 0o600);
      } catch (error) {
        throw fileError(error, copy, "written");
      }
      this.#copies.set(path, [...(this.#copies.get(path) ?? []), copy]);
      return copy;
    }
  }

  /** The files of which a version is now only here. */
  async summary(): Promise<AutoFixResult["replaced"]> {
    const files: string[] = [];
    const read = (path: string): Promise<Buffer | undefined> => contentOf(path).catch(() => undefined);
    for (const [path, copies] of this.#copies) {
      const now = await read(join(this.root, path));
      if ((await Promise.all(copies.map(read))).some((copy) => !areSame(copy, now))) files.push(path);
      if (files.length === MAX_LISTED) break;
    }
    return files.length > 0 ? { folder: this.folder, files: files.sort() } : undefined;
  }
}

function isTaken(path: string): boolean {
  let above = path;
  while (!existsSync(above)) above = dirname(above);
  return above === path || lstatSync(above).isFile();
}

function removeExpired(parent: string): void {
  const oldest = Date.now() - COPIES_LAST_DAYS * 86_400_000;
  for (const name of orUndefined(() => readdirSync(parent)) ?? []) {
    const folder = join(parent, name);
    orUndefined(() => lstatSync(folder).mtimeMs < oldest && rmSync(folder, { recursive: true }));
  }
}
