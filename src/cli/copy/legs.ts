import type { Client } from "../../client/client.ts";
import type { Remote } from "../../client/copy-run.ts";
import type { Session } from "../../protocol/api.ts";
import { SetupError } from "../../protocol/errors.ts";
import { findMachines } from "../operator.ts";
import type { Place } from "./places.ts";

const RESTART_WAIT_MS = 60_000;

/** The way to any machine. */
export type Way = Omit<Remote, "session">;

/** One copy of a command. An end without a machine is this one. */
export interface Leg {
  from?: Session;
  to?: Session;
  /** A source that was not named but selected goes into this folder of its machine's name. */
  ownFolder?: string;
}

const folderOf = ({ session }: Session): string => encodeURIComponent(session).replace(/^\./, "%2E");

export async function legsOf(client: Client, source: Place, target: Place, wait: number | undefined): Promise<Leg[]> {
  const [froms = [undefined], tos = [undefined]] = await Promise.all(
    [source, target].map(({ sessions }) => (sessions === undefined ? undefined : findMachines(client, sessions, wait))),
  );
  if (froms.length > 1 && tos.length > 1)
    throw new SetupError("Both the source and the target mean several machines: name one machine for either.");
  // The selector decides, so that the target keeps its form on a day when a glob matches only one machine.
  const isSelected = source.sessions !== froms[0]?.session;
  return froms.flatMap((from) =>
    tos.map((to) => ({ from, to, ownFolder: from && isSelected ? folderOf(from) : undefined })),
  );
}

/** The same leg once its agents are back, or as they are when that takes too long. */
export async function afterRestart(leg: Leg, { client, signal }: Way, waitMs = RESTART_WAIT_MS): Promise<Leg> {
  const [from, to] = await Promise.all(
    [leg.from, leg.to].map(async (it) => it && (await findMachines(client, it.session, waitMs, signal))[0]),
  );
  return { ...leg, from, to };
}
