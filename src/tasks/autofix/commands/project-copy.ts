import { chmodSync, mkdirSync, readFileSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { fileError } from "../../../system/files/errors.ts";
import { isWithin } from "../../../system/files/paths.ts";
import { entryAt } from "../../../system/files/transaction/disk.ts";
import { orUndefined } from "../../../system/or-undefined.ts";
import { isSecretPath } from "../../../system/secrets/secret-files.ts";
import { walk } from "../../runcode/sandbox/walk.ts";
import { privateHomePaths } from "../../runcode/sandbox/walls.ts";
import type { Change } from "../change.ts";
import { isVersionControl } from "../ignore-rules.ts";
import { isKey, isVirtualEnvironment, type Project } from "../project.ts";
import { contentOf } from "../rollback/disk.ts";
import { checkSize, MAX_FILE_BYTES, type Seen, seenAt } from "../rollback/survey.ts";
import { patchOf, type Touched } from "../rollback/touched.ts";

/** Where package managers put a project's tools. */
const PACKAGES = /^(node_modules|bower_components|site-packages|vendor|\.venv|\.yarn|\.pnp\.(cjs|loader\.mjs))$/;
/** Among the packages, but made from the project's ignored files, or holding its owner's settings. */
const PRIVATE_IN_PACKAGES = [".cache", ".vite", ".vite-temp", "bin/activate", "bin/postactivate"];
const PART_OF_ENVIRONMENT = /^(bin|include|lib|lib64|share|pyvenv\.cfg)$/;
/** What a registry gave is public, and needs its certificates. */
const FROM_REGISTRY = /^(node_modules|site-packages)$/;

/**
 * The files of a repository that a model may see, copied for its command to work on. What is not in the copy can be
 * neither read nor changed, and what someone saves meanwhile is not taken for the command's work. All paths are absolute.
 */
export class ProjectCopy {
  /** The installed packages, which the command is to read where they are. */
  readonly packages: string[] = [];
  /** By real path: each entry of the copy as it was made, and the stamp of the original. */
  readonly #copied = new Map<string, { seen: Seen; stamp: string }>();
  /** Whatever turns up in their place is no part of a patch. */
  readonly #leftOut = new Set<string>();

  private constructor(
    private readonly project: Project,
    private readonly top: string,
    readonly folder: string,
    /** The sandbox shows the copy at `top`. */
    private readonly isMounted: boolean,
  ) {}

  static async make(project: Project, top: string, parent: string, isMounted: boolean): Promise<ProjectCopy> {
    const copy = new ProjectCopy(project, top, join(parent, basename(top)), isMounted);
    await copy.#fill().catch((error: unknown) => {
      throw fileError(error, copy.folder, "written");
    });
    return copy;
  }

  /** What stays hidden among the packages. */
  async privatePaths(): Promise<string[]> {
    const found = this.packages.flatMap((folder) => PRIVATE_IN_PACKAGES.map((name) => join(folder, name)));
    for (const folder of this.packages.filter((it) => !FROM_REGISTRY.test(basename(it)))) {
      await walk(folder, (path) => {
        const name = basename(path);
        const isForeign = dirname(path) === folder && !PART_OF_ENVIRONMENT.test(name) && isVirtualEnvironment(folder);
        const isPrivate = isForeign || isVersionControl(name) || isSecretPath(name);
        if (isPrivate) found.push(path);
        return !isPrivate && !FROM_REGISTRY.test(name);
      });
    }
    // A wall around a link would stand on what it leads to.
    return found.filter((path) => orUndefined(() => entryAt(path)?.isSymbolicLink()) === false);
  }

  /** Where the command finds what really lies at `path`. */
  placeOf(path: string): string {
    return this.isMounted || !this.#holds(path) ? path : this.#copyOf(path);
  }

  /** Whether `path` may be shown beside the copy as part of a program's installation, as one under `~/.nvm` may. */
  mayShow(path: string): boolean {
    return !isWithin(path, this.top) && !this.#holds(dirname(path));
  }

  #holds(path: string): boolean {
    return path === this.top || this.#copied.has(path);
  }

  #copyOf(path: string): string {
    return join(this.folder, relative(this.top, path));
  }

  async #fill(): Promise<void> {
    const { project, top } = this;
    const hidden = new Set([...project.workspace.protectedPaths, ...privateHomePaths(top)]);
    let bytes = 0;
    mkdirSync(this.folder);
    await walk(top, (path, stats) => {
      const original = seenAt(path, stats);
      const isIgnored = project.ignores(path, stats.isDirectory());
      const target = this.#copyOf(path);
      if (hidden.has(path) || isIgnored || isSecretPath(project.pathOf(path)) || !copyEntry(path, target, original)) {
        this.#leftOut.add(path);
        // Tools heed .gitignore only where they find a repository.
        if (isVersionControl(basename(path))) mkdirSync(target);
        else if (isIgnored && !hidden.has(path)) this.#addIfPackages(path, original);
        return false;
      }
      const made = entryAt(target);
      if (made) this.#copied.set(path, { seen: seenAt(target, made), stamp: original.stamp });
      bytes += original.size;
      checkSize(top, { entries: this.#copied.size, bytes });
      return true;
    });
  }

  #addIfPackages(path: string, { target }: Seen): void {
    if (!PACKAGES.test(basename(path)) && !isVirtualEnvironment(path)) return;
    // A link could bring any folder into view.
    if (target === undefined) this.packages.push(path);
    if (target !== undefined || !this.isMounted) symlinkSync(target ?? path, this.#copyOf(path));
  }

  /** What the command has made of the copy. `outdated` names those of its files whose originals have changed too. */
  async compare(): Promise<{ changes: Change[]; outdated: string[] }> {
    const { project } = this;
    const now = new Map<string, Seen>();
    await walk(this.folder, (copy, stats) => {
      const path = join(this.top, relative(this.folder, copy));
      if (this.#leftOut.has(path) || project.ignores(path, stats.isDirectory())) return false;
      now.set(path, seenAt(copy, stats));
      checkSize(this.top, { entries: now.size });
      return true;
    });
    const touched = [...new Set([...this.#copied.keys(), ...now.keys()])]
      .map(
        (path): Touched => ({ path: project.pathOf(path), before: this.#copied.get(path)?.seen, after: now.get(path) }),
      )
      .filter(({ before, after }) => before?.stamp !== after?.stamp);
    const outdated: string[] = [];
    const changes = await patchOf(touched, async ({ path: name, after }) => {
      const path = join(project.workspace.root, name);
      const [old, stats] = [await contentOf(path), entryAt(path)];
      if ((stats && seenAt(path, stats).stamp) !== this.#copied.get(path)?.stamp) outdated.push(name);
      return [old, after && (await contentOf(this.#copyOf(path)))];
    });
    return { changes, outdated };
  }
}

/** Returns `false` for what stays out: a key, a socket, a huge or an unreadable file. */
function copyEntry(path: string, copy: string, { kind, target, size, mode, modified }: Seen): boolean {
  if (kind === "folder") mkdirSync(copy);
  else if (target !== undefined) symlinkSync(target, copy);
  else {
    const bytes = kind === "file" && size <= MAX_FILE_BYTES ? orUndefined(() => readFileSync(path)) : undefined;
    if (!bytes || isKey(bytes)) return false;
    writeFileSync(copy, bytes);
    chmodSync(copy, mode);
    // Build tools judge their output by its age.
    utimesSync(copy, modified / 1000, modified / 1000);
  }
  return true;
}
