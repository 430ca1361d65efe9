import type { Withdrawal } from "../../protocol/extended.ts";
import type { ModelWait, Reply, ReplyHeader } from "../../protocol/reply.ts";
import { MAX_KEPT_REQUEST_BYTES } from "../limits.ts";
import { type ActionChange, isOrder, type StoredAction, type StoredReply } from "../store/records.ts";
import { CANCELLED_WITH_SENDER, lostDependency } from "./endings.ts";

/** A classic agent may leave out `seq`. Its reply then takes the next one. */
export interface IncomingReply {
  header: Omit<ReplyHeader, "seq"> & { seq?: number };
  payload: Reply["payload"];
}

export interface Appended {
  change?: ActionChange;
  /** The first reply that will never be stored. */
  refused?: { seq: number; reason: string };
}

const RECORDED_MESSAGE_LENGTH = 2000;

/** What storing these replies does to an action. One that is there already changes nothing. */
export function append(before: StoredAction, incoming: IncomingReply[], maxOutputBytes = Infinity): Appended {
  const action = { ...before };
  const replies: StoredReply[] = [];
  let refused: Appended["refused"];
  for (const { header: given, payload } of incoming) {
    const seq = given.seq ?? action.replies;
    if (given.type === "error" ? action.final : seq < action.replies) continue;
    const reason = given.type === "error" ? undefined : objection(action, seq, payload.length, maxOutputBytes);
    if (reason) {
      refused = { seq, reason };
      break;
    }
    const header = { ...given, seq: action.replies };
    if (header.code === "cancelled" && action.lostDependency && header.seq === 0 && header.duration_ms === undefined)
      Object.assign(header, lostDependency(action.lostDependency));
    if (header.code === "cancelled" && action.senderRevoked) header.error_message = CANCELLED_WITH_SENDER;
    replies.push({ header, payload, offset: action.outputBytes });
    note(action, header, payload.length);
  }
  if (replies.length === 0) return { refused };
  const isLarge = !isOrder(action) && !action.summaryCut && action.requestBytes > MAX_KEPT_REQUEST_BYTES;
  // A pool's requests go on in the runs' own records, which know how to mask their secrets.
  const dropRequest = action.final && (isLarge || action.pool !== undefined);
  return { change: { action, replies, dropRequest }, refused };
}

/** The change by which the studio itself ends an action. */
export function endedWith(action: StoredAction, { code, error_message }: Withdrawal): ActionChange | undefined {
  const lost = action.journal === undefined ? undefined : true;
  const header = { type: "error", code, error_message } as const;
  return append({ ...action, lost }, [{ header, payload: new Uint8Array() }]).change;
}

/** Ends an action that has not been handed out. Any other is kept from starting, and whoever has it says how it ended. */
export function withdrawnWith(action: StoredAction, withdrawn: Withdrawal): ActionChange | undefined {
  if (action.journal === undefined) return endedWith(action, withdrawn);
  return action.final || action.withdrawn ? undefined : { action: { ...action, withdrawn, withdrawnAt: Date.now() } };
}

function objection(action: StoredAction, seq: number, bytes: number, maxOutputBytes: number): string | undefined {
  if (action.final) return "The action has already had its final reply.";
  if (seq > action.replies) return `The reply with seq ${action.replies} is missing: send replies in order.`;
  if (action.outputBytes + bytes <= maxOutputBytes) return undefined;
  return "The output does not fit into the studio's store: raise its --retention-size, or write the output to a file.";
}

function byOwnClock({ model, status, waited_ms, retry_in_ms }: ModelWait): StoredAction["modelWait"] {
  const now = Date.now();
  return { model, status, since: now - waited_ms, retry_at: retry_in_ms === undefined ? undefined : now + retry_in_ms };
}

function note(action: StoredAction, header: ReplyHeader, bytes: number): void {
  const { result: _result, review, waiting_for_model: wait, ...final } = header;
  action.acknowledged = true;
  action.replies += 1;
  if (header.type === "append") action.startedAt ??= Date.now();
  action.outputBytes += bytes;
  if (action.name !== "review") action.proposal = review?.proposal.slice(0, RECORDED_MESSAGE_LENGTH);
  action.modelWait = wait && byOwnClock(wait);
  if (header.type === "append") return;
  action.finishedAt = Date.now();
  action.final = final;
  final.error_message &&= final.error_message.slice(0, RECORDED_MESSAGE_LENGTH);
  final.signal &&= final.signal.slice(0, RECORDED_MESSAGE_LENGTH);
}
