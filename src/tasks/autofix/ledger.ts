import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readFile, rm, rmdir, stat, utimes } from "node:fs/promises";
import { dirname, join } from "node:path";
import { ActionError } from "../../protocol/errors.ts";
import { syncFolder, writePrivateFile } from "../../system/files/atomic-file.ts";
import { fileError } from "../../system/files/errors.ts";
import { entryAt } from "../../system/files/transaction/disk.ts";
import { changeFiles } from "../../system/files/transaction/transaction.ts";
import type { Workspace } from "../../system/files/workspace.ts";
import type { Change } from "./change.ts";
import { isCode } from "./code/language.ts";
import { Checkpoint, type Effect } from "./rollback/checkpoint.ts";
import { contentOf, leaveSecondOf, missingFolders, withFolders } from "./rollback/disk.ts";
import { afterRewrite, areSame, type Entry, entryOf, originalOf } from "./rollback/entry.ts";
import { Pack } from "./rollback/pack.ts";
import { Replaced } from "./rollback/replaced.ts";
import type { Rollback } from "./rollback/report.ts";
import { FORMAT_VERSION, type State } from "./rollback/state.ts";
import type { Reach } from "./rollback/survey.ts";
import { Undo } from "./rollback/undo.ts";

const HEARTBEAT_MS = 100;

/** Applies patches step by step, and knows how to take each back. That knowledge is on disk before any file changes. */
export class Ledger {
  /** The number of the next step. */
  step = 1;
  readonly replaced: Replaced;
  readonly #pack: Pack;
  /** A check waits for `fileTimeNow`, so nothing that it writes seems older. */
  readonly #startedAt = Date.now();
  readonly #written = new Set<string>();

  private constructor(
    private readonly workspace: Workspace,
    private readonly file: string,
    private state: State,
    /** Set for the ledger of a process that has died. */
    private readonly lastSeen?: number,
  ) {
    this.#pack = new Pack(join(this.#checkpoints, "pack"));
    this.replaced = new Replaced(workspace.stateDir, state.root);
  }

  static start(workspace: Workspace, folder: string): Ledger {
    const state = { version: FORMAT_VERSION, root: workspace.root, entries: [], folders: [], commands: [] };
    return new Ledger(workspace, join(folder, `${randomUUID()}.json`), state);
  }

  static async load(workspace: Workspace, file: string): Promise<Ledger> {
    const state = { commands: [], ...JSON.parse(await readFile(file, "utf8")) } as State;
    if (!(state.version <= FORMAT_VERSION))
      throw new Error(`it has format ${state.version}, so it needs a newer koksmat`);
    return new Ledger(workspace, file, state, (await stat(file)).mtimeMs);
  }

  get root(): string {
    return this.state.root;
  }

  get #checkpoints(): string {
    return this.file.replace(/\.json$/, ".checkpoints");
  }

  /** Whether a file is data that has been written since the task began, and by no step: a report or a log. */
  readonly isOutput = (path: string, modified: number): boolean =>
    modified >= this.#startedAt && !isCode(path) && !this.#written.has(path);

  /** The lines of the commands that have not been taken back. */
  commandsSince(step: number): string[] {
    return this.state.commands.filter((it) => it.step >= step).map((it) => it.line);
  }

  /** Whether a command that has not been taken back has changed anything. */
  get holdsWorkOfCommands(): boolean {
    return this.state.commands.some((it) => !it.isIdle);
  }

  /** Applies all of the changes, or none: `false` if a file no longer is as the patch expects it. */
  async apply(changes: readonly Change[], signal: AbortSignal): Promise<boolean> {
    const previous = this.state;
    const files = changes.map(({ path, before, after, modes }) => ({
      path: this.workspace.confine(path),
      content: after ?? null,
      mode: modes?.after,
      replaces: before ?? ("nothing" as const),
    }));
    if (files.some(({ path }, at) => path !== join(this.root, changes[at]?.path ?? ""))) return false;
    await leaveSecondOf(files.map(({ path }) => path));
    const step = this.step++;
    await this.#enter(
      changes.map((it) => entryOf(it, step, (folder) => entryAt(join(this.root, folder))?.mode)),
      files.flatMap(({ path }) => missingFolders(path)),
    );
    try {
      await changeFiles(this.workspace, files, signal);
    } catch (error) {
      if (!(error instanceof ActionError) || error.code !== "exists") throw error;
      await this.#save(previous);
      return false;
    }
    // As git does. Python would take an empty folder for the package that has moved.
    const emptied = changes.flatMap(({ path, after }) => (after ? [] : withFolders(path).slice(0, -1).reverse()));
    for (const folder of emptied) await rmdir(join(this.root, folder)).catch(() => {});
    return true;
  }

  /** Notes the command that made the last patch, somewhere else. */
  credit(line: string): Promise<void> {
    const commands = [...this.state.commands, { step: this.step - 1, line, settled: true }];
    return this.#save({ ...this.state, commands });
  }

  /**
   * Runs a command that changes files within `reach`, as one step. `judge` gets what it did, and throws to refuse that.
   * The step must then be rolled back.
   */
  async command<T>(
    line: string,
    reach: Reach,
    run: () => Promise<T>,
    judge: (made: T & Effect) => Promise<void>,
  ): Promise<T & Effect> {
    const step = this.step++;
    await this.#save(this.state);
    await mkdir(this.#checkpoints, { recursive: true, mode: 0o700 });
    const file = join(this.#checkpoints, `${step}.json`);
    const checkpoint = await Checkpoint.take(this.workspace, file, this.#pack, reach, this.isOutput);
    this.state = { ...this.state, commands: [...this.state.commands, { step, line }] };
    const ended = await this.#whileRunning(() => run().finally(() => checkpoint.close(reach.ignores)));
    const touched = checkpoint.aftermath?.touched ?? [];
    for (const { path } of touched) this.#written.add(path);
    const made = { ...ended, ...(await checkpoint.effect()) };
    await judge(made);
    const { changes } = made;
    const note = { entered: changes.map(({ path }) => path), isIdle: !made.hasChanged };
    const commands = this.state.commands.map((it) => (it.step === step ? { ...it, ...note } : it));
    const gone = new Map(touched.flatMap(({ path, before, after }) => (after ? [] : [[path, before?.mode] as const])));
    const onTheWay = new Set(changes.flatMap(({ path }) => withFolders(path)));
    const folders = touched.filter((it) => !it.before && it.after?.kind === "folder" && onTheWay.has(it.path));
    await this.#enter(
      changes.map((it) => ({ ...entryOf(it, step, (folder) => gone.get(folder)), doubtful: true })),
      folders.map(({ path }) => join(this.root, path)),
      commands,
    );
    return made;
  }

  /** Runs the commands, which may rewrite patched files, as a formatter does. The patches can still be taken back. */
  async across<T>(run: () => Promise<T>): Promise<T> {
    const before = new Map<string, Buffer | undefined>();
    for (const { path } of this.state.entries) before.set(path, await contentOf(join(this.root, path)));
    return this.#whileRunning(async () => {
      try {
        return await run();
      } finally {
        for (const [path, old] of before) {
          const now = await contentOf(join(this.root, path));
          if (old && now && !old.equals(now))
            this.state = { ...this.state, entries: afterRewrite(this.state.entries, path, old, now) };
        }
      }
    });
  }

  /** What the steps from `step` on have changed, all in all. */
  async changesSince(step: number): Promise<Change[]> {
    const changes = new Map<string, Change>();
    for (const entry of this.state.entries.filter((it) => (it.step ?? 0) >= step)) {
      const { path, from } = entry;
      const first = changes.get(path) ?? {
        path,
        from,
        before: originalOf(entry),
        after: await contentOf(join(this.root, path)),
      };
      const modes = {
        before: first.modes?.before ?? entry.modes?.before,
        after: entry.modes?.after ?? first.modes?.after,
      };
      changes.set(path, { ...first, modes });
    }
    return [...changes.values()].filter(
      ({ before, after, modes }) => !areSame(before, after) || (after && modes?.before !== modes?.after),
    );
  }

  /** Keeps the patches for good. Returns what they have changed. */
  async keep(): Promise<Change[]> {
    const changes = await this.changesSince(0);
    await this.#close();
    return changes;
  }

  /**
   * Takes back the steps from `from` on: with `only`, just their patches, or just what else their commands did.
   * If a file cannot be written, the ledger stays for the next try.
   */
  async rollBack(from = 0, only?: "patches" | "the rest"): Promise<Rollback> {
    const { entries, commands, folders, running = false } = this.state;
    const { replaced } = this;
    const copiesBefore = replaced.count;
    const crash = this.lastSeen === undefined ? undefined : { lastSeen: this.lastSeen, wasRunning: running };
    const undo = new Undo(this.workspace, this.root, replaced, crash);
    const beyondRepair: string[] = [];
    const steps = new Set([...entries, ...commands].map(({ step = 0 }) => step).filter((step) => step >= from));
    for (const step of [...steps].sort((a, b) => b - a)) {
      const own = entries.filter((it) => (it.step ?? 0) === step);
      if (only !== "patches" && commands.some((it) => it.step === step && !it.settled)) {
        const checkpoint = await Checkpoint.load(this.workspace, join(this.#checkpoints, `${step}.json`), this.#pack);
        const aftermath = checkpoint.aftermath ?? (await checkpoint.compare());
        const entered = commands.find((it) => it.step === step)?.entered ?? [];
        await undo.aftermath(aftermath, this.#pack, new Set(entered), !checkpoint.aftermath);
        beyondRepair.push(...aftermath.beyondRepair);
      }
      if (only !== "the rest") await undo.entries(own);
      undo.closeFolders();
    }
    if (undo.failures.length > 0) throw undo.failures[0];
    // One in which someone has put a file since is not empty, and stays.
    for (const folder of folders) await rmdir(folder).catch(() => {});
    const isEarlier = ({ step = 0 }: { step?: number }): boolean => step < from;
    if (from === 0) await this.#close();
    else {
      const settled = commands.map((it) => (isEarlier(it) || only === "patches" ? it : { ...it, settled: true }));
      await this.#save({
        ...this.state,
        entries:
          only === "the rest" ? entries : entries.filter((it) => isEarlier(it) || undo.fates.get(it.path) === "kept"),
        commands: only ? settled : commands.filter(isEarlier),
      });
    }
    const named = (fate: string): string[] => [...undo.fates].flatMap(([path, it]) => (it === fate ? path : []));
    const copies = replaced.count > copiesBefore ? replaced.folder : undefined;
    return { restored: named("restored"), kept: named("kept"), beyondRepair, copies };
  }

  async #enter(entries: readonly Entry[], folders: readonly string[], commands = this.state.commands): Promise<void> {
    for (const { path } of entries) this.#written.add(path);
    await this.#save({
      ...this.state,
      entries: [...this.state.entries, ...entries],
      commands,
      folders: [...new Set([...folders, ...this.state.folders])].sort((a, b) => b.length - a.length),
    });
  }

  async #whileRunning<T>(run: () => Promise<T>): Promise<T> {
    await this.#save({ ...this.state, running: true });
    const heartbeat = setInterval(() => void utimes(this.file, new Date(), new Date()).catch(() => {}), HEARTBEAT_MS);
    try {
      return await run();
    } finally {
      clearInterval(heartbeat);
      await this.#save({ ...this.state, running: false });
    }
  }

  async #save(state: State): Promise<void> {
    await writePrivateFile(this.file, JSON.stringify(state)).catch((error: unknown) => {
      throw fileError(error, this.file, "written");
    });
    this.state = state;
  }

  async #close(): Promise<void> {
    if (!existsSync(this.file)) return;
    await rm(this.file, { force: true });
    await syncFolder(dirname(this.file));
    await rm(this.#checkpoints, { recursive: true, force: true });
    this.state = { ...this.state, entries: [], folders: [], commands: [] };
  }
}
