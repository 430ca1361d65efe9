import { constants, createReadStream, mkdirSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { open, rm } from "node:fs/promises";
import { join } from "node:path";
import type { UploadInput } from "../../protocol/actions/transfer.ts";
import { ActionError } from "../../protocol/errors.ts";
import { TRANSFER_CHUNK_BYTES } from "../../protocol/limits.ts";
import { forEachAsync } from "../for-each.ts";
import { type Chunk, isCovered, type LoggedChunk, logChunks, readChunkLog } from "./chunk-log.ts";
import { fileError } from "./errors.ts";
import { placeTree, type Tree } from "./place-tree.ts";
import { rename } from "./rename.ts";
import { requireSpace } from "./space.ts";
import { dropStaleUploads } from "./transaction/recover.ts";
import { sha256Of } from "./tree.ts";
import { keptUpload, stagingFolder } from "./uploads.ts";
import type { Workspace } from "./workspace.ts";

const AT_ONCE = 4;

type Expected = NonNullable<UploadInput["files"]>;

/** The receiving end of a transfer: numbered files gather in the state folder until all are there and checked. */
export class Staging {
  private readonly folder: string;
  private readonly log: string;

  constructor(
    private readonly workspace: Workspace,
    private readonly upload: string,
    private readonly signal: AbortSignal,
  ) {
    this.folder = stagingFolder(workspace, upload);
    this.log = join(this.folder, "chunks");
  }

  /** Nothing is synced: what a power loss drops fails the check at the end. */
  async write(chunks: readonly Chunk[]): Promise<void> {
    try {
      // An agent may run for months, so its start is too rare a time to drop abandoned uploads.
      if (mkdirSync(this.folder, { recursive: true, mode: 0o700 })) await dropStaleUploads(this.workspace.stateDir);
      utimesSync(this.folder, new Date(), new Date());
      requireSpace(this.workspace.stateDir);
      await forEachAsync(chunks, (chunk) => this.writeChunk(chunk), AT_ONCE);
      await logChunks(this.log, chunks);
    } catch (error) {
      throw fileError(error, this.folder, "written");
    }
  }

  async place(tree: Omit<Tree, "files"> & { files: Expected }): Promise<void> {
    await this.check(tree.files);
    const files = tree.files.map(({ path, mode }, index) => ({ path, mode, staged: this.pathOf(index) }));
    await placeTree(this.workspace, { ...tree, files }, this.signal);
  }

  /** Keeps the only file for `stagedUpload`. */
  async keep(files: Expected): Promise<void> {
    await this.check(files);
    await rename(this.pathOf(0), keptUpload(this.workspace, this.upload));
  }

  /** Removes all but a file that was kept. */
  clear(): Promise<void> {
    return rm(this.folder, { recursive: true, force: true });
  }

  async discard(): Promise<void> {
    await this.clear();
    await rm(keptUpload(this.workspace, this.upload), { force: true });
  }

  private pathOf(file: number): string {
    return join(this.folder, String(file));
  }

  private async writeChunk({ file, offset, bytes }: Chunk): Promise<void> {
    const handle = await open(this.pathOf(file), constants.O_WRONLY | constants.O_CREAT, 0o600);
    try {
      for (let done = 0; done < bytes.length; ) {
        done += (await handle.write(bytes, done, bytes.length - done, offset + done)).bytesWritten;
      }
    } finally {
      await handle.close();
    }
  }

  private async check(files: Expected): Promise<void> {
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    const logged = files.every(({ sha256 }) => sha256)
      ? new Map<number, LoggedChunk[]>()
      : await readChunkLog(this.log);
    const checkOne = async ({ path, size, sha256 }: Expected[number], index: number): Promise<void> => {
      const staged = this.pathOf(index);
      // An empty file comes in no chunk.
      if (size === 0) writeFileSync(staged, "", { flag: "a", mode: 0o600 });
      const highWaterMark = Math.min(size + 1, TRANSFER_CHUNK_BYTES);
      const whole =
        statSync(staged, { throwIfNoEntry: false })?.size === size &&
        (sha256
          ? sha256.toLowerCase() === (await sha256Of(createReadStream(staged, { highWaterMark }), this.signal))
          : await isCovered(staged, size, logged.get(index) ?? [], this.signal));
      if (whole) return;
      const name = path === "" ? "The file" : `The file ${path}`;
      throw new ActionError(
        "io_error",
        `${name} did not arrive as it was sent, so nothing was written: copy it again.`,
      );
    };
    return forEachAsync(files, checkOne, AT_ONCE);
  }
}
