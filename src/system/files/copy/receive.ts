import { hash } from "node:crypto";
import { chmodSync, constants, copyFileSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import type { CopyResult, CopyRules, CopyTarget } from "../../../protocol/actions/copy.ts";
import type { Channel } from "../../../protocol/channel/channel.ts";
import { GivenUp } from "../../../protocol/copy/giving-up.ts";
import { MAX_LATER_FILES, type RecordOf, untrusted } from "../../../protocol/copy/records.ts";
import { type Observer, type Received, RecordWriter, readRecords } from "../../../protocol/copy/wire.ts";
import { ActionError } from "../../../protocol/errors.ts";
import { MiB } from "../../../protocol/limits.ts";
import { orUndefined } from "../../or-undefined.ts";
import { fileError } from "../errors.ts";
import { requireSpace } from "../space.ts";
import type { Workspace } from "../workspace.ts";
import { Attempt } from "./attempt.ts";
import { Destination } from "./destination.ts";
import { DraftTree } from "./draft-tree.ts";
import { EarlySync } from "./early-sync.ts";
import { IncomingFile } from "./incoming-file.ts";
import { Kept } from "./kept.ts";
import { merged, sendListing } from "./listing.ts";
import { newPace, type Pace } from "./pace.ts";
import { inheritAll, MAX_NAMED, Placing } from "./place.ts";
import { newSha256 } from "./read.ts";
import { discard, keep, place } from "./settle.ts";

const CHECK_EVERY_BYTES = 16 * MiB;
/** After these the same copy may well be run again. After any other failure, what has arrived is dropped. */
const RESUMABLE = ["cancelled", "interrupted", "timeout"];

export interface Receiving {
  workspace: Workspace;
  target: CopyTarget;
  rules: CopyRules;
  channel: Channel;
  /** Whether the sender waits to hear what is here. */
  listing: boolean;
  signal: AbortSignal;
  observe?: Observer;
}

/** Equal for two runs of the same copy. */
export function resumeKey({ to, resume }: Pick<CopyTarget, "to" | "resume">): string {
  return hash("sha256", JSON.stringify([to, resume ?? Math.random()])).slice(0, 32);
}

/** The receiving end of a copy, on an agent or on the command line. It trusts nothing that the sender says. */
export class Receiver {
  private readonly destination: Destination;
  private readonly attempt: Attempt;
  private readonly tree: DraftTree;
  private readonly kept: Kept;
  private readonly writer: RecordWriter;
  private readonly stopper = new AbortController();
  private readonly pace: Pace;
  private readonly later: IncomingFile[] = [];
  private readonly earlySync = new EarlySync();
  /** What `delete` has to leave. */
  private readonly staying: Placing["skipped"] = [];
  private filled = 0;
  private walked = false;
  private file: IncomingFile | undefined;
  /** What this end sends, beside its reading, so that neither end can hold up the other. */
  private answering: Promise<void> = Promise.resolve();
  private receivedBytes = 0;
  private bytesToCheck = CHECK_EVERY_BYTES;

  constructor(private readonly receiving: Receiving) {
    const { workspace, target, rules, channel, signal } = receiving;
    const key = resumeKey(target);
    this.destination = new Destination(workspace, target, rules);
    this.attempt = Attempt.begin(workspace.stateDir, key);
    this.tree = new DraftTree(this.destination, rules, this.attempt);
    this.kept = new Kept(workspace.stateDir, rules.dry_run ? "" : key);
    this.writer = new RecordWriter(channel, newSha256);
    this.pace = newPace(AbortSignal.any([signal, this.stopper.signal]));
  }

  /** All of the copy is in place when it resolves, and none of it when it rejects. */
  async run(): Promise<CopyResult> {
    const { attempt, destination, kept, pace } = this;
    try {
      if (this.receiving.listing)
        this.answer(() => sendListing(this.writer, merged(destination.entries(), kept.files()), pace));
      const { files, bytes } = await this.takeAll();
      await this.earlySync.ended();
      await kept.release(false).catch(() => {});
      if (!this.receiving.rules.dry_run) await destination.spared.save(pace);
      const { inPlace, skipped: unfinished, keptFolders } = await this.putInPlace();
      const skipped = [...this.staying, ...unfinished];
      orUndefined(() => destination.mark?.release());
      if (!this.receiving.rules.dry_run) orUndefined(() => destination.likeness?.remember());
      return {
        files,
        bytes,
        bytes_sent: this.receivedBytes,
        deleted: this.tree.counts.deleted - keptFolders || undefined,
        in_place: inPlace.length > 0 ? inPlace : undefined,
        skipped: skipped.length > 0 ? skipped : undefined,
      };
    } catch (thrown) {
      const error = fileError(this.receiving.signal.reason ?? thrown, destination.top, "written");
      this.stopper.abort(error);
      orUndefined(() => this.file?.close());
      await this.earlySync.ended().catch(() => {});
      const resumable =
        this.receiving.target.resume !== undefined && (error instanceof GivenUp || RESUMABLE.includes(error.code));
      // What cannot be tidied now stays in the record, for the next start.
      if (attempt.state === "staging") await (resumable ? keep(attempt) : discard(attempt)).catch(() => {});
      await kept.release(resumable).catch(() => {});
      throw error;
    }
  }

  private answer(work: () => Promise<void>): void {
    this.answering = this.answering.then(work).catch((error: unknown) => {
      if (!this.stopper.signal.aborted)
        this.receiving.channel.destroy(fileError(error, this.destination.top, "read"), false);
    });
  }

  private async takeAll(): Promise<RecordOf<"end">> {
    for await (const batch of readRecords(this.receiving.channel, newSha256)) {
      for (const { record, bytes } of batch) {
        this.receiving.observe?.(record, bytes.length);
        if (record.type === "end" && this.walked && !this.file && this.filled === this.later.length) return record;
        try {
          if (record.type === "reuse") this.count(await this.openFile().reuse(record, this.pace));
          else this.take(record, bytes);
        } catch (error) {
          const path = "path" in record ? record.path : (this.file?.record.path ?? "");
          throw fileError(error, join(this.destination.top, path), "written");
        }
        await this.pace();
      }
      this.attempt.write();
    }
    throw new ActionError("interrupted", "The sender left before the end of the copy, so nothing was written.");
  }

  private openFile(): IncomingFile {
    if (!this.file) throw untrusted("data of no file");
    return this.file;
  }

  private take(record: Received["record"], bytes: Uint8Array): void {
    this.receivedBytes += bytes.length;
    this.count(bytes.length);
    if (record.type === "data") this.openFile().write(bytes);
    else if (record.type === "close") {
      this.openFile().finish(record.sha256);
      this.file = undefined;
    } else if (!this.file && !this.walked) this.takeEntry(record, bytes);
    else if (!this.file && record.type === "fill" && this.filled < this.later.length)
      this.file = this.later[this.filled++]?.open();
    else throw untrusted("a record out of turn");
  }

  private takeEntry(record: Received["record"], bytes: Uint8Array): void {
    this.destination.spared.note(record);
    if (record.type === "folder") this.tree.folder(record);
    else if (record.type === "enter") this.tree.enter(record.path);
    else if (record.type === "link") this.tree.link(record);
    else if (record.type === "remove") this.takeRemoval(record.path);
    else if (record.type === "stays") this.noteStaying(record);
    else if (record.type === "file" && record.via === "same") this.tree.touch(record);
    else if (record.type === "file") this.takeFile(record, bytes);
    else if (record.type === "walked") {
      this.walked = true;
      this.tree.end();
      this.answer(() => this.signLater());
    } else if (!["skip", "displaced", "spared"].includes(record.type)) throw untrusted("a record out of turn");
  }

  private takeRemoval(path: string): void {
    if (!this.tree.remove(path)) this.noteStaying({ path, reason: "Its folder does not allow that." });
  }

  private noteStaying({ path, reason }: { path: string; reason: string }): void {
    if (this.staying.length < MAX_NAMED)
      this.staying.push({ path: join(this.destination.top, path), reason: `It cannot be deleted. ${reason}` });
  }

  private takeFile(record: RecordOf<"file">, bytes: Uint8Array): void {
    const { sync, dry_run } = this.receiving.rules;
    const { via, path } = record;
    if (dry_run !== (via === "dry") || (via === "later" && this.later.length === MAX_LATER_FILES))
      throw untrusted("a file in a way that was not asked for");
    const spot = this.tree.file(record);
    if (via === "later") {
      // Signatures tell of a file's content, so only a sync, which may read, gets those of the target.
      const similar = [this.kept.find(path), sync ? spot.replaces : undefined].filter((it) => it !== undefined);
      this.later.push(new IncomingFile(record, spot, sync, similar));
    } else if (via === "kept") {
      this.moveKept(path, spot.local);
      new IncomingFile(record, spot, sync).open("r+").finish();
    } else if (via !== "dry") {
      this.file = new IncomingFile(record, spot, sync).open();
      if (via === "stream") return;
      this.file.write(bytes);
      this.file.finish();
      this.file = undefined;
    }
  }

  private moveKept(path: string, local: string): void {
    const from = this.kept.find(path);
    if (from === undefined) throw untrusted(`no data for ${path}`);
    orUndefined(() => chmodSync(from, 0o600));
    if (!orUndefined(() => renameSync(from, local) ?? true)) copyFileSync(from, local, constants.COPYFILE_EXCL);
  }

  private async signLater(): Promise<void> {
    for (const file of this.later) {
      const { size, signatures } = await file.sign(this.pace);
      await this.pace();
      await this.writer.add({ type: "blocks", size, length: signatures.length }, signatures);
      await this.writer.flush();
    }
  }

  private count(writtenBytes: number): void {
    this.bytesToCheck -= writtenBytes;
    if (this.bytesToCheck > 0) return;
    this.bytesToCheck = CHECK_EVERY_BYTES;
    if (this.file?.spot.replaces) this.earlySync.start(this.file.spot.local);
    const { stateDir } = this.receiving.workspace;
    if (statSync(stateDir).dev === statSync(this.destination.existing).dev) requireSpace(stateDir);
  }

  private async putInPlace(): Promise<Placing> {
    const { attempt, destination, pace } = this;
    const { replaced, links } = this.tree.counts;
    const placing = new Placing(attempt, { force: destination.force });
    if (!attempt.isOnDisk) return placing;
    if (replaced > 0) await inheritAll(attempt, replaced, pace);
    const { topDraft } = this.tree;
    if (topDraft) orUndefined(() => destination.mark?.set(topDraft));
    await place(attempt, placing, pace, { durably: replaced > 0, hasLinks: links > 0 });
    return placing;
  }
}
