import { sha256 } from "@noble/hashes/sha2.js";
import type { CopyResult } from "../protocol/actions/copy.ts";
import { type ListEntry, type ListInput, listingSchema } from "../protocol/actions/transfer.ts";
import { hexOf } from "../protocol/bytes.ts";
import {
  comparePaths,
  damaged,
  EntryOrder,
  INLINE_BYTES,
  isPlainPath,
  parentOf,
  type RecordOf,
  untrusted,
} from "../protocol/copy/records.ts";
import { type NewHash, type Observer, RecordWriter, readOutline, readRecords } from "../protocol/copy/wire.ts";
import { ActionError } from "../protocol/errors.ts";
import { jsonIn } from "../protocol/http.ts";
import { MiB } from "../protocol/limits.ts";
import { describeIssue } from "../protocol/request.ts";
import { retry } from "../protocol/retry.ts";
import { CopyRun, type Remote } from "./copy-run.ts";

/* Transfers for a browser, or any program without a file system of its own to copy from. */

export type { Remote };

const READ_AHEAD = 16;

/** What a folder holds: names joined by "/", each with its bytes, or with none for a folder. Parents are implied. */
export type Tree = ReadonlyMap<string, Blob | undefined>;

/** Takes a download's entries in order. */
export interface Sink {
  /** Gives where a file's bytes go. */
  add(entry: RecordOf<"file" | "folder" | "link">): WritableStream<Uint8Array>;
  skip?(path: string, reason: string): void;
}

/** Browsers have no hash that takes a stream, and the one in JavaScript is many times slower than Node's. */
const newHash: NewHash = () =>
  globalThis.process?.getBuiltinModule?.("node:crypto").createHash("sha256") ?? sha256.create();

/** The entries of a remote `list`, a page at a time. They are checked, since the other machine may be hostile. */
export async function* listRemote(
  { client, session, signal }: Remote,
  input: Partial<ListInput>,
): AsyncGenerator<ListEntry[], void> {
  // It can safely run twice, so it is sent again if a restart of the agent cut it short.
  const onFailure = (error: Error): void => {
    if (!(error instanceof ActionError && error.code === "interrupted")) throw error;
  };
  let after: string | undefined;
  do {
    const request = { action: "list", ...input, after } as const;
    const body = await retry(() => client.call(session, request, { signal }), { signal, onFailure });
    const listing = listingSchema.safeParse(jsonIn(body));
    if (!listing.success)
      throw new Error(`${session} sent a listing that cannot be trusted. ${describeIssue(listing.error)}`);
    yield listing.data.entries;
    after = listing.data.next;
  } while (after !== undefined);
}

function entriesOf(content: Blob | Tree): [string, Blob | undefined][] {
  if (content instanceof Blob) return [["", content]];
  const all = new Map<string, Blob | undefined>([["", undefined], ...content]);
  for (const path of all.keys()) {
    if (!isPlainPath(path)) throw new TypeError(`"${path}" is not names joined by "/", without "." and "..".`);
    if (!all.has(parentOf(path))) all.set(parentOf(path), undefined);
  }
  return [...all].sort(([a], [b]) => comparePaths(a, b));
}

function* slicesOf(file: Blob): Generator<Blob> {
  // A slice of its own would cost a browser one more exchange with the process that holds the file.
  if (file.size <= MiB) yield file;
  else for (let offset = 0; offset < file.size; offset += MiB) yield file.slice(offset, offset + MiB);
}

/** The slices of all the files, in order. The next ones are read meanwhile, since a browser takes a millisecond for each. */
async function* readAhead(files: Blob[]): AsyncGenerator<Uint8Array, void> {
  const reading: Promise<ArrayBuffer>[] = [];
  for (const file of files) {
    for (const slice of slicesOf(file)) {
      const bytes = slice.arrayBuffer();
      // Its failure is thrown in its turn, if that comes.
      bytes.catch(() => {});
      if (reading.push(bytes) > READ_AHEAD) yield new Uint8Array(await (reading.shift() as Promise<ArrayBuffer>));
    }
  }
  for (const bytes of reading) yield new Uint8Array(await bytes);
}

async function sendFile(
  writer: RecordWriter,
  path: string,
  size: number,
  slices: AsyncIterator<Uint8Array, void>,
): Promise<void> {
  const record = { type: "file", path, mode: 0o644, modified: 0, size } as const;
  const read = async (): Promise<Uint8Array> => (await slices.next()).value as Uint8Array;
  if (size <= INLINE_BYTES) return writer.add({ ...record, via: "inline", length: size }, await read());
  await writer.add({ ...record, via: "stream" });
  const hash = newHash();
  for (let offset = 0; offset < size; offset += MiB) {
    const bytes = await read();
    hash.update(bytes);
    await writer.data(bytes);
  }
  await writer.add({ type: "close", sha256: hexOf(hash.digest()) });
}

/** A file or a folder appears at `to` whole or not at all. With `force` it replaces files, whose modes the agent keeps. */
export function upload(remote: Remote, to: string, content: Blob | Tree, { force = false } = {}): Promise<CopyResult> {
  const entries = entriesOf(content);
  const run = new CopyRun(remote, { action: "push", to, force });
  const observe: Observer = (_, bytes) => bytes > 0 && remote.onMoved?.(bytes);
  return run.push(async () => {
    const writer = new RecordWriter(run.channel, newHash, observe);
    const slices = readAhead(entries.flatMap(([, file]) => file ?? []));
    const totals = { files: 0, bytes: 0 };
    for (const [path, file] of entries) {
      if (file) await sendFile(writer, path, file.size, slices);
      else await writer.add({ type: "folder", path, mode: 0o755, modified: 0 });
      totals.files += file ? 1 : 0;
      totals.bytes += file?.size ?? 0;
    }
    await writer.add({ type: "walked" });
    await writer.end(totals);
  });
}

/** Hands a file, or a folder and all that it holds, to `sink`. What that got is checked only once this has resolved. */
export function downloadInto(remote: Remote, path: string, sink: Sink): Promise<void> {
  const run = new CopyRun(remote, { action: "pull", paths: [path] });
  return run.pull(async () => {
    if ((await readOutline(run.channel)).names)
      throw new ActionError("not_found", `The path ${path} does not exist: check it.`);
    const order = new EntryOrder();
    let file: { writer: WritableStreamDefaultWriter<Uint8Array>; hash: ReturnType<NewHash> } | undefined;
    for await (const batch of readRecords(run.channel, newHash)) {
      for (const { record, bytes } of batch) {
        if (file && record.type === "data") {
          file.hash.update(bytes);
          await file.writer.write(bytes);
        } else if (file && record.type === "close") {
          if (hexOf(file.hash.digest()) !== record.sha256) throw damaged("A file");
          await file.writer.close();
          file = undefined;
        } else if (file) throw untrusted("a record out of turn");
        else if (record.type === "end") return;
        else if (record.type === "skip") sink.skip?.(record.path, record.reason);
        else if (record.type === "file" || record.type === "folder" || record.type === "link") {
          order.take(record.path, record.type === "folder");
          const writer = sink.add(record).getWriter();
          if (bytes.length > 0) await writer.write(bytes);
          if (record.type === "file" && record.via === "stream") file = { writer, hash: newHash() };
          else await writer.close();
        }
        if (bytes.length > 0) remote.onMoved?.(bytes.length);
      }
    }
    throw damaged("The download");
  });
}

/** One file. Each piece becomes a Blob, which a browser can keep on disk. */
export async function download(remote: Remote, path: string): Promise<Blob> {
  const parts: Blob[] = [];
  await downloadInto(remote, path, {
    add({ type }) {
      if (type !== "file") throw new ActionError("invalid_request", `${path} is not a file: name one.`);
      return new WritableStream({ write: (bytes) => void parts.push(new Blob([bytes as BlobPart])) });
    },
  });
  return new Blob(parts);
}
