import type { Withdrawal } from "../../protocol/extended.ts";

/* What the studio says of an action that no agent will report on. Each sentence tells what is known, and no more. */

export const EXPIRED: Withdrawal = {
  code: "timeout",
  error_message: "No agent took it in time, so it never ran: start the agent, and send it again.",
};

export const FORSAKEN: Withdrawal = {
  code: "skipped",
  error_message: "It was never started, because its sender left before the rollout had begun: send it again.",
};

export const REVOKED: Withdrawal = {
  code: "cancelled",
  error_message: "The machine was revoked before this reached it, so it never ran.",
};

export const SENDER_REVOKED: Withdrawal = {
  code: "skipped",
  error_message: "It was never started, because its sender was revoked.",
};

export const CANCELLED_WITH_SENDER = "It was cancelled, because its sender was revoked.";

export function cancelledBy(sender: string): Withdrawal {
  return { code: "cancelled", error_message: `${sender} cancelled it before it started.` };
}

export function lostDependency(id: string): Withdrawal {
  return {
    code: "dependency_failed",
    error_message: `It did not run, because its dependency "${id}" failed.`,
  };
}

const LOSSES = {
  replaced: "Its agent was replaced, or lost its state folder",
  copied: "A copy of its agent, or of that agent's state folder, has had it too",
  forgotten: "Its agent no longer has it, as after a restore from a backup",
  offline: "Its machine has been offline for longer than --offline-expiry",
  silent: "Its agent speaks the classic protocol, and has not reported on it in time",
  revoked: "Its machine was revoked",
  restored: "The studio was restored from a backup in which this still waited",
};

export function interrupted(why: keyof typeof LOSSES): Withdrawal {
  return {
    code: "interrupted",
    error_message: `${LOSSES[why]}. It may have done none, some or all of its work, and is not run again: check what it did.`,
  };
}
