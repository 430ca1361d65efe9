import { accessSync, chmodSync, constants, lutimesSync, mkdirSync, type Stats, symlinkSync } from "node:fs";
import { dirname, sep } from "node:path";
import type { CopyRules } from "../../../protocol/actions/copy.ts";
import { EntryOrder, isBelow, parentOf, type RecordOf, untrusted } from "../../../protocol/copy/records.ts";
import { ActionError, systemCodeOf } from "../../../protocol/errors.ts";
import { fileError } from "../errors.ts";
import { entryAt, fingerprintOf } from "../transaction/disk.ts";
import type { Attempt, Before, Slot, Step } from "./attempt.ts";
import type { Destination } from "./destination.ts";
import { mayRemove, mayWriteIn } from "./rights.ts";
import { inFolder, requireReal } from "./scan.ts";

/** A folder around the present entry. */
interface Level {
  path: string;
  target: string;
  /** The existing folder in whose stage its entries gather. */
  in: string;
  /** For a new folder: its slot, in which its entries are made under their own names. */
  draft?: string;
  /** The copy removes it, or it has gone already. */
  removed?: boolean;
  /** It is there, and stays even if the folder around it was to be removed. */
  isEntered?: boolean;
  /** What is left to do for it after all that it holds. */
  last?: Step;
}

interface Spot {
  parent: Level;
  path: string;
  target: string;
  before: Stats | undefined;
}

/** As `utimes` takes it: text keeps a time before 1970, and the half keeps rounding from costing a microsecond. */
export function secondsOf(microseconds: number): string {
  return String((microseconds + 0.5) / 1e6);
}

function beforeOf(stats: Stats): Before {
  return { ino: stats.ino, isFile: stats.isFile(), fingerprint: fingerprintOf(stats) };
}

/**
 * Turns the sender's entries into staged files and the steps that put them in place, and touches nothing of the target.
 * An entry is taken only inside the folder that came just before it, so no name can pass through a link.
 */
export class DraftTree {
  /** `replaced` counts the files and links that are removed too. */
  readonly counts = { replaced: 0, deleted: 0, links: 0 };
  /** Where the source's top folder is made, if it is new here. */
  topDraft: string | undefined;
  private readonly levels: Level[] = [];
  /** The stages of the open folders. One that is away holds only files that will be written in place. */
  private readonly stages = new Map<string, { path: string; refusal?: unknown }>();
  private readonly order = new EntryOrder();
  private slots = 0;

  constructor(
    private readonly destination: Destination,
    private readonly rules: CopyRules,
    private readonly attempt: Attempt,
  ) {}

  folder({ path, mode, modified }: RecordOf<"folder">): void {
    const { sync, dry_run } = this.rules;
    const spot = this.locate(path, true);
    const { target, before, parent } = spot;
    const last: Step = { do: "set", target, mode, modified: sync ? modified : undefined };
    const isSeveral = path === "" && this.destination.names !== undefined;
    if (before?.isDirectory()) {
      this.levels.push({ path, target, in: target, last: sync && !isSeveral ? last : undefined });
      return;
    }
    if (before && (!sync || (path === "" && this.destination.isNamed))) {
      const kind = before.isSymbolicLink() ? "a symbolic link" : "a file";
      throw new ActionError("io_error", `${target} is ${kind}, where a folder is needed: choose another path.`);
    }
    if (isSeveral) {
      this.add({ do: "mkdir", target });
      this.levels.push({ path, target, in: parent.in });
      return;
    }
    if (before) this.destination.guard.leaf(target);
    const { slot, local } = this.claim(spot);
    // It is in place before it has its exact mode, and a private one must not be open until then.
    if (!dry_run) mkdirSync(local, mode | 0o700);
    if (path === "") this.topDraft = local;
    this.levels.push({ path, target, in: slot.in, draft: slot.name, last });
  }

  link({ path, target: text, modified }: RecordOf<"link">): void {
    if (path === "") throw untrusted("a link in the place of the source");
    const spot = this.locate(path, false);
    this.destination.guard.leaf(spot.target);
    this.requireRoom(spot);
    const { local } = this.claim(spot);
    if (this.rules.dry_run) return;
    this.counts.links += 1;
    symlinkSync(text, local);
    if (this.rules.sync) lutimesSync(local, secondsOf(modified), secondsOf(modified));
  }

  /** Gives where to write it, and the file that it replaces. */
  file({ path, mode }: RecordOf<"file">): { local: string; replaces?: string } {
    const spot = this.locate(path, false);
    this.requireRoom(spot);
    const { slot, local } = this.claim(spot, true, this.rules.sync ? mode : undefined);
    this.add({ do: "file", path, ...slot });
    return { local, replaces: spot.before?.isFile() ? spot.target : undefined };
  }

  /** A file whose bytes are right already. */
  touch({ path, mode, modified }: RecordOf<"file">): void {
    const { target, before } = this.locate(path, false);
    if (!this.rules.sync) throw untrusted("no data for a file");
    if (!before?.isFile()) throw new ActionError("io_error", `The file ${target} has gone meanwhile: copy again.`);
    this.add({ do: "set", target, mode, modified });
  }

  /** A folder that stays as it is, but for the removals in it. */
  enter(path: string): void {
    if (!this.rules.delete || path === "") throw untrusted("a removal that was not asked for");
    const { parent, target, before } = this.locate(path, undefined);
    if (!before?.isDirectory())
      throw new ActionError("io_error", `The folder ${target} has gone meanwhile: copy again.`);
    this.levels.push({ path, target, in: target, removed: parent.removed, isEntered: true });
  }

  /** False for a file that has to stay, as in a folder that a container has made as root. */
  remove(path: string): boolean {
    if (!this.rules.delete || path === "") throw untrusted("a removal that was not asked for");
    const { parent, target, before } = this.locate(path, undefined);
    if (before && this.destination.filter.excludes(path, target, before.isDirectory()))
      throw untrusted("a removal of what is excluded");
    if (before?.isDirectory() === false && !(mayRemove(target) && mayWriteIn(parent.in))) {
      this.keepFolders();
      return false;
    }
    if (before) this.counts.deleted += 1;
    if (!before || before.isDirectory()) {
      if (before) for (const folder of [parent.target, target]) this.unlock(folder, entryAt(folder));
      this.levels.push({ path, target, in: parent.in, removed: true, last: before && { do: "rmdir", target } });
      return true;
    }
    this.destination.guard.leaf(target);
    this.counts.replaced += 1;
    this.stageOf(parent.in, false);
    this.add({ do: "remove", target, before: beforeOf(before), in: parent.in, name: String(this.slots++) });
    return true;
  }

  end(): void {
    while (this.levels.length > 0) this.leave();
    this.attempt.write();
  }

  private add(step: Step): void {
    if (!this.rules.dry_run) this.attempt.add(step);
  }

  private leave(): void {
    const { last, target } = this.levels.pop() as Level;
    this.stages.delete(target);
    if (last) this.add(last);
  }

  /** `isFolder` is undefined for a removal. */
  private locate(path: string, isFolder: boolean | undefined): Spot {
    const { destination, levels } = this;
    this.order.take(path, isFolder !== false);
    if (path === "") {
      if (destination.names && !isFolder) throw untrusted("a file in the place of a folder");
      const { top, existing, missing } = destination;
      for (const target of missing) this.add({ do: "mkdir", target });
      return { parent: { path, target: dirname(top), in: existing }, path, target: top, before: entryAt(top) };
    }
    while (levels.length > 0 && !isBelow((levels.at(-1) as Level).path, path)) this.leave();
    const parent = levels.at(-1);
    if (parent?.path !== parentOf(path) || (parent.removed && isFolder !== undefined))
      throw untrusted(`${path}, whose folder it has removed`);
    const name = path.slice(path.lastIndexOf("/") + 1);
    if ((parent.path === "" && destination.names?.has(name) === false) || destination.filter.names(path, !!isFolder))
      throw untrusted(`${path}, which was not asked for`);
    if (name.includes(sep))
      throw new ActionError("denied", `Windows has no file name such as ${path}, so nothing was written: rename it.`);
    const target = inFolder(parent.target, name);
    destination.guard.entry(target);
    const isEmpty = parent.draft !== undefined || (parent.removed && !parent.last && !parent.isEntered);
    return { parent, path, target, before: isEmpty ? undefined : entryAt(target) };
  }

  /** For a file or a link. */
  private requireRoom({ path, target, before }: Spot): void {
    if (before && !before.isFile()) this.destination.guard.leaf(target);
    if (before?.isDirectory()) this.destination.requireReplaceable(path, target);
    else if (before && !before.isFile() && !before.isSymbolicLink() && !this.rules.sync)
      throw new ActionError("io_error", `The path ${target} is no regular file: choose another name.`);
  }

  /** Gives a new entry its slot. */
  private claim({ parent, path, target, before }: Spot, isFile = false, mode?: number): { slot: Slot; local: string } {
    if (before && !this.destination.force)
      throw new ActionError("exists", `The file ${target} exists and may not be replaced, so nothing was written.`);
    const { draft } = parent;
    const name = draft === undefined ? String(this.slots++) : draft + sep + path.slice(path.lastIndexOf("/") + 1);
    const slot = { in: parent.in, name };
    const stage = this.stageOf(parent.in, isFile && before?.isFile() === true);
    if (before) this.counts.replaced += 1;
    // Moving a folder out of the way changes its "..".
    if (before?.isDirectory()) this.unlock(target, before);
    if (draft === undefined) this.add({ do: "put", target, before: before && beforeOf(before), mode, ...slot });
    return { slot, local: inFolder(stage, name) };
  }

  private stageOf(folder: string, mayBeAway: boolean): string {
    if (this.rules.dry_run) return folder;
    const stage = this.stages.get(folder) ?? this.makeStage(folder);
    this.stages.set(folder, stage);
    if (stage.refusal && !mayBeAway) throw stage.refusal;
    return stage.path;
  }

  private makeStage(folder: string): { path: string; refusal?: unknown } {
    requireReal(folder);
    this.unlock(folder, entryAt(folder));
    this.attempt.add({ do: "stage", in: folder });
    this.attempt.write();
    try {
      mkdirSync(this.attempt.stageBeside(folder), { mode: 0o700 });
      return { path: this.attempt.stageBeside(folder) };
    } catch (error) {
      if (!["EACCES", "EPERM", "EROFS"].includes(systemCodeOf(error) ?? "")) throw error;
      mkdirSync(this.attempt.stageAway(folder), { recursive: true, mode: 0o700 });
      return { path: this.attempt.stageAway(folder), refusal: fileError(error, folder, "written") };
    }
  }

  /** The folders that were to be removed stay for an entry that does. */
  private keepFolders(): void {
    for (const level of this.levels.filter(({ last }) => last?.do === "rmdir")) {
      level.last = undefined;
      level.isEntered = true;
      this.counts.deleted -= 1;
    }
  }

  /** A sync gives folders the source's modes, so it must get back into one that it has made read-only. */
  private unlock(folder: string, stats: Stats | undefined): void {
    const { sync, dry_run } = this.rules;
    if (!sync || dry_run || !stats || stats.uid !== process.getuid?.() || !this.destination.holds(folder)) return;
    try {
      accessSync(folder, constants.W_OK);
    } catch (error) {
      if (systemCodeOf(error) !== "EACCES") return;
      requireReal(folder);
      this.attempt.add({ do: "unlock", target: folder, mode: stats.mode & 0o7777 });
      this.attempt.write();
      chmodSync(folder, stats.mode | 0o700);
    }
  }
}
