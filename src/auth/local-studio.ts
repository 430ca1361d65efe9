import { existsSync } from "node:fs";
import { join } from "node:path";
import { readJsonFile } from "../system/files/text-file.ts";
import { studioKey } from "./studio-record.ts";

/** What a bundled studio leaves in its data folder, for its owner's eyes alone, so that a second terminal needs no set-up. */
export interface LocalStudio {
  url: string;
  /** An operator's token. */
  token: string;
  /** What vouches for its certificate, where no public authority does. */
  caFile?: string;
}

export function localStudioFile(dataDir: string): string {
  return join(dataDir, "local.json");
}

export function readLocalStudio(dataDir: string): LocalStudio | undefined {
  const file = localStudioFile(dataDir);
  return existsSync(file) ? (readJsonFile(file, "studio's address file") as LocalStudio) : undefined;
}

/** The same, but only if it is the studio at `studio`, since no other may get its token or use its trust. */
export function localStudioAt(dataDir: string, studio: URL): LocalStudio | undefined {
  const local = readLocalStudio(dataDir);
  return local && studioKey(new URL(local.url)) === studioKey(studio) ? local : undefined;
}
