import { chmodSync, mkdirSync, rmdirSync, rmSync, type Stats, symlinkSync, utimesSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { ActionError } from "../../../protocol/errors.ts";
import { realPathOf } from "../../../system/files/paths.ts";
import { entryAt } from "../../../system/files/transaction/disk.ts";
import { changeFiles, type FileChange } from "../../../system/files/transaction/transaction.ts";
import type { Workspace } from "../../../system/files/workspace.ts";
import { forEachAsync } from "../../../system/for-each.ts";
import { orUndefined } from "../../../system/or-undefined.ts";
import { isInCache, isInstalled } from "../ignore-rules.ts";
import { withoutLayout } from "../source-file.ts";
import type { Aftermath } from "./checkpoint.ts";
import { contentOf, leaveSecondOf, withFolders } from "./disk.ts";
import { areSame, digestOf, type Entry, originalOf } from "./entry.ts";
import type { Pack } from "./pack.ts";
import type { Replaced } from "./replaced.ts";
import { seenAt } from "./survey.ts";
import type { Touched } from "./touched.ts";

/** A command writes on for a moment after the process that started it has died. */
const AFTERGLOW_MS = 1000;
const FILES_AT_ONCE = 200;
const OWNER = 0o700;

/** One rollback. It goes from the last step to the first, and the last word on a file counts. */
export class Undo {
  readonly fates = new Map<string, "restored" | "kept">();
  readonly failures: unknown[] = [];
  /** The modes that folders are to have once their files are back. */
  readonly #folderModes = new Map<string, number>();

  constructor(
    private readonly workspace: Workspace,
    private readonly root: string,
    private readonly replaced: Replaced,
    /** Set after a crash. */
    private readonly crash?: { lastSeen: number; wasRunning: boolean },
  ) {}

  /** Restores every file that is still as the step left it. */
  async entries(entries: readonly Entry[]): Promise<void> {
    await leaveSecondOf(entries.map(({ path }) => join(this.root, path)));
    const planned: [string, FileChange][] = [];
    await forEachAsync(entries, async (entry) => {
      const change = await this.#plan(entry).catch((error: unknown) => void this.failures.push(error));
      if (change) planned.push([entry.path, change]);
    });
    for (const [folder, mode] of entries.flatMap((it) => Object.entries(it.folderModes ?? {})))
      if (mode !== undefined) this.#noteFolder(folder, mode, undefined);
    await this.#write(planned);
    for (const { path, edited } of entries) if (edited) this.fates.set(path, "kept");
  }

  async #plan(entry: Entry): Promise<FileChange | undefined> {
    const path = join(this.root, entry.path);
    const [original, current, stats] = [originalOf(entry), await contentOf(path), entryAt(path)];
    const { before: mode, after: ourMode = mode } = entry.modes ?? {};
    const hasOurMode = stats && mode !== undefined && mode !== ourMode && (stats.mode & 0o777) === ourMode;
    if (areSame(original, current) && (current || !stats) && !hasOurMode) {
      if (this.fates.get(entry.path) === "kept") this.fates.delete(entry.path);
      return undefined;
    }
    const isOurs = entry.ours.includes(digestOf(current)) && (current || !stats);
    // The commands may have rewritten it just before the crash, with no time to note that.
    const isTheirs =
      this.crash?.wasRunning &&
      current &&
      (entry.layout === digestOf(withoutLayout(current)) ||
        (entry.layout && (stats?.ctimeMs ?? 0) <= this.crash.lastSeen));
    if (!(isOurs || isTheirs) || !isPlain(path)) return void this.fates.set(entry.path, "kept");
    if (current && (entry.doubtful || !isOurs)) this.replaced.keep(entry.path);
    return {
      path,
      content: original ?? null,
      mode: hasOurMode || !current ? mode : undefined,
      replaces: current ?? "nothing",
    };
  }

  /** Takes back what a command did, but for the files that are `entered` as a patch. `isOpen` if it never ended. */
  async aftermath(
    { touched, beyondRepair }: Aftermath,
    pack: Pack,
    entered: ReadonlySet<string>,
    isOpen: boolean,
  ): Promise<void> {
    const theirs = new Set([...entered].flatMap(withFolders));
    const isLate = (stats: Stats | undefined): boolean =>
      isOpen && !!this.crash && !!stats && stats.ctimeMs > this.crash.lastSeen + AFTERGLOW_MS;
    // Moving a folder leaves the times of its files as they were.
    const newFolders = touched
      .filter((it) => isOpen && !it.before && it.after?.kind === "folder")
      .map(({ path }) => path);
    const moved = new Set(newFolders.filter((path) => isLate(entryAt(join(this.root, path)))));
    const isLater = (path: string, stats: Stats | undefined): boolean =>
      isLate(stats) || (moved.size > 0 && withFolders(path).some((it) => moved.has(it)));
    const sorted = touched.toSorted((a, b) => (a.path < b.path ? -1 : 1));
    for (const { path, before, after } of sorted.filter((it) => it.before?.kind === "folder"))
      this.#noteFolder(path, before?.mode ?? 0, after?.kind === "folder" ? after.mode : undefined, isLate);
    const ours = sorted
      .filter(({ before, after }) => before?.kind !== "folder" || after?.kind !== "folder")
      .filter((it) => !theirs.has(it.path) && this.#isAsLeft(it, isLater));
    await leaveSecondOf(ours.filter((it) => it.before?.kind === "file").map(({ path }) => join(this.root, path)));
    const attempt =
      (work: (it: Touched) => unknown) =>
      async (it: Touched): Promise<void> => {
        try {
          if (isPlain(join(this.root, it.path))) await work(it);
        } catch (error) {
          this.failures.push(error);
        }
      };
    await forEachAsync(
      ours.toReversed(),
      attempt((it) => this.#clear(it, beyondRepair.length === 0 && !this.crash)),
    );
    for (let at = 0; at < ours.length; at += FILES_AT_ONCE) {
      const [batch, planned]: [Touched[], [string, FileChange][]] = [ours.slice(at, at + FILES_AT_ONCE), []];
      await forEachAsync(
        batch,
        attempt(async (it) => planned.push(...(await this.#bringBack(it, pack)))),
      );
      await this.#write(planned);
      for (const { path, before } of batch.filter((it) => it.before?.kind === "file" && it.before.ignoredAs)) {
        // Build tools judge their output by its age.
        const time = (before?.modified ?? 0) / 1000;
        if (this.fates.get(path) === "restored") orUndefined(() => utimesSync(join(this.root, path), time, time));
      }
    }
    for (const { path, before, after } of touched)
      if ((before ?? after)?.ignoredAs || isInPackages(path)) this.fates.delete(path);
  }

  /** Plans to give a folder its `mode` again, if it still has the one that it was `left` with, or is still gone. */
  #noteFolder(path: string, mode: number, left: number | undefined, isLate?: (stats: Stats) => boolean): void {
    const absolute = join(this.root, path);
    orUndefined(() => {
      const stats = isPlain(absolute) ? entryAt(absolute) : undefined;
      const now = stats?.isDirectory() ? seenAt(absolute, stats).mode : undefined;
      if (now !== left || (stats && isLate?.(stats))) return;
      this.#folderModes.set(path, mode);
      if (now !== undefined) chmodSync(absolute, mode | OWNER);
    });
  }

  /** Ends a step's rollback. The innermost folder comes first, since a mode may shut us out. */
  closeFolders(): void {
    for (const [path, mode] of [...this.#folderModes].sort(([a], [b]) => b.length - a.length)) {
      const absolute = join(this.root, path);
      orUndefined(() => isPlain(absolute) && entryAt(absolute)?.isDirectory() && chmodSync(absolute, mode & 0o7777));
    }
    this.#folderModes.clear();
  }

  #isAsLeft({ path, after }: Touched, isLater: (path: string, stats: Stats | undefined) => boolean): boolean {
    const absolute = join(this.root, path);
    // What lies behind a new link is another file.
    const stats = isPlain(absolute) ? entryAt(absolute) : undefined;
    const now = stats && seenAt(absolute, stats);
    const isSame =
      now?.kind === "file"
        ? now.size === after?.size && Math.abs(now.modified - after.modified) < 1
        : now?.kind === after?.kind && now?.target === after?.target;
    if (isSame && !isLater(path, stats)) return true;
    if (now && now.kind !== "folder") this.fates.set(path, "kept");
    return false;
  }

  /** Removes what was not there before, or was something else. */
  #clear({ path, before, after }: Touched, maySweep: boolean): void {
    const absolute = join(this.root, path);
    if (!after || (before?.kind === "file" && after.kind === "file")) return;
    if (after.kind === "folder") {
      // The commands have since added their caches to a new folder of packages.
      const isPackages = isInstalled(basename(path));
      orUndefined(() => (isPackages && maySweep ? rmSync(absolute, { recursive: true }) : rmdirSync(absolute)));
      return;
    }
    if (after.kind === "file" && !isInPackages(path)) this.replaced.keep(path);
    rmSync(absolute, { force: true });
    this.fates.set(path, "restored");
  }

  async #bringBack({ path, before }: Touched, pack: Pack): Promise<[string, FileChange][]> {
    const absolute = join(this.root, path);
    if (before?.kind === "folder") mkdirSync(absolute, { recursive: true, mode: before.mode | OWNER });
    if (before?.target !== undefined && !entryAt(absolute)) symlinkSync(before.target, absolute);
    if (!before?.place) return [];
    const [content, current] = [pack.read(before.place), await contentOf(absolute)];
    if (areSame(content, current) && ((entryAt(absolute)?.mode ?? 0) & 0o777) === before.mode) return [];
    if (current && !isInCache(path)) this.replaced.keep(path);
    return [[path, { path: absolute, content, mode: before.mode, replaces: current ?? "nothing" }]];
  }

  /** All at once, or else one by one, so that one file cannot keep the others from coming back. */
  async #write(planned: readonly [string, FileChange][]): Promise<void> {
    if (planned.length === 0) return;
    try {
      await changeFiles(
        this.workspace,
        planned.map(([, change]) => change),
      );
      for (const [path] of planned) this.fates.set(path, "restored");
    } catch (error) {
      if (planned.length > 1) for (const one of planned) await this.#write([one]);
      else if (error instanceof ActionError && error.code === "exists") this.fates.set(planned[0]?.[0] ?? "", "kept");
      else this.failures.push(error);
    }
  }
}

const isInPackages = (path: string): boolean => path.split("/").some(isInstalled);

/** A folder on the way may have become a link, which leads anywhere. */
function isPlain(absolute: string): boolean {
  return orUndefined(() => realPathOf(dirname(absolute))) === dirname(absolute);
}
