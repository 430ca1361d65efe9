import type { Dispatcher } from "undici";
import { studioKey } from "../../auth/studio-record.ts";
import { systemCodeOf } from "../../protocol/errors.ts";
import { failureOf } from "../../protocol/http.ts";
import { apiRoutes } from "../../protocol/routes.ts";
import type { NetworkOptions } from "../../system/network/certificates.ts";
import { createDispatcher } from "../../system/network/dispatcher.ts";
import { explainNetworkError, isTlsError } from "../../system/network/errors.ts";
import { type ProxySetting, proxyFor } from "../../system/network/proxy.ts";
import { type Finding, failed, ok, skipped, type Verdict, type Verdicts, warning } from "./finding.ts";

const TIMEOUT_MS = 15_000;
const MAX_SKEW_SECONDS = 60;

/** One request with no token. The dispatcher comes back only if a studio may have answered it. */
export async function checkNetwork(
  url: URL,
  options: NetworkOptions,
): Promise<{ verdicts: Verdicts; dispatcher?: Dispatcher }> {
  const verdicts: Verdicts = {};
  const stop = (check: Finding["check"], reason: unknown): { verdicts: Verdicts } => ({
    verdicts: { ...verdicts, [check]: failed(reason) },
  });
  let proxy: ProxySetting | undefined;
  let dispatcher: Dispatcher;
  try {
    proxy = proxyFor(url);
    verdicts.proxy = ok(proxy ? `Through ${proxy.url.host}, from ${proxy.variable}.` : "None is used for this studio.");
    dispatcher = await createDispatcher(options);
  } catch (error) {
    return stop(verdicts.proxy ? "tls" : "proxy", error);
  }
  if (url.protocol === "http:") verdicts.tls = skipped("Plain http, which stays on this machine.");
  try {
    // Never the ping route: on the Koksmat Studio a ping is an action for whichever agent is polling.
    const path = new URL(studioKey(url) + apiRoutes.me).pathname;
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const response = await dispatcher.request({ origin: url.origin, path, method: "GET", signal });
    const { statusCode: status, headers, body } = response;
    await body.dump();
    verdicts.tls ??= judgeTls();
    verdicts.clock = judgeClock(headers.date);
    if ((status >= 300 && status < 400) || status >= 502) {
      const { message } = failureOf({ status, headers, body: Buffer.alloc(0) });
      return stop("studio", status < 400 ? message : `${message} Check that it runs behind its load balancer.`);
    }
    return { verdicts: { ...verdicts, studio: ok("It answers.") }, dispatcher };
  } catch (error) {
    const why = explainNetworkError(error, url);
    if (isTlsError(error)) return stop("tls", `No secure connection to ${url.host} was made ${why}.`);
    // In TLS 1.3 a server judges the client's certificate after the handshake, and may hang up without a word.
    if (url.protocol === "https:" && systemCodeOf(error) === "UND_ERR_SOCKET") {
      return stop("tls", `${url.host} hung up once connected: give --client-cert and --client-key that it accepts.`);
    }
    if (!proxy) return stop("studio", `${url.origin} cannot be reached ${why}.`);
    return stop("proxy", `The proxy ${proxy.url.host}, from ${proxy.variable}, gave no way to ${url.host} ${why}.`);
  }
}

function judgeTls(): Verdict {
  if (process.env.NODE_TLS_REJECT_UNAUTHORIZED !== "0") return ok("The studio's certificate is trusted.");
  return warning("NODE_TLS_REJECT_UNAUTHORIZED=0 lets anyone pose as the studio: unset it, and use --ca-file.");
}

function judgeClock(date: string | string[] | undefined): Verdict {
  const ahead = Math.round((Date.now() - Date.parse(String(date))) / 1000);
  if (Number.isNaN(ahead)) return skipped("The studio does not send its time.");
  if (Math.abs(ahead) <= MAX_SKEW_SECONDS) return ok(`Within ${MAX_SKEW_SECONDS} s of the studio's.`);
  return failed(
    `This clock is ${Math.abs(ahead)} s ${ahead > 0 ? "ahead of" : "behind"} the studio's, so tokens and signed actions expire at the wrong time: switch on time synchronisation on both machines.`,
  );
}
