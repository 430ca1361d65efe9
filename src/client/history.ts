import type { ActionRecord, HistoryPage, HistoryQuery, RunKey } from "../protocol/api.ts";
import { SetupError } from "../protocol/errors.ts";
import { failureOf } from "../protocol/http.ts";
import { apiRoutes } from "../protocol/routes.ts";
import type { Client } from "./client.ts";

const PAGE_LENGTH = 200;

/** The runs that match, newest first. Pages are fetched as they are needed. */
export async function* listRuns(
  client: Client,
  query: Partial<Omit<HistoryQuery, "before">> = {},
  signal?: AbortSignal,
): AsyncGenerator<ActionRecord, void> {
  let before: string | undefined;
  do {
    const given = Object.entries({ limit: PAGE_LENGTH, ...query, before }).filter(([, value]) => value !== undefined);
    const path = `${apiRoutes.history}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
    const page = await client.connection.json<HistoryPage>({ method: "GET", path, signal });
    if (given.some(([name]) => !page.filters?.includes(name)))
      throw new SetupError("The studio is too old for this search of its runs: upgrade it.");
    yield* page.actions;
    before = page.next;
  } while (before);
}

/** Up to `length` bytes of what a run has printed so far, from `offset` on. */
export function readOutput(
  { connection }: Client,
  { session, id }: RunKey,
  { offset, length }: { offset: number; length: number },
  signal?: AbortSignal,
): Promise<Uint8Array> {
  const path = `${apiRoutes.output(session, id)}?offset=${offset}&length=${length}`;
  return connection.persist(async () => {
    const response = await connection.http.request({ method: "GET", path, signal });
    if (response.status !== 200) throw failureOf(response);
    return response.body;
  }, signal);
}
