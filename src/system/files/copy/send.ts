import { createHash } from "node:crypto";
import type { CopyResult, CopyRules } from "../../../protocol/actions/copy.ts";
import type { Channel } from "../../../protocol/channel/channel.ts";
import {
  comparePaths,
  INLINE_BYTES,
  isBelow,
  MAX_LATER_FILES,
  parentOf,
  type RecordOf,
} from "../../../protocol/copy/records.ts";
import { type Observer, type Received, RecordWriter, readRecords } from "../../../protocol/copy/wire.ts";
import { systemCodeOf } from "../../../protocol/errors.ts";
import { fileError } from "../errors.ts";
import { Matcher, type Part } from "./delta.ts";
import { folderInTheWay } from "./destination.ts";
import { type Had, Listing } from "./listing.ts";
import { newPace, type Pace } from "./pace.ts";
import { digestOf, newSha256, type OpenFile, readSmall, withFile } from "./read.ts";
import { ReadAhead } from "./read-ahead.ts";
import type { Entry } from "./scan.ts";
import type { Source } from "./source.ts";
import { isRuleFile } from "./spared.ts";

/** Setting a time rounds it. */
const SAME_TIME_MICROSECONDS = 2;

export interface Sending {
  source: Source;
  /** Of that source, where the reading has begun already. */
  ahead?: ReadAhead;
  rules: CopyRules;
  channel: Channel;
  /** Whether the receiver starts by saying what it has. */
  listing: boolean;
  signal: AbortSignal;
  observe?: Observer;
}

function looksSame(entry: Entry, had: Had): boolean {
  const sameTime = Math.abs(entry.modified - had.modified) <= SAME_TIME_MICROSECONDS;
  return entry.type === had.type && sameTime && (entry.type === "link" || entry.mode === had.mode);
}

function fileRecord({ path, mode, modified, size }: Entry, via: RecordOf<"file">["via"]): RecordOf<"file"> {
  return { type: "file", path, mode, modified, size, via };
}

/** The sending end of a copy, on an agent or on the command line. */
export class Sender {
  private readonly writer: RecordWriter;
  private readonly answers: AsyncGenerator<Received[], void>;
  private readonly listing: Listing;
  private readonly pace: Pace;
  private readonly totals = { files: 0, bytes: 0 };
  /** The folders around the present entry. One that the receiver has is sent only once something in it is. */
  private readonly folders: { record: RecordOf<"folder" | "enter">; sent: boolean }[] = [];
  private readonly later: Entry[] = [];
  /** Nothing is removed below this path, since it is excluded or the source could not be read there. */
  private spared: string | undefined;
  /** The target has a folder here that goes as a whole, to make room for a file or a link. */
  private replaced: string | undefined;
  /** Nothing in this folder has to stay. */
  private emptied: string | undefined;
  /** The rule files that protect something which the walk has passed. */
  private readonly rulesInUse = new Set<string>();

  constructor(private readonly sending: Sending) {
    const { channel, signal, observe, listing } = sending;
    this.writer = new RecordWriter(channel, newSha256, observe);
    this.answers = readRecords(channel, newSha256);
    this.listing = new Listing(this.answers, !listing);
    this.pace = newPace(signal);
  }

  /** Resolves when all is on its way. Only the receiver knows whether it was put in place. */
  async run(): Promise<CopyResult> {
    const { ahead = new ReadAhead(this.sending.source) } = this.sending;
    await this.listing.peek().finally(() => ahead.stop());
    for (const entries of await ahead.stop()) {
      for (const entry of entries) {
        if (!this.passUnchanged(entry)) await this.offer(entry);
        const turn = this.pace();
        if (turn) await turn;
      }
    }
    await this.passOver(undefined);
    await this.writer.add({ type: "walked" });
    await this.writer.flush();
    for (const entry of this.later) await this.sendChangedParts(entry);
    await this.writer.end(this.totals);
    return { ...this.totals, bytes_sent: this.writer.sentBytes };
  }

  /** For a `pull`, whose receiver ends its direction once all is in place. */
  async confirmed(): Promise<void> {
    for await (const _ of this.answers);
  }

  /** Nearly every file of a second sync ends here, at a fraction of what the promises of `offer` cost. */
  private passUnchanged(entry: Entry): boolean {
    const had = this.listing.arrived;
    if (!entry.digest || had?.text !== entry.digest || had.path !== entry.path || !looksSame(entry, had)) return false;
    this.listing.drop();
    this.totals.files += 1;
    this.totals.bytes += entry.size;
    return true;
  }

  private async offer(entry: Entry): Promise<void> {
    const { path, type, mode, modified, text } = entry;
    const { had, kept } = await this.passOver(path);
    this.leaveFolders(path);
    if (had?.type === "folder" && type !== "folder") this.replaced = path;
    if (type === "file") await this.offerFile(entry, had, kept).catch((error: unknown) => this.failAt(entry, error));
    else if (type === "folder") {
      const same = had !== undefined && looksSame(entry, had);
      const there = same ? "same" : had?.type === "folder" ? "other" : undefined;
      this.folders.push({ record: { type, path, mode, modified, had: there }, sent: false });
      if (!same) await this.sendFolders();
    } else if (type !== "link") await this.skip(path, text);
    else if (!had || !looksSame(entry, had) || had.text !== text) {
      await this.sendFolders();
      await this.writer.add({ type, path, target: text, modified });
    }
  }

  private async failAt({ path, local }: Entry, error: unknown): Promise<void> {
    this.sending.signal.throwIfAborted();
    if (path === "" || systemCodeOf(error) !== "ENOENT") throw fileError(error, local, "read");
    await this.skip(path, "It was removed before it could be read.");
  }

  private async skip(path: string, reason: string): Promise<void> {
    this.spared = path;
    await this.writer.add({ type: "skip", path, reason });
  }

  /** Goes through the listing up to `path`, or to its end, and gives what the receiver has there. */
  private async passOver(path: string | undefined): Promise<{ had?: Had; kept?: Had }> {
    const there: { had?: Had; kept?: Had } = {};
    for (let had = await this.listing.peek(); had; had = await this.listing.peek()) {
      const order = path === undefined ? -1 : comparePaths(had.path, path);
      if (order > 0) break;
      this.listing.drop();
      if (order < 0 && had.sparedBy) this.rulesInUse.add(had.sparedBy);
      if (order === 0) there[had.type === "kept" ? "kept" : "had"] = had;
      else if (had.sparedBy !== undefined) await this.spare(had);
      else if (this.sending.rules.delete && had.type !== "kept") await this.remove(had);
    }
    return there;
  }

  private async spare({ path, type }: Had): Promise<void> {
    const { spared, replaced } = this;
    const { source, rules } = this.sending;
    if (spared !== undefined && isBelow(spared, path)) return;
    if (rules.delete && replaced !== undefined && isBelow(replaced, path)) throw folderInTheWay(replaced);
    this.spared = path;
    if (rules.gitignore && !source.excludes(path, type === "folder")) await this.writer.add({ type: "spared", path });
  }

  /** Ask as soon as the folder has left the listing. */
  private async holdsWhatStays(folder: string): Promise<boolean> {
    if (this.emptied !== undefined && isBelow(this.emptied, folder)) return false;
    const stays = await this.listing.someBelow(
      folder,
      ({ path, type, sparedBy }) =>
        sparedBy !== undefined || type === "unknown" || this.sending.source.excludes(path, type === "folder"),
    );
    if (stays === false) this.emptied = folder;
    // In doubt it is removed, which the receiver does only to an empty folder.
    return stays === true;
  }

  private async protectsSomething(ruleFile: string): Promise<boolean> {
    if (this.rulesInUse.has(ruleFile)) return true;
    return (await this.listing.someBelow(parentOf(ruleFile), ({ sparedBy }) => sparedBy === ruleFile)) ?? true;
  }

  private async remove({ path, type, text }: Had): Promise<void> {
    const { spared, replaced } = this;
    const { source } = this.sending;
    if (spared !== undefined && isBelow(spared, path)) return;
    const goesWhole = replaced !== undefined && isBelow(replaced, path);
    if (type === "unknown" || source.excludes(path, type === "folder")) {
      if (goesWhole) throw folderInTheWay(replaced);
      this.spared = path;
      // An `unknown` may be a file or a folder, so a pattern for either counts.
      if (type === "unknown" && text && ![false, true].some((isFolder) => source.excludes(path, isFolder)))
        await this.writer.add({ type: "stays", path, reason: text });
    } else if (!goesWhole) {
      this.leaveFolders(path);
      if (type === "folder" && (await this.holdsWhatStays(path)))
        return void this.folders.push({ record: { type: "enter", path }, sent: false });
      const isRules = this.sending.rules.gitignore && type === "file" && isRuleFile(path);
      if (isRules && (await this.protectsSomething(path))) return;
      await this.sendFolders();
      await this.writer.add({ type: "remove", path });
    } else if (this.sending.rules.dry_run) await this.writer.add({ type: "displaced", path });
  }

  private leaveFolders(path: string): void {
    const { folders } = this;
    for (let last = folders.at(-1); last && !isBelow(last.record.path, path); last = folders.at(-1)) folders.pop();
  }

  private async sendFolders(): Promise<void> {
    if (this.folders.at(-1)?.sent) return;
    for (const folder of this.folders) {
      if (!folder.sent) await this.writer.add(folder.record);
      folder.sent = true;
    }
  }

  private async equals(entry: Entry, other: Had | undefined, type: Had["type"]): Promise<boolean> {
    if (other?.type !== type || other.size !== entry.size || other.text === "") return false;
    entry.digest ??= await digestOf(entry, this.pace);
    return entry.digest === other.text;
  }

  private async offerFile(entry: Entry, had: Had | undefined, kept: Had | undefined): Promise<void> {
    const same = had !== undefined && (await this.equals(entry, had, "file"));
    let { size } = entry;
    if (!same || !looksSame(entry, had)) {
      await this.sendFolders();
      const hasParts = size > INLINE_BYTES && (had?.type === "file" || kept) && this.later.length < MAX_LATER_FILES;
      if (same || this.sending.rules.dry_run) await this.writer.add(fileRecord(entry, same ? "same" : "dry"));
      else if (kept && (await this.equals(entry, kept, "kept"))) await this.writer.add(fileRecord(entry, "kept"));
      else if (hasParts) {
        this.later.push(entry);
        await this.writer.add(fileRecord(entry, "later"));
      } else size = await this.sendWhole(entry);
    }
    this.totals.files += 1;
    this.totals.bytes += size;
  }

  private async sendWhole(entry: Entry): Promise<number> {
    const small = readSmall(entry);
    if (small) {
      await this.writer.add({ ...fileRecord(entry, "inline"), length: small.length }, small);
      return small.length;
    }
    return withFile(entry, this.pace, async (file) => {
      await this.writer.add(fileRecord(file.entry, "stream"));
      await this.sendContent(file);
      return file.entry.size;
    });
  }

  private async sendChangedParts(entry: Entry): Promise<void> {
    const { record, bytes } = await this.listing.next("blocks");
    const matcher = bytes.length > 0 ? new Matcher(Buffer.from(bytes), record.size) : undefined;
    await this.writer.add({ type: "fill" });
    await withFile(entry, this.pace, (file) => this.sendContent(file, matcher)).catch((error: unknown) => {
      this.sending.signal.throwIfAborted();
      throw fileError(error, entry.local, "read");
    });
  }

  private async sendContent(file: OpenFile, matcher?: Matcher): Promise<void> {
    const { writer } = this;
    const send = async (parts: Part[]): Promise<void> => {
      for (const part of parts) await ("block" in part ? writer.add({ type: "reuse", ...part }) : writer.data(part));
      await writer.flush();
    };
    const hash = createHash("sha256");
    for await (const piece of file.pieces()) {
      hash.update(piece);
      await send(matcher?.push(piece) ?? [piece]);
    }
    if (matcher) await send(matcher.end());
    const sha256 = hash.digest();
    await file.confirm(sha256);
    await writer.add({ type: "close", sha256: sha256.toString("hex") });
  }
}
