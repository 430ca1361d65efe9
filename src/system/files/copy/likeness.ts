import { homedir } from "node:os";
import { MAX_HELD_NAMES } from "../../../protocol/actions/copy.ts";
import { ActionError } from "../../../protocol/errors.ts";
import { orUndefined } from "../../or-undefined.ts";
import { isFolder, realPathOf } from "../paths.ts";
import type { Filter } from "./filter.ts";
import { inFolder, namesIn } from "./scan.ts";

/** A folder that is synced onto one of another name. `holds` is what it has at its top. */
interface Synced {
  name: string;
  holds: readonly string[];
  deletes: boolean;
}

function doubtAbout(target: string, { name, holds, deletes }: Synced, filter: Filter): string | undefined {
  if (target === orUndefined(() => realPathOf(homedir()))) return "is the home folder";
  const held = new Set(holds);
  const there = namesIn(target).filter((it) => {
    const local = inFolder(target, it);
    return held.has(it) || !filter.excludes(it, local, isFolder(local));
  });
  if (!held.has(name) && there.includes(name) && isFolder(inFolder(target, name))) return `has a folder ${name}`;
  const shared = there.filter((it) => held.has(it)).length;
  const needed = deletes ? Math.min(there.length, MAX_HELD_NAMES) / 2 : Math.min(there.length, 1);
  return shared < needed ? "holds other things" : undefined;
}

/** Whoever is used to `cp -r` means an existing folder as the place to put the source in, and must not lose what it holds. */
export function requireLikeness(target: string, source: Synced, filter: Filter): void {
  const doubt = isFolder(target) && doubtAbout(target, source, filter);
  if (!doubt) return;
  const { name } = source;
  throw new ActionError(
    "invalid_request",
    `The target ${target} ${doubt}, so it may not be meant as the copy of ${name}: end the source in "/." if it is, or the target in "/${name}" to sync into it.`,
  );
}
