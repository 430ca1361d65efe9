import { lstatSync, readFileSync, realpathSync } from "node:fs";
import { join, resolve, sep } from "node:path";
import ignore, { type Ignore } from "ignore";
import { MiB } from "../../protocol/limits.ts";
import { orUndefined } from "../or-undefined.ts";

const MAX_RULE_FILE_BYTES = MiB;
const TESTS_PER_MATCHER = 10_000;

/** Patterns as in .gitignore. */
export class Patterns {
  private matcher: Ignore | undefined;
  private tests = 0;

  constructor(private readonly lines: string | readonly string[]) {}

  /** Whether they leave out this relative path, take it back in, or have no say. */
  test(path: string, isFolder: boolean): boolean | undefined {
    // A matcher remembers every path that it was asked about.
    if (this.tests++ % TESTS_PER_MATCHER === 0)
      this.matcher = ignore({ ignorecase: false, allowRelativePaths: true }).add(this.lines);
    const { ignored, unignored } = (this.matcher as Ignore).test(isFolder ? `${path}/` : path);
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

export function matches(files: readonly RuleFile[], local: string, isFolder: boolean): boolean {
  return ignoringFolder(files, local, isFolder) !== undefined;
}

/** The folder whose rules ignore it. The nearest file that has a say decides. */
export function ignoringFolder(files: readonly RuleFile[], local: string, isFolder: boolean): string | undefined {
  for (const { folder, patterns } of files) {
    const below = local.slice(folder.endsWith(sep) ? folder.length : folder.length + 1);
    const verdict = patterns.test(below.replaceAll(sep, "/"), isFolder);
    if (verdict !== undefined) return verdict ? folder : undefined;
  }
  return undefined;
}
