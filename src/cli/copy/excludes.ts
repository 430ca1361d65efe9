import { existsSync } from "node:fs";
import { join, resolve, win32 } from "node:path";
import type { Session } from "../../protocol/api.ts";
import { mayBeGlob } from "../../protocol/copy/names.ts";
import { SetupError } from "../../protocol/errors.ts";
import type { Leg } from "./legs.ts";
import { nameOf, onMachine, type Place, withSlashes } from "./places.ts";

const namesOf = (path: string): string[] => path.split("/").filter((name) => name !== "" && name !== ".");

const leadsTo = (folder: readonly string[], names: readonly string[]): boolean =>
  folder.length > 0 && folder.length < names.length && folder.every((name, at) => name === names[at]);

/** `machine` is the one that `place` is on, unless that is this one. */
function absoluteNamesOf(place: Place, { machine }: Partial<Session> = {}): string[][] {
  // A shell's $PWD keeps the links that the process's own folder has lost.
  const paths =
    place.sessions === undefined
      ? [process.cwd(), process.env.PWD ?? ""].map((base) => resolve(base, place.path))
      : [machine && !win32.isAbsolute(place.path) ? `${machine.root}/${place.path}` : place.path];
  return paths.map((path) => namesOf(withSlashes({ ...place, path })));
}

/** The ways to write a source in front of a path, each with what stands for that within the copy. */
function prefixesOf(source: Place, isAlone: boolean, absolute: string[][]): [written: string[], within: string[]][] {
  const [names, name] = [namesOf(withSlashes(source)), nameOf(source)];
  if (source.sessions !== undefined && mayBeGlob(name))
    return [names, ...absolute].map((written) => [written.slice(0, -1), []]);
  const within = isAlone || name === "" ? [] : [name];
  return [names, names.slice(-1), ...absolute].map((written) => [written, within]);
}

const anchoredLike = (pattern: string, names: readonly string[]): string =>
  `/${names.join("/")}${pattern.endsWith("/") ? "/" : ""}`;

function sourceReadingsOf(path: string, sources: readonly Place[], from: Session | undefined): string[] {
  const names = namesOf(path);
  return sources
    .map((source) => onMachine(source, from))
    .flatMap((it) => prefixesOf(it, sources.length === 1, win32.isAbsolute(path) ? absoluteNamesOf(it, from) : []))
    .filter(([written]) => leadsTo(written, names))
    .map(([written, within]) => anchoredLike(path, [...within, ...names.slice(written.length)]));
}

/**
 * For rsync and tar, the path to leave out starts with the source: `x/data` for `data` in `x`. Such a pattern gets that
 * meaning too, since `--delete` would otherwise remove what it was written to spare.
 */
export function withSourceReadings(patterns: readonly string[], sources: readonly Place[], from?: Session): string[] {
  let hasAdded = false;
  return patterns.flatMap((pattern) => {
    const not = pattern.startsWith("!") ? "!" : "";
    // Only an exception to such a reading is read in that way, so that no other pattern spares less.
    if (not && !hasAdded) return pattern;
    const readings = sourceReadingsOf(pattern.slice(not.length), sources, from).map((reading) => not + reading);
    hasAdded ||= readings.length > 0;
    return [pattern, ...new Set(readings)];
  });
}

/** Whether the copy is known to hold a folder at these names. */
function isInSource(folder: readonly string[], sources: readonly Place[]): boolean {
  const isAlone = sources.length === 1;
  const below = isAlone ? folder : folder.slice(1);
  return sources
    .filter((source) => isAlone || nameOf(source) === folder[0])
    .some(({ sessions, path }) => below.length === 0 || (sessions === undefined && existsSync(join(path, ...below))));
}

/**
 * `www/data` for the target `www` spares nothing there. To guess that `/data` is meant would leave out the wrong folder
 * of a source that holds a `www`, so the user is asked.
 */
export function refuseTargetPaths(
  patterns: readonly string[],
  sources: readonly Place[],
  place: Place,
  leg: Leg,
): void {
  const target = onMachine(place, leg.to);
  const machineFolders = leg.ownFolder ? [[leg.ownFolder], ["*"]] : [[]];
  const given = namesOf(withSlashes(target));
  for (const pattern of patterns) {
    const names = namesOf(pattern);
    const folder = [given, given.slice(-1), ...(win32.isAbsolute(pattern) ? absoluteNamesOf(target, leg.to) : [])]
      .flatMap((written) => machineFolders.map((own) => [...written, ...own]))
      .find((written) => leadsTo(written, names));
    if (!folder || isInSource(folder, sources)) continue;
    const meant = anchoredLike(pattern, names.slice(folder.length));
    const readings = sourceReadingsOf(pattern, sources, leg.from);
    if ([meant, ...sourceReadingsOf(meant, sources, leg.from)].some((it) => readings.includes(it))) continue;
    throw new SetupError(
      `--exclude ${pattern} starts with the target, but a pattern counts from inside the source: write --exclude ${meant} for that path of the target, or '**${anchoredLike(pattern, names)}' for one inside the source.`,
    );
  }
}
