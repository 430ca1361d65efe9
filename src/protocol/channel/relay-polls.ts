import type { RunKey } from "../api.ts";
import { joined, randomHex } from "../bytes.ts";
import { messageOf } from "../errors.ts";
import { decodeFrames, FRAMES_TYPE, type Frame } from "../frames.ts";
import { failureOf, type Http } from "../http.ts";
import { KiB, MiB, POLL_HOLD_MS } from "../limits.ts";
import { retry } from "../retry.ts";
import { liveRoutes } from "../routes.ts";
import { type LiveHeader, MAX_WINDOW_BYTES } from "./frames.ts";

/** Below the 1 MiB that nginx allows by default. */
const BATCH_BYTES = 960 * KiB;
const MAX_OUTBOX_BYTES = MAX_WINDOW_BYTES + MiB;
const RETRY = { maxDelayMs: 1000 };

export interface RelayPollsEvents {
  runs(): RunKey[];
  onFrame(frame: Frame<LiveHeader>): void;
}

/** Carries frames by plain requests, each with a fixed length and a whole answer, so that any proxy may buffer them. */
export class RelayPolls {
  private readonly mailbox = randomHex(16);
  private outbox: Uint8Array[] = [];
  private outboxBytes = 0;
  private sending = false;
  private readonly stopper = new AbortController();
  private polling = new AbortController();

  constructor(
    private readonly http: Http,
    private readonly events: RelayPollsEvents,
  ) {
    void this.receive();
  }

  send(frame: Uint8Array): void {
    // The channels send again whatever is lost here.
    if (this.outboxBytes > MAX_OUTBOX_BYTES) return;
    this.outbox.push(frame);
    this.outboxBytes += frame.length;
    if (!this.sending) void this.drain();
  }

  /** The list of runs has grown. */
  refresh(): void {
    this.polling.abort();
  }

  stop(): void {
    this.stopper.abort();
    this.polling.abort();
  }

  private async receive(): Promise<void> {
    const { signal } = this.stopper;
    const poll = async (): Promise<Frame[]> => {
      this.polling = new AbortController();
      const { signal: givenUp } = this.polling;
      const request = JSON.stringify({ mailbox: this.mailbox, runs: this.events.runs() });
      const answer = this.post(liveRoutes.poll, request, givenUp);
      return answer.then(decodeFrames, (error: unknown) => {
        if (givenUp.aborted) return [];
        // A 400 or a 404 can be a damaged request, or a proxy whose studio is away. The run's own end says what holds.
        throw new Error(messageOf(error));
      });
    };
    while (!signal.aborted) {
      const frames = await retry(poll, { ...RETRY, signal }).catch(() => []);
      for (const frame of frames) if (!signal.aborted) this.events.onFrame(frame as Frame<LiveHeader>);
    }
  }

  /** One request at a time, which keeps the frames in order. What was queued before a stop still leaves. */
  private async drain(): Promise<void> {
    this.sending = true;
    await Promise.resolve();
    while (this.outbox.length > 0) {
      const batch = this.takeBatch();
      await this.post(liveRoutes.frames, batch).catch(() => {
        // What follows a lost frame is of no use.
        [this.outbox, this.outboxBytes] = [[], 0];
      });
    }
    this.sending = false;
  }

  private async post(path: string, body: string | Uint8Array, signal?: AbortSignal): Promise<Uint8Array> {
    const headers = { "content-type": typeof body === "string" ? "application/json" : FRAMES_TYPE };
    const response = await this.http.request({
      method: "POST",
      path,
      headers,
      body,
      signal,
      timeoutMs: POLL_HOLD_MS + 10_000,
    });
    if (response.status !== 200) throw failureOf(response);
    return response.body;
  }

  private takeBatch(): Uint8Array<ArrayBuffer> {
    let [count, length] = [0, 0];
    for (const frame of this.outbox) {
      if (count > 0 && length + frame.length > BATCH_BYTES) break;
      [count, length] = [count + 1, length + frame.length];
    }
    this.outboxBytes -= length;
    return joined(this.outbox.splice(0, count));
  }
}
