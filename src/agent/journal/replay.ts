import { statSync } from "node:fs";
import { SetupError } from "../../protocol/errors.ts";
import { Ledger } from "./ledger.ts";
import { JOURNAL_FORMAT, type JournalRecord } from "./records.ts";
import { type Segments, segmentOf } from "./segments.ts";

export interface Replayed {
  ledger: Ledger;
  /** Bytes at the end that were torn or damaged. */
  damagedBytes: number;
  /** Another folder holds, or held, the same journal. */
  isCopy: boolean;
}

/** What tells a journal's folder from a copy of it. */
export function inodeOf(folder: string): string {
  return `${statSync(folder, { bigint: true }).ino}`;
}

export function replay(segments: Segments, folder: string): Replayed {
  const ledger = new Ledger();
  let damagedBytes = 0;
  for (const number of segments.numbers) {
    const unread = segments.scan(number, ({ header, payload }, extent) => {
      const record = header as JournalRecord;
      if (record.kind === "snapshot") {
        if (record.format > JOURNAL_FORMAT) {
          throw new SetupError(
            `The journal in ${folder} has format ${record.format}, and this koksmat reads up to ${JOURNAL_FORMAT}: upgrade koksmat, or use another --state-dir.`,
          );
        }
        damagedBytes = 0;
      }
      ledger.apply(record, extent, payload.length);
    });
    damagedBytes += unread;
  }
  ledger.cutAtHoles();
  const inode = inodeOf(folder);
  const isCopy = ledger.folder !== undefined && ledger.folder !== inode;
  ledger.folder = inode;
  for (const entry of ledger.entries.values()) {
    const isGone = entry.request && !segments.numbers.includes(segmentOf(entry.request.position));
    // The unreadable part, or the original, may say that an action started, so none that seems to wait may be run.
    if (damagedBytes > 0 || isCopy || isGone) ledger.markStarted(entry);
  }
  return { ledger, damagedBytes, isCopy };
}
