/** Below this name a copy gathers its files, beside where they go. No action reads, writes or copies one. */
export const STAGE_NAME = /(^|[/\\])\.koksmat-copy-[0-9a-f]{16}($|[/\\])/i;

/**
 * The name under which a source goes into a folder. It is "" for `folder/.`, which means what the folder holds, and for
 * a home folder or a drive, which have no name of their own here.
 */
export function sourceName(written: string, onWindows: boolean): string {
  const path = onWindows ? written.replaceAll("\\", "/") : written;
  const name = path.split("/").findLast((it) => it !== "") ?? "";
  const nameless = /^~\/*$/.test(path) || (onWindows && /^[a-z]:$/i.test(name));
  return nameless || name === "." || name === ".." ? "" : name;
}

export function mayBeGlob(path: string): boolean {
  return /[*?[]/.test(path);
}
