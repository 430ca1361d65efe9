import { messageOf, systemCodeOf } from "../../protocol/errors.ts";

const FIXES: readonly [RegExp, string][] = [
  [/Proxy response \(40[17]\)/, "put the proxy's user name and password into HTTPS_PROXY"],
  [/Proxy response|UND_ERR_PRX_CONN/, "let the proxy pass this host, or list the host in NO_PROXY"],
  [/SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY)/, "give the certificate of its authority as --ca-file"],
  [/CERT_HAS_EXPIRED|CERT_NOT_YET_VALID/, "check this machine's clock, or renew the server's certificate"],
  [/ALTNAME_INVALID|UND_ERR_PRX_TLS/, "use a host name that the server's certificate lists"],
  [/ALERT_.*(CERTIFICATE|UNKNOWN_CA|HANDSHAKE)/, "give --client-cert and --client-key that the server accepts"],
  [/WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG/, "that port does not speak https, so check the URL"],
  [/ENOTFOUND|EAI_AGAIN/, "check the host name and this machine's network"],
];

/** fetch says only "fetch failed", and keeps the reason as the cause. */
function rootCause(error: unknown): unknown {
  return error instanceof Error && error.cause instanceof Error ? rootCause(error.cause) : error;
}

export function isTlsError(error: unknown): boolean {
  return /^ERR_(SSL|TLS)_|CERT|UNABLE_TO_/.test(systemCodeOf(rootCause(error)) ?? "");
}

/** Why a request to `url` got no answer, and what to do about it, as "(reason): fix". */
export function explainNetworkError(failure: unknown, url?: URL): string {
  const error = rootCause(failure);
  const code = systemCodeOf(error) ?? "";
  // OpenSSL's messages are lines from its own source code.
  const reason = (!code.startsWith("ERR_SSL_") && messageOf(error)) || code;
  // A server that speaks only TLS hangs up on plain http without a word.
  if (code === "UND_ERR_SOCKET" && url?.protocol === "http:")
    return `(${reason}): check that the server runs and, if it has a certificate, start the URL with https://`;
  const fix = FIXES.find(([pattern]) => pattern.test(`${code} ${reason}`))?.[1];
  return `(${reason}): ${fix ?? "check the URL and that the server runs"}`;
}
