import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { MAX_HELD_NAMES } from "../../../protocol/actions/copy.ts";
import { ActionError } from "../../../protocol/errors.ts";
import { orUndefined } from "../../or-undefined.ts";
import { isFolder, realPathOf } from "../paths.ts";
import type { Workspace } from "../workspace.ts";
import type { Filter } from "./filter.ts";
import { identityOf, keyOf, write } from "./marks.ts";
import { inFolder, namesIn } from "./scan.ts";

interface Synced {
  /** The source's name, where it becomes a folder of another one that it could as well go inside. Otherwise "". */
  renamed: string;
  origin: string | undefined;
  /** What it has at its top. */
  holds: readonly string[] | undefined;
  deletes: boolean;
  whole: boolean;
}

/** Refuses a sync onto a folder that may not be meant as the source's copy. One that has worked is not doubted again. */
export class Likeness {
  private readonly isHome: boolean;
  /** It would delete in the root or the home folder, which a slip of one character can name. */
  private readonly clearsAll: boolean;
  private isKnown = false;

  constructor(
    private readonly workspace: Workspace,
    private readonly target: string,
    private readonly source: Synced,
  ) {
    this.isHome = target === orUndefined(() => realPathOf(homedir()));
    this.clearsAll = source.deletes && !source.whole && (this.isHome || target === workspace.root);
  }

  require(filter: Filter): void {
    const { target, source } = this;
    if (!this.isInDoubt || !isFolder(target)) return;
    // A sync that deleted nothing says nothing for one that does.
    const marks = [true, source.deletes].map((it) => orUndefined(() => readFileSync(this.markFile(it), "utf8")));
    this.isKnown = marks.includes(identityOf(target));
    if (this.isKnown) return;
    const held = new Set(source.holds);
    const there = namesIn(target).filter((it) => {
      const local = inFolder(target, it);
      return held.has(it) || !filter.excludes(it, local, isFolder(local));
    });
    const doubt = source.renamed && this.doubtAbout(held, there);
    if (doubt)
      throw new ActionError(
        "invalid_request",
        `The target ${target} ${doubt}, so it may not be meant as the copy of ${source.renamed}: end the source in "/." if it is, or the target in "/${source.renamed}" to sync into it.`,
      );
    const other = this.clearsAll && there.find((it) => !held.has(it));
    if (other)
      throw new ActionError(
        "invalid_request",
        `The target is the ${this.isHome ? "home folder" : "machine's root"}, and --delete would remove other things from it, such as ${other}: name a folder in it, or write its path as ${inFolder(target, ".")} if you mean that.`,
      );
  }

  /** Once the copy is in place. */
  remember(): void {
    if (this.isInDoubt && !this.isKnown) write(this.markFile(this.source.deletes), identityOf(this.target));
  }

  private get isInDoubt(): boolean {
    return this.source.renamed !== "" || this.clearsAll;
  }

  private markFile(deletes: boolean): string {
    const { renamed, origin } = this.source;
    return join(this.workspace.stateDir, "synced", keyOf(this.target, renamed || origin, deletes, this.clearsAll));
  }

  /** Whoever is used to `cp -r` means an existing folder as the place to put the source in, and must not lose what it holds. */
  private doubtAbout(held: ReadonlySet<string>, there: readonly string[]): string | undefined {
    const { renamed: name, deletes } = this.source;
    if (this.isHome) return "is the home folder";
    if (!held.has(name) && there.includes(name) && isFolder(inFolder(this.target, name))) return `has a folder ${name}`;
    const shared = there.filter((it) => held.has(it)).length;
    const needed = deletes ? Math.min(there.length, MAX_HELD_NAMES) / 2 : Math.min(there.length, 1);
    return shared < needed ? "holds other things" : undefined;
  }
}
