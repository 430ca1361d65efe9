import {
  closeSync,
  constants,
  fchmodSync,
  fchownSync,
  fstatSync,
  linkSync,
  openSync,
  type Stats,
  writeFile,
  writeFileSync,
} from "node:fs";
import { copyFile } from "node:fs/promises";
import { promisify } from "node:util";
import { KiB } from "../../../protocol/limits.ts";
import { copyAttributes } from "./attributes.ts";
import type { FileChange } from "./change.ts";
import { fingerprintOf, syncFile } from "./disk.ts";

/** Up to here, copying into the page cache takes less than handing the job to another thread. */
const SMALL_FILE_BYTES = 64 * KiB;
const SET_ID_BITS = 0o6000;
const writeAll = promisify(writeFile);

function tryChown(fd: number, uid: number, gid: number): boolean {
  try {
    fchownSync(fd, uid, gid);
    return true;
  } catch {
    return false;
  }
}

/** Returns the mode that goes with the owner. Only root can give a file away, but anyone may keep a group of theirs. */
export function inheritOwner(fd: number, { uid, gid, mode }: Stats): number {
  if (tryChown(fd, uid, gid)) return mode & 0o7777;
  tryChown(fd, -1, gid);
  return mode & 0o7777 & ~SET_ID_BITS;
}

/** A new file that can take the place of `before`. It stays open until `close`. */
export class Draft {
  readonly #fd: number;
  #usualMode: number | undefined;

  constructor(
    private readonly path: string,
    private readonly before: Stats | undefined,
    private readonly mode?: number,
  ) {
    // Private until it has its own mode. With none given, the umask and the folder's default ACL decide.
    this.#fd = openSync(path, "wx", before || mode !== undefined ? 0o600 : 0o666);
  }

  async fill(content: NonNullable<FileChange["content"]>): Promise<void> {
    const fd = this.#fd;
    if ("file" in content) {
      // Copying brings the source's mode along.
      this.#usualMode = fstatSync(fd).mode & 0o777;
      await copyFile(content.file, this.path, constants.COPYFILE_FICLONE);
    } else if (content.length <= SMALL_FILE_BYTES) writeFileSync(fd, content);
    else await writeAll(fd, content);
  }

  /** Comes last, since a change of owner also drops the capabilities that were granted to the old content. */
  setOwnerAndMode(): void {
    const fd = this.#fd;
    const inherited = this.before && inheritOwner(fd, this.before);
    const mode = this.mode ?? inherited ?? this.#usualMode;
    // A file system without modes refuses the call, but there all files have the same one.
    if (mode !== undefined && mode !== (fstatSync(fd).mode & 0o7777)) fchmodSync(fd, mode);
  }

  /** Makes it durable, and returns its fingerprint. */
  async sync(): Promise<string> {
    await syncFile(this.#fd);
    return fingerprintOf(fstatSync(this.#fd));
  }

  close(): void {
    closeSync(this.#fd);
  }
}

/** Keeps the present file under a second name, while it stays in place for its readers. */
export async function keepBackup(path: string, backup: string, before: Stats): Promise<void> {
  try {
    linkSync(path, backup);
  } catch {
    // FAT has no hard links, and Linux refuses one to a file that this user cannot write.
    const copy = new Draft(backup, before);
    try {
      await copy.fill({ file: path });
      await copyAttributes([[path, backup]]);
      copy.setOwnerAndMode();
      await copy.sync();
    } finally {
      copy.close();
    }
  }
}
