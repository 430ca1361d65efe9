import { setTimeout as sleep } from "node:timers/promises";
import { KiB } from "../../protocol/limits.ts";

/* A flood of output fills the threads and queues that a key's echo or a short answer passes through, so it gives way. */

/** Until the next key, or until a quick action is over. */
const GIVE_WAY_MS = { key: 500, action: 25 };
/** About 15 MB/s, for each stream. */
const REST = { afterBytes: 128 * KiB, ms: 8 };

let restUntil = 0;

export function giveWayTo(what: keyof typeof GIVE_WAY_MS): void {
  restUntil = Math.max(restUntil, performance.now() + GIVE_WAY_MS[what]);
}

/** For one stream of output: takes the size of each chunk, and gives a promise where the reading should rest. */
export function newRests(): (bytes: number) => Promise<void> | undefined {
  let sinceRest = 0;
  return (bytes) => {
    sinceRest += bytes;
    if (sinceRest < REST.afterBytes) return undefined;
    sinceRest = 0;
    return performance.now() < restUntil ? sleep(REST.ms) : undefined;
  };
}
