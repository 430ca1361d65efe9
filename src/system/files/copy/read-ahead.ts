import { newPace } from "./pace.ts";
import type { Entry } from "./scan.ts";
import type { Source } from "./source.ts";

const MAX_ENTRIES = 20_000;
/** Short, since each step of making a connection waits for the end of a slice. */
const SLICE_MS = 1;

/** Uses the wait for the other end, which is several round trips, to read what a sync will compare. */
export class ReadAhead {
  private readonly rest: Generator<Entry, void>;
  private readonly found: Entry[] = [];
  private readonly reading: Promise<void>;
  private stopped = false;

  constructor(readonly source: Source) {
    this.rest = source.entries();
    this.reading = source.rules.sync ? this.read() : Promise.resolve();
    this.reading.catch(() => {});
  }

  /** All of the source's entries, in two parts. */
  async stop(): Promise<Iterable<Entry>[]> {
    this.stopped = true;
    await this.reading;
    return [this.found, this.rest];
  }

  private async read(): Promise<void> {
    const pace = newPace(undefined, SLICE_MS);
    await pace();
    while (!this.stopped && this.found.length < MAX_ENTRIES) {
      const { value: entry, done } = this.rest.next();
      if (done) return;
      this.found.push(entry);
      const turn = pace();
      if (turn) await turn;
    }
  }
}
