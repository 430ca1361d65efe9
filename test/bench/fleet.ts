/*
 * One studio with 1,000 connected agents, simulated on the real client code, then the NATS store with a long history,
 * and with one real agent on a cluster:
 *   npm run build && node .config/run.mjs test/bench/fleet.ts [lmdb] [nats] [history] [cluster]
 */
import { setMaxListeners } from "node:events";
import { loadavg } from "node:os";
import { Client } from "../../src/client/client.ts";
import { apiRoutes } from "../../src/protocol/routes.ts";
import { append } from "../../src/studio/queue/append.ts";
import { newAction } from "../../src/studio/queue/new-action.ts";
import { forEachAsync } from "../../src/system/for-each.ts";
import { StudioHttp } from "../../src/system/network/studio-http.ts";
import { fixedToken } from "../support/failover.ts";
import { type AtEnd, startNats, withCleanUp } from "../support/nats.ts";
import { quantile, startStudio, timed, until, usageOf } from "./rig.ts";
import { newDispatcher, simulateAgent } from "./simulated-agent.ts";

const AGENTS = 1000;
const ROUNDS = 5;
const HISTORY = 100_000;

async function studioWith(args: string[], atEnd: AtEnd) {
  const studio = await startStudio(args);
  atEnd(() => studio.child.kill("SIGINT") && studio.child);
  return studio;
}

async function fleet(store: string, args: string[], atEnd: AtEnd) {
  const studio = await studioWith(args, atEnd);
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  atEnd(() => stop.abort());
  const sessions = Array.from({ length: AGENTS }, (_, n) => `agent-${n}`);
  await forEachAsync(sessions, (session) => simulateAgent(studio, session, stop.signal), 32);
  const http = new StudioHttp(new URL(studio.url), fixedToken(studio.operatorEnv.KOKSMAT_TOKEN), newDispatcher());
  const operator = new Client(http);
  await until(async () => (await operator.sessions()).every(({ state }) => state === "online"));
  const polling = usageOf(studio.child.pid);

  async function ping(session: string) {
    const answer = Buffer.from(await operator.call(session, { action: "ping" })).toString();
    if (answer !== "pong") throw new Error(`${session} answered ${answer}`);
  }
  const rounds: number[] = [];
  while (rounds.length < ROUNDS) rounds.push(Math.round(await timed(() => Promise.all(sessions.map(ping)))));
  const { peak, cpuMs } = usageOf(studio.child.pid);
  console.log(`${store}: ${AGENTS} agents connected in ${polling.rss} MB, and ${peak} MB at the peak of the pings`);
  console.log(`  ping to all: median ${quantile(rounds, 0.5)} ms of ${rounds.join(", ")}`);
  console.log(`  the studio's processor time: ${Math.round((cpuMs - polling.cpuMs) / ROUNDS)} ms a round`);
}

async function history(atEnd: AtEnd) {
  const nats = await startNats({ atEnd });
  const store = await nats.open();
  async function add(_: unknown, n: number) {
    const request = { action: "execute", command: "make", args: [n === 0 ? "needle" : `target-${n}`] };
    const bytes = Buffer.from(JSON.stringify(request));
    const action = newAction({ session: `agent-${n % AGENTS}`, sender: "bench", request, bytes }, 60_000);
    await store.createAction(action, bytes);
    await store.updateAction(action, (it) => append(it, [{ header: { type: "done" }, payload: bytes }]).change);
  }
  await forEachAsync(Array.from({ length: HISTORY }), add, 500);
  await store.close();
  const began = performance.now();
  const studio = await studioWith(["--nats", nats.url], atEnd);
  const startMs = Math.round(performance.now() - began);
  console.log(`history: ${HISTORY} actions; a replica starts in ${startMs} ms, in ${usageOf(studio.child.pid).rss} MB`);
  for (const query of ["", "session=agent-7", "q=needle"]) {
    const times: number[] = [];
    const search = () => studio.api(`${apiRoutes.history}?${query}`);
    while (times.length < 11) times.push(await timed(search));
    console.log(`  ?${query}: ${(await search()).actions.length} found, median ${quantile(times, 0.5).toFixed(1)} ms`);
  }
}

async function cluster(atEnd: AtEnd) {
  const studio = await studioWith(["--nats", (await startNats({ size: 3, atEnd })).url], atEnd);
  await studio.startAgent("a");
  const times: number[] = [];
  while (times.length < 300) times.push(await timed(() => studio.exec("a", "true")));
  const flood = { action: "execute", command: "sh", args: ["-c", "yes a line of some length | head -c 100000000"] };
  const rate = Math.round(100_000 / (await timed(() => studio.run("a", flood))));
  console.log(`cluster: true takes ${quantile(times, 0.5).toFixed(1)} ms at the median; output flows at ${rate} MB/s`);
}

const parts: Record<string, (atEnd: AtEnd) => Promise<void>> = {
  lmdb: (atEnd) => fleet("lmdb", [], atEnd),
  nats: async (atEnd) => fleet("nats", ["--nats", (await startNats({ atEnd })).url], atEnd),
  history,
  cluster,
};
console.log(`Load average before: ${loadavg()[0]}`);
const wanted = process.argv.slice(2);
for (const [name, part] of Object.entries(parts))
  if (wanted.length === 0 || wanted.includes(name)) await withCleanUp(part);
process.exit(0);
