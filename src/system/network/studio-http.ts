import type { Readable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Dispatcher } from "undici";
import { StudioError } from "../../protocol/errors.ts";
import {
  DEFAULT_TIMEOUT_MS,
  type Http,
  type Opened,
  type SocketSource,
  type StudioRequest,
  type StudioResponse,
  sentenceIn,
  streamOf,
} from "../../protocol/http.ts";
import { inParts } from "../../protocol/in-parts.ts";
import { KiB, MiB } from "../../protocol/limits.ts";
import { liveRoutes } from "../../protocol/routes.ts";
import { Body } from "./body.ts";
import { explainNetworkError } from "./errors.ts";
import { openWebSocket } from "./web-socket.ts";

/** Keeps a bearer token fresh. */
export interface TokenSupply {
  /** Names the source in messages, such as "--azure-cli". */
  readonly source: string;
  /** Epoch milliseconds, where the token says. */
  readonly expiresAt: number | undefined;
  /** Checks the expiry against the clock, and waits for a refresh only when it has no token that lives. */
  token(): Promise<string>;
  /** The studio refused `token`. Resolves to whether there is now another one to try. */
  refused(token: string): Promise<boolean>;
  /** Await it before the process ends: a refresh under way may have a single-use refresh token to store. */
  stop(): Promise<void> | void;
}

const MAX_RESPONSE_BYTES = 48 * MiB;
/** The Koksmat Studio says this with status 200. */
const CLASSIC_UNAUTHORIZED = Buffer.from('{"errormessage":"Unauthorized"}');

const SLICE_BYTES = 256 * KiB;

/** undici's deadline runs while a body is sent, and starts again only with each piece. In one piece, none could cross a slow line. */
function* slicesOf(body: Uint8Array): Generator<Uint8Array> {
  for (let offset = 0; offset < body.length; offset += SLICE_BYTES) yield body.subarray(offset, offset + SLICE_BYTES);
}

/** An answer that turns the token down. */
class Refused {
  readonly reason: string | undefined;

  constructor({ body }: StudioResponse) {
    this.reason = sentenceIn(body);
  }
}

function unlessRefused(response: StudioResponse<Buffer>): StudioResponse<Buffer> | Refused {
  return response.status === 401 || response.body.equals(CLASSIC_UNAUTHORIZED) ? new Refused(response) : response;
}

/** Requests to one studio, with its bearer token. No redirect is followed, so the token goes nowhere else. */
export class StudioHttp implements Http {
  private readonly basePath: string;
  private readonly send = inParts((request) => this.requestAsItIs(request));
  /** undici frees a connection one turn after its answer. A request that came sooner would wait for a new handshake. */
  private freed: Promise<void> | undefined;
  readonly sockets: SocketSource = {
    token: () => this.tokens.token(),
    openSocket: (token, events) =>
      openWebSocket(this.dispatcher, new URL(this.basePath + liveRoutes.socket, this.url), token, events),
  };

  constructor(
    readonly url: URL,
    private readonly tokens: TokenSupply,
    private readonly dispatcher: Dispatcher,
  ) {
    this.basePath = url.pathname.replace(/\/+$/, "");
  }

  /** The whole answer, whatever its status. Throws a `StudioError` when there is none, or when the token is refused. */
  request(request: StudioRequest): Promise<StudioResponse<Buffer>> {
    return this.send(request);
  }

  /** The same, with no second try where a proxy refuses the body. */
  requestAsItIs(request: StudioRequest): Promise<StudioResponse<Buffer>> {
    return this.withToken(async (token) => unlessRefused(await this.buffered(await this.open(request, token))));
  }

  /** An answer to read as it comes. Throws a `StudioError` for any status but 200. */
  async stream(request: StudioRequest): Promise<StudioResponse<Readable>> {
    return streamOf<Readable>(await this.send(request, (last) => this.openStream(last)));
  }

  private openStream(request: StudioRequest): Promise<StudioResponse<Buffer> & Opened<Readable>> {
    return this.withToken(async (token) => {
      const response = await this.open(request, token);
      if (response.status === 200) return { ...response, body: Buffer.alloc(0), chunks: response.body };
      return unlessRefused(await this.buffered(response));
    });
  }

  /** A refused token earns one more try with a fresh one. */
  private async withToken<T>(attempt: (token: string) => Promise<T | Refused>): Promise<T> {
    const token = await this.tokens.token();
    let answer = await attempt(token);
    if (answer instanceof Refused && (await this.tokens.refused(token)))
      answer = await attempt(await this.tokens.token());
    if (!(answer instanceof Refused)) return answer;
    const reason = answer.reason ?? "Check that it was made for this studio and has not expired or been revoked.";
    throw new StudioError(`The studio at ${this.url.origin} refused the token from ${this.tokens.source}. ${reason}`, {
      status: 401,
    });
  }

  private async open(request: StudioRequest, token: string): Promise<StudioResponse<Readable>> {
    const { method, path, headers, body, signal, timeoutMs = DEFAULT_TIMEOUT_MS } = request;
    const large = body && body.length > SLICE_BYTES && (typeof body === "string" ? Buffer.from(body) : body);
    await this.freed;
    try {
      const response = await this.dispatcher.request({
        origin: this.url.origin,
        path: this.basePath + path,
        method,
        headers: {
          ...headers,
          authorization: `Bearer ${token}`,
          ...(large && { "content-length": `${large.length}` }),
        },
        // undici takes any iterable, which its types leave out.
        body: large ? (slicesOf(large) as unknown as Readable) : body,
        signal,
        headersTimeout: timeoutMs,
        bodyTimeout: timeoutMs,
      });
      return { status: response.statusCode, headers: response.headers, body: response.body };
    } catch (error) {
      throw this.unreachable(error);
    }
  }

  private async buffered(response: StudioResponse<Readable>): Promise<StudioResponse<Buffer>> {
    const body = new Body(response.headers["content-length"], MAX_RESPONSE_BYTES);
    try {
      for await (const chunk of response.body as AsyncIterable<Buffer>)
        if (!body.add(chunk)) throw new Error(`its answer is over ${MAX_RESPONSE_BYTES} bytes`);
    } catch (error) {
      throw this.unreachable(error);
    }
    this.freed = nextTurn();
    return { ...response, body: body.bytes };
  }

  private unreachable(error: unknown): StudioError {
    return new StudioError(
      `The studio at ${this.url.origin} cannot be reached ${explainNetworkError(error, this.url)}.`,
    );
  }
}
