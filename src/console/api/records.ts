import { useRef, useState } from "preact/hooks";
import type { ActionRecord, RunKey } from "../../protocol/api.ts";
import { messageOf } from "../../protocol/errors.ts";
import { keyText } from "../../protocol/key-text.ts";
import { type Loaded, useWatched, useWhileVisible } from "../lib/hooks.ts";
import { useRedraw } from "../lib/store.ts";
import { client } from "./client.ts";

export function hasEnded({ state }: ActionRecord): boolean {
  return state === "done" || state === "error";
}

export function useRecord({ session, id }: RunKey): Loaded<ActionRecord> {
  return useWatched((signal) => client.watchRun(session, id, signal), [session, id]);
}

/** News of many runs gathers for a millisecond for each of so many, since drawing it takes time for each too. */
const RUNS_PER_MS = 4;
const NOTHING_YET: Loaded<ActionRecord> = {};

/** What is known so far of each of `runs`. An entry stays the same object until there is news of its run. */
export function useRecords(runs: RunKey[]): (run: RunKey) => Loaded<ActionRecord> {
  const [known] = useState(() => new Map<string, Loaded<ActionRecord>>());
  const redraw = useRedraw();
  const isDue = useRef(false);

  function note(run: RunKey, news: Loaded<ActionRecord>): void {
    known.set(keyText(run), news);
    if (isDue.current) return;
    isDue.current = true;
    setTimeout(() => {
      isDue.current = false;
      redraw();
    }, runs.length / RUNS_PER_MS);
  }

  async function watch(run: RunKey, signal: AbortSignal): Promise<void> {
    const before = (): ActionRecord | undefined => known.get(keyText(run))?.value;
    if (before()?.final) return;
    try {
      for await (const value of client.watchRun(run.session, run.id, signal)) {
        // The stream tells each record again whenever it is opened anew.
        if (JSON.stringify({ value }) !== JSON.stringify(known.get(keyText(run)))) note(run, { value });
      }
    } catch (error) {
      if (!signal.aborted) note(run, { value: before(), error: messageOf(error) });
    }
  }

  useWhileVisible((signal) => Promise.all(runs.map((run) => watch(run, signal))), [runs.map(keyText).join()]);
  return (run) => known.get(keyText(run)) ?? NOTHING_YET;
}
