import { invitingStudio } from "../auth/invited.ts";
import { readLocalStudio } from "../auth/local-studio.ts";
import { studioKey } from "../auth/studio-record.ts";
import type { Client } from "../client/client.ts";
import { SetupError } from "../protocol/errors.ts";
import { isLoopback } from "../protocol/url.ts";
import { defaultDataDir } from "../system/files/folders.ts";
import { connectionOptions } from "./options/connection.ts";
import type { Values } from "./options/option.ts";
import { storeOptions } from "./options/studio.ts";
import { noStore, type StoreWork, withStore } from "./studio-store.ts";
import { findStudioUrl, parseStudioUrl } from "./studio-url.ts";

export const adminOptions = { ...storeOptions, ...connectionOptions };

type Choice = Values<typeof storeOptions & Pick<typeof connectionOptions, "studioUrl">>;

function isSame(a: URL, b: URL): boolean {
  return studioKey(a) === studioKey(b) || (isLoopback(a) && isLoopback(b) && a.port === b.port);
}

/**
 * Works on the store here, unless the settings mean a studio elsewhere: there is no store, or STUDIO_URL names another
 * studio than the one whose store merely lies in the default folder.
 */
export function withStudio<T>(
  { options, typed }: { options: Choice; typed: ReadonlySet<string> },
  here: StoreWork<T>,
  elsewhere: (url: URL) => Promise<T>,
): Promise<T> {
  const isStoreTyped = typed.has("dataDir") || typed.has("nats");
  if (isStoreTyped && typed.has("studioUrl")) {
    throw new SetupError("--studio-url names one studio, and --data-dir or --nats another: keep one.");
  }
  const isStoreNamed = isStoreTyped || options.nats !== undefined || options.dataDir !== defaultDataDir;
  const wanted = isStoreNamed && !typed.has("studioUrl") ? undefined : options.studioUrl;
  const named = wanted === undefined ? undefined : parseStudioUrl(wanted, "STUDIO_URL");
  return withStore(
    options,
    (store, credentials, url) => {
      const own = [url, readLocalStudio(options.dataDir)?.url ?? url].map((it) => new URL(it));
      return named && !own.some((it) => isSame(it, named)) ? elsewhere(named) : here(store, credentials, url);
    },
    async () => {
      const url = isStoreTyped
        ? undefined
        : ((await findStudioUrl(undefined, options.studioUrl, true)) ?? invitingStudio());
      if (url === undefined) throw noStore(options);
      return elsewhere(url);
    },
  );
}

/** The `elsewhere` of a command that the studio's API can do. */
export function throughApi<T>(
  options: Values<typeof adminOptions>,
  use: (client: Client) => Promise<T>,
): () => Promise<T> {
  return async () => (await import("./operator.ts")).withClient(options, use);
}
