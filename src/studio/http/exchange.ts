import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from "node:http";
import { jsonLength } from "../../protocol/in-parts.ts";
import { POLL_HOLD_MS } from "../../protocol/limits.ts";
import { isJsonObject, type JsonObject } from "../../protocol/request.ts";
import { HEX_HEADER } from "../../protocol/routes.ts";
import { Body } from "../../system/network/body.ts";
import { MAX_JSON_DEPTH, STALLED_READER_MS } from "../limits.ts";
import { HttpError } from "./error.ts";

const SAFE_HEADERS = {
  "cache-control": "no-store",
  "x-content-type-options": "nosniff",
  "cross-origin-resource-policy": "same-origin",
};
/** Below this, joining pieces costs less than sending them one by one. */
const JOIN_BELOW_BYTES = 16 * 1024;
const utf8 = new TextDecoder("utf-8", { fatal: true });

/** One request and its answer, on Node's own streams: going through web streams would copy all output again. */
export class Exchange {
  /** The body, where it came in parts before the request. */
  sentAhead: Buffer | undefined;
  private controller: AbortController | undefined;
  /** Set while an answer that is not known yet has begun with spaces. */
  private lateFailure: ((sentence: string) => unknown) | undefined;

  constructor(
    readonly request: IncomingMessage,
    readonly response: ServerResponse,
  ) {}

  private get isStreaming(): boolean {
    return this.response.headersSent && !this.lateFailure;
  }

  get graceMs(): number {
    return this.isStreaming ? 0 : Number.POSITIVE_INFINITY;
  }

  /** Aborted when the client has gone, or by `interrupt`. */
  get signal(): AbortSignal {
    if (this.controller === undefined) {
      this.controller = new AbortController();
      if (this.response.destroyed) this.interrupt();
      else this.response.on("close", () => this.response.writableEnded || this.interrupt());
    }
    return this.controller.signal;
  }

  /** Ends a wait early. The client is then told `why`, or cut off if its answer has begun. */
  interrupt(why?: HttpError): void {
    this.controller ??= new AbortController();
    this.controller.abort(why ?? new HttpError(400, "The client went away."));
    if (this.isStreaming && !this.response.writableEnded) this.response.destroy();
  }

  async body(maxBytes: number): Promise<Buffer> {
    if (this.request.headers[HEX_HEADER] === undefined) return this.read(maxBytes);
    const { hex } = jsonObjectIn(await this.read(jsonLength(maxBytes)));
    const bytes = Buffer.from(typeof hex === "string" ? hex : "", "hex");
    if (typeof hex === "string" && hex.length === 2 * bytes.length) return bytes;
    throw new HttpError(400, `The request has the header ${HEX_HEADER}: send its body as {"hex": "<its bytes>"}.`);
  }

  private read(maxBytes: number): Promise<Buffer> {
    const { request } = this;
    return new Promise((resolve, reject) => {
      const tooLarge = (): void =>
        reject(new HttpError(413, `The request is over the limit of ${maxBytes} bytes: send less at once.`));
      const brokenOff = (): void => reject(new HttpError(400, "The request broke off before its end: send it again."));
      if ((request.headers["content-encoding"] ?? "identity") !== "identity") {
        return reject(new HttpError(415, "The request is compressed: send it without a Content-Encoding."));
      }
      if (Number(this.sentAhead?.length ?? request.headers["content-length"]) > maxBytes) return tooLarge();
      if (this.sentAhead) return resolve(this.sentAhead);
      if (request.destroyed) return brokenOff();
      const body = new Body(request.headers["content-length"], maxBytes);
      request.on("data", (chunk: Buffer) => body.add(chunk) || tooLarge());
      request.on("end", () => resolve(body.bytes));
      request.on("error", brokenOff);
    });
  }

  async jsonBody(maxBytes: number): Promise<JsonObject> {
    return jsonObjectIn(await this.body(maxBytes));
  }

  json(value: unknown, status = 200, headers?: OutgoingHttpHeaders): void {
    if (this.lateFailure) this.response.end(JSON.stringify(value));
    else this.send("application/json", JSON.stringify(value), status, headers);
  }

  fail({ status, message }: HttpError, headers: OutgoingHttpHeaders): void {
    // Cutting the connection is the only way to tell a reader that what it got is not the whole.
    if (this.isStreaming) this.response.destroy();
    else this.json(this.lateFailure?.(message) ?? { error: message }, status, headers);
  }

  /**
   * For JSON that may take longer than a proxy waits: until then spaces are sent, which JSON allows before a value.
   * They fix the status at 200, so from then on a failure is answered with what `failure` makes of its sentence.
   */
  answerSlowly(failure: (sentence: string) => unknown): void {
    const { response } = this;
    const timer = setInterval(() => {
      if (response.writableEnded || response.destroyed) return clearInterval(timer);
      if (!response.headersSent) this.begin("application/json");
      this.lateFailure = failure;
      response.write(" ");
    }, POLL_HOLD_MS);
    response.on("close", () => clearInterval(timer));
  }

  send(type: string, body: string | Uint8Array, status = 200, headers?: OutgoingHttpHeaders): void {
    const length = Buffer.byteLength(body);
    this.response.writeHead(status, { ...SAFE_HEADERS, "content-type": type, "content-length": length, ...headers });
    this.response.end(body);
  }

  /** Begins an answer that `write` continues. */
  begin(type: string, headers?: OutgoingHttpHeaders): void {
    // The last header stops nginx from holding live output back.
    this.response.writeHead(200, { ...SAFE_HEADERS, "content-type": type, ...headers, "x-accel-buffering": "no" });
    this.response.flushHeaders();
    this.response.setTimeout(STALLED_READER_MS, () => this.response.destroy());
  }

  /** Resolves when the client can take more. */
  async write(pieces: Uint8Array[]): Promise<void> {
    const { response } = this;
    const length = pieces.reduce((sum, piece) => sum + piece.length, 0);
    if (length === 0 || response.destroyed) return;
    const joined = length / pieces.length < JOIN_BELOW_BYTES ? [Buffer.concat(pieces, length)] : pieces;
    for (const piece of joined) response.write(piece);
    if (!response.writableNeedDrain) return;
    await new Promise<void>((resolve) => {
      const resume = (): void => {
        response.off("drain", resume).off("close", resume);
        resolve();
      };
      response.on("drain", resume).on("close", resume);
    });
  }
}

export function jsonObjectIn(bytes: Uint8Array): JsonObject {
  let value: unknown;
  try {
    value = JSON.parse(utf8.decode(bytes));
  } catch {
    throw new HttpError(400, "The request is not valid JSON: send one JSON object, in UTF-8.");
  }
  if (!isJsonObject(value)) throw new HttpError(400, "The request is not a JSON object: send one object.");
  if (isTooDeep(value)) throw new HttpError(400, TOO_DEEP);
  return value;
}

export const TOO_DEEP = `The JSON is nested over ${MAX_JSON_DEPTH} levels deep: flatten it.`;

export function isTooDeep(value: unknown, depth = 0): boolean {
  if (typeof value !== "object" || value === null) return false;
  return depth > MAX_JSON_DEPTH || Object.values(value).some((item) => isTooDeep(item, depth + 1));
}
