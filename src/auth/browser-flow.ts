import { once } from "node:events";
import { createServer, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { SetupError } from "../protocol/errors.ts";
import { beginCodeFlow, type Endpoints, type OAuthClient, redeemCode, tokenUrlOf } from "./grants.ts";
import { OAuthError, quoted } from "./token-endpoint.ts";

const PATH = "/callback";
/** Issuers ignore the port of a loopback address (RFC 8252). Entra ID's portal takes plain http for this name alone. */
const REGISTERED_REDIRECT = `http://localhost${PATH}`;
const WAIT_MINUTES = 10;

/** A sign-in in a browser of this machine, which comes back to a port on loopback. `show` gets the address to open. */
export async function grantByBrowser(
  client: OAuthClient,
  endpoints: Endpoints,
  scope: string,
  show: (address: string) => void,
): Promise<Record<string, unknown>> {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  try {
    const redirect_uri = `http://localhost:${(server.address() as AddressInfo).port}${PATH}`;
    const { url, state, verifier } = beginCodeFlow(endpoints, { client_id: client.id, redirect_uri, scope });
    show(url);
    const { query, response } = await browserReturns(server, state);
    try {
      const proof = { code: codeIn(query, endpoints), code_verifier: verifier, redirect_uri };
      const granted = await redeemCode(client, tokenUrlOf(endpoints), proof);
      await tell(response, 200, "You are signed in to koksmat, and can close this tab.");
      return granted;
    } catch (error) {
      await tell(response, 400, "The sign-in failed. The terminal says why.");
      throw error instanceof OAuthError ? failed(error.reason) : error;
    }
  } finally {
    server.close();
    server.closeAllConnections();
  }
}

/** Any page or program here can call the port, so a request without our `state` ends nothing. */
function browserReturns(server: Server, state: string): Promise<{ query: URLSearchParams; response: ServerResponse }> {
  return new Promise((resolve, reject) => {
    const late = `The sign-in was not completed within ${WAIT_MINUTES} minutes: run "koksmat login" to try again.`;
    setTimeout(() => reject(new Error(late)), WAIT_MINUTES * 60_000).unref();
    server.on("request", ({ url = "" }, response) => {
      const query = new URLSearchParams(url.startsWith(`${PATH}?`) ? url.slice(PATH.length) : "");
      if (query.get("state") === state) resolve({ query, response });
      else
        void tell(response, 404, "This is not the sign-in that koksmat waits for. Open the address that it printed.");
    });
  });
}

function codeIn(query: URLSearchParams, { issuer }: Endpoints): string {
  const { code, error, error_description, iss = issuer } = Object.fromEntries(query);
  // RFC 9207: one issuer must not be handed the code of another.
  if (iss !== issuer) throw failed("the answer is from another issuer");
  if (code) return code;
  const reason = quoted(error_description ?? error ?? "no code came back");
  throw error === "access_denied" ? new Error(`The sign-in was declined in the browser (${reason}).`) : failed(reason);
}

function failed(reason: string): SetupError {
  return new SetupError(
    `The sign-in failed (${reason}): check --scope, and that --client-id is a public client with the redirect URI ${REGISTERED_REDIRECT}.`,
  );
}

/** Resolves once the words are out, or the browser has gone. */
async function tell(response: ServerResponse, status: number, words: string): Promise<void> {
  if (response.destroyed) return;
  response.writeHead(status, { "content-type": "text/plain; charset=utf-8", "cache-control": "no-store" }).end(words);
  await once(response, "close");
}
