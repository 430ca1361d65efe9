import { statSync } from "node:fs";
import { resolve } from "node:path";
import { parseEnv } from "node:util";
import { StudioRecord, studioKey } from "../auth/studio-record.ts";
import { SetupError } from "../protocol/errors.ts";
import { isLoopback, secureUrl } from "../protocol/url.ts";
import { readTextFile } from "../system/files/text-file.ts";
import { canAsk, confirm } from "./prompt.ts";

export const NO_STUDIO = {
  operator:
    'No studio is named, and none runs here: start one with "koksmat studio", sign in with "koksmat login <link>", or give a URL as --studio-url or STUDIO_URL.',
  agent:
    'No studio is named: give its URL after the machine\'s name or as STUDIO_URL, or the file from "koksmat studio enroll" as --config.',
};

export function parseStudioUrl(text: string, what: string): URL {
  const url = secureUrl(text, what);
  if (url.search || url.hash) {
    throw new SetupError(`The value of ${what} has a part after "?" or "#": give only ${studioKey(url)}.`);
  }
  return url;
}

/** STUDIO_URL from the text of a `.env`, whose other lines belong to other programs and may be in any dialect. */
export function studioUrlIn(text: string, path: string): string | undefined {
  const values = text.split(/\r\n?|\n/).flatMap((line) => {
    const value = /^(?:export\s+)?STUDIO_URL\s*=(.*)$/i.exec(line.trim())?.[1]?.trim();
    return (value && (parseEnv(`value=${value}`) as { value?: string }).value?.trim()) || [];
  });
  if (new Set(values).size > 1) throw new SetupError(`${path} gives STUDIO_URL more than one value: keep one.`);
  return values[0];
}

/** The argument, then the setting, then `.env`. `trustDotEnv` is for a command that sends the studio nothing. */
export async function findStudioUrl(
  argument: string | undefined,
  setting: string | undefined,
  trustDotEnv = false,
): Promise<URL | undefined> {
  if (argument) return parseStudioUrl(argument, "the studio's URL");
  if (setting) return parseStudioUrl(setting, "STUDIO_URL");
  const path = resolve(".env");
  // Python's virtual environments are often folders of this name.
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return undefined;
  const text = studioUrlIn(readTextFile(path, "file"), path);
  if (text === undefined) return undefined;
  const url = parseStudioUrl(text, `STUDIO_URL in ${path}`);
  if (!trustDotEnv && !isLoopback(url)) await confirmOnce(new StudioRecord(url), path);
  return url;
}

/** A cloned repository can bring a `.env`, and with it a stranger's studio. */
async function confirmOnce(record: StudioRecord, path: string): Promise<void> {
  if (record.read().confirmed) return;
  const question = `${path} names the studio ${record.studio}.\nIt will get your token, and can run commands wherever you start an agent for it. Trust it?`;
  if (!canAsk() || !(await confirm(question))) {
    throw new SetupError(
      `The studio ${record.studio} comes from ${path} and is not confirmed: confirm it once on a terminal, or give it as --studio-url or STUDIO_URL.`,
    );
  }
  await record.update({ confirmed: true });
}
