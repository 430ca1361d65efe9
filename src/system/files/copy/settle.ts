import { chmodSync, mkdirSync, opendirSync, readdirSync, renameSync, rmdirSync, statSync, unlinkSync } from "node:fs";
import { ActionError, messageOf, systemCodeOf } from "../../../protocol/errors.ts";
import { DAY_MS } from "../../../protocol/limits.ts";
import { Locks } from "../../locks.ts";
import { orUndefined } from "../../or-undefined.ts";
import { isAlive } from "../../process/table.ts";
import { placingLinks } from "../link-gate.ts";
import { entryAt } from "../transaction/disk.ts";
import { Attempt, attemptsFolder } from "./attempt.ts";
import { newPace, type Pace } from "./pace.ts";
import { Placing } from "./place.ts";
import { inFolder, requireReal } from "./scan.ts";

/* The ways in which an attempt ends. */

const KEPT_MS = DAY_MS;
/** One copy is put in place at a time, so none can turn a folder into a link under another. */
const placings = new Locks();

/** Unlike `rm`, it holds one name at a time, and gets into read-only folders. */
async function removeTree(folder: string, pace: Pace): Promise<void> {
  orUndefined(() => chmodSync(folder, 0o700));
  const entries = opendirSync(folder, { encoding: "latin1" });
  try {
    for (let entry = entries.readSync(); entry; entry = entries.readSync()) {
      const name = Buffer.from(entry.name, "latin1");
      if (entry.isDirectory()) await removeTree(inFolder(folder, name.toString()), pace);
      else unlinkSync(Buffer.concat([Buffer.from(inFolder(folder, "")), name]));
      await pace();
    }
  } finally {
    entries.closeSync();
  }
  rmdirSync(folder);
}

async function forEachStage(attempt: Attempt, clear: (stage: string, folder: string) => unknown): Promise<void> {
  const pace = newPace();
  for (const step of attempt.steps("stage")) {
    await pace();
    if (entryAt(attempt.stageBeside(step.in))?.isDirectory()) await clear(attempt.stageBeside(step.in), step.in);
  }
}

/** Closes the read-only folders that were opened. */
async function relock(attempt: Attempt): Promise<void> {
  const pace = newPace();
  for (const step of attempt.state === "kept" ? [] : attempt.steps("unlock")) {
    await pace();
    // A file may have taken its place.
    if (!orUndefined(() => entryAt(step.target))?.isDirectory()) continue;
    orUndefined(() => requireReal(step.target) ?? chmodSync(step.target, step.mode));
  }
}

/** Removes all that it has gathered, and for one that is `placed` does what is left to do. */
export async function discard(attempt: Attempt, placing = new Placing(attempt, { force: true })): Promise<void> {
  if (!attempt.isOnDisk) return;
  const pace = newPace();
  await forEachStage(attempt, (stage) => removeTree(stage, pace));
  if (attempt.state === "placed") await placing.finish("rmdir");
  await relock(attempt);
  if (attempt.state === "placed") await placing.finish("set");
  if (entryAt(attempt.stageAway())) await removeTree(attempt.stageAway(), pace);
  await attempt.remove();
}

/** Keeps what has arrived for a day. It leaves the target for the state folder, where they share a file system. */
export async function keep(attempt: Attempt): Promise<void> {
  attempt.write();
  if (!attempt.isOnDisk) return;
  mkdirSync(attempt.stageAway(), { recursive: true, mode: 0o700 });
  await forEachStage(attempt, (stage, folder) => orUndefined(() => renameSync(stage, attempt.stageAway(folder))));
  await relock(attempt);
  attempt.enter("kept", false);
}

async function undo(attempt: Attempt, placing: Placing, cause: unknown): Promise<void> {
  try {
    attempt.enter("undoing");
    await placingLinks(() => placing.undo());
    attempt.enter("staging");
  } catch (error) {
    throw new ActionError(
      "io_error",
      `A copy failed (${messageOf(cause)}) and could not be taken back (${messageOf(error)}): mend that, then restart the agent or copy again, which restores the files.`,
    );
  }
}

/** Puts all of it in place, or throws and leaves the target as it was. */
export function place(
  attempt: Attempt,
  placing: Placing,
  pace: Pace,
  { durably = false, hasLinks = true } = {},
): Promise<void> {
  return placings.run([""], async () => {
    attempt.enter("placing");
    try {
      if (durably) await attempt.sync();
      await (hasLinks ? placingLinks(() => placing.run(pace)) : placing.run(pace));
      attempt.enter("placed");
    } catch (error) {
      // Taking it back after a crash would take along what was edited since, so it waits for the next recovery.
      if (placing.manner.recovering) attempt.enter("placing", false);
      else await undo(attempt, placing, error);
      throw error;
    }
    // The copy stands either way. If this fails, the record stays, and the next start tidies up.
    await discard(attempt, placing).catch(() => {});
  });
}

export function attemptsIn(stateDir: string): Attempt[] {
  const names = orUndefined(() => readdirSync(attemptsFolder(stateDir))) ?? [];
  return names.flatMap((name) => Attempt.named(stateDir, name) ?? []);
}

async function settle(attempt: Attempt): Promise<string[]> {
  const { owner, state } = attempt;
  if (owner !== undefined && (await isAlive(owner))) return [];
  const isStale = Date.now() - statSync(attempt.path).mtimeMs > KEPT_MS;
  if (owner === undefined && state === "kept" && !isStale) return [];
  attempt.enter(state);
  const placing = new Placing(attempt, { force: true, recovering: true });
  if (state === "placing") {
    await place(attempt, placing, newPace());
    const left = placing.left.map((path) => `Left ${path} as it is, since it has been changed.`);
    return ["Completed a copy that was cut off while it was put in place.", ...left];
  }
  if (state === "undoing") await undo(attempt, placing, "it was cut off");
  await (state === "placed" || isStale ? discard(attempt) : keep(attempt));
  return state === "undoing" ? ["Took back a copy that had failed."] : [];
}

/** Ends what dead processes left half done, and drops what has waited for a day. Returns what to log. */
export async function recoverCopies(stateDir: string): Promise<string[]> {
  const lines: string[] = [];
  for (const attempt of attemptsIn(stateDir)) {
    try {
      lines.push(...(await settle(attempt)));
    } catch (error) {
      // Another process that starts now was quicker.
      if (systemCodeOf(error) !== "ENOENT") lines.push(`Could not tidy up ${attempt.path}: ${messageOf(error)}`);
    }
  }
  return lines;
}
