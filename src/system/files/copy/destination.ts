import { dirname, join } from "node:path";
import type { CopyRules, CopyTarget } from "../../../protocol/actions/copy.ts";
import { ActionError } from "../../../protocol/errors.ts";
import { isFolder, isWithin } from "../paths.ts";
import { entryAt } from "../transaction/disk.ts";
import type { Guard, Workspace } from "../workspace.ts";
import { Filter } from "./filter.ts";
import { Likeness } from "./likeness.ts";
import { Mark } from "./marks.ts";
import { quickDigest } from "./read.ts";
import { Remembered } from "./remembered.ts";
import { mayRemove } from "./rights.ts";
import { type Entry, inFolder, look, namesIn, requireReal, scan } from "./scan.ts";
import { Spared } from "./spared.ts";

/** Where a copy goes on this machine, and what is there. */
export class Destination {
  /** Where the path "" goes. Its folder is a real path. */
  readonly top: string;
  /** `top` is the very path that the user wrote, so it stays the kind of thing that it is. */
  readonly isNamed: boolean;
  /** The nearest folder above `top` that exists, and those between them, parents first. */
  readonly existing: string;
  readonly missing: string[] = [];
  /** With several sources: all that the copy may touch in `top`. */
  readonly names: ReadonlySet<string> | undefined;
  readonly force: boolean;
  readonly filter: Filter;
  readonly guard: Guard;
  /** Without a sync, where the source takes the name `to`, and does not go inside it. */
  readonly mark: Mark | undefined;
  readonly spared: Spared;
  /** For a sync of one source. */
  readonly likeness: Likeness | undefined;

  constructor(
    workspace: Workspace,
    { to, name, names, holds, origin, sketch, folder, whole, force, resume, command_id }: CopyTarget,
    private readonly rules: CopyRules,
  ) {
    this.guard = workspace.guard();
    this.filter = new Filter(rules, "target");
    this.names = names && new Set(names);
    this.force = force;
    const named = workspace.confine(to);
    const mark = rules.sync ? undefined : new Mark(workspace.stateDir, named, { name, resume, command_id });
    const into = !names && name !== "" && (folder || (!holds && isFolder(named) && !mark?.isSet));
    if (!into && !names && name !== "" && !rules.dry_run) this.mark = mark;
    this.isNamed = !into;
    // As for cp, a link of the source's name is followed. As for rsync, a sync replaces it.
    this.top = !into ? named : rules.sync ? join(named, name) : workspace.confine(named, name);
    if (into && rules.sync && dirname(this.top) !== named)
      throw new ActionError("denied", `The name ${name} leads out of ${named}: rename it.`);
    this.guard.entry(this.top);
    if (rules.sync && !names) {
      const renamed = holds && !into ? name : "";
      this.likeness = new Likeness(workspace, this.top, { renamed, origin, holds, deletes: rules.delete, whole });
      this.likeness.require(this.filter);
    }
    const remembered =
      rules.sync && rules.gitignore ? new Remembered(workspace.stateDir, this.top, this.names) : undefined;
    // A filter of its own, since the listing runs ahead of the records that arrive.
    this.spared = new Spared(this.top, new Filter(rules, "target"), { remembered, sketch });
    let above = dirname(this.top);
    for (; !entryAt(above) && above !== dirname(above); above = dirname(above)) this.missing.unshift(above);
    if (!isFolder(above))
      throw new ActionError("io_error", `${above} is a file, where a folder is needed: choose another path.`);
    this.existing = above;
  }

  holds(path: string): boolean {
    return isWithin(this.top, path);
  }

  /** What a sync compares with. */
  *entries(): Generator<Entry, void> {
    const options = { filter: this.filter, spare: this.spared.judge, check: this.guard.entry, digest: quickDigest };
    const top = this.rules.sync ? look("", this.top, options) : undefined;
    if (!top) return;
    if (!this.names) return yield* scan(top, options);
    yield top;
    for (const name of top.type === "folder" ? [...this.names].sort() : []) {
      requireReal(this.top);
      const entry = look(name, inFolder(this.top, name), options);
      if (entry) yield* scan(entry, options);
    }
  }

  /** A folder makes room for a file or a link only if a sync may remove all that it holds. */
  requireReplaceable(path: string, local: string): void {
    if (!this.rules.sync || (path === "" && this.isNamed) || (!this.rules.delete && namesIn(local).length > 0))
      throw new ActionError("io_error", `The path ${local} is a folder: choose another name, or move it away.`);
    const everything = { filter: new Filter({ exclude: [], gitignore: false }) };
    for (const entry of scan(look(path, local, everything) as Entry, everything)) {
      const isStuck = entry.local !== local && !mayRemove(entry.local);
      if (entry.type === "unknown" || isStuck || this.filter.excludes(entry.path, entry.local, entry.type === "folder"))
        throw folderInTheWay(local);
    }
  }
}

export function folderInTheWay(path: string): ActionError {
  return new ActionError(
    "io_error",
    `The target has a folder at ${path || "."}, where the source has none, and what it holds must stay: move it away.`,
  );
}
