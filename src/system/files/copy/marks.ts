import { hash, randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { DAY_MS } from "../../../protocol/limits.ts";
import { orUndefined } from "../../or-undefined.ts";

/*
 * `cp src dst` makes dst the first time, and dst/src the second. A copy that is repeated because its sender never saw
 * it end must not do that. So the receiver marks the folder that it has made, and the sender keeps one id for a command
 * until that has succeeded.
 */

const TIDY_EVERY_MS = 3_600_000;
let tidiedAt = 0;

export const keyOf = (...parts: unknown[]): string => hash("sha256", JSON.stringify(parts)).slice(0, 32);
const isStale = (file: string): boolean => Date.now() - statSync(file).mtimeMs > DAY_MS;

export function write(file: string, text: string): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeFileSync(file, text, { mode: 0o600 });
}

function readFresh(file: string): string | undefined {
  return orUndefined(() => (isStale(file) ? undefined : readFileSync(file, "utf8")));
}

/** For a folder whose files count for a day. */
function writeFresh(file: string, text: string): void {
  write(file, text);
  if (Date.now() - tidiedAt < TIDY_EVERY_MS) return;
  tidiedAt = Date.now();
  for (const other of readdirSync(dirname(file)).map((name) => join(dirname(file), name)))
    orUndefined(() => isStale(other) && rmSync(other));
}

/** It survives a rename. Linux gives a removed folder's number to the next one, and other systems move times of birth. */
export function identityOf(folder: string): string {
  const { ino, birthtimeNs } = statSync(folder, { bigint: true });
  return String((process.platform === "linux" && birthtimeNs) || ino);
}

/** Says that `folder` is the copy of a source called `name`, and no place to put that source in. */
export class Mark {
  /** Counts for every such copy, until it is in place. */
  private readonly file: string;
  /** From then on, counts for the repeats of one command. */
  private readonly repeatFile: string | undefined;

  constructor(
    stateDir: string,
    private readonly folder: string,
    copy: { name: string; resume?: string; command_id?: string },
  ) {
    const key = keyOf(folder, copy.name, copy.resume);
    this.file = join(stateDir, "making", key);
    this.repeatFile = copy.command_id && join(stateDir, "copied", keyOf(key, copy.command_id));
  }

  get isSet(): boolean {
    const marks = [orUndefined(() => readFileSync(this.file, "utf8")), this.repeatFile && readFresh(this.repeatFile)];
    return orUndefined(() => marks.includes(identityOf(this.folder))) === true;
  }

  /** Before the new folder `draft` takes its place, so that no crash comes between the two. */
  set(draft: string): void {
    write(this.file, identityOf(draft));
  }

  /** Once the copy is in place. */
  release(): void {
    if (this.repeatFile && this.isSet)
      orUndefined(() => writeFresh(this.repeatFile as string, identityOf(this.folder)));
    rmSync(this.file, { force: true });
  }
}

/** The id stays the same for these words in this folder, until `succeeded` is called. With no state folder, for one process. */
export function beginCommand(stateDir: string, words: readonly string[]): { id: string; succeeded(): void } {
  const file = join(stateDir, "copying", keyOf(orUndefined(process.cwd), words));
  const id = readFresh(file) || randomUUID();
  orUndefined(() => writeFresh(file, id));
  return { id, succeeded: () => orUndefined(() => rmSync(file)) };
}
