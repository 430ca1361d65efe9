import type { ReviewDecision } from "../protocol/actions/control.ts";
import type {
  ActionDetail,
  ActionRecord,
  Credential,
  CredentialList,
  Enrolment,
  HistoryPage,
  HistoryQuery,
  RunKey,
  Session,
  SessionList,
} from "../protocol/api.ts";
import type { ActionRequest } from "../protocol/catalogue.ts";
import type { Seal } from "../protocol/channel/line.ts";
import { Link } from "../protocol/channel/link.ts";
import { ActionError, messageOf, SetupError } from "../protocol/errors.ts";
import { decodeFrames, FRAMES_TYPE } from "../protocol/frames.ts";
import type { Http } from "../protocol/http.ts";
import { MAX_REQUEST_BYTES, MiB } from "../protocol/limits.ts";
import type { Reply } from "../protocol/reply.ts";
import type { JsonObject } from "../protocol/request.ts";
import { apiRoutes } from "../protocol/routes.ts";
import type { Labels } from "../protocol/selector.ts";
import type { Invitation, InviteRequest, JoinToken, JoinTokenRequest } from "../protocol/team.ts";
import type { FieldNames } from "../protocol/wording.ts";
import { Connection, type ConnectionOptions } from "./connection.ts";
import { Delays } from "./delays.ts";
import { Events, OLD_STUDIO } from "./events.ts";
import { InDoubtError, leftBehind } from "./left-behind.ts";
import { newId } from "./new-id.ts";

/** For so long an answer may keep a connection of its own, of which a browser has six. */
const QUICK_ANSWER_MS = 1000;
const WITHDRAW_MS = 3000;

export interface ClientOptions extends ConnectionOptions {
  /** Gives the `signature` of a request. One that `isHeld` for a rollout may wait long before its agent sees it. */
  sign?(request: JsonObject, session: string, isHeld?: boolean): Promise<string>;
  /** With `sign`: makes the key that seals a run's live input. */
  newSeal?(): Seal;
  /** What its user calls the fields that the message of a failed run may name. */
  fieldNames?: FieldNames;
}

/** An action of the catalogue, with its fields checked, or JSON from elsewhere, which the agent checks. */
export type Request<Given> = Given & (Given extends { action: ActionRequest["action"] } ? ActionRequest : JsonObject);

export interface Sending {
  /** Holds the action until its turn in the rollout with this id. */
  rollout?: string;
  signal?: AbortSignal;
}

export interface Following {
  /** The first `seq`. */
  from?: number;
  /** Skip to about this many bytes before the end, at first and whenever the reader falls behind. */
  tail?: number;
  signal?: AbortSignal;
}

/** A person's side of the bundled studio. */
export class Client {
  /** Whether any action may have left. */
  hasSubmitted = false;
  readonly connection: Connection;
  /** Carries the channels of all its runs. It connects only while there are some. */
  readonly link: Link;
  private readonly events: Events;
  private readonly delays: Delays | undefined;

  constructor(
    http: Http,
    readonly options: ClientOptions = {},
  ) {
    this.connection = new Connection(http, options);
    this.link = new Link({ side: "client", http });
    this.events = new Events(this.connection);
    this.delays = options.notify && new Delays(this.events, options.notify);
  }

  async sessions(signal?: AbortSignal): Promise<Session[]> {
    const { sessions, version } = await this.connection.json<SessionList>({
      method: "GET",
      path: apiRoutes.sessions,
      signal,
    });
    // Said here, before anything is sent whose output could not be followed.
    if (version === undefined) throw new SetupError(OLD_STUDIO);
    return sessions;
  }

  action(session: string, id: string, signal?: AbortSignal): Promise<ActionDetail> {
    return this.connection.json({ method: "GET", path: apiRoutes.action(session, id), signal });
  }

  /** A request with no `id` gets one here, which is what makes it safe to send again. One that `existed` does not run again. */
  async submit<const Given extends JsonObject>(
    session: string,
    request: Request<Given>,
    { rollout, signal }: Sending = {},
  ): Promise<{ record: ActionRecord; existed: boolean }> {
    const named = { ...request, id: request.id ?? request.reply_to ?? newId() };
    const signature = await this.options.sign?.(named, session, rollout !== undefined);
    const path = rollout ? apiRoutes.hold(session, rollout) : apiRoutes.submit(session);
    const { value, existed } = await this.create<ActionRecord>(path, { ...named, signature }, signal);
    return { record: value, existed };
  }

  /** Posts something that has an id, through outages. Throws an `InDoubtError` if the studio may have it. */
  async create<T>(path: string, json: object, signal?: AbortSignal): Promise<{ value: T; existed: boolean }> {
    const body = new TextEncoder().encode(JSON.stringify(json));
    if (body.length > MAX_REQUEST_BYTES) {
      throw new SetupError(`The action is over the limit of ${MAX_REQUEST_BYTES / MiB} MiB: send it in parts.`);
    }
    let attempts = 0;
    this.hasSubmitted = true;
    try {
      const { value, status } = await this.connection.persist(() => {
        attempts += 1;
        return this.connection.once<T>({ method: "POST", path, body, signal });
      }, signal);
      return { value, existed: status === 200 && attempts === 1 };
    } catch (error) {
      throw attempts > 1 && !signal?.aborted ? new InDoubtError(messageOf(error), { cause: error }) : error;
    }
  }

  /** Each reply once and in order; the last is the final one. The studio is read no faster than these are taken. */
  async *follow(session: string, id: string, following?: Following): AsyncGenerator<Reply, void> {
    for await (const replies of this.followInBatches(session, id, following)) yield* replies;
  }

  async *followInBatches(
    session: string,
    id: string,
    { from = 0, tail, signal }: Following = {},
  ): AsyncGenerator<Reply[], void> {
    const stopExplaining = this.delays?.watch({ session, id });
    try {
      for await (const events of this.events.watch({ kind: "replies", session, id, from, tail }, signal)) {
        yield events.flatMap(({ header: { reply }, payload }) => (reply ? { header: reply, payload } : []));
      }
    } finally {
      stopExplaining?.();
    }
  }

  /** The run's record now and after each change, until it has ended. */
  async *watchRun(session: string, id: string, signal?: AbortSignal): AsyncGenerator<ActionRecord, void> {
    for await (const { record } of this.events.states({ kind: "record", session, id }, signal)) {
      if (record) yield record;
      if (record?.final) return;
    }
  }

  /** A pool's run now and after each change, until a machine has it or it has ended. */
  async *watchPoolRun(id: string, signal?: AbortSignal): AsyncGenerator<ActionRecord, void> {
    for await (const { record } of this.events.states({ kind: "pool", id }, signal)) {
      if (record) yield record;
      if (record?.final || (record?.session && !record.waiting_for_signature)) return;
    }
  }

  async *watchMachines(signal?: AbortSignal): AsyncGenerator<Session[], void> {
    for await (const { machines = [] } of this.events.states({ kind: "machines" }, signal)) yield machines;
  }

  async *watchHistory(query: Partial<HistoryQuery> = {}, signal?: AbortSignal): AsyncGenerator<HistoryPage, void> {
    const watch = { kind: "history", query: { limit: 50, ...query } } as const;
    for await (const { history } of this.events.states(watch, signal)) if (history) yield history;
  }

  /** Runs an action that answers in one reply, and gives its body. Throws its `ActionError`. */
  async call<const Given extends JsonObject>(
    session: string,
    request: Request<Given>,
    { signal }: Sending = {},
  ): Promise<Uint8Array> {
    const { record } = await this.submit<Given>(session, request, { signal });
    const { header, payload } = await this.finalReply(record, signal).catch(async (error: unknown) => {
      if (signal?.aborted) await this.withdraw(record);
      this.options.notify?.(leftBehind(record));
      throw error;
    });
    if (header.type === "error") throw new ActionError(header.code ?? "io_error", header.error_message ?? "It failed.");
    return payload;
  }

  /** A quick answer comes by a request of its own: each call would otherwise open the stream anew. */
  async finalReply({ session, id }: RunKey, signal?: AbortSignal): Promise<Reply> {
    const path = `${apiRoutes.replies(session, id)}?tail=0`;
    const quick = await this.connection.http
      .request({ method: "GET", path, headers: { accept: FRAMES_TYPE }, timeoutMs: QUICK_ANSWER_MS, signal })
      .then(({ status, body }) => (status === 200 ? (decodeFrames(body).at(-1) as Reply | undefined) : undefined))
      .catch(() => undefined);
    if (quick?.header && quick.header.type !== "append") return quick;
    let last: Reply | undefined;
    for await (last of this.follow(session, id, { tail: 0, signal }));
    return last as Reply;
  }

  /** Only asks: the run's final reply says what came of it. */
  cancel(session: string, id: string, signal?: AbortSignal): Promise<ActionRecord> {
    return this.connection.json({ method: "POST", path: apiRoutes.cancel(session, id), signal });
  }

  /** Tries briefly to cancel a run that would otherwise start when nobody expects it any more. */
  async withdraw({ session, id }: RunKey): Promise<void> {
    await this.cancel(session, id, AbortSignal.timeout(WITHDRAW_MS)).catch(() => {});
  }

  /** Answers the proposal for which a run waits. */
  async review({ session, id }: RunKey, proposal: string, decision: ReviewDecision): Promise<void> {
    await this.call(session, { action: "review", target: id, proposal, ...decision });
  }

  async credentials(signal?: AbortSignal): Promise<Credential[]> {
    return (await this.connection.json<CredentialList>({ method: "GET", path: apiRoutes.credentials, signal }))
      .credentials;
  }

  /** Tried once, since a second try could make a second credential. */
  private async issue<Issued>(path: string, request: object): Promise<Issued> {
    return (await this.connection.once<Issued>({ method: "POST", path, body: JSON.stringify(request) })).value;
  }

  /** The agent cannot override these `labels`. */
  enroll(session: string, labels?: Labels): Promise<Enrolment> {
    return this.issue(apiRoutes.credentials, { session, labels });
  }

  invite(request: InviteRequest): Promise<Invitation> {
    return this.issue(apiRoutes.invitations, request);
  }

  createJoinToken(request: JoinTokenRequest): Promise<JoinToken> {
    return this.issue(apiRoutes.joinTokens, request);
  }

  pause(session: string): Promise<Session> {
    return this.connection.json({ method: "POST", path: apiRoutes.pause(session) });
  }

  resume(session: string): Promise<Session> {
    return this.connection.json({ method: "POST", path: apiRoutes.resume(session) });
  }

  /** Also revokes the machine's credentials. */
  async forget(session: string): Promise<void> {
    await this.connection.json({ method: "DELETE", path: apiRoutes.session(session) });
  }

  /** Gives all that bore this name. */
  async revokePerson(name: string): Promise<Credential[]> {
    return (await this.connection.json<CredentialList>({ method: "DELETE", path: apiRoutes.person(name) })).credentials;
  }

  async revoke(id: string): Promise<void> {
    await this.connection.json({ method: "DELETE", path: apiRoutes.credential(id) });
  }
}
