import { existsSync } from "node:fs";
import { lstat, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { messageOf, systemCodeOf } from "../../../protocol/errors.ts";
import { DAY_MS } from "../../../protocol/limits.ts";
import { isAlive } from "../../process/table.ts";
import type { Workspace } from "../workspace.ts";
import { IntentRecord, recordsFolder } from "./record.ts";
import { dropBackups, rollBack } from "./settle.ts";

const UPLOAD_LIFETIME_MS = DAY_MS;

/** Undoes or completes every `write` and copy that a dead process left half done, and drops stale uploads. Returns what to log. */
export async function recoverFiles({ stateDir }: Workspace): Promise<string[]> {
  return [
    ...(await forEachEntry(recordsFolder(stateDir), (name) => settleIfOrphaned(stateDir, name))),
    ...(existsSync(join(stateDir, "copies")) ? await (await import("../copy/settle.ts")).recoverCopies(stateDir) : []),
    ...(await dropStaleUploads(stateDir)),
  ];
}

export function dropStaleUploads(stateDir: string): Promise<string[]> {
  return forEachEntry(join(stateDir, "uploads"), dropIfStale);
}

/** A failure becomes a line of the log: it must keep neither the other entries nor the agent's start waiting. */
async function forEachEntry(
  folder: string,
  tidy: (name: string, path: string) => Promise<string[]>,
): Promise<string[]> {
  const lines: string[] = [];
  const failed = (path: string) => (error: unknown) => {
    // Nothing was ever written there, or another process that starts now was quicker.
    if (systemCodeOf(error) !== "ENOENT") lines.push(`Could not tidy up ${path}: ${messageOf(error)}.`);
    return [];
  };
  for (const name of await readdir(folder).catch(failed(folder))) {
    const path = join(folder, name);
    lines.push(...(await tidy(name, path).catch(failed(path))));
  }
  return lines;
}

async function settleIfOrphaned(stateDir: string, name: string): Promise<string[]> {
  const owner = IntentRecord.ownerOf(name);
  if (owner === undefined || (await isAlive(owner))) return [];
  const record = await IntentRecord.takeOver(stateDir, name);
  const intent = await record.read();
  const lines: string[] = [];
  if (intent) {
    const [first, ...others] = intent.files;
    const write = `the interrupted write of ${first?.path}${others.length > 0 ? ` and ${others.length} more` : ""}`;
    if (record.committed) {
      await dropBackups(intent);
      lines.push(`Completed ${write}.`);
    } else {
      const kept = await rollBack(intent);
      lines.push(`Took back ${write}.`, ...kept.map((path) => `Left ${path} as it is, since it has been changed.`));
    }
  }
  await record.remove();
  return lines;
}

async function dropIfStale(name: string, path: string): Promise<string[]> {
  if (Date.now() - (await lstat(path)).mtimeMs < UPLOAD_LIFETIME_MS) return [];
  await rm(path, { recursive: true, force: true });
  return [`Removed the upload ${name}, which was left unused for a day.`];
}
