import type { RunKey } from "../protocol/api.ts";
import { CLIENT_GONE_MS, MAX_LINES_PER_AGENT } from "../protocol/channel/frames.ts";
import type { Line, Seal } from "../protocol/channel/line.ts";
import type { Link } from "../protocol/channel/link.ts";
import { ActionError } from "../protocol/errors.ts";
import { newSeal } from "../system/signing/seal.ts";

/** Long enough for a laptop's night. */
const ABANDONED_HOURS = 24;

export function sealFor(channelKey: string | undefined): Seal {
  try {
    const seal = newSeal();
    seal.agree(channelKey ?? "");
    return seal;
  } catch {
    throw new ActionError("denied", "This agent takes only signed input: give the action an X25519 channel_key.");
  }
}

export function openLine(link: Link | undefined, run: RunKey, seal: Seal | undefined): Line {
  if (!link)
    throw new ActionError("invalid_request", "This studio carries no live input or output: use the bundled one.");
  // Clients that were killed must not use up the lines.
  const quietest = link.lineCount >= MAX_LINES_PER_AGENT ? link.quietestLine : undefined;
  if (quietest && quietest.silentMs > CLIENT_GONE_MS)
    quietest.close(new ActionError("interrupted", "Its sender had gone silent, and a new run needed its place."));
  if (link.lineCount >= MAX_LINES_PER_AGENT)
    throw new ActionError("denied", `This machine has ${MAX_LINES_PER_AGENT} live runs already: end some.`);
  const line = link.openLine(run, seal);
  line.closeAfterSilence(ABANDONED_HOURS * 3_600_000, `${ABANDONED_HOURS} hours`);
  return line;
}
