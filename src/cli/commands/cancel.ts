import type { Client } from "../../client/client.ts";
import { CANCEL_WAIT_MS, notConfirmed } from "../../client/left-behind.ts";
import { cancelPoolRun } from "../../client/pool.ts";
import { cancelRollout } from "../../client/rollout.ts";
import type { ActionRecord } from "../../protocol/api.ts";
import { SetupError } from "../../protocol/errors.ts";
import { printable } from "../../system/printable.ts";
import { defineCommand } from "../command.ts";
import { withClient } from "../operator.ts";
import { jsonOptions } from "../options/common.ts";
import { operatorOptions } from "../options/operator.ts";
import { runIdOptions } from "../options/runs.ts";
import { type Found, findRuns } from "../remote/find-runs.ts";
import { describe } from "../remote/report.ts";

/** `confirmed`: it is over, and no longer runs anywhere as far as its machine has said. */
type Outcome = ActionRecord & { confirmed: boolean; had_ended: boolean };

async function confirmation(client: Client, asked: ActionRecord): Promise<ActionRecord> {
  const timeUp = AbortSignal.timeout(CANCEL_WAIT_MS);
  let record = asked;
  try {
    if (!record.final && !record.session) for await (record of client.watchPoolRun(record.id, timeUp));
    if (!record.final) for await (record of client.watchRun(record.session, record.id, timeUp));
  } catch (error) {
    if (!timeUp.aborted) throw error;
  }
  return record;
}

async function cancel(client: Client, id: string, { runs, isRollout }: Found): Promise<Outcome[]> {
  if (isRollout) await cancelRollout(client, id);
  const ask = (run: ActionRecord): Promise<ActionRecord> | ActionRecord => {
    if (isRollout) return run;
    return run.pool === undefined ? client.cancel(run.session, run.id) : cancelPoolRun(client, run.id);
  };
  return Promise.all(
    runs.map(async (run) => {
      const record = run.final ? run : await confirmation(client, await ask(run));
      const confirmed = record.final !== undefined && record.final.code !== "interrupted";
      return { ...record, confirmed, had_ended: run.final !== undefined };
    }),
  );
}

function sentenceFor({ id, session, pool = "", final, had_ended }: Outcome): string {
  if (!final) return notConfirmed({ id, session: session || pool });
  const run = `${id} on ${session || `any of ${pool}`}`;
  if (had_ended) return `${run} had already ended: ${describe(final)}`;
  if (final.code === "interrupted")
    return `${run} was lost before its machine confirmed the cancel. ${final.error_message}`;
  if (final.code !== "cancelled" && final.code !== "skipped")
    return `${run} ran to its end before it could be cancelled: ${describe(final)}`;
  return final.duration_ms === undefined
    ? `${run} is cancelled, and never started.`
    : `${run} is cancelled: ${session} has confirmed it.`;
}

export const command = defineCommand({
  usage: "<id…>",
  maxArgs: Number.POSITIVE_INFINITY,
  options: { ...runIdOptions, ...jsonOptions, ...operatorOptions },
  examples: [
    ["koksmat cancel 5f0c2a9e41b7d3c68a1e0b94", "Stop a run or a whole rollout, and wait for the machines' word"],
    ["koksmat cancel build --on 'web-*'", "A plan's step on these machines"],
  ],
  async run({ options, args: ids }) {
    if (ids.length === 0 || ids.includes(""))
      throw new SetupError('Give the id of a run: "koksmat runs --state open" lists them.');
    return withClient(options, async (client) => {
      // A mistake in any id must show before the first cancel leaves.
      const found = await Promise.all(ids.map(async (id) => [id, await findRuns(client, id, options.on)] as const));
      for (const [id, { runs, isRollout }] of found) {
        const open = runs.filter(({ final }) => !final).map(({ session }) => session);
        if (open.length < 2 || isRollout || options.on) continue;
        throw new SetupError(`${open.length} machines have a run "${id}": say which, as in --on ${open.join(",")}.`);
      }
      const outcomes = (await Promise.all(found.map(([id, runs]) => cancel(client, id, runs)))).flat();
      const lines = options.json ? [JSON.stringify(outcomes)] : outcomes.map((it) => printable(sentenceFor(it)));
      process.stdout.write(lines.map((line) => `${line}\n`).join(""));
      return outcomes.every(({ confirmed, had_ended }) => confirmed || had_ended) ? 0 : 1;
    });
  },
});
