import type { Session } from "../../protocol/api.ts";
import { labelsOf, matchSessions, takesWork } from "../../protocol/selector.ts";
import { defineCommand } from "../command.ts";
import { withClient } from "../operator.ts";
import { jsonOptions } from "../options/common.ts";
import { connectionOptions } from "../options/connection.ts";
import { onlineOptions } from "../options/operator.ts";
import { dataDirOptions } from "../options/studio.ts";
import { say } from "../output.ts";
import { table } from "../table.ts";

const HEADING = ["MACHINE", "STATE", "RUNNING", "LOAD", "VERSION", "LABELS"];
const UNITS = { d: 86_400_000, h: 3_600_000, m: 60_000 };

function spanOf(ms: number): string {
  const [unit, size] = Object.entries(UNITS).find(([, size]) => ms >= size) ?? ["s", 1000];
  return `${Math.max(0, Math.floor(ms / size))}${unit}`;
}

function stateOf({ state, paused, last_seen, forget_at, conflict }: Session): string {
  const away = last_seen === undefined ? "offline, never seen" : `offline ${spanOf(Date.now() - last_seen)}`;
  const notes = [
    state === "offline" ? away : state,
    paused && state !== "paused" && state !== "revoked" && "paused",
    forget_at !== undefined && `forgotten in ${spanOf(forget_at - Date.now())}`,
    conflict && `also claimed by ${conflict.host}`,
  ];
  return notes.filter(Boolean).join(", ");
}

function rowOf(session: Session): string[] {
  const { machine, state } = session;
  const live = state === "offline" || state === "revoked" ? undefined : machine;
  return [
    session.session,
    stateOf(session),
    live ? `${live.running}/${live.concurrency}${live.waiting > 0 ? ` +${live.waiting}` : ""}` : "-",
    live ? `${Math.round(live.load * 100)}%` : "-",
    machine?.version ?? "-",
    Object.entries(labelsOf(session))
      .map((pair) => pair.join("="))
      .join(","),
  ];
}

export const command = defineCommand({
  usage: "[sessions]",
  maxArgs: 1,
  options: { ...onlineOptions, ...jsonOptions, ...connectionOptions, ...dataDirOptions },
  examples: [
    ["koksmat machines", "Every machine, with its state, load, version and labels"],
    ["koksmat machines 'web-*,env!=prod' --online --json", "Some of them, for a script"],
    ["koksmat machines pause web-1", 'Also "resume" and "forget", each with its own --help'],
  ],
  async run({ options, args: [selector] }) {
    const all = await withClient(options, (client) => client.sessions());
    const matched = selector === undefined ? all : matchSessions(selector, all);
    const shown = options.online ? matched.filter(takesWork) : matched;
    if (options.json) process.stdout.write(`${JSON.stringify(shown.map((it) => ({ ...it, labels: labelsOf(it) })))}\n`);
    else if (shown.length > 0) process.stdout.write(`${table(HEADING, shown.map(rowOf))}\n`);
    else
      say(
        all.length > 0 ? "None of them is online." : 'There are no machines yet: add one with "koksmat studio enroll".',
      );
    return 0;
  },
});
