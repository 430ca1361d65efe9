import { lstatSync, readFileSync, realpathSync } from "node:fs";
import { join, resolve, sep } from "node:path";
import ignore, { type Ignore } from "ignore";
import { MiB } from "../../protocol/limits.ts";
import { orUndefined } from "../or-undefined.ts";

const MAX_RULE_FILE_BYTES = MiB;
const TESTS_PER_MATCHER = 10_000;
const NO_REAL_NAME = "\0";

/** Patterns as in .gitignore. */
export class Patterns {
  /** By how many levels of folders they take back in. */
  private matchers: Ignore[] = [];
  private tests = 0;

  constructor(private readonly lines: string | readonly string[]) {}

  /** Whether they leave out this relative path or a folder around it, take it back in, or have no say. */
  test(path: string, isFolder: boolean): boolean | undefined {
    return this.verdict(path, isFolder, 0);
  }

  /** The same for the path alone, since another file may have taken back in a folder that this one leaves out. */
  testAlone(path: string, isFolder: boolean): boolean | undefined {
    const verdict = this.test(path, isFolder);
    return verdict ? this.verdict(path, isFolder, path.split("/").length - 1) : verdict;
  }

  /** The same patterns but those that leave out this file itself. */
  without(path: string): Patterns {
    if (!this.testAlone(path, false)) return this;
    const lines = typeof this.lines === "string" ? this.lines.split(/\r?\n/) : this.lines;
    return new Patterns(lines.filter((line) => !new Patterns(line).testAlone(path, false)));
  }

  private verdict(path: string, isFolder: boolean, levels: number): boolean | undefined {
    // A matcher remembers every path that it was asked about.
    if (this.tests++ % TESTS_PER_MATCHER === 0) this.matchers = [];
    this.matchers[levels] ??= ignore({ ignorecase: false, allowRelativePaths: true })
      .add(this.lines)
      .add(Array.from({ length: levels }, (_, level) => `!/${"*/".repeat(level + 1)}`));
    const { ignored, unignored } = this.matchers[levels].test(isFolder ? `${path}/` : path);
    return ignored || unignored ? ignored : undefined;
  }
}

export interface RuleFile {
  folder: string;
  patterns: Patterns;
}

export function rulesIn(folder: string): RuleFile[] {
  const shared = orUndefined(() => sharedGitFolder(folder));
  const own = readRules(folder, join(folder, ".gitignore"));
  return shared ? [...own, ...readRules(folder, join(shared, "info", "exclude"))] : own;
}

/** In a worktree or a submodule `.git` is a file that names a folder, and a worktree's folder names the main one. */
function sharedGitFolder(top: string): string | undefined {
  const dotGit = join(top, ".git");
  const stats = lstatSync(dotGit, { throwIfNoEntry: false });
  if (!stats?.isFile()) return stats && dotGit;
  const [, named] = /^gitdir: (.+)/.exec(readText(dotGit) ?? "") ?? [];
  if (named === undefined) return undefined;
  const own = realpathSync.native(resolve(top, named));
  return realpathSync.native(resolve(own, readText(join(own, "commondir"))?.trim() ?? ""));
}

function readText(file: string): string | undefined {
  const stats = orUndefined(() => lstatSync(file, { throwIfNoEntry: false }));
  if (!stats?.isFile() || stats.size > MAX_RULE_FILE_BYTES || realpathSync.native(file) !== file) return undefined;
  return new TextDecoder().decode(readFileSync(file));
}

/** The rules in `file`, which count from `folder`. None if a link leads to it. */
export function readRules(folder: string, file: string): RuleFile[] {
  const text = readText(file);
  return text === undefined ? [] : [{ folder, patterns: new Patterns(text) }];
}

function pathFrom(folder: string, local: string): string {
  return local.slice(folder.endsWith(sep) ? folder.length : folder.length + 1).replaceAll(sep, "/");
}

/** The rules but those that match any name in the folder `local`. */
export function withoutCatchAlls(files: readonly RuleFile[], local: string): RuleFile[] {
  const anyFile = join(local, NO_REAL_NAME);
  return files.map(({ folder, patterns }) => ({ folder, patterns: patterns.without(pathFrom(folder, anyFile)) }));
}

export function matches(files: readonly RuleFile[], local: string, isFolder: boolean): boolean {
  return ignoringFolder(files, local, isFolder) !== undefined;
}

/** The folder whose rules ignore it. The nearest file that has a say decides. Ask about its folder first. */
export function ignoringFolder(files: readonly RuleFile[], local: string, isFolder: boolean): string | undefined {
  for (const { folder, patterns } of files) {
    const verdict = patterns.testAlone(pathFrom(folder, local), isFolder);
    if (verdict !== undefined) return verdict ? folder : undefined;
  }
  return undefined;
}
