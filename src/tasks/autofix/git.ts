import { GitReader } from "../../system/files/git.ts";

/** The lines that changed lately, counted from 0, by path; one map for the uncommitted work and one for each commit. */
export type RecentChanges = Map<string, number[]>[];

const COMMITS = 5;
const DIFF = [
  "-U0",
  "--relative",
  "--no-color",
  "--no-ext-diff",
  "--no-textconv",
  "--no-renames",
  "--no-prefix",
  "--ignore-submodules",
];

/** Hints from git. Without git, or outside a repository, there are none, and the repair goes on. */
export class Git extends GitReader {
  /** The files in `folder` that git does not ignore, named from there. */
  files(folder: string): Promise<string[]> {
    return this.list(folder, ["--cached", "--others"]);
  }

  async recentChanges(): Promise<RecentChanges> {
    const [uncommitted, untracked, log] = await Promise.all([
      this.ask(["diff", ...DIFF, "HEAD"]),
      this.ask(["ls-files", "--others", "--exclude-standard"]),
      this.ask(["log", `-${COMMITS}`, "--min-parents=1", "--format=%x00", "--patch", ...DIFF]),
    ]);
    const newFiles = (untracked.match(/[^\n]+/g) ?? []).map((path): [string, number[]] => [path, []]);
    return [new Map([...newFiles, ...changedLines(uncommitted)]), ...log.split("\0").slice(1).map(changedLines)];
  }
}

function changedLines(diff: string): Map<string, number[]> {
  const files = new Map<string, number[]>();
  let lines: number[] = [];
  for (const [, path, start, count = "1"] of diff.matchAll(/^(?:\+\+\+ ([^\t\n]+)|@@ -\S+ \+(\d+)(?:,(\d+))?)/gm)) {
    if (path) {
      lines = [];
      files.set(path, lines);
    } else for (let at = 0; at < Math.max(1, Number(count)); at++) lines.push(Math.max(0, Number(start) - 1 + at));
  }
  return files;
}
