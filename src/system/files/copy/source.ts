import { existsSync, statSync } from "node:fs";
import { basename, dirname, isAbsolute, join, parse, sep } from "node:path";
import { type CopyRules, MAX_HELD_NAMES, MAX_SOURCES, type Outline } from "../../../protocol/actions/copy.ts";
import { mayBeGlob, sourceName } from "../../../protocol/copy/names.ts";
import { ActionError, systemCodeOf } from "../../../protocol/errors.ts";
import { orUndefined } from "../../or-undefined.ts";
import type { Commands } from "../../process/commands.ts";
import { fileError } from "../errors.ts";
import { GitReader } from "../git.ts";
import { Patterns } from "../gitignore.ts";
import { expandHome, isFolder, realPathOf } from "../paths.ts";
import type { Workspace } from "../workspace.ts";
import { Filter } from "./filter.ts";
import { quickDigest } from "./read.ts";
import { Repositories } from "./repositories.ts";
import { type Entry, entryOf, inFolder, look, namesIn, requireReal, type ScanOptions, scan } from "./scan.ts";
import { Sketch } from "./sketch.ts";
import { refuseStream } from "./streams.ts";

const SEVERAL: Entry = { path: "", local: "", type: "folder", mode: 0o755, modified: 0, size: 0, ino: 0, text: "" };

/** Tests one name as a shell would: `*`, `?` and `[…]`, none of which stands for a leading dot. */
export function globMatcher(glob: string): (name: string) => boolean {
  if (!mayBeGlob(glob)) return (name) => name === glob;
  const patterns = new Patterns([`/${glob}`]);
  return (name) => name === glob || ((glob[0] === "." || name[0] !== ".") && patterns.test(name, false) === true);
}

function matchesIn(folder: string, glob: string): string[] {
  return (orUndefined(() => namesIn(folder)) ?? []).filter(globMatcher(glob));
}

interface Surroundings {
  /** With it, the paths are another machine's words: they are confined, and may be globs. */
  workspace?: Workspace;
  /** To ask git with, for `gitignore`. */
  commands?: Commands;
  signal?: AbortSignal;
}

/** What a copy sends: one file or folder, or several side by side in a folder that is none of this machine's. */
export class Source {
  /** Undefined for one source. */
  readonly names: string[] | undefined;
  private readonly tops = new Map<string, string>();
  /** Of the tops, those that the user wrote out. No .gitignore leaves these out. */
  private readonly named = new Set<string>();
  /** For `delete`: the folders that must hold something. */
  private readonly folders: Entry[] = [];
  private readonly options: ScanOptions;
  private sketch: Sketch | undefined;
  private readonly resolve: (path: string) => string;

  static async open(paths: readonly string[], rules: CopyRules, surroundings: Surroundings = {}): Promise<Source> {
    const { workspace, commands, signal = new AbortController().signal } = surroundings;
    const source = new Source(paths, rules, workspace);
    if (rules.gitignore && commands) await source.askGit(new GitReader(commands, signal), signal);
    for (const folder of source.folders) {
      try {
        source.refuseEmpty(folder);
      } catch (error) {
        throw fileError(error, folder.local, "read");
      }
    }
    return source;
  }

  private constructor(
    paths: readonly string[],
    readonly rules: CopyRules,
    workspace?: Workspace,
  ) {
    const digest = rules.sync ? quickDigest : undefined;
    this.options = { filter: new Filter(rules), check: workspace?.guard().entry, digest };
    this.resolve =
      workspace?.confiner() ?? ((path) => realPathOf(isAbsolute(path) ? path : inFolder(process.cwd(), path)));
    let several = paths.length > 1;
    for (const written of paths) {
      const path = workspace ? expandHome(written) : written;
      try {
        const isGlob = workspace && mayBeGlob(path) && !orUndefined(() => existsSync(this.resolve(path)));
        several ||= isGlob === true;
        if (!isGlob) refuseStream(workspace ? this.resolve(path) : path);
        if (isGlob) this.addMatches(path);
        else this.addNamed(path, several ? sourceName(written, sep === "\\") : undefined);
      } catch (error) {
        if (!["ENOENT", "ENOTDIR"].includes(systemCodeOf(error) ?? "")) throw fileError(error, path, "read");
        throw new ActionError("not_found", `The path ${path} does not exist: check it.`);
      }
    }
    this.names = several ? [...this.tops.keys()].sort() : undefined;
  }

  outline(): Outline {
    if (!this.rules.sync) return { names: this.names };
    const holds = this.heldNames();
    const origin = holds && basename(this.tops.get("") as string);
    return { names: this.names, holds, origin, sketch: this.sketch?.toBase64() };
  }

  *entries(): Generator<Entry, void> {
    if (this.names) yield SEVERAL;
    for (const name of this.names ?? [""]) {
      const local = this.tops.get(name) as string;
      requireReal(this.names ? dirname(local) : local);
      const top = this.names ? this.lookAt(name, local) : entryOf("", local, statSync(local));
      if (top) yield* scan(top, this.options);
    }
  }

  /** Whether a path that the source lacks must stay at the target. */
  excludes(path: string, isFolder: boolean): boolean {
    const [name = "", ...rest] = this.names ? path.split("/") : ["", path];
    const top = this.tops.get(name);
    if (top === undefined || rest.length === 0) return true;
    return this.options.filter.excludes(path, join(top, ...rest), isFolder);
  }

  private async askGit(git: GitReader, signal: AbortSignal): Promise<void> {
    if (this.rules.sync) this.sketch = new Sketch();
    const repositories = new Repositories(git, this.options, this.sketch, signal);
    const tops = [...this.tops].map(([name, local]) => ({ name, local, isNamed: name === "" || this.named.has(name) }));
    for (const { name, local, isNamed } of tops) await repositories.survey(name, local, isNamed);
    for (const { local, isNamed } of tops) if (isNamed) this.options.filter.exempt(local);
  }

  private heldNames(): string[] | undefined {
    const top = this.tops.get("");
    if (top === undefined || !isFolder(top)) return undefined;
    const names = orUndefined(() => namesIn(top)) ?? [];
    // A folder of the source's own name is what the receiver looks for first.
    const own = names.filter((name) => name === basename(top));
    return [...new Set([...own, ...names.slice(0, MAX_HELD_NAMES - own.length)])];
  }

  private lookAt(name: string, local: string): Entry | undefined {
    const filter = this.named.has(name) ? new Filter({ ...this.rules, gitignore: false }) : this.options.filter;
    return look(name, local, { ...this.options, filter });
  }

  private addNamed(path: string, name: string | undefined): void {
    const local = this.resolve(path);
    const top = entryOf("", local, statSync(local));
    if (this.rules.delete && top.type === "folder") this.folders.push({ ...top, path: name ?? "" });
    if (name) this.named.add(name);
    if (name !== "") this.add(name ?? "", local);
    else for (const child of namesIn(local)) this.add(child, inFolder(local, child));
  }

  /** A disk that is not mounted looks just like this. */
  private refuseEmpty(top: Entry): void {
    const [, first] = scan(top, this.options);
    if (first) return;
    throw new ActionError(
      "invalid_request",
      `The source ${top.local} is empty, or all of it is excluded, so --delete would empty the target: check the path.`,
    );
  }

  private addMatches(glob: string): void {
    const { root } = parse(glob);
    const parts = glob.slice(root.length).replaceAll(sep, "/").split("/").filter(Boolean);
    const first = parts.findIndex((part) => mayBeGlob(part));
    const before = this.tops.size;
    const expand = (folder: string, [part = "", ...rest]: string[]): void => {
      for (const name of part === "." || part === ".." ? [part] : matchesIn(folder, part)) {
        const local = join(folder, name);
        // A match that leads out of the root is passed over.
        const real = rest.length > 0 && orUndefined(() => this.resolve(local));
        if (real) expand(real, rest);
        else if (rest.length === 0 && name !== "." && name !== "..") this.addMatch(name, local);
      }
    };
    expand(this.resolve(join(root, ...parts.slice(0, first))), parts.slice(first));
    if (this.tops.size === before) throw new ActionError("not_found", `Nothing matches ${glob}: check the path.`);
  }

  private addMatch(name: string, local: string): void {
    const top = this.rules.delete ? look(name, local, this.options) : undefined;
    if (top?.type === "folder") this.folders.push(top);
    this.add(name, local);
  }

  private add(name: string, local: string): void {
    if (this.tops.has(name) && this.tops.get(name) !== local)
      throw new ActionError("invalid_request", `Two sources would both become "${name}": copy them one by one.`);
    if (this.tops.size === MAX_SOURCES)
      throw new ActionError("invalid_request", `A copy takes ${MAX_SOURCES} sources at most: name their folder.`);
    this.tops.set(name, local);
  }
}
