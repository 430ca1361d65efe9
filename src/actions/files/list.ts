import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import type { ListEntry, ListInput, Listing } from "../../protocol/actions/transfer.ts";
import { ActionError, systemCodeOf } from "../../protocol/errors.ts";
import { TRANSFER_CHUNK_BYTES } from "../../protocol/limits.ts";
import { defineFileAction } from "../../runner/action.ts";
import { fileError } from "../../system/files/errors.ts";
import { expandHome } from "../../system/files/paths.ts";
import { readUnchanged, sha256Of, walk } from "../../system/files/tree.ts";

const MAX_PAGE_ENTRIES = 2000;

async function withContents(
  entry: ListEntry,
  path: string,
  input: ListInput,
  pageBytes: number,
  signal: AbortSignal,
): Promise<ListEntry> {
  if (entry.type !== "file") return entry;
  try {
    const small = input.contents && entry.size <= pageBytes / 2;
    if (!small) return input.sha256 ? { ...entry, sha256: await sha256Of(readUnchanged(path, entry), signal) } : entry;
    const bytes = await buffer(readUnchanged(path, entry));
    return { ...entry, data: bytes.toString("base64"), sha256: await sha256Of([bytes], signal) };
  } catch (error) {
    signal.throwIfAborted();
    throw fileError(error, path, "read");
  }
}

export default defineFileAction("list", async (input, { workspace, maxBodyBytes, signal }) => {
  const confine = workspace.confiner();
  const root = confine(expandHome(input.path));
  // A page is full at this size, and its last entry can add two thirds as much again.
  const pageBytes = Math.min(TRANSFER_CHUNK_BYTES, maxBodyBytes / 2);
  const listing: Listing = { entries: [] };
  let bytes = 0;
  try {
    for await (const found of walk(root, { depth: input.depth, after: input.after, check: confine })) {
      signal.throwIfAborted();
      if (bytes >= pageBytes || listing.entries.length === MAX_PAGE_ENTRIES) {
        listing.next = listing.entries.at(-1)?.path;
        break;
      }
      const entry = await withContents(found, join(root, found.path), input, pageBytes, signal);
      listing.entries.push(entry);
      bytes += Buffer.byteLength(JSON.stringify(entry));
    }
  } catch (error) {
    if (!["ENOENT", "ENOTDIR"].includes(systemCodeOf(error) ?? "")) throw fileError(error, root, "read");
    throw new ActionError("not_found", `The path ${root} does not exist: check it.`);
  }
  return { body: JSON.stringify(listing), unmasked: true };
});
