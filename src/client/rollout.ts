import { ActionError, messageOf } from "../protocol/errors.ts";
import { apiRoutes } from "../protocol/routes.ts";
import type { Rollout, RolloutRequest } from "../protocol/schedule.ts";
import type { Client } from "./client.ts";
import { InDoubtError } from "./left-behind.ts";
import { newId } from "./new-id.ts";
import { fanOut, type Run, type Steps, type Stop } from "./run.ts";

export interface Pace {
  /** How many machines work at once. */
  parallel: number;
  /** No further machine starts once this many have failed. One that could not be sent to counts too. */
  maxFailures?: number;
}

export function getRollout(client: Client, id: string, signal?: AbortSignal): Promise<Rollout> {
  return client.connection.json({ method: "GET", path: apiRoutes.rollout(id), signal });
}

/** No further machine starts, and the runs that have are asked to stop. */
export function cancelRollout(client: Client, id: string, signal?: AbortSignal): Promise<Rollout> {
  return client.connection.json({ method: "POST", path: apiRoutes.cancelRollout(id), signal });
}

/**
 * As `fanOut`, but the studio starts the machines in turn, and goes on when this program has left. Nothing starts before
 * all is sent. Gives the rollout's id, unless it did not begin: then every run has its `ending`.
 */
export async function rollOut(
  client: Client,
  plans: Steps[],
  { parallel, maxFailures }: Pace,
  { signal, deadline }: Stop = {},
): Promise<string | undefined> {
  const id = newId();
  await fanOut(plans, undefined, id);
  const runsOf = (steps: Steps): Run[] => steps.map(({ run }) => run);
  const drop = (runs: Run[], why: string): Promise<unknown> =>
    Promise.all(
      runs.map(async (run) => {
        if (run.ending) return;
        if (!run.existed) await client.withdraw(run.target);
        run.fail(new ActionError("skipped", `It was never started, because ${why}`));
      }),
    );
  const isWhole = (runs: Run[]): boolean => !signal?.aborted && runs.every(({ ending }) => !ending);
  const all = plans.map(runsOf);
  const [whole, broken] = [all.filter(isWhole), all.filter((runs) => !isWhole(runs))];
  await drop(broken.flat(), signal?.aborted ? "the rollout was cancelled." : "its plan could not be sent whole.");
  if (whole.length === 0) return undefined;

  const wanted: RolloutRequest = {
    id,
    machines: whole.map((runs) => ({ session: runs[0]?.target.session ?? "", ids: runs.map((it) => it.target.id) })),
    parallel,
    max_failures: maxFailures,
    unsent: broken.map((runs) => runs[0]?.target.session ?? ""),
  };
  try {
    await client.create(apiRoutes.rollouts, wanted, deadline);
  } catch (error) {
    if (error instanceof InDoubtError || deadline?.aborted) for (const run of whole.flat()) run.leave(error);
    else await drop(whole.flat(), `the rollout was refused. ${messageOf(error)}`);
    return undefined;
  }
  let cancelling: Promise<unknown> | undefined;
  for (const run of whole.flat()) run.cancelWith = () => (cancelling ??= cancelRollout(client, id, deadline));
  return id;
}
