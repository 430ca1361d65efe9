import type { buildConnector, Dispatcher, RequestInit as UndiciRequestInit } from "undici";
import { secureUrl } from "../../protocol/url.ts";
import { VERSION } from "../../protocol/version.ts";
import { tuneV8For } from "../heap.ts";
import type { NetworkOptions, SecureContexts } from "./certificates.ts";
import { isTlsError } from "./errors.ts";
import { proxyFor, proxyVariable } from "./proxy.ts";

const TUNNEL_TIMEOUT_MS = 15_000;
/** The default rules of AWS WAF and Cloudflare block a request that has no User-Agent. */
const IDENTITY = { "user-agent": `koksmat-autopilot/${VERSION}` };

interface Timeouts {
  headersTimeout?: number;
  bodyTimeout?: number;
}

/** A server that the user's own authority does not vouch for gets a second try, with the public ones too. */
function connectorFor(contexts: SecureContexts, build: typeof buildConnector): buildConnector.connector {
  const own = contexts.own && build({ secureContext: contexts.own });
  let all: buildConnector.connector | undefined;
  const withAll: buildConnector.connector = (target, done) => {
    all ??= build({ secureContext: contexts.server() });
    all(target, done);
  };
  return (target, done) => {
    if (all || !own) return withAll(target, done);
    own(target, (...result) => (isTlsError(result[0]) ? withAll(target, done) : done(...result)));
  };
}

/**
 * The dispatcher for every outgoing request: proxies from the environment, a private CA, a client certificate.
 * Of undici's methods it has `request`. Throws a `SetupError`.
 */
export async function createDispatcher(options: NetworkOptions = {}, limits: Timeouts = {}): Promise<Dispatcher> {
  const { Agent, Pool, buildConnector, loadProxyAgent } = await import("./undici-core.ts");
  const hasCertificates = options.caFile ?? options.clientCert ?? options.clientKey;
  const contexts = hasCertificates ? (await import("./certificates.ts")).secureContextsOf(options) : undefined;
  const ProxyAgent = proxyVariable() ? await loadProxyAgent() : undefined;
  function factory(origin: string | URL): Dispatcher {
    const proxy = proxyFor(new URL(origin));
    if (!proxy || !ProxyAgent)
      return new Pool(origin, { ...limits, connect: contexts && connectorFor(contexts, buildConnector) });
    return new ProxyAgent({
      ...limits,
      uri: proxy.url.href,
      headers: IDENTITY,
      requestTls: { secureContext: contexts?.server() },
      proxyTls: { secureContext: contexts?.proxy() },
      // A request's own deadline and signal take effect only once the tunnel stands.
      clientFactory: (proxyUrl, settings) => new Pool(proxyUrl, { ...settings, headersTimeout: TUNNEL_TIMEOUT_MS }),
    });
  }
  // A socket takes its connection along. Its pool would give the next request that empty place, and not an open connection.
  const forSockets = new Agent({ factory });
  // Last, since V8 has no use for its cache of Node's own modules once a flag has changed.
  tuneV8For("http");
  class NamedAgent extends Agent {
    /** All our callers give their headers as an object with names in lower case. */
    override dispatch(request: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): boolean {
      const headers = { accept: "*/*", ...(request.headers as Record<string, string>), ...IDENTITY };
      const named = { ...request, headers };
      return request.upgrade ? forSockets.dispatch(named, handler) : super.dispatch(named, handler);
    }
  }
  return new NamedAgent({ factory });
}

let undiciFetch: Promise<typeof import("undici").fetch> | undefined;

/** A daemon calls this early, since an upgrade may remove the file before the first request. */
export function loadFetch(): NonNullable<typeof undiciFetch> {
  undiciFetch ??= import("undici").then((undici) => undici.default.fetch);
  return undiciFetch;
}

/**
 * A `fetch` for libraries, on that dispatcher. It refuses what `secureUrl` refuses, hands a redirect back instead of
 * following it, and waits as long as the caller's signal lets it.
 */
export function createFetch(options: NetworkOptions = {}): typeof fetch {
  let dispatcher: Promise<Dispatcher> | undefined;
  // A failure shows in the first request.
  loadFetch().catch(() => {});
  return async (input, init) => {
    const url = secureUrl(String(input), "a request's URL");
    dispatcher ??= createDispatcher(options, { headersTimeout: 0, bodyTimeout: 0 });
    const [send, ready] = await Promise.all([loadFetch(), dispatcher]);
    // The dispatcher adds its own by their names in lower case.
    const headers = [...new Headers(init?.headers)];
    const request = { ...(init as UndiciRequestInit), headers, redirect: "manual" as const, dispatcher: ready };
    return (await send(url, request)) as unknown as Response;
  };
}
