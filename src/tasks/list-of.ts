const NAMED_FILES = 10;

/** For a message. */
export function listOf(paths: readonly string[]): string {
  const more = paths.length > NAMED_FILES ? ` and ${paths.length - NAMED_FILES} more` : "";
  return paths.slice(0, NAMED_FILES).join(", ") + more;
}
