import { existsSync, readFileSync, statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { dirname, join, relative, sep } from "node:path";
import { MiB } from "../../protocol/limits.ts";
import { isWithin } from "../../system/files/paths.ts";
import type { Workspace } from "../../system/files/workspace.ts";
import { orUndefined } from "../../system/or-undefined.ts";
import { holdsPrivateKey, isSecretFolder, isSecretPath } from "../../system/secrets/secret-files.ts";
import { type HomeSettings, homeSettingsUnder, isHomeSetting, realHome } from "../home.ts";
import { loadGrammars } from "./code/syntax.ts";
import type { Git } from "./git.ts";
import { IgnoreRules } from "./ignore-rules.ts";
import { addTo } from "./multimap.ts";
import { SourceFile } from "./source-file.ts";

const MAX_FILES = 200_000;
const MAX_REPOSITORIES = 100;
const MAX_FILE_BYTES = 2 * MiB;

export const isKey = (bytes: Buffer): boolean => bytes.includes("PRIVATE KEY") && holdsPrivateKey(bytes.toString());
export const isVirtualEnvironment = (folder: string): boolean => existsSync(join(folder, "pyvenv.cfg"));

/**
 * The files that a model may see, and the only way in which their text is read. Each is kept as it was first read,
 * so a patch is made against the very bytes that the model saw.
 */
export class Project {
  /** From the root, with forward slashes; those in the commands' folders come first. `read` has the last word on each. */
  readonly paths: string[] = [];
  /** The secret files that the scan came across, ignored or not. */
  readonly secretPaths: string[] = [];
  readonly #byName = new Map<string, string[]>();
  readonly #read = new Map<string, SourceFile | undefined>();
  /** The folders whose files git has listed. */
  readonly #asked = new Set<string>();
  readonly #confine: (path: string) => string;

  private constructor(
    readonly workspace: Workspace,
    private readonly rules: IgnoreRules,
    private readonly homeSettings: HomeSettings | undefined,
    private readonly git: Git | undefined,
  ) {
    this.#confine = workspace.confiner();
  }

  static async scan(
    workspace: Workspace,
    folders: readonly string[],
    signal: AbortSignal,
    git?: Git,
  ): Promise<Project> {
    const rules = new IgnoreRules(workspace.root, await git?.userIgnoreFile());
    const project = new Project(workspace, rules, homeSettingsUnder(workspace.root, folders), git);
    await project.#askGit(workspace.root);
    const seen = new Set<string>();
    for (const folder of [...folders, workspace.root]) {
      await project.#askGit(project.topOf(folder));
      await project.#walk(folder, seen, signal);
    }
    await loadGrammars(project.paths);
    return project;
  }

  /**
   * The top of the project that holds `folder`: its repository, or else the root. A home folder holds much more than one
   * project, so there it is the outermost folder on the way. Both are absolute.
   */
  topOf(folder: string): string {
    const { root } = this.workspace;
    const upwards = [folder];
    for (let at = folder; at.length > root.length; at = dirname(at)) upwards.push(dirname(at));
    const home = realHome();
    return (
      upwards.find((it) => existsSync(join(it, ".git"))) ?? upwards.findLast((it) => !isWithin(it, home)) ?? folder
    );
  }

  ignores(absolute: string, isFolder: boolean): boolean {
    return this.#isLeftOut(absolute, isFolder) || (isFolder && isVirtualEnvironment(absolute));
  }

  #isLeftOut(absolute: string, isFolder: boolean): boolean {
    return isHomeSetting(this.homeSettings, absolute) || this.rules.ignores(absolute, isFolder);
  }

  async #askGit(folder: string): Promise<void> {
    if (!this.git || this.#asked.has(folder) || this.#asked.size >= MAX_REPOSITORIES) return;
    this.#asked.add(folder);
    this.rules.include(folder, await this.git.files(folder));
  }

  async #walk(folder: string, seen: Set<string>, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    if (seen.has(folder) || this.paths.length >= MAX_FILES) return;
    seen.add(folder);
    const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
    if (folder !== this.workspace.root && entries.some(({ name }) => name === "pyvenv.cfg")) return;
    if (entries.some(({ name }) => name === ".git")) await this.#askGit(folder);
    const prefix = folder === this.workspace.root ? "" : `${this.pathOf(folder)}/`;
    for (const entry of entries) {
      const absolute = join(folder, entry.name);
      if (!entry.isDirectory() && isSecretPath(prefix + entry.name)) this.secretPaths.push(prefix + entry.name);
      // A folder of secrets is usually ignored, and a log may still quote its files.
      else if (entry.isDirectory() && isSecretFolder(entry.name)) await this.#walk(absolute, seen, signal);
      else if (this.#isLeftOut(absolute, entry.isDirectory())) continue;
      else if (entry.isDirectory()) await this.#walk(absolute, seen, signal);
      else if (entry.isFile()) {
        this.paths.push(prefix + entry.name);
        addTo(this.#byName, entry.name, prefix + entry.name);
      }
    }
  }

  pathOf(absolute: string): string {
    return relative(this.workspace.root, absolute).replaceAll(sep, "/");
  }

  /** The files whose path is `tail` or ends in it. */
  endingIn(tail: string): string[] {
    const namesakes = this.#byName.get(tail.slice(tail.lastIndexOf("/") + 1)) ?? [];
    return namesakes.filter((path) => path === tail || path.endsWith(`/${tail}`));
  }

  /** Where `path` really leads, unless that or `path` itself is outside the root, protected, secret or ignored. */
  admit(path: string): string | undefined {
    return orUndefined(() => {
      const real = this.#confine(path);
      const hidden = isSecretPath(path) || isSecretPath(this.pathOf(real)) || this.#isLeftOut(real, false);
      return hidden ? undefined : this.pathOf(real);
    });
  }

  /** Nothing for a file that is not admitted, absent, binary, huge or a key. */
  read(path: string): SourceFile | undefined {
    if (!this.#read.has(path)) {
      const real = this.admit(path);
      if (real !== undefined && real !== path) return this.read(real);
      const bytes = this.peek(path);
      this.#read.set(path, bytes && new SourceFile(path, bytes));
    }
    return this.#read.get(path);
  }

  /** As `read`, but nothing is kept: for looking through many files. */
  peek(path: string): Buffer | undefined {
    const real = this.admit(path);
    if (real === undefined) return undefined;
    // A file that is gone or that we may not read is one that the model does not get.
    return orUndefined(() => {
      const absolute = join(this.workspace.root, real);
      const stats = statSync(absolute);
      const bytes = stats.isFile() && stats.size <= MAX_FILE_BYTES ? readFileSync(absolute) : undefined;
      return bytes && !bytes.includes(0) && !isKey(bytes) ? bytes : undefined;
    });
  }
}
