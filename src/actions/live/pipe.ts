import { CLIENT_GONE_MS } from "../../protocol/channel/frames.ts";
import type { Line } from "../../protocol/channel/line.ts";
import type { ActionError } from "../../protocol/errors.ts";
import { type ActionContext, defineAction } from "../../runner/action.ts";
import { openStoppableLine } from "../../runner/stoppable-line.ts";
import { defaultShell } from "../../system/process/default-shell.ts";
import { runCommand } from "../commands/execute.ts";

const LOOK_EVERY_MS = 1000;

/** A command whose output nobody takes stands still, and must not keep others from running. Gives what ends this. */
export function freeSlotWhileSilent(
  line: Pick<Line, "silentMs">,
  withoutSlot: ActionContext["withoutSlot"],
): () => void {
  let onHeard: (() => void) | undefined;
  const timer = setInterval(() => {
    if (line.silentMs < CLIENT_GONE_MS) return onHeard?.();
    if (onHeard) return;
    const heard = new Promise<void>((resume) => {
      onHeard = resume;
    });
    void withoutSlot(heard).then(() => {
      onHeard = undefined;
    });
  }, LOOK_EVERY_MS);
  return () => clearInterval(timer);
}

export default defineAction("pipe", async ({ command = defaultShell(), ...input }, context) => {
  const line = openStoppableLine(context);
  const stopLooking = freeSlotWhileSilent(line, context.withoutSlot);
  function onOutput(stream: string, chunk: Uint8Array): Promise<void> | undefined {
    return line.main.offer(chunk, stream)?.catch(() => {});
  }
  try {
    const outcome = await runCommand(
      { ...input, command, stdin_live: true },
      // With no line its output has nowhere to go, so the command ends with that.
      { ...context, signal: line.signal },
      { onOutput, untilOutputEnds: true },
    );
    return await line.main.end().then(
      () => outcome,
      (error: ActionError) => ({ ...outcome, error }),
    );
  } finally {
    stopLooking();
  }
});
