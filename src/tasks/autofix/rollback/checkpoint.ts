import { createReadStream } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { writePrivateFile } from "../../../system/files/atomic-file.ts";
import { fileError } from "../../../system/files/errors.ts";
import type { Workspace } from "../../../system/files/workspace.ts";
import type { Change } from "../change.ts";
import { isInCache, isVersionControl } from "../ignore-rules.ts";
import { contentOf, fileTimeNow, leaveSecondOf, withFolders } from "./disk.ts";
import { areSame } from "./entry.ts";
import type { Pack } from "./pack.ts";
import { type Ignores, identityOf, type Reach, type Seen, type Survey, survey, tooLargeToKeep } from "./survey.ts";
import { patchOf, type Touched, type Versions } from "./touched.ts";

export interface Aftermath {
  touched: Touched[];
  /** What has changed and has no copy to come back from. */
  beyondRepair: string[];
}

/** What a command did. */
export interface Effect extends Pick<Aftermath, "beyondRepair"> {
  changes: Change[];
  /** It changed anything, also what no patch holds, such as installed packages. A tool's cache does not count. */
  hasChanged: boolean;
}

interface Stored extends Omit<Reach, "ignores"> {
  root: string;
  unkept: string[];
  takenAt: number;
  /** Files that were being written before the command began, such as the log of this very task. */
  logs: string[];
  /** Until the command has ended. */
  before?: [string, Seen][];
  aftermath?: Aftermath;
}

/** A folder as it was before a command ran in it. It is on disk before the command starts. */
export class Checkpoint {
  private constructor(
    private readonly workspace: Workspace,
    private readonly file: string,
    private readonly pack: Pack,
    private stored: Stored,
  ) {}

  static async take(
    workspace: Workspace,
    file: string,
    pack: Pack,
    reach: Reach,
    isOutput: (path: string, modified: number) => boolean,
  ): Promise<Checkpoint> {
    const { root } = workspace;
    const { top, homeSettings } = reach;
    const takenAt = await fileTimeNow();
    const before = await survey(workspace, root, reach);
    const unkept = tooLargeToKeep(before, top);
    const files = [...before].filter(([path, it]) => it.kind === "file" && !unkept.has(it.ignoredAs ?? path));
    const places = await pack.add(files.map(([path, { stamp }]) => ({ absolute: join(root, path), stamp })));
    for (const [path, seen] of files) {
      seen.place = places.get(join(root, path));
      if (!seen.place) unkept.add(seen.ignoredAs ?? path);
    }
    const logs = files.filter(([path, it]) => isOutput(path, it.modified)).map(([path]) => path);
    const checkpoint = new Checkpoint(workspace, file, pack, {
      root,
      top,
      homeSettings,
      unkept: [...unkept],
      takenAt,
      logs,
      before: [...before],
    });
    await checkpoint.#save();
    const recent = files.filter(
      ([path, it]) => !it.ignoredAs && it.modified > Date.now() - 2000 && !logs.includes(path),
    );
    await leaveSecondOf(recent.map(([path]) => join(root, path)));
    return checkpoint;
  }

  static async load(workspace: Workspace, file: string, pack: Pack): Promise<Checkpoint> {
    return new Checkpoint(workspace, file, pack, JSON.parse(await readFile(file, "utf8")) as Stored);
  }

  /** Absent until `close`. */
  get aftermath(): Aftermath | undefined {
    return this.stored.aftermath;
  }

  /** Notes what the command did. Whatever changes later is none of its doing. */
  async close(ignores?: Ignores): Promise<void> {
    this.stored = { ...this.stored, aftermath: await this.compare(ignores), before: undefined };
    await this.#save();
  }

  async compare(ignores?: Ignores): Promise<Aftermath> {
    const { root, top, homeSettings } = this.stored;
    const [unkept, logs] = [new Set(this.stored.unkept), new Set(this.stored.logs)];
    const old: Survey = new Map(this.stored.before);
    const summed = new Set([...old].flatMap(([path, it]) => (it.files ? path : [])));
    const now = await survey(this.workspace, root, { top, ignores, homeSettings }, summed);
    const unkeptAs = (path: string): string | undefined =>
      unkept.has(path) ? path : path.includes("/") ? unkeptAs(path.slice(0, path.lastIndexOf("/"))) : undefined;
    // A file that has no copy and was only moved must not be taken for a new one, and removed.
    const moved = new Set(
      [...old].flatMap(([path, it]) => (it.kind === "file" && !it.place && !now.has(path) ? identityOf(it) : [])),
    );
    // The inode of a file that was deleted there may go to a new one, which is then younger than the survey.
    const changed = [...summed].filter((path) => old.get(path)?.stamp !== now.get(path)?.stamp);
    const bulk = new Set(changed.flatMap((path) => old.get(path)?.files ?? []));
    const isMoved = (it: Seen): boolean =>
      moved.has(identityOf(it)) || (bulk.has(identityOf(it)) && it.modified < this.stored.takenAt);
    const [touched, beyondRepair]: [Touched[], Set<string>] = [[], new Set()];
    for (const path of new Set([...old.keys(), ...now.keys()])) {
      const [before, after] = [old.get(path), now.get(path)];
      if (before?.stamp === after?.stamp) continue;
      if (before && after && logs.has(path) && (await this.#hasOnlyGrown(path, before, after))) continue;
      const isLost = isVersionControl(basename(path)) || (after?.kind === "file" && isMoved(after));
      const lost = unkeptAs(path) ?? (isLost ? (after?.ignoredAs ?? path) : undefined);
      if (lost) beyondRepair.add(lost);
      else if ([before, after].some((it) => it && it.kind !== "other")) touched.push({ path, before, after });
    }
    return { touched, beyondRepair: [...beyondRepair] };
  }

  async #hasOnlyGrown(path: string, before: Seen, after: Seen): Promise<boolean> {
    if (before.inode !== after.inode || after.size <= before.size) return false;
    if (!before.place) return true;
    const start = await buffer(createReadStream(join(this.stored.root, path), { end: before.place[1] }));
    return this.pack.read(before.place).equals(start.subarray(0, before.place[1]));
  }

  async effect(): Promise<Effect> {
    const { touched = [], beyondRepair = [] } = this.aftermath ?? {};
    const versionsOf = async ({ path, before }: Touched): Promise<Versions> => [
      before?.place && this.pack.read(before.place),
      await contentOf(join(this.stored.root, path)),
    ];
    const changes = await patchOf(touched, versionsOf);
    const aboveCaches = new Set(touched.flatMap(({ path }) => (isInCache(path) ? withFolders(path) : [])));
    for (const { path, before, after } of touched) {
      // To remove a stale cache can be a fix.
      if (after && aboveCaches.has(path)) continue;
      const mayBeSame = before?.place && before.size === after?.size && before.mode === after.mode;
      if (!mayBeSame || !areSame(...(await versionsOf({ path, before }))))
        return { changes, beyondRepair, hasChanged: true };
    }
    return { changes, beyondRepair, hasChanged: changes.length + beyondRepair.length > 0 };
  }

  async #save(): Promise<void> {
    await writePrivateFile(this.file, JSON.stringify(this.stored)).catch((error: unknown) => {
      throw fileError(error, this.file, "written");
    });
  }
}
