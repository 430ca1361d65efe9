import { existsSync } from "node:fs";
import type { NetworkOptions } from "../system/network/certificates.ts";
import { orUndefined } from "../system/or-undefined.ts";
import { localStudioAt } from "./local-studio.ts";
import { StudioRecord } from "./studio-record.ts";

/** Only the certificate settings, since the others hold secrets that must not be stored with them. */
export function certificatesIn({ caFile, clientCert, clientKey }: NetworkOptions): NetworkOptions {
  return { caFile, clientCert, clientKey };
}

/**
 * What the settings leave out comes from this user's sign-in to `studio`, or from the studio that they run themselves.
 * Not for an agent, whose actions are kept away from only those files that its settings name.
 */
export function knownCertificates(studio: URL, given: NetworkOptions, dataDir: string): NetworkOptions {
  // A damaged file is reported where a token is read from it.
  const own = orUndefined(() => localStudioAt(dataDir, studio))?.caFile;
  const kept = orUndefined(() => new StudioRecord(studio).read().network) ?? {};
  const ifThere = (file: string | undefined): string | undefined => (file && existsSync(file) ? file : undefined);
  const { clientCert, clientKey } = given.clientCert || given.clientKey || !ifThere(kept.clientCert) ? given : kept;
  return { caFile: given.caFile ?? ifThere(own) ?? ifThere(kept.caFile), clientCert, clientKey };
}
