import { X509Certificate } from "node:crypto";
import { existsSync } from "node:fs";
import tls, { type SecureContext } from "node:tls";
import { messageOf, SetupError } from "../../protocol/errors.ts";
import { readTextFile } from "../files/text-file.ts";

export interface NetworkOptions {
  caFile?: string;
  clientCert?: string;
  clientKey?: string;
}

/** @internal */
export interface SecureContexts {
  /** Trusts the `--ca-file` alone, and so is made without parsing the public authorities, which takes 25 ms. */
  own: SecureContext | undefined;
  server(): SecureContext;
  /** Without the client certificate, which is meant for the server behind it. */
  proxy(): SecureContext | undefined;
}

/** @internal Each is made once: giving each connection the list of authorities would parse all of them again. */
export function secureContextsOf({ caFile, clientCert, clientKey }: NetworkOptions): SecureContexts {
  if (clientKey !== undefined && clientCert === undefined) {
    throw new SetupError("--client-key is set without its certificate: add --client-cert.");
  }
  const ca = caFile === undefined ? undefined : readCertificates(caFile, "--ca-file");
  const cert = clientCert === undefined ? undefined : readCertificates(clientCert, "--client-cert");
  const key = clientKey === undefined ? cert : readTextFile(clientKey, "--client-key");
  let first: SecureContext;
  try {
    first = tls.createSecureContext({ ca, cert, key });
  } catch (error) {
    throw new SetupError(
      `The file ${clientKey ?? clientCert} holds no key for the client certificate (${messageOf(error)}): give its PEM key, with no passphrase, as --client-key.`,
    );
  }
  if (ca === undefined) return { own: undefined, server: () => first, proxy: () => undefined };
  const made: { server?: SecureContext; proxy?: SecureContext } = {};
  const proxy = (): SecureContext => (made.proxy ??= tls.createSecureContext({ ca: [...defaultAuthorities(), ca] }));
  const server = (): SecureContext =>
    (made.server ??= tls.createSecureContext({ ca: [...defaultAuthorities(), ca], cert, key }));
  return { own: first, server: cert === undefined ? proxy : server, proxy };
}

/** Node drops all of these as soon as one authority is named. */
function defaultAuthorities(): readonly string[] {
  // From Node 22.15 on, and then with the system's store where that is switched on.
  const { getCACertificates } = tls as { getCACertificates?(): string[] };
  if (getCACertificates) return getCACertificates();
  const extra = process.env.NODE_EXTRA_CA_CERTS;
  return [...tls.rootCertificates, ...(extra && existsSync(extra) ? [readTextFile(extra, "NODE_EXTRA_CA_CERTS")] : [])];
}

/** Node passes over a `ca` that it cannot read, and the mistake would show only as an untrusted server. */
function readCertificates(path: string, what: string): string {
  const pem = readTextFile(path, what);
  try {
    new X509Certificate(pem);
  } catch {
    throw new SetupError(`The ${what} ${path} holds no certificate: give a PEM file, with "BEGIN CERTIFICATE" in it.`);
  }
  return pem;
}
