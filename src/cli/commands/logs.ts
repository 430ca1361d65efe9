import type { Client } from "../../client/client.ts";
import { followCommand } from "../../client/left-behind.ts";
import type { ActionRecord } from "../../protocol/api.ts";
import { ActionError, SetupError } from "../../protocol/errors.ts";
import { defineCommand } from "../command.ts";
import { withClient } from "../operator.ts";
import { jsonOptions } from "../options/common.ts";
import { execOptions, operatorOptions } from "../options/operator.ts";
import { logsOptions, runIdOptions } from "../options/runs.ts";
import { OWN_FAILURE, say } from "../output.ts";
import { reportCommands } from "../remote/command-ending.ts";
import { findRuns } from "../remote/find-runs.ts";
import { Interruption } from "../remote/interruption.ts";
import { PrintedRun } from "../remote/printed-run.ts";
import { exactPrinter } from "../remote/printers.ts";
import { describe, printJson, sayAlterations, sharedPrinters, truncated } from "../remote/report.ts";

/** A run that waits in a pool is followed to its machine. `id` may be a later step of its plan. */
async function onItsMachine(client: Client, record: ActionRecord, id: string): Promise<ActionRecord> {
  if (record.pool === undefined) return record;
  let now = record;
  if (!now.final && !now.session) say(`${id} waits for a free slot on a machine of ${record.pool}.`);
  if (!now.final) for await (now of client.watchPoolRun(record.id));
  return now.session ? { ...now, id } : now;
}

/** The output that was there when `record` was read. */
async function printSoFar(
  client: Client,
  run: PrintedRun,
  { session, id, replies }: ActionRecord,
  signal: AbortSignal,
): Promise<void> {
  for await (const { header, payload } of replies > 0 ? client.follow(session, id, { signal }) : []) {
    await run.printer.print(header.stream ?? "stdout", payload);
    if (header.seq + 1 >= replies) break;
  }
  await run.printer.end();
}

export const command = defineCommand({
  usage: "<id>",
  maxArgs: 1,
  options: {
    ...logsOptions,
    ...runIdOptions,
    acceptMasks: { ...execOptions.acceptMasks, onlyWith: "follow" },
    ...jsonOptions,
    ...operatorOptions,
  },
  examples: [
    ["koksmat logs 5f0c2a9e41b7d3c68a1e0b94", "What the run has printed so far"],
    ["koksmat logs 5f0c2a9e41b7d3c68a1e0b94 -f", "Follow a run or a rollout to its end. Ctrl-C only stops watching"],
    ["koksmat logs build --on build-1", "A plan's step on one machine"],
  ],
  async run({ options, args: [id] }) {
    if (!id) throw new SetupError('Give the id of a run: "koksmat runs" lists them.');
    return withClient(options, async (client) => {
      const { runs: found, isRollout, unsent = [] } = await findRuns(client, id, options.on);
      const records = options.follow ? await Promise.all(found.map((it) => onItsMachine(client, it, id))) : found;
      const single = records.length === 1 && !isRollout;
      const isPlan = new Set(records.map(({ session }) => session)).size < records.length;
      const labelOf = (it: ActionRecord): string => `${it.session || it.pool}${isPlan ? ` ${it.id}` : ""}`;
      const printerFor =
        single && !options.json ? () => exactPrinter : sharedPrinters(options.json, records.map(labelOf));
      const interruption = new Interruption();
      const show = async (record: ActionRecord): Promise<PrintedRun> => {
        const { session, final, action, state } = record;
        const label = labelOf(record);
        const target = { machine: { session, state: "online" } as const, label, id: record.id };
        const run = new PrintedRun(client, interruption, target, printerFor(label));
        run.observe();
        run.rollout = record.rollout;
        if (action === "pipe") say(`The output of ${label} was raw, so it went to its sender alone and is not stored.`);
        if (!session && final) run.fail(new ActionError(final.code ?? "cancelled", final.error_message ?? ""));
        else if (options.follow || final) await run.print();
        else {
          await Promise.race([printSoFar(client, run, record, interruption.signal), interruption.stopped]);
          if (single && !options.json) say(`It has not ended (${state}): follow it with "${followCommand(record)}".`);
        }
        return run;
      };
      const runs = await Promise.all(records.map(show));
      if (interruption.exitCode !== undefined) return interruption.exitCode;
      for (const session of unsent) {
        const target = { machine: { session, state: "online" } as const, label: session, id };
        const run = new PrintedRun(client, interruption, target, printerFor(session));
        run.fail(new ActionError("io_error", "The rollout could not be sent to it."));
        runs.push(run);
      }
      if (options.follow) return reportCommands(runs, interruption, { ...options, single });
      for (const run of runs) sayAlterations(run);
      const open = runs.filter(({ ending }) => !ending).length;
      if (open > 0 && !single && !options.json)
        say(`${open} of ${runs.length} have not ended: pass -f to follow them.`);
      if (options.json) printJson(runs);
      // A failure to read it has no code, and is ours.
      const failed = runs.filter(({ ending }) => ending?.type === "error" && ending.code !== "exit_nonzero");
      for (const { ending, target } of options.json ? [] : failed)
        if (ending) say(`${target.label}: ${describe(ending)}`);
      return failed.some(({ ending }) => !ending?.code) || runs.some(truncated) ? OWN_FAILURE : 0;
    });
  },
});
