import { readFileSync, rmSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { parentOf } from "../../../protocol/copy/records.ts";
import type { Received } from "../../../protocol/copy/wire.ts";
import { ActionError } from "../../../protocol/errors.ts";
import { orUndefined } from "../../or-undefined.ts";
import { isWithin } from "../paths.ts";
import type { Filter } from "./filter.ts";
import { keyOf, write } from "./marks.ts";
import type { Sparing } from "./scan.ts";
import { readSketch } from "./sketch.ts";

const MAX_REMEMBERED = 200_000;

export const isRuleFile = (path: string): boolean => path === ".gitignore" || path.endsWith("/.gitignore");

/**
 * What a sync leaves at its target. A sync can replace the .gitignore that protects a file, and its repeat must not then
 * remove that file. So such files are remembered, until they go or the source has or excludes them.
 */
export class Spared {
  private readonly file: string | undefined;
  private readonly remembered: ReadonlySet<string>;
  private readonly sourceMayHave: (path: string) => boolean;
  /** The spared folders that are read, with what spares them and so all that they hold. */
  private readonly entered = new Map<string, string>();
  private readonly noted: string[] = [];
  private rulesChange = false;

  /** Without a `stateDir`, nothing is remembered. */
  constructor(
    private readonly top: string,
    private readonly filter: Filter,
    { stateDir, sketch }: { stateDir?: string; sketch?: string },
  ) {
    const file = stateDir && join(stateDir, "spared", keyOf(top));
    this.file = file;
    this.remembered = new Set(file ? orUndefined(() => readFileSync(file, "utf8").split("\0")) : undefined);
    this.sourceMayHave = readSketch(sketch);
  }

  /** What is ignored here is read only where the source has it too. */
  readonly judge = (path: string, local: string, isFolder: boolean): Sparing | undefined => {
    if (path === "") return undefined;
    if (this.filter.names(path, isFolder)) return { sparedBy: "", isUnread: true };
    const inherited = this.entered.size > 0 ? this.entered.get(parentOf(path)) : undefined;
    const sparedBy = inherited ?? this.reasonFor(path, local, isFolder);
    if (sparedBy === undefined) return undefined;
    const isUnread = !this.sourceMayHave(path);
    if (isFolder && !isUnread) this.entered.set(path, sparedBy);
    return { sparedBy, isUnread };
  };

  /** Sees each entry that the sender sends. */
  note(record: Received["record"]): void {
    if (!this.file) return;
    if (record.type === "spared") {
      if (this.noted.length <= MAX_REMEMBERED) this.noted.push(record.path);
    } else if ("path" in record && isRuleFile(record.path)) this.rulesChange = true;
  }

  /** Before the new rules are in place. With `names`, the sender has spoken only of those. */
  save(names: ReadonlySet<string> | undefined): void {
    const { file, remembered, noted, rulesChange } = this;
    if (!file || (remembered.size === 0 && !rulesChange)) return;
    if (noted.length > MAX_REMEMBERED)
      throw new ActionError(
        "io_error",
        `Over ${MAX_REMEMBERED} files in ${this.top} are ignored only there, and might lose that protection: add their rules to the source, or to --exclude.`,
      );
    const others = names ? [...remembered].filter((path) => !names.has(path.split("/")[0] as string)) : [];
    // One that was inside a remembered folder takes over from it.
    const isKnown = (path: string): boolean => remembered.has(path) || (path !== "" && isKnown(parentOf(path)));
    const paths = [...others, ...(rulesChange ? noted : noted.filter(isKnown))];
    if (paths.length === 0) rmSync(file, { force: true });
    else if (paths.length !== remembered.size || !paths.every((path) => remembered.has(path)))
      write(file, paths.join("\0"));
  }

  private reasonFor(path: string, local: string, isFolder: boolean): string | undefined {
    const folder = this.filter.ignoredBy(local, isFolder);
    if (folder === undefined) return this.remembered.size > 0 && this.remembered.has(path) ? "" : undefined;
    return isWithin(this.top, folder) ? relative(this.top, join(folder, ".gitignore")).replaceAll(sep, "/") : "";
  }
}
