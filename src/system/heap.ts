import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { KiB, MiB } from "../protocol/limits.ts";

const COLLECT_AFTER_BYTES = 6 * MiB;
const SWEEP_AFTER_BYTES = 2 * MiB;
/** Node's ordinary collections keep up with anything smaller. */
const LARGE_BYTES = MiB / 2;
const GROWTH_PERCENT = 30;
const FLOOD = { pieceBytes: 8 * KiB, roomBytes: 64 * MiB, ms: 2000 };

const growthFlag = (percent: number): string => `--heap-growing-percent=${Math.round(percent)}`;

const FLAGS = {
  // The young generation would grow to 32 MB, and a small one is collected faster than threads can be woken for it.
  // By default, V8 also lets the heap grow to four times what is in use.
  agent: ["--semi-space-growth-factor=1", "--no-parallel-scavenge", growthFlag(GROWTH_PERCENT)],
  studio: [growthFlag(GROWTH_PERCENT)],
  // Optimising undici's WebAssembly parser takes 40 MB for a moment, and a process cannot end before it is done.
  http: ["--liftoff-only"],
  // Memory that this thread frees is used again at once, while it is still in the processor's cache.
  streaming: ["--no-parallel-scavenge", "--no-concurrent-array-buffer-sweeping"],
};

let allowed = false;
const tuned = new Set<keyof typeof FLAGS>();

/** V8's flags hold for a whole process, so only our own program calls this. One that imports us is left as it is. */
export function allowV8Tuning(): void {
  allowed = true;
}

/** A command that is started as `node koksmat.js` cannot be given these on Node's command line. */
export function tuneV8For(use: keyof typeof FLAGS): void {
  if (!allowed || tuned.has(use)) return;
  tuned.add(use);
  for (const flag of FLAGS[use]) setFlagsFromString(flag);
}

type Collect = (options?: { type: "minor" }) => void;
let collector: Collect | undefined;
let uncollected = 0;
let streamedBytes = 0;
let floodTimer: NodeJS.Timeout | undefined;

function collect(...options: Parameters<Collect>): void {
  if (!collector) setFlagsFromString("--expose-gc");
  collector ??= runInNewContext("gc") as Collect;
  collector(...options);
}

/**
 * V8 lets 64 MB of dead buffers, and several times the live heap, gather before it collects. An agent should stay small,
 * so whoever has just let go of a large request or reply says so here.
 */
export function released(bytes: number): void {
  if (!allowed || bytes < LARGE_BYTES) return;
  uncollected += bytes;
  if (uncollected < COLLECT_AFTER_BYTES) return;
  uncollected = 0;
  // By then the caller's own variables are gone too.
  setImmediate(() => collect());
}

/**
 * Passing bytes on makes many short-lived buffers and few objects. V8 takes that for growth and marks its whole heap
 * again and again, unless the young generation is collected first, which takes a hundredth of the time.
 */
export function streamed(bytes: number): void {
  streamedBytes += bytes;
  if (!allowed || streamedBytes < SWEEP_AFTER_BYTES) return;
  streamedBytes = 0;
  tuneV8For("streaming");
  collect({ type: "minor" });
  if (tuned.has("studio") && bytes >= FLOOD.pieceBytes) makeRoomForFlood();
}

/** Output that waits for the disk outlives the young generation, and would have the whole heap marked for every 10 MB. */
function makeRoomForFlood(): void {
  if (floodTimer) return;
  const percent = (100 * FLOOD.roomBytes) / getHeapStatistics().used_heap_size;
  setFlagsFromString(growthFlag(Math.max(GROWTH_PERCENT, percent)));
  floodTimer = setTimeout(() => {
    floodTimer = undefined;
    setFlagsFromString(growthFlag(GROWTH_PERCENT));
  }, FLOOD.ms).unref();
}
