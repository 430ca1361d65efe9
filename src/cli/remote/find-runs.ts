import type { Client } from "../../client/client.ts";
import { listRuns } from "../../client/history.ts";
import { getRollout } from "../../client/rollout.ts";
import type { ActionRecord } from "../../protocol/api.ts";
import { SetupError, StudioError } from "../../protocol/errors.ts";

export interface Found {
  runs: ActionRecord[];
  isRollout: boolean;
  /** The machines of the rollout that could not be sent to. They have no runs. */
  unsent?: string[];
}

function unlessMissing(error: unknown): undefined {
  // The refusal of a command's first request comes wrapped.
  const refusal = error instanceof SetupError ? error.cause : error;
  if (refusal instanceof StudioError && refusal.status === 404) return undefined;
  throw error;
}

/** The runs that an id means: those that have it, or those of the rollout that has it. */
export async function findRuns(client: Client, id: string, machines: string | undefined): Promise<Found> {
  const rollout = await getRollout(client, id).catch(unlessMissing);
  if (rollout) {
    if (machines) throw new SetupError(`${id} is a whole rollout: leave out --on, or give the id of one of its runs.`);
    const reading = rollout.machines.flatMap(({ session, ids }) => ids.map((it) => client.action(session, it)));
    const records = await Promise.all(reading.map((it) => it.catch(unlessMissing)));
    return { runs: records.filter((it) => it !== undefined), isRollout: true, unsent: rollout.unsent };
  }
  const runs: ActionRecord[] = [];
  for await (const run of listRuns(client, { id, machines })) runs.unshift(run);
  // While a run is on its way from a pool to a machine it may still go to another, so the pool is asked.
  const inPool = runs.filter(({ pool, final }) => pool !== undefined && !final);
  if (runs.length > 0) return { runs: inPool.length > 0 ? inPool : runs, isRollout: false };
  const where = machines ? ` on ${machines}` : "";
  throw new SetupError(`No run${where} has the id "${id}": "koksmat runs" lists them, and old ones are removed.`);
}
