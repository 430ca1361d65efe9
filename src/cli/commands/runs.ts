import { listRuns } from "../../client/history.ts";
import type { ActionRecord } from "../../protocol/api.ts";
import { matchSessions } from "../../protocol/selector.ts";
import { defineCommand } from "../command.ts";
import { withClient } from "../operator.ts";
import { jsonOptions } from "../options/common.ts";
import { operatorOptions } from "../options/operator.ts";
import { runsOptions } from "../options/runs.ts";
import { say } from "../output.ts";
import { table } from "../table.ts";

const [LINES, JSON_ITEMS] = [30, 1000];

function stateOf({ state, final, cancel_requested }: ActionRecord): string {
  if (cancel_requested) return "cancelling";
  if (final?.code !== "exit_nonzero") return final?.code ?? state;
  return final.signal ?? `exit ${final.exit_code}`;
}

function localTime(time: number): string {
  const offsetMs = new Date(time).getTimezoneOffset() * 60_000;
  return new Date(time - offsetMs).toISOString().slice(0, 19).replace("T", " ");
}

function rowOf(run: ActionRecord): string[] {
  const { id, session, pool, sender, submitted_at, final, action, summary } = run;
  const took = final?.duration_ms === undefined ? "" : `${(final.duration_ms / 1000).toFixed(1)} s`;
  const what = action.startsWith("execute") || summary === action ? summary : `${action} ${summary}`;
  return [id, session || `any of ${pool}`, stateOf(run), localTime(submitted_at), took, sender, what];
}

export const command = defineCommand({
  usage: "[sessions]",
  maxArgs: 1,
  options: { ...runsOptions, ...jsonOptions, ...operatorOptions },
  examples: [
    ["koksmat runs", "The latest runs, newest first"],
    ["koksmat runs 'build-*' --state open", "What runs or waits on these machines"],
    ["koksmat runs --state error --since 1d --json", "The last day's failures, for a script"],
  ],
  async run({ options, args: [machines] }) {
    const { state, sender, search, since, json, limit = json ? JSON_ITEMS : LINES } = options;
    return withClient(options, async (client) => {
      const when = state === "open" ? ({ open: "true" } as const) : { state };
      const runs: ActionRecord[] = [];
      for await (const run of listRuns(client, {
        machines,
        sender,
        q: search,
        since: since && Date.now() - since,
        ...when,
      })) {
        // A cancel shows in the state of the run that it was for.
        if (run.action !== "cancel" && runs.push(run) > limit) break;
      }
      // A forgotten machine still has runs, so a name is taken for a mistake only where there are none.
      if (runs.length === 0 && machines !== undefined) matchSessions(machines, await client.sessions());
      const shown = runs.slice(0, limit);
      const heading = ["ID", "MACHINE", "STATE", "SENT", "TOOK", "BY", "WHAT"];
      if (json) process.stdout.write(`${JSON.stringify(shown)}\n`);
      else if (shown.length > 0) process.stdout.write(`${table(heading, shown.map(rowOf))}\n`);
      else say("No run matches.");
      if (runs.length > limit && options.limit === undefined) say("There are older runs: pass --limit, or a filter.");
      return 0;
    });
  },
});
