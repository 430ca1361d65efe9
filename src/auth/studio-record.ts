import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { SetupError } from "../protocol/errors.ts";
import { writePrivateFile } from "../system/files/atomic-file.ts";
import { configDir } from "../system/files/folders.ts";
import { readTextFile } from "../system/files/text-file.ts";
import type { NetworkOptions } from "../system/network/certificates.ts";
import { fieldsIn, type Token } from "./token.ts";

const FORMAT_VERSION = 1;
/** The holder of the lock touches it twice in this time; an older one was left by a process that died. */
const STALE_LOCK_MS = 10_000;

export interface SignIn {
  issuer: string;
  clientId: string;
  scope?: string;
  /** `scope` with what the sign-in added to it. */
  askedScope?: string;
  /** Where the user chose one. */
  flow?: "device" | "browser";
  tokenUrl: string;
  revocationUrl?: string;
  token: Token;
  refreshToken?: string;
}

/** A token source as its options would give it. */
export interface SourceChoice {
  azureCli?: boolean;
  scope?: string;
  tokenFile?: string;
  tokenCommand?: string;
}

/** What this user has settled about one studio. */
export interface Remembered {
  /** Its URL may come from a `.env`. */
  confirmed?: boolean;
  /** It may have a token with the user's Azure management rights. */
  managementToken?: boolean;
  /** The scope that the user named instead, when asked. */
  azureScope?: string;
  choice?: SourceChoice;
  signIn?: SignIn;
  /** From `koksmat login <link>`. */
  invited?: Token;
  /** The certificate files with which `koksmat login` got through. */
  network?: NetworkOptions;
}

/** Two URLs name one studio when this is the same. */
export function studioKey(url: URL): string {
  return url.origin + url.pathname.replace(/\/+$/, "");
}

function fileNameOf(key: string): string {
  return `${createHash("sha256").update(key).digest("hex").slice(0, 32)}.json`;
}

/** Where a machine that joined by token keeps its credential, which no other studio may be shown. */
export function joinedFile(stateDir: string, studio: URL, session: string): string {
  return join(stateDir, "joined", fileNameOf(`${studioKey(studio)} ${session}`));
}

let locking: Promise<{ default: typeof import("proper-lockfile") }> | undefined;

export function loadLocking(): NonNullable<typeof locking> {
  locking ??= import("proper-lockfile");
  return locking;
}

/** One owner-only file for each studio. */
export class StudioRecord {
  readonly studio: string;
  readonly path: string;

  constructor(url: URL, folder: string = configDir) {
    this.studio = studioKey(url);
    this.path = join(folder, "studios", fileNameOf(this.studio));
  }

  read(): Remembered {
    if (!existsSync(this.path)) return {};
    const { version, studio, ...remembered } = fieldsIn(readTextFile(this.path, "sign-in file"));
    if (typeof version === "number" && version > FORMAT_VERSION) {
      throw new SetupError(`The sign-in file ${this.path} was written by a newer koksmat: upgrade this one.`);
    }
    if (version !== FORMAT_VERSION || studio !== this.studio) {
      throw new SetupError(
        `The sign-in file ${this.path} is damaged or is another studio's: delete it and sign in again.`,
      );
    }
    return remembered;
  }

  /** Runs `work` while no other process can change the record. `save` returns once the change is on disk. */
  async locked<T>(work: (now: Remembered, save: (change: Remembered) => Promise<void>) => Promise<T>): Promise<T> {
    const { lock } = (await loadLocking()).default;
    await mkdir(dirname(this.path), { recursive: true, mode: 0o700 });
    const release = await lock(this.path, {
      realpath: false,
      stale: STALE_LOCK_MS,
      retries: { retries: 300, minTimeout: 20, maxTimeout: 250, randomize: true },
      // The default throws from a timer, which would end the agent.
      onCompromised: () => {},
    });
    try {
      const now = this.read();
      const stamp = { version: FORMAT_VERSION, studio: this.studio };
      return await work(now, (change) => writePrivateFile(this.path, JSON.stringify({ ...stamp, ...now, ...change })));
    } finally {
      await release().catch(() => {});
    }
  }

  update(change: Remembered): Promise<void> {
    return this.locked((_, save) => save(change));
  }

  /** Removes the record, and gives what it held. */
  async forget(): Promise<Remembered | undefined> {
    if (!existsSync(this.path)) return undefined;
    return this.locked((now) => rm(this.path, { force: true }).then(() => now));
  }
}
