import { readdirSync } from "node:fs";
import { homedir } from "node:os";
import { join, relative, sep } from "node:path";
import { isWithin, realPathOf } from "../system/files/paths.ts";
import { orUndefined } from "../system/or-undefined.ts";

const isSettingsName = (name: string): boolean => /^(\..*|Library|snap|AppData)$/.test(name);

export const realHome = (): string => realPathOf(homedir());

/** The real paths at which the user's programs keep their settings, tokens and state. */
export function settingsIn(home: string): string[] {
  return (orUndefined(() => readdirSync(home)) ?? [])
    .filter(isSettingsName)
    .flatMap((name) => orUndefined(() => realPathOf(join(home, name))) ?? [])
    .filter((path) => !isWithin(path, home));
}

/** What is no part of a project whose root takes the home folder in. It is plain data, since a checkpoint stores it. */
export interface HomeSettings {
  home: string;
  /** Where those that are links lead. */
  linked: string[];
  /** The working folders. Whoever starts among the settings means to work there. */
  spared: string[];
}

/** Nothing where `root` does not hold the home folder. All paths are real. */
export function homeSettingsUnder(root: string, workingFolders: readonly string[]): HomeSettings | undefined {
  const home = realHome();
  if (!isWithin(root, home)) return undefined;
  const linked = settingsIn(home).filter((path) => !isNamedAsSetting(home, path));
  return { home, linked, spared: workingFolders.filter((folder) => !isWithin(folder, home)) };
}

/** `path` need not exist. */
export function isHomeSetting(settings: HomeSettings | undefined, path: string): boolean {
  if (!settings) return false;
  const { home, linked, spared } = settings;
  if (spared.some((folder) => isWithin(folder, path) || isWithin(path, folder))) return false;
  return isNamedAsSetting(home, path) || linked.some((it) => isWithin(it, path));
}

function isNamedAsSetting(home: string, path: string): boolean {
  return isWithin(home, path) && isSettingsName(relative(home, path).split(sep)[0] ?? "");
}
