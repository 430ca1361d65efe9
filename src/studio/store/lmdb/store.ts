import { randomUUID } from "node:crypto";
import { chmod, open, rm } from "node:fs/promises";
import { join } from "node:path";
import { open as openLmdb } from "lmdb";
import { keyText } from "../../../protocol/key-text.ts";
import { syncFolder } from "../../../system/files/atomic-file.ts";
import { rename } from "../../../system/files/rename.ts";
import type {
  ActionChange,
  ActionKey,
  ListName,
  Presence,
  StoredAction,
  StoredCredential,
  StoredMachine,
  StoredReply,
} from "../records.ts";
import type { StoreUser } from "../store.ts";
import {
  MACHINE_KEY,
  type MachineChange,
  parseMachine,
  type SettingName,
  STORE_FILE,
  type Store,
  type Unwatch,
  Watchers,
} from "../store.ts";
import {
  actionPages,
  deleteAction,
  insertAction,
  listPages,
  readAction,
  readReplies,
  readRequest,
  writeChange,
} from "./actions.ts";
import { Presences } from "./presences.ts";
import { noteRevoked } from "./revocations.ts";
import { openTables, type Tables } from "./tables.ts";

const READER_CHECK_MS = 60_000;
const TOOL_CHECK_MS = 1000;

type PageCounts = Record<"pageSize" | "treeBranchPageCount" | "treeLeafPageCount" | "overflowPages", number>;

/** The embedded store: one file, served by one studio. */
export class LmdbStore implements Store {
  readonly shared = false;
  private readonly present: Presences;
  private readonly actionWatchers = new Watchers<ActionChange | undefined>();
  private readonly sessionWatchers = new Watchers();
  private readonly allWatchers = new Watchers<StoredAction | undefined>();
  // A backup that was killed leaves a reader behind, which would keep freed space from being used again.
  private readonly readerCheck = setInterval(() => this.tables.root.readerCheck(), READER_CHECK_MS).unref();

  private readonly toolCheck = setInterval(() => this.noticeTools(), TOOL_CHECK_MS).unref();
  private lastToolWrite: string | undefined;

  static open(dataDir: string, user: StoreUser): LmdbStore {
    return new LmdbStore(openTables(dataDir, user), user);
  }

  private constructor(
    private readonly tables: Tables,
    private readonly user: StoreUser,
  ) {
    this.present = new Presences(tables);
  }

  async createAction(action: StoredAction, request: Uint8Array): Promise<StoredAction> {
    const existing = await this.tables.commits.add(() => {
      const found = readAction(this.tables, action);
      if (found === undefined) insertAction(this.tables, action, request);
      this.markIfTool();
      return found;
    });
    if (existing) return existing;
    this.sessionWatchers.wake(action.session);
    this.allWatchers.wakeAll(action);
    return action;
  }

  async updateAction(
    key: ActionKey,
    change: (action: StoredAction) => ActionChange | undefined,
  ): Promise<StoredAction | undefined> {
    const { before, changed } = await this.tables.commits.add(() => {
      const before = readAction(this.tables, key);
      const changed = before && change(before);
      if (changed) writeChange(this.tables, before, changed);
      if (changed) this.markIfTool();
      return { before, changed };
    });
    if (!changed) return before;
    this.actionWatchers.wake(keyText(key), changed);
    if (before?.held && !changed.action.held) this.sessionWatchers.wake(key.session);
    this.allWatchers.wakeAll(changed.action);
    return changed.action;
  }

  removeAction(action: StoredAction): Promise<void> {
    return this.tables.commits.add(() => deleteAction(this.tables, action));
  }

  async action(key: ActionKey): Promise<StoredAction | undefined> {
    return readAction(this.tables, key);
  }

  async request(action: StoredAction): Promise<Uint8Array | undefined> {
    return readRequest(this.tables, action);
  }

  async replies(action: StoredAction, from: number, maxBytes: number): Promise<StoredReply[]> {
    return readReplies(this.tables, action, from, maxBytes);
  }

  list(name: ListName, session?: string): AsyncIterable<StoredAction[]> {
    return listPages(this.tables, name, session);
  }

  actions(order: "oldest" | "newest", after?: string): AsyncIterable<StoredAction[]> {
    return actionPages(this.tables, order, after);
  }

  async usedBytes(): Promise<number> {
    const { actions, positions, lists, parts } = this.tables;
    return [actions, positions, lists, parts]
      .map((table) => table.getStats() as PageCounts)
      .reduce((sum, it) => sum + it.pageSize * (it.treeBranchPageCount + it.treeLeafPageCount + it.overflowPages), 0);
  }

  watchAction(key: ActionKey, watcher: (change?: ActionChange) => void): Unwatch {
    return this.actionWatchers.add(keyText(key), watcher);
  }

  watchAll(watcher: (action?: StoredAction) => void): Unwatch {
    return this.allWatchers.add("", watcher);
  }

  async updatePresence(
    session: string,
    change: (presence?: Presence) => Presence | undefined,
  ): Promise<Presence | undefined> {
    const before = this.present.bySession.get(session);
    const changed = change(before);
    if (changed === undefined) return before;
    this.present.set(session, changed);
    this.sessionWatchers.wake(session);
    this.allWatchers.wakeAll(undefined);
    return changed;
  }

  async removePresence(session: string): Promise<void> {
    this.present.set(session, undefined);
  }

  async presence(session: string): Promise<Presence | undefined> {
    return this.present.bySession.get(session);
  }

  async presences(): Promise<Presence[]> {
    return [...this.present.bySession.values()];
  }

  watchSession(session: string, watcher: () => void): Unwatch {
    return this.sessionWatchers.add(session, watcher);
  }

  updateMachine(session: string, change: MachineChange): Promise<StoredMachine | undefined> {
    const { commits, settings } = this.tables;
    return commits.add(() => {
      const before = parseMachine(settings.get(MACHINE_KEY + session));
      const changed = change(before);
      if (changed === null) settings.removeSync(MACHINE_KEY + session);
      else if (changed) settings.putSync(MACHINE_KEY + session, JSON.stringify(changed));
      return changed === null ? undefined : (changed ?? before);
    });
  }

  async machine(session: string): Promise<StoredMachine | undefined> {
    return parseMachine(this.tables.settings.get(MACHINE_KEY + session));
  }

  async machines(): Promise<StoredMachine[]> {
    const rows = [...this.tables.settings.getRange()].filter(({ key }) => key.startsWith(MACHINE_KEY));
    return rows.flatMap(({ value }) => parseMachine(value) ?? []);
  }

  async addCredential(credential: StoredCredential): Promise<void> {
    await this.tables.commits.add(() => this.tables.credentials.putSync(credential.id, credential));
  }

  async updateCredential(id: string, change: (credential: StoredCredential) => StoredCredential): Promise<void> {
    const { commits, credentials } = this.tables;
    await commits.add(() => {
      const before = credentials.get(id);
      if (before) credentials.putSync(id, change(before));
    });
  }

  async removeCredential(id: string): Promise<boolean> {
    const removed = await this.tables.commits.add(() => this.tables.credentials.removeSync(id));
    if (removed) noteRevoked(this.tables.revocationsFile, [id]);
    return removed;
  }

  async credential(id: string): Promise<StoredCredential | undefined> {
    return this.tables.credentials.get(id);
  }

  async credentials(): Promise<StoredCredential[]> {
    return [...this.tables.credentials.getRange().map(({ value }) => value)];
  }

  updateSetting(name: SettingName, change: (value?: string) => string | undefined): Promise<string | undefined> {
    return this.tables.commits.add(() => {
      const before = this.tables.settings.get(name);
      const changed = change(before);
      if (changed !== undefined) this.tables.settings.putSync(name, changed);
      return changed ?? before;
    });
  }

  async backup(folder: string): Promise<void> {
    // A copy that was broken off must not pass for a store.
    const draft = join(folder, "unfinished");
    await this.tables.root.backup(draft, true);
    await chmod(draft, 0o600);
    const marked = openLmdb({ path: draft, noSubdir: true });
    marked.openDB("settings", { encoding: "string" }).putSync("backup", new Date().toISOString());
    await marked.close();
    await rm(`${draft}-lock`);
    const copy = await open(draft, "r+");
    await copy.sync().finally(() => copy.close());
    await rename(draft, join(folder, STORE_FILE));
    await syncFolder(folder);
  }

  async close(): Promise<void> {
    clearInterval(this.readerCheck);
    clearInterval(this.toolCheck);
    await this.present.close();
    await this.tables.commits.settled();
    await this.tables.root.close();
  }

  /** Another process, such as `koksmat studio revoke`, cannot wake the studio's watchers. */
  private markIfTool(): void {
    if (this.user === "tool") this.tables.settings.putSync("tool-write", randomUUID());
  }

  private noticeTools(): void {
    const write = this.tables.settings.get("tool-write");
    if (write === this.lastToolWrite) return;
    this.lastToolWrite = write;
    this.actionWatchers.wakeAll(undefined);
    this.sessionWatchers.wakeAll();
  }
}
