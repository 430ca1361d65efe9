import type { AutoFixResult } from "../../../protocol/actions/auto-fix.ts";
import { listOf } from "../../list-of.ts";
import { COPIES_LAST_DAYS } from "./replaced.ts";

export interface Rollback {
  restored: string[];
  /** Patched files that someone has edited since. */
  kept: string[];
  /** What a command changed and was too large to keep. */
  beyondRepair: string[];
  /** The folder with the versions that commands had left. */
  copies: string | undefined;
}

export function describeRollback({ restored, kept, beyondRepair, copies }: Rollback): string[] {
  const copied = copies ? ` The replaced versions are in ${copies}.` : "";
  // Ignored files are not listed, and may hold someone's edit all the same.
  const what = restored.length > 0 ? listOf(restored) : copies && "ignored files";
  return [
    ...(what ? [`Restored ${what}.${copied}`] : []),
    ...(beyondRepair.length > 0
      ? [`Left as a command made it, since it was too large to keep or is a repository: ${listOf(beyondRepair)}.`]
      : []),
    ...(kept.length > 0 ? [`Not restored, since someone has edited it after the patch: ${listOf(kept)}.`] : []),
  ];
}

export function describeReplaced({ folder, files }: NonNullable<AutoFixResult["replaced"]>): string {
  return `What was written to ${listOf(files)} while a command ran has been taken back. If some of that was your own work, it is in ${folder} for ${COPIES_LAST_DAYS} days.`;
}
