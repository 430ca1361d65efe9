import { setTimeout as sleep } from "node:timers/promises";
import type { Identity, RunKey } from "../../protocol/api.ts";
import { type LiveHeader, MAX_LINES_PER_CLIENT, packFrame } from "../../protocol/channel/frames.ts";
import { keyText } from "../../protocol/key-text.ts";
import { maySee } from "../access/sight.ts";
import { isName } from "../names.ts";
import type { StoredAction } from "../store/records.ts";
import type { Store, Unwatch } from "../store/store.ts";
import type { Relay } from "./relay.ts";

/** While a run is looked up. Frames past this are dropped, and come again. */
const MAX_FRAMES_ON_HOLD = 64;
const LONGEST_WAIT_MS = 32;

const toAgent = (session: string): string => `agent ${session}`;
const toClient = (run: RunKey): string => `client ${keyText(run)}`;

/** Where one connection meets the relay. An agent reaches the clients of its own runs, and an operator the runs that it sent. */
export class Port {
  /** The runs that this client may use, each with the end of its subscription. */
  private readonly runs = new Map<string, Unwatch>();
  private readonly lookUps = new Map<string, { done: Promise<void>; frames: Uint8Array[] }>();
  private readonly unsubscribe: Unwatch;
  private closed = false;

  /** Without `deliver` it only sends. */
  constructor(
    private readonly studio: { relay: Relay; store: Store },
    private readonly identity: Identity,
    private readonly deliver?: (frame: Uint8Array) => void,
  ) {
    this.unsubscribe = identity.role === "agent" ? this.subscribe(toAgent(identity.session ?? "")) : () => {};
  }

  /** Passes a frame on, untouched. The promise, where there is one, settles once it has left. */
  pass(frame: Uint8Array, { session, id }: LiveHeader): Promise<void> | undefined {
    if (typeof session !== "string" || typeof id !== "string") return undefined;
    const run = { session, id };
    if (this.identity.role === "agent") {
      if (session === this.identity.session) this.studio.relay.publish(toClient(run), frame);
    } else if (this.runs.has(keyText(run))) this.studio.relay.publish(toAgent(session), frame);
    else return this.join(run, frame);
    return undefined;
  }

  has(run: RunKey): boolean {
    return this.runs.has(keyText(run));
  }

  /** From now on the run's frames come here, if this client may have them. */
  join(run: RunKey, frame?: Uint8Array): Promise<void> {
    const key = keyText(run);
    const frames = this.lookUps.get(key)?.frames ?? [];
    if (frame && frames.length < MAX_FRAMES_ON_HOLD) frames.push(frame);
    const done = this.lookUps.get(key)?.done ?? this.lookUp(run, frames).finally(() => this.lookUps.delete(key));
    this.lookUps.set(key, { done, frames });
    return done;
  }

  close(): void {
    this.closed = true;
    for (const unsubscribe of [this.unsubscribe, ...this.runs.values()]) unsubscribe();
  }

  private async lookUp(run: RunKey, frames: Uint8Array[]): Promise<void> {
    const { identity, studio } = this;
    const mayAsk =
      identity.role === "operator" &&
      isName(run.session) &&
      isName(run.id) &&
      (await maySee(studio.store, identity, run.session));
    const action = mayAsk ? await this.stored(run) : undefined;
    // Its client asks again once it is stored.
    if (this.closed || (mayAsk && !action)) return;
    if (action?.sender !== identity.name)
      return this.deliver?.(
        packFrame({ ...run, refused: "Only the operator who started a run can use its input and its live output." }),
      );
    const [oldest] = this.runs.size >= MAX_LINES_PER_CLIENT ? this.runs : [];
    if (oldest && this.runs.delete(oldest[0])) oldest[1]();
    this.runs.set(keyText(run), this.subscribe(toClient(run)));
    for (const frame of frames) studio.relay.publish(toAgent(run.session), frame);
  }

  /** A client's first frame leaves together with its submission. Waiting for that here saves it a round trip. */
  private async stored(run: RunKey): Promise<StoredAction | undefined> {
    for (let waitMs = 2; ; waitMs *= 2) {
      const action = await this.studio.store.action(run);
      if (action || !this.deliver || this.closed || waitMs > LONGEST_WAIT_MS) return action;
      await sleep(waitMs);
    }
  }

  private subscribe(topic: string): Unwatch {
    return this.deliver ? this.studio.relay.subscribe(topic, this.deliver) : () => {};
  }
}
