import { lstatSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { orUndefined } from "../../or-undefined.ts";
import type { GitReader } from "../git.ts";
import { newPace, type Pace } from "./pace.ts";
import { inFolder, look, type ScanOptions } from "./scan.ts";
import type { Sketch } from "./sketch.ts";

/**
 * Tells a filter what only git knows of a source's repositories. That comes first, since a scan cannot wait. The paths
 * that it passes on its way go into `sketch`.
 */
export class Repositories {
  private readonly asked = new Set<string>();
  private readonly pace: Pace;

  constructor(
    private readonly git: GitReader,
    private readonly options: ScanOptions,
    private readonly sketch: Sketch | undefined,
    signal?: AbortSignal,
  ) {
    this.pace = newPace(signal);
  }

  /** For one source. The rules of its folder have no say about one that the user has named. */
  async survey(path: string, local: string, isNamed: boolean): Promise<void> {
    if (!isNamed) await this.ask(dirname(local));
    if (isNamed || look(path, local, { filter: this.options.filter })) this.sketch?.add(path);
    if (!orUndefined(() => lstatSync(local))?.isDirectory()) return;
    if (isNamed) await this.ask(local);
    if (isNamed) this.options.filter.exempt(local);
    if (isNamed || this.isCopied(path, local)) await this.search(path, local);
  }

  private isCopied(path: string, folder: string): boolean {
    return look(path, folder, this.options)?.type === "folder";
  }

  private async search(path: string, folder: string): Promise<void> {
    await this.pace();
    const entries = orUndefined(() => readdirSync(folder, { withFileTypes: true })) ?? [];
    if (entries.some(({ name }) => name === ".git")) await this.ask(folder);
    const { sketch } = this;
    for (const entry of entries) {
      const [below, local] = [path ? `${path}/${entry.name}` : entry.name, inFolder(folder, entry.name)];
      if (!entry.isDirectory()) {
        if (sketch && orUndefined(() => this.options.filter.admits(below, local))) sketch.add(below);
      } else if (this.isCopied(below, local)) {
        sketch?.add(below);
        await this.search(below, local);
      }
    }
  }

  private async ask(folder: string): Promise<void> {
    if (this.asked.has(folder)) return;
    this.asked.add(folder);
    const { git, options } = this;
    const [userFile, tracked] = await Promise.all([git.userIgnoreFile(folder), git.trackedDespiteRules(folder)]);
    options.filter.useUserFile(folder, userFile);
    // One that has been deleted is ignored as soon as that is committed, so it stays at the target either way.
    const existing = tracked.filter((file) => orUndefined(() => lstatSync(join(folder, file))));
    options.filter.include(folder, existing);
  }
}
