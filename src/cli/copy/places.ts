import type { Session } from "../../protocol/api.ts";
import { sourceName } from "../../protocol/copy/names.ts";
import { messageOf, SetupError } from "../../protocol/errors.ts";
import { expandHome } from "../../system/files/paths.ts";

/** A path on this machine, or with `sessions` on others. */
export interface Place {
  sessions?: string;
  path: string;
  /** Whether its machine runs Windows, where a backslash parts names. Elsewhere that is a character like any other. */
  windows?: boolean;
  /** Its last name is not the user's, but that of the machine whose files it gets. */
  isMachineFolder?: boolean;
}

function localPath(word: string): string {
  try {
    return expandHome(word);
  } catch (error) {
    throw new SetupError(messageOf(error));
  }
}

/** As for scp, a colon before any slash names a machine. On Windows one letter before it is a drive. */
export function parsePlace(word: string, platform: string = process.platform): Place {
  if (word === "") throw new SetupError('A path is empty: write "." for the current folder.');
  const [, sessions, path] = /^([^:/\\]+):(.*)$/s.exec(word) ?? [];
  if (sessions === undefined || (platform === "win32" && /^[a-z]$/i.test(sessions))) return { path: localPath(word) };
  return { sessions, path: path || "." };
}

export function onMachine(place: Place, session: Session | undefined): Place {
  return { ...place, windows: session?.machine?.platform.startsWith("win32") };
}

function isOnWindows({ sessions, windows = false }: Place): boolean {
  return sessions === undefined ? process.platform === "win32" : windows;
}

export function withSlashes(place: Place): string {
  return isOnWindows(place) ? place.path.replaceAll("\\", "/") : place.path;
}

export function nameOf(source: Place): string {
  return sourceName(source.path, isOnWindows(source));
}

export function endsInSlash(place: Place): boolean {
  return withSlashes(place).endsWith("/");
}

/** Whether the user's words make the target a folder, even one that does not exist yet. */
export function meansFolder(target: Place, sources: readonly Place[]): boolean {
  return sources.length > 1 || /\/\.?$|^~$/.test(withSlashes(target));
}

/** Whether a target is spelt out in full. Here a shell makes an absolute path of a mere `~`, so it takes a last `/.` too. */
export function isSpeltOut(target: Place): boolean {
  const path = withSlashes(target);
  const isAbsolute = path.startsWith("/") || (isOnWindows(target) && /^[a-z]:\//i.test(path));
  return isAbsolute && (target.sessions !== undefined || path.endsWith("/."));
}

/** Two sources with one name would overwrite each other. */
export function refuseSameNames(sources: readonly Place[]): void {
  const seen = new Set<string>();
  for (const name of sources.map(nameOf)) {
    if (seen.has(name)) throw new SetupError(`Two sources would both become "${name || "."}": copy them one by one.`);
    seen.add(name);
  }
}

export function parsePlaces(words: readonly string[]): { sources: Place[]; target: Place } {
  const sources = words.map((word) => parsePlace(word));
  const target = sources.pop();
  const [first] = sources;
  if (!target || !first) throw new SetupError("Name a source and a target: koksmat cp notes.txt build-1:docs/.");
  if (sources.some((it) => it.sessions !== first.sessions))
    throw new SetupError("The sources must all be in one place: write ./ before a local name that holds a colon.");
  if ((target.sessions ?? first.sessions) === undefined)
    throw new SetupError(
      "No path names a machine: write session:path, or build-1: with its colon for that machine's root.",
    );
  refuseSameNames(sources);
  return { sources, target };
}
