import { SetupError } from "../../../protocol/errors.ts";
import { keyText } from "../../../protocol/key-text.ts";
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
  type Bus,
  MACHINE_KEY,
  type MachineChange,
  parseMachine,
  type SettingName,
  type Store,
  StoreError,
  type Unwatch,
  Watchers,
} from "../store.ts";
import { ActionIndex } from "./action-index.ts";
import { Actions } from "./actions.ts";
import { natsAddress } from "./address.ts";
import { Blobs } from "./blobs.ts";
import { natsBus } from "./bus.ts";
import { Connection } from "./connection.ts";
import { ReplicatedLog } from "./log.ts";
import { Readers } from "./readers.ts";
import { State } from "./state.ts";
import { requireSyncedWrites } from "./sync-check.ts";
import { dropSurplus, MAX_ACTIONS, repeat } from "./upkeep.ts";

const HEARTBEAT_MS = 1000;
const CHECKPOINT_CHECK_MS = 5000;
const CHECKPOINT_GRACE_MS = 15_000;
const SWEEP_MS = 60_000;
/** How long a replica that is cut off from NATS may still honour a credential that was revoked meanwhile. */
const CREDENTIAL_TRUST_MS = 3000;

/** What this replica keeps in memory, and who waits for it to change. */
class Memory {
  readonly index = new ActionIndex();
  readonly actionWatchers = new Watchers<ActionChange | undefined>();
  readonly sessionWatchers = new Watchers();
  readonly allWatchers = new Watchers<StoredAction | undefined>();
  readonly state = new State({
    action: (key, before, after) => {
      this.index.note(before, after);
      this.actionWatchers.wake(key, after && { action: after.action });
      if (!after) return;
      if (!before || (before.action.held && !after.action.held)) this.sessionWatchers.wake(after.action.session);
      this.allWatchers.wakeAll(after.action);
    },
    presence: (session) => {
      this.sessionWatchers.wake(session);
      this.allWatchers.wakeAll(undefined);
    },
  });
}

/** The replicated store: a log of records that every replica applies, and a stream of the bytes that they name. */
export class NatsStore implements Store {
  readonly shared = true;
  readonly bus: Bus;
  private readonly stored: Actions;
  private readonly readers: Readers;
  private readonly closing = new AbortController();

  static async open(
    urls: string,
    credsFile: string | undefined,
    user: StoreUser,
    skipSyncCheck = false,
  ): Promise<NatsStore> {
    const address = natsAddress(urls, credsFile);
    const connection = await Connection.open(address);
    try {
      if (!connection.nats.info?.jetstream) throw new SetupError("NATS runs without JetStream: start it with -js.");
      if (user === "server" && !skipSyncCheck) await requireSyncedWrites(connection, address.tls === undefined);
      const memory = new Memory();
      const log = await ReplicatedLog.open(connection, memory.state);
      return new NatsStore(connection, log, await Blobs.open(connection), memory, user);
    } catch (error) {
      await connection.close();
      if (!(error instanceof StoreError)) throw error;
      throw new StoreError(
        `The store cannot be opened (${error.message}): check that JetStream has space, that this user may use it, and that a cluster has three nodes.`,
      );
    }
  }

  private constructor(
    private readonly connection: Connection,
    private readonly log: ReplicatedLog,
    blobs: Blobs,
    private readonly memory: Memory,
    user: StoreUser,
  ) {
    this.stored = new Actions(log, memory.state, blobs);
    this.bus = natsBus(connection.nats);
    this.readers = new Readers(connection.nats);
    if (user === "tool") return;
    const { signal } = this.closing;
    // Nothing else would show that the last announcement was lost.
    void repeat(HEARTBEAT_MS, signal, async () => log.isSyncedWithin(HEARTBEAT_MS / 2) || log.sync());
    void repeat(HEARTBEAT_MS, signal, async () => this.readers.announce());
    void repeat(CHECKPOINT_CHECK_MS, signal, () => log.checkpointIfDue(CHECKPOINT_GRACE_MS));
    void repeat(CHECKPOINT_CHECK_MS, signal, () => dropSurplus(this, () => memory.index.size - MAX_ACTIONS));
    void repeat(SWEEP_MS, signal, () => blobs.sweep(async (owner) => (await this.current()).index.has(owner)));
  }

  createAction(action: StoredAction, request: Uint8Array): Promise<StoredAction> {
    return this.stored.create(action, request);
  }

  updateAction(
    key: ActionKey,
    change: (action: StoredAction) => ActionChange | undefined,
  ): Promise<StoredAction | undefined> {
    return this.stored.update(key, change);
  }

  async removeAction(action: StoredAction): Promise<void> {
    if (!this.readers.isReadElsewhere(action)) await this.stored.remove(action);
  }

  async action(key: ActionKey): Promise<StoredAction | undefined> {
    return (await this.current()).state.get("action", keyText(key))?.action;
  }

  request(action: StoredAction): Promise<Uint8Array | undefined> {
    return this.stored.request(action);
  }

  replies(action: StoredAction, from: number, maxBytes: number): Promise<StoredReply[]> {
    return this.stored.replies(action, from, maxBytes);
  }

  async *list(name: ListName, session?: string): AsyncIterable<StoredAction[]> {
    yield* (await this.current()).index.list(name, session);
  }

  async *actions(order: "oldest" | "newest", after?: string): AsyncIterable<StoredAction[]> {
    yield* (await this.current()).index.pages(order, after);
  }

  async usedBytes(): Promise<number> {
    return (await this.current()).index.bytes;
  }

  watchAction(key: ActionKey, watcher: (change?: ActionChange) => void): Unwatch {
    const endings = [this.memory.actionWatchers.add(keyText(key), watcher), this.readers.add(key)];
    return () => {
      for (const end of endings) end();
    };
  }

  watchAll(watcher: (action?: StoredAction) => void): Unwatch {
    return this.memory.allWatchers.add("", watcher);
  }

  updatePresence(
    session: string,
    change: (presence?: Presence) => Presence | undefined,
  ): Promise<Presence | undefined> {
    return this.log.update("presence", session, change);
  }

  async removePresence(session: string): Promise<void> {
    await this.log.update("presence", session, (presence) => presence && null);
  }

  async presence(session: string): Promise<Presence | undefined> {
    return (await this.current()).state.get("presence", session);
  }

  async presences(): Promise<Presence[]> {
    return (await this.current()).state.all("presence");
  }

  watchSession(session: string, watcher: () => void): Unwatch {
    return this.memory.sessionWatchers.add(session, watcher);
  }

  async updateMachine(session: string, change: MachineChange): Promise<StoredMachine | undefined> {
    const after = await this.log.update("setting", MACHINE_KEY + session, (text) => {
      const changed = change(parseMachine(text));
      return changed && JSON.stringify(changed);
    });
    return parseMachine(after);
  }

  async machine(session: string): Promise<StoredMachine | undefined> {
    return parseMachine((await this.current()).state.get("setting", MACHINE_KEY + session));
  }

  async machines(): Promise<StoredMachine[]> {
    const { state } = await this.current();
    const keys = state.keys("setting").filter((key) => key.startsWith(MACHINE_KEY));
    return keys.flatMap((key) => parseMachine(state.get("setting", key)) ?? []);
  }

  async addCredential(credential: StoredCredential): Promise<void> {
    await this.log.update("credential", credential.id, () => credential);
  }

  async updateCredential(id: string, change: (credential: StoredCredential) => StoredCredential): Promise<void> {
    await this.log.update("credential", id, (credential) => credential && change(credential));
  }

  async removeCredential(id: string): Promise<boolean> {
    let wasThere = false;
    await this.log.update("credential", id, (credential) => {
      wasThere = credential !== undefined;
      return credential && null;
    });
    return wasThere;
  }

  async credential(id: string): Promise<StoredCredential | undefined> {
    const known = this.log.isSyncedWithin(CREDENTIAL_TRUST_MS) ? this.memory.state.get("credential", id) : undefined;
    return known ?? (await this.current()).state.get("credential", id);
  }

  async credentials(): Promise<StoredCredential[]> {
    return (await this.current()).state.all("credential");
  }

  updateSetting(name: SettingName, change: (value?: string) => string | undefined): Promise<string | undefined> {
    return this.log.update("setting", name, change);
  }

  async backup(): Promise<void> {
    throw new SetupError(
      'NATS makes its own backups: run "nats stream backup" for KOKSMAT_LOG, then for KOKSMAT_DATA.',
    );
  }

  close(): Promise<void> {
    this.closing.abort();
    return this.connection.close();
  }

  private async current(): Promise<Memory> {
    await this.log.sync();
    return this.memory;
  }
}
