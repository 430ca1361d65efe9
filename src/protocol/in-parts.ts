import { randomHex } from "./bytes.ts";
import { isRefusedOnTheWay, jsonIn, type StudioRequest, type StudioResponse, sentenceIn } from "./http.ts";
import { KiB } from "./limits.ts";
import { HEX_HEADER, PARTS_HEADER, PARTS_ROUTE } from "./routes.ts";

const SMALLEST_PART_BYTES = 4 * KiB;
const PARTS_AT_ONCE = 6;
/** A firewall's rules change, and one may have refused for a reason that has passed. */
const REMEMBERED_MS = 10 * 60_000;
const JSON_TYPE = "application/json";
const [HEX_START, HEX_END] = ['{"hex":"', '"}'];
const DIGITS = new TextEncoder().encode("0123456789abcdef");

/** How bodies get past what stands in front of the studio. */
interface Packing {
  /** Of one request's body. */
  limit: number;
  /** Bytes travel inside JSON, the one type that every firewall's default rules allow. */
  asJson: boolean;
}

const PLAIN: Packing = { limit: Number.POSITIVE_INFINITY, asJson: false };

type Send<Response> = (request: StudioRequest) => Promise<Response>;

const bytesOf = (body: string | Uint8Array): Uint8Array =>
  typeof body === "string" ? new TextEncoder().encode(body) : body;

/** Not base64, in which rules against SQL injection find "0x" and "--" by chance. */
function inJson(request: StudioRequest, bytes: Uint8Array): StudioRequest {
  const body = new Uint8Array(jsonLength(bytes.length));
  let at = HEX_START.length;
  for (const byte of bytes) {
    body[at++] = DIGITS[byte >> 4] as number;
    body[at++] = DIGITS[byte & 15] as number;
  }
  body.set(bytesOf(HEX_START));
  body.set(bytesOf(HEX_END), at);
  return { ...request, body, headers: { ...request.headers, "content-type": JSON_TYPE, [HEX_HEADER]: "1" } };
}

/** The length of a body that holds this many bytes inside JSON. */
export function jsonLength(bytes: number): number {
  return HEX_START.length + 2 * bytes + HEX_END.length;
}

/** Gives the request that takes the place of the body's own, or the answer to a part that failed. */
async function sendAhead<Response extends StudioResponse>(
  send: Send<Response>,
  request: StudioRequest,
  body: Uint8Array,
  { limit, asJson }: Packing,
): Promise<{ rest: StudioRequest } | { failed: Response }> {
  const name = randomHex(16);
  const size = asJson ? Math.floor((limit - jsonLength(0)) / 2) : limit;
  const count = Math.ceil(body.length / size);
  let next = 0;
  let failed: Response | undefined;
  async function sendNext(): Promise<void> {
    const index = next++;
    const bytes = body.subarray(index * size, (index + 1) * size);
    const path = `${PARTS_ROUTE}/${name}?index=${index}`;
    const headers = { "content-type": "application/octet-stream" };
    const part: StudioRequest = { method: "POST", path, headers, body: bytes, signal: request.signal };
    const response = await send(asJson ? inJson(part, bytes) : part).catch((error: unknown) => {
      next = count;
      throw error;
    });
    // A server that has no such route may answer with its home page.
    if (response.status !== 200 || jsonIn(response.body) === undefined) failed ??= response;
  }
  // The first goes alone, since the size may be refused.
  await sendNext();
  const lanes = Array.from({ length: PARTS_AT_ONCE }, async () => {
    while (next < count && !failed) await sendNext();
  });
  await Promise.all(lanes);
  if (failed) return { failed };
  const headers = { ...request.headers, "content-type": JSON_TYPE, [PARTS_HEADER]: `${name} ${count}` };
  return { rest: { ...request, body: "{}", headers } };
}

/** What to try after `sent` bytes were refused, if anything. Only a 413 says why, so any other may be for the type too. */
function nextPacking(tried: Packing, status: number, sent: number, isJson: boolean): Packing | undefined {
  const asJson = tried.asJson || status !== 413;
  if (asJson && !tried.asJson && !isJson) return { ...tried, asJson };
  // A firewall has read a small request as it is, and its refusal stands.
  return sent > SMALLEST_PART_BYTES ? { asJson, limit: 2 ** Math.floor(Math.log2(sent - 1)) } : undefined;
}

/**
 * Gets a body of any size and type past a proxy or a firewall that allows less than the studio does, and learns how
 * from the refusals. `sendLast` makes the request that is answered, where that takes another way than `send`.
 */
export function inParts<Response extends StudioResponse>(
  send: Send<Response>,
): <Last extends Response = Response>(request: StudioRequest, sendLast?: Send<Last>) => Promise<Response | Last> {
  let known = { packing: PLAIN, until: 0 };

  return async (given, sendLast) => {
    const finish: Send<Response> = sendLast ?? send;
    if (given.body === undefined) return finish(given);
    const body = bytesOf(given.body);
    const request = { ...given, body, headers: { "content-type": JSON_TYPE, ...given.headers } };
    const isJson = request.headers["content-type"] === JSON_TYPE;
    let refusal: Response | undefined;
    for (let packing = Date.now() < known.until ? known.packing : PLAIN; ; ) {
      const wraps = packing.asJson && !isJson;
      const length = wraps ? jsonLength(body.length) : body.length;
      const step =
        length > packing.limit
          ? await sendAhead(send, request, body, packing)
          : { rest: wraps ? inJson(request, body) : request };
      const response = "rest" in step ? await finish(step.rest) : step.failed;
      if (!isRefusedOnTheWay(response)) {
        if ("failed" in step && takesNoParts(response)) {
          known = { packing: PLAIN, until: 0 };
          return refusal ?? finish(request);
        }
        if (refusal && response.status < 300) known = { packing, until: Date.now() + REMEMBERED_MS };
        return response;
      }
      refusal ??= response;
      const partsPassed = "rest" in step && length > packing.limit;
      const next = !partsPassed && nextPacking(packing, response.status, Math.min(length, packing.limit), isJson);
      if (!next) return response;
      packing = next;
    }
  };
}

/** Another kind of studio, an old one, or a role that sends none. */
function takesNoParts({ status, body }: StudioResponse): boolean {
  return status === 403 || status === 404 || (status < 500 && status !== 429 && sentenceIn(body) === undefined);
}
