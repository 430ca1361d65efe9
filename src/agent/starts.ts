import { setImmediate as nextTurn } from "node:timers/promises";

const FAR_MS = 10;

/**
 * A fork holds up this thread, so actions that start together also end together, and their senders' next ones arrive
 * together again. At a distance they do better apart. Nearby, sharing their syncs and replies gains more.
 */
export class Starts {
  private last: Promise<void> = Promise.resolve();

  constructor(private readonly roundTripMs: () => number) {}

  /** Resolves at once, unless another action has started in this turn of the event loop. */
  turn(): Promise<void> {
    const mine = this.last;
    if (this.roundTripMs() > FAR_MS) this.last = mine.then(() => nextTurn());
    return mine;
  }
}
