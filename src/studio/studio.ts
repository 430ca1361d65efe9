import type { StudioHealth } from "../protocol/health.ts";
import type { Log } from "../system/log.ts";
import { Authenticator } from "./access/authenticator.ts";
import { Credentials } from "./access/credentials.ts";
import { LastUse } from "./access/last-use.ts";
import type { IssuerSettings } from "./access/outside-issuer.ts";
import type { AddressSettings } from "./address.ts";
import { Parts } from "./http/parts.ts";
import { settleRestored } from "./queue/abandoned.ts";
import { Batches } from "./queue/batches.ts";
import { Followers } from "./queue/follow.ts";
import { Polls } from "./queue/polls.ts";
import { Queue, type QueueSettings } from "./queue/queue.ts";
import type { RetentionSettings } from "./queue/retention.ts";
import { Mailboxes } from "./relay/mailboxes.ts";
import { Relay } from "./relay/relay.ts";
import { Scheduler } from "./schedule/scheduler.ts";
import type { Store } from "./store/store.ts";

export interface StudioSettings extends QueueSettings, RetentionSettings, AddressSettings {
  /** How long a token lives that an agent got for its client credentials. */
  tokenLifetime: number;
  /** How long a machine may be offline before the studio gives up on the actions that it has. */
  offlineExpiry: number;
  issuer?: IssuerSettings;
  /** The web apps that may call the API with a bearer token. */
  allowOrigin?: string[];
  consoleDir: string;
}

/** The parts that the routes work with. */
export interface Studio {
  settings: StudioSettings;
  /** Where others reach it. */
  url: string;
  log: Log;
  health: StudioHealth;
  store: Store;
  queue: Queue;
  polls: Polls;
  batches: Batches;
  scheduler: Scheduler;
  followers: Followers;
  relay: Relay;
  parts: Parts;
  mailboxes: Mailboxes;
  credentials: Credentials;
  authenticator: Authenticator;
  lastUse: LastUse;
}

export async function createStudio(store: Store, settings: StudioSettings, log: Log): Promise<Omit<Studio, "url">> {
  await settleRestored(store);
  const relay = new Relay(store.bus);
  const queue = new Queue(store, settings);
  const credentials = await Credentials.open(store);
  const { issuer, retention } = settings;
  const outside =
    issuer && (await import("./access/outside.ts")).createOutside(issuer, { store, credentials, log }, retention);
  return {
    settings,
    log,
    health: { requests: 0, refused: 0, failed: 0 },
    store,
    queue,
    polls: new Polls(store, queue, settings.queueExpiry),
    batches: new Batches(store, queue, relay),
    scheduler: new Scheduler(store, queue, settings.queueExpiry, log),
    followers: new Followers(store),
    relay,
    parts: new Parts(relay),
    mailboxes: new Mailboxes({ relay, store }),
    credentials,
    authenticator: new Authenticator(credentials, outside),
    lastUse: new LastUse(store),
  };
}
