import { lstatSync } from "node:fs";
import { basename, join, relative, sep } from "node:path";
import { parentOf } from "../../../protocol/copy/records.ts";
import type { Received } from "../../../protocol/copy/wire.ts";
import { ActionError } from "../../../protocol/errors.ts";
import { orUndefined } from "../../or-undefined.ts";
import { isWithin } from "../paths.ts";
import type { Filter } from "./filter.ts";
import type { Pace } from "./pace.ts";
import type { Remembered } from "./remembered.ts";
import { look, type Sparing, scan } from "./scan.ts";
import { readSketch } from "./sketch.ts";

const MAX_REMEMBERED = 200_000;
const UNREAD: Sparing = { sparedBy: "", isUnread: true };

export const isRuleFile = (path: string): boolean => path === ".gitignore" || path.endsWith("/.gitignore");

function isAtOrIn(paths: ReadonlySet<string>, path: string): boolean {
  return paths.has(path) || (path !== "" && isAtOrIn(paths, parentOf(path)));
}

/**
 * What a sync leaves at its target. A sync can replace the .gitignore that protects a file, and its repeat must not then
 * remove that file. So such files are remembered, until they go or the source has or ignores them.
 */
export class Spared {
  private readonly remembered: Remembered | undefined;
  private readonly sourceMayHave: (path: string) => boolean;
  /** The spared folders that are read, with what spares them and so all that they hold. */
  private readonly entered = new Map<string, string>();
  private readonly noted: string[] = [];
  private readonly excluded: string[] = [];
  /** What the sender could not read. */
  private readonly skipped = new Set<string>();
  private rulesChange = false;

  constructor(
    private readonly top: string,
    private readonly filter: Filter,
    { remembered, sketch }: { remembered?: Remembered; sketch?: string },
  ) {
    this.remembered = remembered;
    this.sourceMayHave = readSketch(sketch);
  }

  /** What is ignored here is read only where the source has it too. */
  readonly judge = (path: string, local: string, isFolder: boolean): Sparing | undefined => {
    if (path === "") return undefined;
    if (this.filter.names(path, isFolder)) {
      if (this.remembered && this.excluded.length < MAX_REMEMBERED) this.excluded.push(path);
      return UNREAD;
    }
    const inherited = this.entered.size > 0 ? this.entered.get(parentOf(path)) : undefined;
    const sparedBy = inherited ?? this.reasonFor(path, local, isFolder);
    if (sparedBy === undefined) return undefined;
    const isUnread = !this.sourceMayHave(path);
    if (isFolder && !isUnread) this.entered.set(path, sparedBy);
    return { sparedBy, isUnread };
  };

  /** Sees each entry that the sender sends. */
  note(record: Received["record"]): void {
    if (!this.remembered) return;
    if (record.type === "spared") {
      if (this.noted.length <= MAX_REMEMBERED) this.noted.push(record.path);
    } else if ("path" in record && isRuleFile(record.path)) this.rulesChange = true;
    if (record.type === "skip" && this.skipped.size < MAX_REMEMBERED) this.skipped.add(record.path);
  }

  /** Before the new rules are in place. */
  async save(pace: Pace): Promise<void> {
    const { remembered, noted, rulesChange } = this;
    if (!remembered || (remembered.paths.size === 0 && !rulesChange)) return;
    if (noted.length > MAX_REMEMBERED)
      throw new ActionError(
        "io_error",
        `Over ${MAX_REMEMBERED} files in ${this.top} are ignored only there, and might lose that protection: add their rules to the source, or to --exclude.`,
      );
    // One that was inside a remembered folder takes over from it.
    const paths = new Set(rulesChange ? noted : noted.filter((path) => isAtOrIn(remembered.paths, path)));
    for (const path of remembered.paths) if (!paths.has(path) && this.wasPassedOver(path)) paths.add(path);
    for (const path of rulesChange ? this.excluded : []) await this.addIgnored(path, paths, pace);
    remembered.replace(paths);
  }

  /** What the rules that are about to go protect in an excluded path, for a later sync that does not exclude it. */
  private async addIgnored(excluded: string, paths: Set<string>, pace: Pace): Promise<void> {
    const spare = (path: string, local: string, isFolder: boolean): Sparing | undefined => {
      if (basename(path) === ".git") return UNREAD;
      if (this.filter.ignoredBy(local, isFolder) === undefined) return undefined;
      if (paths.size < MAX_REMEMBERED) paths.add(path);
      return UNREAD;
    };
    const options = { filter: this.filter, spare };
    const top = look(excluded, join(this.top, excluded), options);
    for (const _ of top ? scan(top, options) : []) await pace();
  }

  /** The sender says nothing of what this one run excludes or cannot read. */
  private wasPassedOver(path: string): boolean {
    const stats = orUndefined(() => lstatSync(join(this.top, path)));
    return stats !== undefined && (this.filter.names(path, stats.isDirectory()) || isAtOrIn(this.skipped, path));
  }

  private reasonFor(path: string, local: string, isFolder: boolean): string | undefined {
    const folder = this.filter.ignoredBy(local, isFolder);
    if (folder === undefined) return this.remembered?.paths.has(path) ? "" : undefined;
    return isWithin(this.top, folder) ? relative(this.top, join(folder, ".gitignore")).replaceAll(sep, "/") : "";
  }
}
