import type {
  ActionChange,
  ActionKey,
  ListName,
  Presence,
  StoredAction,
  StoredCredential,
  StoredMachine,
  StoredReply,
} from "./records.ts";

/** A `server` serves the store. A `tool` only manages credentials or copies it, and may run beside a server. */
export type StoreUser = "server" | "tool";

export type Unwatch = () => void;

/** Carries frames to the other replicas, at most once. */
export interface Bus {
  publish(topic: string, frame: Uint8Array): void;
  subscribe(topic: string, listener: (frame: Uint8Array) => void): Unwatch;
}

/**
 * All that a studio keeps, and all that its replicas share.
 *
 * A write is durable when it resolves, presence apart, and every later read sees it, on any replica. Each is atomic
 * for one action, session or credential, and never across two. A `change` function is a compare-and-set: it gets the
 * current value, has no side effects, may be called again, and gives undefined to leave the value alone.
 * A watcher is called after each such write that starts once it is set, and perhaps at other times too.
 */
export interface Store {
  /** Other studios serve the same data, so nothing may wait in this one's memory. */
  readonly shared: boolean;
  readonly bus?: Bus;

  /** Gives the action that has this key afterwards: the given one, or the one that was there. Wakes `watchSession`. */
  createAction(action: StoredAction, request: Uint8Array): Promise<StoredAction>;
  /** Gives the action as it is afterwards. Wakes `watchAction`, and `watchSession` if it is no longer `held`. */
  updateAction(
    key: ActionKey,
    change: (action: StoredAction) => ActionChange | undefined,
  ): Promise<StoredAction | undefined>;
  /** With its request and its replies. */
  removeAction(action: StoredAction): Promise<void>;
  action(key: ActionKey): Promise<StoredAction | undefined>;
  request(action: StoredAction): Promise<Uint8Array | undefined>;
  /** From the `seq` `from` and below `action.replies`: at least one if there is any, and no more once past `maxBytes`. */
  replies(action: StoredAction, from: number, maxBytes: number): Promise<StoredReply[]>;
  /** The actions for which `isListed` holds, in pages; within a session, oldest first. */
  list(name: ListName, session?: string): AsyncIterable<StoredAction[]>;
  /** Every action by its position, in pages, starting past the position `after`. */
  actions(order: "oldest" | "newest", after?: string): AsyncIterable<StoredAction[]>;
  /** About how much the actions take. It falls when one is removed. */
  usedBytes(): Promise<number>;
  /** A store that has the change at hand passes it on, which saves reading it back. */
  watchAction(key: ActionKey, watcher: (change?: ActionChange) => void): Unwatch;
  /** Called with each action that is written, and with nothing for each presence. */
  watchAll(watcher: (action?: StoredAction) => void): Unwatch;

  /** Gives the presence as it is afterwards. Wakes `watchSession`. It is called for every poll, so it must be cheap. */
  updatePresence(session: string, change: (presence?: Presence) => Presence | undefined): Promise<Presence | undefined>;
  removePresence(session: string): Promise<void>;
  presence(session: string): Promise<Presence | undefined>;
  presences(): Promise<Presence[]>;
  watchSession(session: string, watcher: () => void): Unwatch;

  /** Gives the record as it is afterwards. A `change` that gives null removes it. */
  updateMachine(session: string, change: MachineChange): Promise<StoredMachine | undefined>;
  machine(session: string): Promise<StoredMachine | undefined>;
  machines(): Promise<StoredMachine[]>;

  addCredential(credential: StoredCredential): Promise<void>;
  /** Leaves one that has been removed alone. */
  updateCredential(id: string, change: (credential: StoredCredential) => StoredCredential): Promise<void>;
  /** True for the one caller that removed it. */
  removeCredential(id: string): Promise<boolean>;
  /** It is called for every request, so it must be cheap. A removal elsewhere may take a moment to show. */
  credential(id: string): Promise<StoredCredential | undefined>;
  credentials(): Promise<StoredCredential[]>;

  /** Gives the value as it is afterwards. */
  updateSetting(name: SettingName, change: (value?: string) => string | undefined): Promise<string | undefined>;

  /** Writes a consistent copy, with the setting `backup`, into an empty folder. Throws a `SetupError` where that is another program's job. */
  backup(folder: string): Promise<void>;
  close(): Promise<void>;
}

export type MachineChange = (machine?: StoredMachine) => StoredMachine | null | undefined;

/** Both stores keep a machine's record as JSON among the settings, under this and its name. */
export const MACHINE_KEY = "machine ";

export function parseMachine(text: string | undefined): StoredMachine | undefined {
  return text === undefined ? undefined : (JSON.parse(text) as StoredMachine);
}

export type SettingName = "signing-key" | "url" | "backup" | `own-agent-${string}`;

/** The embedded store's file in the data folder. */
export const STORE_FILE = "studio.mdb";

/** The store is full or away, and the same request may succeed later. In a shared store, a write may have happened. */
export class StoreError extends Error {}

/** LMDB tells processes apart by their ids, and one in another container that has the store open has ours. */
export class SamePidError extends Error {}

/** This process's watchers, by topic. */
export class Watchers<Event = void> {
  private readonly topics = new Map<string, Set<(event: Event) => void>>();

  add(topic: string, watcher: (event: Event) => void): Unwatch {
    const watchers = this.topics.get(topic) ?? new Set();
    this.topics.set(topic, watchers.add(watcher));
    return () => {
      if (watchers.delete(watcher) && watchers.size === 0) this.topics.delete(topic);
    };
  }

  wakeAll(event: Event): void {
    for (const topic of this.topics.keys()) this.wake(topic, event);
  }

  wake(topic: string, event: Event): void {
    for (const watcher of this.topics.get(topic) ?? []) watcher(event);
  }
}
