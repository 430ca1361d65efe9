import type { RunKey } from "../../protocol/api.ts";
import { keyText } from "../../protocol/key-text.ts";
import { KiB, MiB } from "../../protocol/limits.ts";
import type { Relay } from "../relay/relay.ts";
import type { Store } from "../store/store.ts";
import type { Appended, IncomingReply } from "./append.ts";
import type { Queue } from "./queue.ts";
import { Wakeup } from "./wakeup.ts";

/** A disk takes large commits fastest, but all else that the studio does waits behind one. */
const COMMIT_BYTES = { alone: 8 * MiB, besideOthers: 128 * KiB };
const EARLY_BATCH_MS = 2000;

type Refusal = Appended["refused"];

const bytesIn = (replies: IncomingReply[]): number => replies.reduce((sum, { payload }) => sum + payload.length, 0);
const seqAfter = (replies: IncomingReply[]): number => (replies.at(-1)?.header.seq ?? 0) + 1;
const keyOf = (run: RunKey, seq: number): string => `${keyText(run)}\n${seq}`;

/** Stores the batches of an action's replies, which overtake each other on their way, in order. */
export class Batches {
  /** Those that wait for the ones before them, by their run and their first `seq`. */
  private readonly early = new Map<string, IncomingReply[]>();

  constructor(
    private readonly store: Store,
    private readonly queue: Queue,
    private readonly relay: Relay,
  ) {}

  async record(run: RunKey, replies: IncomingReply[], signal: AbortSignal): Promise<Refusal> {
    const { seq = 0, type } = replies[0]?.header ?? {};
    const stored = seq > 0 && type !== "error" ? await this.awaitTurn(run, seq, replies, signal) : 0;
    if (replies.every(({ header }) => header.type === "append" && (header.seq ?? stored) < stored)) return undefined;
    const refusal = await this.recordInTurns(run, [...replies, ...this.following(run, replies)]);
    // The request of a later batch finds out about its own.
    return replies.some(({ header }) => header.seq === refusal?.seq) ? refusal : undefined;
  }

  /** Gives how many replies are stored by then. */
  private async awaitTurn(run: RunKey, seq: number, replies: IncomingReply[], signal: AbortSignal): Promise<number> {
    const key = keyOf(run, seq);
    const wakeup = new Wakeup<unknown>((watcher) => this.store.watchAction(run, watcher), signal);
    const deadline = Date.now() + EARLY_BATCH_MS;
    this.early.set(key, replies);
    try {
      for (;;) {
        const action = await this.store.action(run);
        if (action?.journal === undefined) return 0;
        if (action.final || action.replies >= seq || !(await wakeup.next(deadline - Date.now()))) return action.replies;
      }
    } finally {
      this.early.delete(key);
      wakeup.close();
    }
  }

  /** The batches that came while an earlier one was stored share the next commit. */
  private following(run: RunKey, replies: IncomingReply[]): IncomingReply[] {
    const found: IncomingReply[] = [];
    for (let last = replies, bytes = bytesIn(replies); bytes < this.commitBytes(run); bytes += bytesIn(last)) {
      const next = this.early.get(keyOf(run, seqAfter(last)));
      if (!next || seqAfter(next) <= seqAfter(last)) break;
      found.push(...next);
      last = next;
    }
    return found;
  }

  private commitBytes(run: RunKey): number {
    return this.relay.isInUse || this.queue.hasOthersThan(run) ? COMMIT_BYTES.besideOthers : COMMIT_BYTES.alone;
  }

  private async recordInTurns(run: RunKey, replies: IncomingReply[]): Promise<Refusal> {
    let [start, bytes] = [0, 0];
    for (const [index, { payload }] of replies.entries()) {
      bytes += payload.length;
      if (bytes < this.commitBytes(run) || index === replies.length - 1) continue;
      const refusal = await this.queue.record(run, replies.slice(start, index + 1));
      if (refusal) return refusal;
      [start, bytes] = [index + 1, 0];
    }
    return this.queue.record(run, replies.slice(start));
  }
}
