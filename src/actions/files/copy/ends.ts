import { setTimeout as sleep } from "node:timers/promises";
import type { CopyResult, PullInput, PushInput } from "../../../protocol/actions/copy.ts";
import type { Line } from "../../../protocol/channel/line.ts";
import { closeWhenGivenUp } from "../../../protocol/copy/giving-up.ts";
import { sendOutline } from "../../../protocol/copy/wire.ts";
import { ActionError } from "../../../protocol/errors.ts";
import type { ActionContext, Outcome } from "../../../runner/action.ts";
import { openStoppableLine } from "../../../runner/stoppable-line.ts";
import { Receiver, resumeKey } from "../../../system/files/copy/receive.ts";
import { Sender } from "../../../system/files/copy/send.ts";
import { recoverCopies } from "../../../system/files/copy/settle.ts";
import { Source } from "../../../system/files/copy/source.ts";
import { expandHome } from "../../../system/files/paths.ts";

/** A little longer than a client waits for its studio. */
const PATIENCE_MINUTES = 15;
const ANSWER_MS = 1500;

/** The pushes that are under way, by their resume key. */
const pushes = new Map<string, { line: Line; ended: Promise<unknown> }>();

/** A line that ends with the action, or when its client gives up or stays away. */
function lineOf(context: ActionContext): Line {
  const line = openStoppableLine(context);
  line.closeAfterSilence(PATIENCE_MINUTES * 60_000, `${PATIENCE_MINUTES} minutes`);
  closeWhenGivenUp(line);
  return line;
}

/** A sender that was killed has said no goodbye, so its push still holds what the next one can go on from. */
async function takeOver(key: string): Promise<void> {
  const earlier = pushes.get(key);
  if (!earlier) return;
  earlier.line.main.probe();
  await sleep(ANSWER_MS);
  // What it had sent before it died may still have been arriving.
  if (earlier.line.silentMs < ANSWER_MS) {
    earlier.line.main.probe();
    await sleep(ANSWER_MS);
    if (earlier.line.silentMs < ANSWER_MS) return;
  }
  earlier.line.close(new ActionError("interrupted", "Its sender has gone, and a later run of the copy took over."));
  await earlier.ended;
}

function outcomeOf(result: CopyResult, verb: string): Outcome {
  const { files, bytes, bytes_sent, deleted, in_place = [], skipped = [] } = result;
  const lines = [
    `${verb} ${files} ${files === 1 ? "file" : "files"} of ${bytes} bytes; ${bytes_sent} bytes crossed the wire.`,
    ...(deleted ? [`Deleted: ${deleted}.`] : []),
    ...skipped.map(({ path, reason }) => `Skipped ${path}. ${reason}`),
    ...in_place.map((path) => `Written in place: ${path}`),
  ];
  return { body: `${lines.join("\n")}\n`, result };
}

export async function push(input: PushInput, context: ActionContext): Promise<Outcome> {
  const { workspace } = context;
  const line = lineOf(context);
  const target = { ...input, to: expandHome(input.to) };
  const key = resumeKey(target);
  await takeOver(key);
  // An agent may run for months, so its start is too rare a time to drop what was abandoned.
  await recoverCopies(workspace.stateDir);
  const receiving = { workspace, target, rules: input, channel: line.main, listing: true, signal: line.signal };
  const received = new Receiver(receiving).run();
  const own = { line, ended: received.catch(() => {}) };
  pushes.set(key, own);
  try {
    return outcomeOf(await received, input.dry_run ? "Compared" : "Received");
  } finally {
    if (pushes.get(key) === own) pushes.delete(key);
  }
}

export async function pull(input: PullInput, context: ActionContext): Promise<Outcome> {
  const source = await Source.open(input.paths, input, context);
  const { main: channel, signal } = lineOf(context);
  await sendOutline(channel, source.outline());
  const sender = new Sender({ source, rules: input, channel, listing: input.listing || input.sync, signal });
  const result = await sender.run();
  await sender.confirmed();
  return outcomeOf(result, input.dry_run ? "Compared" : "Sent");
}
