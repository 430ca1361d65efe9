import { someOf } from "../protocol/wording.ts";

const NAMED_FILES = 10;

/** For a message. */
export function listOf(paths: readonly string[]): string {
  return someOf(paths, NAMED_FILES);
}
