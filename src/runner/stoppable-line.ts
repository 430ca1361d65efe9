import type { Line } from "../protocol/channel/line.ts";
import type { ActionContext } from "./action.ts";

/** The run's line, which a stop of the action closes at once. */
export function openStoppableLine({ openLine, signal }: Pick<ActionContext, "openLine" | "signal">): Line {
  signal.throwIfAborted();
  const line = openLine();
  signal.addEventListener("abort", () => line.close(signal.reason));
  return line;
}
