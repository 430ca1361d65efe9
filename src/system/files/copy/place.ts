import {
  chmodSync,
  closeSync,
  constants,
  createReadStream,
  createWriteStream,
  fchmodSync,
  linkSync,
  lutimesSync,
  mkdirSync,
  openSync,
  rmdirSync,
  type Stats,
  unlinkSync,
} from "node:fs";
import { copyFile } from "node:fs/promises";
import { dirname } from "node:path";
import { pipeline } from "node:stream/promises";
import { ActionError, messageOf, systemCodeOf } from "../../../protocol/errors.ts";
import { forEachAsync } from "../../for-each.ts";
import { orUndefined } from "../../or-undefined.ts";
import { fileError } from "../errors.ts";
import { renameSync } from "../rename.ts";
import { copyAttributes, syncFileSystems } from "../transaction/attributes.ts";
import { entryAt, fingerprintOf, SYNCS_AT_ONCE, syncFile } from "../transaction/disk.ts";
import { inheritOwner } from "../transaction/stage.ts";
import type { Attempt, Step } from "./attempt.ts";
import { secondsOf } from "./draft-tree.ts";
import { newPace, type Pace } from "./pace.ts";
import { requireReal } from "./scan.ts";

/*
 * A slot `n` holds the new entry until it is in place, and `n.old` what it replaced. `n.saved` holds the bytes of a file
 * that is written in place. So the disk shows how far a step came, and every pass can be cut off and run again.
 */

type Put = Extract<Step, { do: "put" }>;

const BATCH = 1000;
/** With more replaced files than this, syncing their file system once is quicker than syncing each. */
const MAX_SINGLE_SYNCS = 100;
export const MAX_NAMED = 100;
const CANNOT_REPLACE = ["EBUSY", "EXDEV", "EACCES", "EPERM", "EROFS"];
const PATH_HAS_CHANGED = ["ENOENT", "ENOTDIR", "EEXIST"];

/** Its mode may shut out even its owner. The caller sets that anew. */
function openDraft(draft: string): number {
  const open = (): number => openSync(draft, process.platform === "win32" ? "r+" : "r");
  const fd = orUndefined(open);
  if (fd !== undefined) return fd;
  chmodSync(draft, 0o600);
  return open();
}

/** Gives each file that replaces another its owner, mode and attributes, and makes it durable before the old one goes. */
export async function inheritAll(attempt: Attempt, replaced: number, pace: Pace): Promise<void> {
  const singly = replaced <= MAX_SINGLE_SYNCS || process.platform !== "linux";
  const fileSystems = new Map<number, string>();
  const batch: { step: Put; draft: string; before: Stats }[] = [];
  async function inherit({ step, draft, before }: (typeof batch)[number]): Promise<void> {
    const fd = openDraft(draft);
    try {
      const mode = inheritOwner(fd, before);
      // Some file systems have no modes.
      orUndefined(() => fchmodSync(fd, step.mode ?? mode));
      if (singly) await syncFile(fd);
      else fileSystems.set(before.dev, step.in);
    } finally {
      closeSync(fd);
    }
  }
  async function inheritBatch(): Promise<void> {
    await copyAttributes(batch.map(({ step, draft }) => [step.target, draft]));
    await forEachAsync(
      batch.splice(0),
      (file) => inherit(file).catch((error: unknown) => Promise.reject(fileError(error, file.step.target, "written"))),
      SYNCS_AT_ONCE,
    );
  }
  for (const step of attempt.steps("put")) {
    await pace();
    if (!step.before?.isFile) continue;
    const [draft, before] = [attempt.find(step), entryAt(step.target)];
    if (before?.isFile() && entryAt(draft)?.isFile()) batch.push({ step, draft, before });
    if (batch.length === BATCH) await inheritBatch();
  }
  await inheritBatch();
  await syncFileSystems([...fileSystems.values()]);
}

function writeOver(from: string, target: string): Promise<void> {
  const fd = openSync(target, constants.O_WRONLY | constants.O_TRUNC | constants.O_NOFOLLOW);
  return pipeline(createReadStream(from), createWriteStream("", { fd, flush: true }));
}

/** Moves the staged entries into the target, and the removed ones out of it. */
export class Placing {
  /** The files that could be written but not replaced. */
  readonly inPlace: string[] = [];
  /** After a crash: those that someone has changed since, and that stay as they are. */
  readonly left: string[] = [];
  /** What could not be done once the files were in place, as to another user's entry. */
  readonly skipped: { path: string; reason: string }[] = [];
  keptFolders = 0;
  private checked: string | undefined;

  constructor(
    private readonly attempt: Attempt,
    readonly manner: { force: boolean; recovering?: boolean },
  ) {}

  async run(pace: Pace): Promise<void> {
    for (const step of this.attempt.steps("mkdir", "put", "remove")) {
      await pace();
      try {
        if (step.do === "mkdir") this.makeFolder(step.target);
        else if (step.do === "put") await this.put(step);
        else this.remove(step);
      } catch (error) {
        const hasChanged = error instanceof ActionError || PATH_HAS_CHANGED.includes(systemCodeOf(error) ?? "");
        if (this.manner.recovering && hasChanged) this.left.push(step.target);
        else throw fileError(error, step.target, "written");
      }
    }
  }

  async undo(): Promise<void> {
    const pace = newPace();
    const made: string[] = [];
    for (const step of this.attempt.steps("mkdir", "put", "remove")) {
      await pace();
      if (step.do === "mkdir") made.unshift(step.target);
      if (step.do === "mkdir") continue;
      const slot = this.attempt.find(step);
      if (entryAt(`${slot}.saved`)) {
        await writeOver(`${slot}.saved`, step.target);
        unlinkSync(`${slot}.saved`);
      }
      const now = step.do === "put" && !entryAt(slot) && entryAt(step.target);
      // A slot is also empty if something else has cleaned it out, and then the target is still the old file.
      if (now && (now.ino !== step.before?.ino || entryAt(`${slot}.old`))) renameSync(step.target, slot);
      // A backup that is only a second name for the file in place needs no moving.
      if (entryAt(`${slot}.old`) && !entryAt(step.target)) renameSync(`${slot}.old`, step.target);
    }
    // One that someone has filled meanwhile stays.
    for (const folder of made) orUndefined(() => rmdirSync(folder));
  }

  /** Removes emptied folders, or sets modes and times. The stages must be gone, since that changes a folder's time. */
  async finish(kind: "rmdir" | "set"): Promise<void> {
    const pace = newPace();
    this.checked = undefined;
    for (const step of this.attempt.steps(kind)) {
      await pace();
      try {
        this.finishOne(step);
      } catch (error) {
        if (kind === "rmdir") this.keptFolders += 1;
        // A folder that holds something excluded is meant to stay.
        if (["ENOTEMPTY", "EEXIST", "ENOENT"].includes(systemCodeOf(error) ?? "")) continue;
        // Without a sync, modes are a courtesy, and some file systems have none.
        if ((step.do === "set" && step.modified === undefined) || this.skipped.length === MAX_NAMED) continue;
        const what = kind === "rmdir" ? "It could not be removed" : "Its mode or time could not be set";
        this.skipped.push({ path: step.target, reason: `${what} (${systemCodeOf(error) ?? messageOf(error)}).` });
      }
    }
  }

  private finishOne(step: Extract<Step, { do: "rmdir" | "set" }>): void {
    const { target } = step;
    const now = this.lookAt(target);
    if (step.do === "rmdir") rmdirSync(target);
    else if (now && !now.isSymbolicLink()) {
      if (step.modified !== undefined) lutimesSync(target, now.atime, secondsOf(step.modified));
      // A folder keeps the set-group-id bit that it has from its parent.
      const inherited = now.isDirectory() ? now.mode & 0o2000 : 0;
      if ((now.mode & 0o1777) !== step.mode) chmodSync(target, step.mode | inherited);
    }
  }

  private lookAt(target: string): Stats | undefined {
    const folder = dirname(target);
    if (folder !== this.checked) requireReal(folder);
    this.checked = folder;
    return entryAt(target);
  }

  private makeFolder(target: string): void {
    // Another copy may have made it meanwhile.
    if (!this.lookAt(target)?.isDirectory()) mkdirSync(target);
  }

  private remove(step: Extract<Step, { do: "remove" }>): void {
    const now = this.lookAt(step.target);
    // Where letter case does not count, the name may by now be that of a file which this copy has brought.
    if (now?.ino !== step.before.ino) return;
    if (this.manner.recovering && fingerprintOf(now) !== step.before.fingerprint) this.left.push(step.target);
    else renameSync(step.target, `${this.attempt.find(step)}.old`);
  }

  private async put(step: Put): Promise<void> {
    const { force, recovering } = this.manner;
    const { target, before } = step;
    const [slot, now] = [this.attempt.find(step), this.lookAt(target)];
    if (!now && !recovering) return renameSync(slot, target);
    const draft = entryAt(slot);
    if (!draft && recovering) return;
    if (!now) return renameSync(slot, target);
    if (recovering && entryAt(`${slot}.saved`)) return writeOver(slot, target);
    if (recovering && fingerprintOf(now) !== before?.fingerprint) return void this.left.push(target);
    const areFiles = now.isFile() && draft?.isFile() === true;
    if (now.ino !== before?.ino && !(force && areFiles)) {
      const message = `${target} was made or replaced by someone else meanwhile, so nothing was written: try again.`;
      throw new ActionError(force ? "io_error" : "exists", message);
    }
    try {
      // With a second name for the old file, its readers never find the path empty.
      const isLinked = areFiles && orUndefined(() => linkSync(target, `${slot}.old`) ?? true);
      if (!isLinked && entryAt(`${slot}.old`)?.ino !== now.ino) renameSync(target, `${slot}.old`);
      renameSync(slot, target);
    } catch (error) {
      if (!areFiles || !entryAt(target) || !CANNOT_REPLACE.includes(systemCodeOf(error) ?? "")) throw error;
      await this.writeInPlace(step, slot, draft);
    }
  }

  private async writeInPlace({ target, mode }: Put, slot: string, draft: Stats): Promise<void> {
    closeSync(openSync(target, constants.O_WRONLY | constants.O_NOFOLLOW));
    await copyFile(target, `${slot}.saving`);
    renameSync(`${slot}.saving`, `${slot}.saved`);
    await writeOver(slot, target);
    if (mode !== undefined)
      orUndefined(() => this.finishOne({ do: "set", target, mode, modified: draft.mtimeMs * 1000 }));
    if (this.inPlace.length < MAX_NAMED) this.inPlace.push(target);
  }
}
