import { closeSync, openSync } from "node:fs";
import { syncFile } from "../transaction/disk.ts";

/** A file that replaces another must be on disk first. Writing it there while it arrives leaves little to wait for. */
export class EarlySync {
  private last: Promise<void> = Promise.resolve();
  private isBusy = false;

  /** Does nothing while an earlier one is under way, or after one has failed. */
  start(file: string): void {
    if (this.isBusy) return;
    const fd = openSync(file, "r+");
    this.isBusy = true;
    this.last = syncFile(fd)
      .finally(() => closeSync(fd))
      .then(() => {
        this.isBusy = false;
      });
    this.last.catch(() => {});
  }

  /** The system reports a failed write only once, so the file's last sync may not hear of it. */
  ended(): Promise<void> {
    return this.last;
  }
}
