import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { matches, type RuleFile, readRules, rulesIn } from "../../system/files/gitignore.ts";
import { realPathOf } from "../../system/files/paths.ts";
import { orUndefined } from "../../system/or-undefined.ts";

const VERSION_CONTROL = /^\.(git|hg|svn)$/i;
/** Other people's code. A patch that made a `pyvenv.cfg` would pass its folder off as such. */
const PACKAGES = /^(node_modules|bower_components|site-packages|\.venv|\.tox|pyvenv\.cfg)$/i;
const CACHE = /^(__pycache__|\.gradle|\.\w+_cache)$/i;

export const isVersionControl = (name: string): boolean => VERSION_CONTROL.test(name);
/** Packages and the caches of tools, which need no `.gitignore` to be left alone. */
export const isInstalled = (name: string): boolean => PACKAGES.test(name) || CACHE.test(name);
export const isInCache = (path: string): boolean =>
  path.split("/").some((name) => CACHE.test(name) || /^\.\w*cache$/.test(name));
const isAlwaysIgnored = (name: string): boolean => isVersionControl(name) || isInstalled(name);

/** What git ignores. The rules are read without git, so that they hold in a folder that is no repository too. */
export class IgnoreRules {
  readonly #byFolder = new Map<string, RuleFile[] | "ignored">();
  /** What git itself has listed, with the folders on the way. A tracked file is not ignored, whatever the rules say. */
  readonly #listed = new Set<string>();

  constructor(
    private readonly root: string,
    /** The user's own ignore file, `core.excludesFile`. */
    private readonly userFile?: string,
  ) {
    this.#byFolder.set(root, this.#rulesDownTo(root) ?? [...rulesIn(root), ...this.#userRules(root)]);
  }

  /** Takes git's word that these files, named from `folder`, are not ignored. */
  include(folder: string, files: readonly string[]): void {
    for (const file of files.filter((it) => !it.split("/").some(isAlwaysIgnored))) {
      let path = join(folder, file.replace(/\/$/, ""));
      for (; path.length > this.root.length && !this.#listed.has(path); path = dirname(path)) this.#listed.add(path);
    }
  }

  /** `path` is absolute and lies below the root. */
  ignores(path: string, isFolder = false): boolean {
    return !this.#listed.has(path) && this.#byRules(path, isFolder);
  }

  #byRules(path: string, isFolder: boolean): boolean {
    const rules = this.#rulesFor(dirname(path));
    return rules === "ignored" || isAlwaysIgnored(basename(path)) || matches(rules, path, isFolder);
  }

  #rulesFor(folder: string): RuleFile[] | "ignored" {
    let rules = this.#byFolder.get(folder);
    if (rules) return rules;
    const outer = folder.length > this.root.length ? this.#rulesFor(dirname(folder)) : "ignored";
    if (outer === "ignored" || this.#byRules(folder, true)) rules = "ignored";
    // A repository's rules end where another one begins.
    else rules = [...rulesIn(folder), ...(existsSync(join(folder, ".git")) ? this.#userRules(folder) : outer)];
    this.#byFolder.set(folder, rules);
    return rules;
  }

  /** From the top of the repository. Undefined outside one. */
  #rulesDownTo(folder: string): RuleFile[] | undefined {
    if (existsSync(join(folder, ".git"))) return [...rulesIn(folder), ...this.#userRules(folder)];
    const outer = folder === dirname(folder) ? undefined : this.#rulesDownTo(dirname(folder));
    // Whoever starts in an ignored folder means to work there.
    return outer && [...rulesIn(folder), ...(matches(outer, folder, true) ? [] : outer)];
  }

  #userRules(top: string): RuleFile[] {
    const { userFile } = this;
    return (userFile && orUndefined(() => readRules(top, realPathOf(userFile)))) || [];
  }
}
