import { deflateRawSync, inflateRawSync } from "node:zlib";
import { type CopyRecord, comparePaths, isBelow, isPlainPath, untrusted } from "../../../protocol/copy/records.ts";
import type { Received, RecordWriter } from "../../../protocol/copy/wire.ts";
import { MiB } from "../../../protocol/limits.ts";
import { orUndefined } from "../../or-undefined.ts";
import type { Pace } from "./pace.ts";
import { digestOf } from "./read.ts";
import type { Entry } from "./scan.ts";

/* What the receiver has. It travels as deflated JSON, at about 25 bytes for each file. */

const ROWS_PER_RECORD = 500;
/** So many rows are held in memory at most. */
const MAX_ROWS_AHEAD = 100_000;
const MAX_INFLATED_BYTES = 32 * MiB;

const TYPES = ["file", "folder", "link", "other", "unknown", "kept"] as const;
type Row = [
  path: string,
  type: (typeof TYPES)[number],
  mode: number,
  modified: number,
  size: number,
  text: string,
  sparedBy?: string,
];

/** By hand, since a schema takes as long for a row as reading its file does. */
function hadIn(row: unknown): Had {
  const [path, type, mode, modified, size, text, sparedBy] = (Array.isArray(row) ? row : []) as Row;
  const areTexts = typeof path === "string" && typeof text === "string" && typeof (sparedBy ?? "") === "string";
  const areNumbers = typeof mode === "number" && typeof modified === "number" && typeof size === "number";
  if (areTexts && areNumbers && TYPES.includes(type) && isPlainPath(path))
    return { path, type, mode, modified, size, text, sparedBy: sparedBy ?? undefined };
  throw untrusted("a malformed listing");
}

/**
 * A `kept` file is one that an interrupted copy left. `text` is a file's digest, a link's target, or why an `unknown` is
 * one. That is "" for koksmat's own files, which are meant to stay.
 */
export type Had = Pick<Entry, "path" | "mode" | "modified" | "size" | "text" | "sparedBy"> & { type: Row[1] };

/** Two lists that are each in the order of `comparePaths`, as one. For one path, the first list comes first. */
export function* merged<T extends { path: string }>(first: Iterable<T>, second: Iterator<T>): Generator<T, void> {
  let next = second.next();
  try {
    for (const item of first) {
      for (; !next.done && comparePaths(next.value.path, item.path) < 0; next = second.next()) yield next.value;
      yield item;
    }
    for (; !next.done; next = second.next()) yield next.value;
  } finally {
    second.return?.();
  }
}

export async function sendListing(
  writer: RecordWriter,
  entries: Iterable<Entry & { kept?: boolean }>,
  pace: Pace,
): Promise<void> {
  const rows: Row[] = [];
  const add = (): unknown => {
    const bytes = deflateRawSync(JSON.stringify(rows.splice(0)), { level: 2 });
    return writer.add({ type: "have", length: bytes.length }, bytes);
  };
  for (const entry of entries) {
    const { path, type, mode, modified, size, kept, sparedBy } = entry;
    const text =
      type === "file" ? (entry.digest ?? (await digestOf(entry, pace))) : entry.isProtected ? "" : entry.text;
    const row: Row = [path, kept ? "kept" : type, mode, modified, size, text];
    if (sparedBy !== undefined) row.push(sparedBy);
    rows.push(row);
    const turn = pace();
    if (turn) await turn;
    if (rows.length < ROWS_PER_RECORD) continue;
    await add();
    await writer.flush();
  }
  if (rows.length > 0) await add();
  await writer.add({ type: "listed" });
  await writer.flush();
}

/** The sender's view of what the receiver says. */
export class Listing {
  private rows: Had[] = [];
  private at = 0;
  private received: Received[] = [];

  constructor(
    private readonly batches: AsyncIterator<Received[]>,
    private listed: boolean,
  ) {}

  /** The next entry, which stays the next until `drop`. */
  async peek(): Promise<Had | undefined> {
    while (this.at === this.rows.length && !this.listed) await this.readMore();
    return this.arrived;
  }

  /** Whether one of the coming entries in `folder` passes `test`. Undefined if there are too many to tell. */
  async someBelow(folder: string, test: (had: Had) => boolean): Promise<boolean | undefined> {
    for (let ahead = 0; ahead < MAX_ROWS_AHEAD; ahead++) {
      while (this.at + ahead === this.rows.length && !this.listed) await this.readMore();
      const had = this.rows[this.at + ahead];
      if (had?.type === "kept") continue;
      if (!had || !isBelow(folder, had.path)) return false;
      if (test(had)) return true;
    }
    return undefined;
  }

  private async readMore(): Promise<void> {
    const { record, bytes } = await this.next("have", "listed");
    this.listed = record.type === "listed";
    if (this.listed) return;
    const json = orUndefined(() => JSON.parse(`${inflateRawSync(bytes, { maxOutputLength: MAX_INFLATED_BYTES })}`));
    if (!Array.isArray(json)) throw untrusted("a malformed listing");
    [this.rows, this.at] = [this.rows.slice(this.at).concat(json.map(hadIn)), 0];
  }

  /** What `peek` would give, if that is here already. */
  get arrived(): Had | undefined {
    return this.rows[this.at];
  }

  drop(): void {
    this.at += 1;
  }

  async next<Type extends CopyRecord["type"]>(
    ...types: Type[]
  ): Promise<{ record: Extract<CopyRecord, { type: Type }>; bytes: Uint8Array }> {
    if (this.received.length === 0) this.received = (await this.batches.next()).value ?? [];
    const next = this.received.shift();
    if (!next || !types.includes(next.record.type as Type)) throw untrusted("a record out of turn");
    return next as { record: Extract<CopyRecord, { type: Type }>; bytes: Uint8Array };
  }
}
