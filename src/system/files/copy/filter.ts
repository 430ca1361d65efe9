import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { CopyRules } from "../../../protocol/actions/copy.ts";
import { orUndefined } from "../../or-undefined.ts";
import {
  ignoringFolder,
  matches,
  Patterns,
  type RuleFile,
  readRules,
  rulesIn,
  withoutCatchAlls,
} from "../gitignore.ts";
import { isWithin, realPathOf } from "../paths.ts";

const EVERYTHING = new Patterns("*");
const MAX_ADMITTED = 100_000;

/** To git, `./data` matches nothing. Whoever writes it means `/data`. */
const anchored = (pattern: string): string => pattern.replace(/^(!?)(\.\/+)+/, "$1/");

/** What a copy leaves out. It keeps the rules of one folder and its parents, so ask in the order of a walk. */
export class Filter {
  /** Tracked files, with the folders on the way to them. Git ignores none of them, whatever the rules say. */
  private readonly tracked = new Set<string>();
  /** Files that are known to be copied, so that a second walk need not match them again. */
  private readonly admitted = new Set<string>();
  /** The rules of `core.excludesFile`, by the top that they count from. */
  private readonly userRules = new Map<string, RuleFile[]>();
  private readonly patterns: Patterns | undefined;
  private readonly open: { folder: string; files: RuleFile[] }[] = [];
  /** Where a walk began outside any repository. Its rules still count after a question about another source. */
  private readonly tops = new Set<string>();

  constructor(
    private readonly rules: Pick<CopyRules, "exclude" | "gitignore">,
    private readonly end: "source" | "target" = "source",
  ) {
    if (rules.exclude.length > 0) this.patterns = new Patterns(rules.exclude.map(anchored));
  }

  /** Takes these files, named from `folder`, for tracked. */
  include(folder: string, files: readonly string[]): void {
    for (const file of files)
      for (let at = join(folder, file); at.length > folder.length && !this.tracked.has(at); at = dirname(at))
        this.tracked.add(at);
    this.open.length = 0;
  }

  /** For a folder that the user has named, of which not only the tracked files are meant. */
  exempt(folder: string): void {
    this.tracked.delete(folder);
    this.open.length = 0;
  }

  /** For the repository that holds `folder`, or else for that folder. */
  useUserFile(folder: string, file: string): void {
    const top = this.repositoryOf(folder) ?? folder;
    this.userRules.set(top, orUndefined(() => readRules(top, realPathOf(resolve(top, file)))) ?? []);
    this.open.length = 0;
  }

  /** By the path within the copy alone, on which both ends agree. */
  names(path: string, isFolder: boolean): boolean {
    if (path === "") return false;
    return (this.rules.gitignore && basename(path) === ".git") || this.patterns?.test(path, isFolder) === true;
  }

  /** `local` is where that path is on this machine. */
  excludes(path: string, local: string, isFolder: boolean): boolean {
    if (!isFolder && this.admitted.size > 0 && this.admitted.has(local)) return false;
    return this.names(path, isFolder) || (path !== "" && this.ignoredBy(local, isFolder) !== undefined);
  }

  /** Whether a file is copied, for a walk that comes before the scan. */
  admits(path: string, local: string): boolean {
    if (this.excludes(path, local, false)) return false;
    if (this.admitted.size < MAX_ADMITTED) this.admitted.add(local);
    return true;
  }

  /** The folder by whose rules git ignores it. */
  ignoredBy(local: string, isFolder: boolean): string | undefined {
    const folder = this.rules.gitignore ? ignoringFolder(this.rulesFor(dirname(local)), local, isFolder) : undefined;
    return folder === undefined || this.tracked.has(local) ? undefined : folder;
  }

  private rulesFor(folder: string): RuleFile[] {
    let nearest = this.open.at(-1);
    for (; nearest && !isWithin(nearest.folder, folder); nearest = this.open.at(-1)) this.open.pop();
    if (nearest?.folder === folder) return nearest.files;
    const hasOuter = !existsSync(join(folder, ".git")) && (nearest !== undefined || this.isBelowTop(folder));
    if (!hasOuter && !nearest) this.tops.add(folder);
    const outer = hasOuter ? this.rulesFor(dirname(folder)) : (this.userRules.get(folder) ?? []);
    const isIgnored = hasOuter && matches(outer, folder, true);
    // An ignored folder is entered for its tracked files alone, or else because it was named, which means all of it.
    // At a target the outer rules go on protecting, but for those that would leave nothing to delete.
    const kept = !isIgnored ? outer : this.end === "target" ? withoutCatchAlls(outer, folder) : [];
    const files =
      isIgnored && this.tracked.has(folder) ? [{ folder, patterns: EVERYTHING }] : [...rulesIn(folder), ...kept];
    this.open.push({ folder, files });
    return files;
  }

  private repositoryOf(folder: string): string | undefined {
    return this.upwards(folder).find((it) => existsSync(join(it, ".git")));
  }

  private isBelowTop(folder: string): boolean {
    return this.upwards(folder).some((it) => existsSync(join(it, ".git")) || (it !== folder && this.tops.has(it)));
  }

  private upwards(folder: string): string[] {
    return folder === dirname(folder) ? [folder] : [folder, ...this.upwards(dirname(folder))];
  }
}
