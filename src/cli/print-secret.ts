import { fchmodSync } from "node:fs";
import { isLoopback } from "../protocol/url.ts";
import { say, statStream } from "./output.ts";

/** A shell makes the file after `>` readable by everyone, so that is taken back before the secret goes in. */
export function printSecret(text: string): void {
  const { fd } = process.stdout;
  const output = statStream(fd);
  try {
    if (output.isFile()) fchmodSync(fd, Number(output.mode) & 0o700);
  } catch {
    // Under sudo the file is the caller's, and some file systems have no modes.
  }
  process.stdout.write(`${text}\n`);
}

/** What names a loopback address is right for a trial, and fails without a clue once it is taken to another machine. */
export function sayIfOnlyHere(studio: string): void {
  const url = new URL(studio);
  if (!process.stderr.isTTY || !isLoopback(url)) return;
  say(
    `This names ${url.origin}, which only this machine reaches. For others, start the studio with --public-url, and repeat this.`,
  );
}
