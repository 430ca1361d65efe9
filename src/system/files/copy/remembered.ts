import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { orUndefined } from "../../or-undefined.ts";
import { isWithin } from "../paths.ts";
import { keyOf, write } from "./marks.ts";

const pathsIn = (file: string): string[] => orUndefined(() => readFileSync(file, "utf8").split("\0")) ?? [];

function store(file: string, paths: readonly string[]): void {
  if (paths.length === 0) rmSync(file, { force: true });
  else write(file, paths.join("\0"));
}

/**
 * The paths in a sync's target that earlier syncs have spared. Each target has a file of absolute paths, and all files
 * count, since a later sync may reach the same path through a folder above or below.
 */
export class Remembered {
  /** Named from `top`. */
  readonly paths: ReadonlySet<string>;
  private readonly folder: string;

  /** With `names`, the sync is about only those in `top`. */
  constructor(
    stateDir: string,
    private readonly top: string,
    private readonly names: ReadonlySet<string> | undefined,
  ) {
    this.folder = join(stateDir, "spared");
    this.paths = new Set(this.files().flatMap((file) => pathsIn(file).flatMap((it) => this.pathOf(it) ?? [])));
  }

  replace(paths: ReadonlySet<string>): void {
    if (paths.size === this.paths.size && [...paths].every((path) => this.paths.has(path))) return;
    const isElsewhere = (local: string): boolean => this.pathOf(local) === undefined;
    const own = join(this.folder, keyOf(this.top));
    // First, so that a crash forgets nothing.
    store(own, [...pathsIn(own).filter(isElsewhere), ...[...paths].map((path) => join(this.top, path))]);
    for (const file of this.files().filter((it) => it !== own)) {
      const before = pathsIn(file);
      if (!before.every(isElsewhere)) store(file, before.filter(isElsewhere));
    }
  }

  private files(): string[] {
    return (orUndefined(() => readdirSync(this.folder)) ?? []).map((name) => join(this.folder, name));
  }

  /** Undefined for what this sync is not about. */
  private pathOf(local: string): string | undefined {
    if (local === this.top || !isWithin(this.top, local)) return undefined;
    const parts = relative(this.top, local).split(sep);
    return this.names?.has(parts[0] as string) === false ? undefined : parts.join("/");
  }
}
