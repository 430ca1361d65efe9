import type { ActionRecord, Credential, Identity } from "../../protocol/api.ts";
import { isUrgent } from "../../protocol/catalogue.ts";
import type { Machine, Progress, Withdrawal } from "../../protocol/extended.ts";
import type { Reply } from "../../protocol/reply.ts";
import type { JsonObject } from "../../protocol/request.ts";
import { withEnvMasked } from "../../system/secrets/request-env.ts";

/** The version of these records and of their layout in a store. A store refuses data of a newer one. */
export const STORE_FORMAT = 1;

export interface ActionKey {
  session: string;
  id: string;
}

export interface StoredAction extends ActionKey {
  /** Lower-case letters and digits that sort in order of submission. No two actions ever share one. */
  position: string;
  name: string;
  summary: string;
  /** The summary is not the whole, so the request is kept whatever its size. */
  summaryCut?: boolean;
  description?: string;
  envNames?: string[];
  folder?: string;
  sender: string;
  digest: string;
  replyTo?: string;
  dependencies: string[];
  /** The action that a `cancel` or a `review` names. */
  target?: string;
  /** The proposal that a `review` names, or for which any other action waits. */
  proposal?: string;
  modelWait?: ActionRecord["waiting_for_model"];
  transient?: boolean;
  submittedAt: number;
  /** After this it is no longer handed out for the first time. */
  expiresAt: number;
  timeoutMs?: number;
  requestBytes: number;
  /** Its `env` holds a secret, which the store masks when the action ends. */
  secretEnv?: boolean;
  /** Set once, before the action leaves the studio. */
  journal?: string;
  /** The poll that got it, or last asked about it. Only that term may start it. Absent where the agent does not say. */
  grant?: Progress;
  acknowledged?: boolean;
  /** The agent has said that it started. */
  started?: boolean;
  /** It has left the studio, and must not start any more. */
  withdrawn?: Withdrawal;
  /** The studio ended it after it had left, so no agent that holds the session now knows how it ended. */
  lost?: boolean;
  /** The studio cancelled it on the agent, because this dependency will never get there. */
  lostDependency?: string;
  /** Its agent was asked to cancel it for that reason. */
  senderRevoked?: true;
  /** It is not handed out: its turn in a rollout has not come, or its pool has taken it back. An ending keeps this. */
  held?: boolean;
  /** The id of the rollout that it was held for. */
  rollout?: string;
  /** A pool sent it here: the order's position, and the turn and time at which it was last let go or held. */
  placed?: { order: string; turn: number; at: number };
  /** Of an order under the session POOL. */
  pool?: PoolState;
  /** How many are stored. */
  replies: number;
  outputBytes: number;
  startedAt?: number;
  withdrawnAt?: number;
  finishedAt?: number;
  final?: ActionRecord["final"];
}

/** The sessions of orders, which are the studio's own work. No machine can have such a name. */
export const [POOL, ROLLOUTS] = [".", ".."];

export function isOrder({ session }: ActionKey): boolean {
  return session === POOL || session === ROLLOUTS;
}

interface PoolState {
  selector: string;
  /** What its sender's token reaches. */
  scope: Pick<Identity, "session" | "machines">;
  /** Of its steps. The first is the order's own. */
  ids: string[];
  signed?: boolean;
  live?: boolean;
  /** Counts the choices. */
  turn: number;
  /** The machine of the present choice. */
  session?: string;
  chosenAt?: number;
  /** The machines that did not take it, the latest last. */
  tried: string[];
}
export type PoolOrder = StoredAction & { pool: PoolState };

export interface StoredReply extends Reply {
  /** The bytes of output before this reply. */
  offset: number;
}

export interface ActionChange {
  action: StoredAction;
  /** New replies, which end at `action.replies`. */
  replies?: StoredReply[];
  dropRequest?: boolean;
}

export const LIST_NAMES = ["queue", "taken", "urgent", "dependent", "transient"] as const;
export type ListName = (typeof LIST_NAMES)[number];

/** Which lists an action is on follows from its record alone, so that no store has to change two things at once. */
export function isListed(list: ListName, action: StoredAction): boolean {
  switch (list) {
    case "queue":
      return !action.final && !action.acknowledged;
    case "taken":
      return !action.final && action.acknowledged === true;
    case "urgent":
      return isListed("queue", action) && isUrgent(action.name);
    case "dependent":
      return !action.final && action.dependencies.length > 0;
    case "transient":
      return action.final !== undefined && action.transient === true;
  }
}

/** Who holds a session. */
export interface Presence {
  session: string;
  journal: string;
  boot: string;
  machine?: Machine;
  progress?: Progress;
  /** Names the poll that may be held open. Any other must end. */
  poll?: string;
  /** Counts the holder's polls. */
  polls: number;
  /** The holder closed its connection or said goodbye, and has not polled since. */
  left?: boolean;
  lastSeen: number;
  onlineUntil: number;
  conflict?: { host: string; at: number };
}

/** What operators have decided about a machine. Its agent has no say in this. */
export interface StoredMachine {
  session: string;
  /** Fixed at its enrolment. */
  labels?: Record<string, string>;
  /** When it first got fixed labels. Earlier runs under this name may be those of another machine. */
  labelledAt?: number;
  paused?: boolean;
  /** When it lost its last credential. */
  revokedAt?: number;
  /** It enrolled itself. `proof` is the digest of a secret of that agent, by which a repeat of its request is known. */
  joined?: { at: number; credential?: string; proof: string; forgetAfter: number };
}

/** It holds no secret: those are derived from the signing key. */
export interface StoredCredential extends Omit<Credential, "own" | "current"> {
  /** Names the one credential that a studio keeps for a purpose of its own, from start to start. */
  purpose?: string;
  /** Of an invitation or a join token: who made it through the API. It ends when that person is revoked. */
  madeBy?: string;
  /** The digest of the key that must come with this browser's cookie. */
  browserKey?: string;
  /** Of an invitation: how long the sign-in lasts that it gives. */
  signInLife?: number;
  /** Of a join token: for how long its machines may be offline. */
  forgetAfter?: number;
  /** Of a machine that signs in at the outside issuer: the digest of its tokens' `sub`. */
  subject?: string;
  /** Of a browser that signed in at the outside issuer. */
  vouched?: Vouched;
}

export interface Vouched {
  issuer: string;
  /** The refresh token, encrypted with a key that only the browser has. */
  sealed: string;
  /** The end of the issuer's latest token. */
  until: number;
  renewAt: number;
  /** Marks the one renewal that is under way. */
  renewer?: string;
}

/** An agent needs the secrets in a request's `env`, and the history does not. So they go in the change that ends the action. */
export function endsNeedForSecrets(before: StoredAction | undefined, { action, dropRequest }: ActionChange): boolean {
  return Boolean(action.secretEnv && action.final && !before?.final && !dropRequest);
}

export function withoutSecrets(request: Uint8Array): Uint8Array {
  return Buffer.from(JSON.stringify(withEnvMasked(JSON.parse(new TextDecoder().decode(request)) as JsonObject)));
}
