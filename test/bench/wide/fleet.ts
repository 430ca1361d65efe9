import assert from "node:assert/strict";
import { setMaxListeners } from "node:events";
import { apiRoutes } from "../../../src/protocol/routes.ts";
import { forEachAsync } from "../../../src/system/for-each.ts";
import { simulateAgent } from "../simulated-agent.ts";
import { typing } from "./commands.ts";
import { newName, type Row, range, remembered, sh } from "./row.ts";
import { library, type Site, shows } from "./site.ts";

const TRUE = { action: "execute", command: "true" };
const AT_A_TIME = 10;
const forever = new AbortController().signal;
setMaxListeners(0, forever);

/** Brings what a site has of something up to a number. After a failure, every later call fails too. */
function growing(add: (site: Site, index: number) => Promise<void>) {
  const grown = new Map<Site, Promise<number>>();
  return (site: Site, count: number) => {
    const after = Promise.resolve(grown.get(site) ?? 0).then(async (before) => {
      await forEachAsync(range(count).slice(before), (index) => add(site, index), 32);
      return Math.max(before, count);
    });
    grown.set(site, after);
    return after;
  };
}

/* The agents are simulated: each has its own credential and connections, and ends every run at once. */
const namesOf = (count: number) => range(count).map((index) => `m${index}`);
const enrol = growing(({ studio }, index) => simulateAgent(studio, `m${index}`, forever));
const onFleet = { size: 20, unit: "machines", usesStore: true, prepare: enrol };

const away = remembered(({ client }) => client.enroll("away"));
const fill = growing(async (site, index) => {
  await away(site, 1);
  await site.studio.api(apiRoutes.submit("away"), sh(`make ${index || "needle"}`));
});
const inHistory = { size: 500, unit: "runs", usesStore: true, prepare: fill };

async function countOf(runs: AsyncIterable<unknown>) {
  let count = 0;
  for await (const _ of runs) count += 1;
  return count;
}

function onEach({ client }: Site, count: number) {
  const runs = namesOf(count).map((session) => new library.Run(client, { session, id: newName() }));
  async function finish() {
    await Promise.all(runs.map((run) => run.follow(() => {})));
    assert(runs.every(({ ending }) => ending?.type === "done"));
  }
  return { plans: runs.map((run) => [{ run, request: TRUE }]), finish };
}

const executing =
  (...options: string[]) =>
  (site: Site, count: number) =>
    site.timed(() => site.koksmat(["exec", namesOf(count).join(), ...options, "--", "true"]));

const spreading = (way: "all" | "turns" | "any") => async (site: Site, count: number) => {
  const page = await site.open(`#/run?${new URLSearchParams(namesOf(count).map((name) => ["on", name]))}`);
  await page.locator(".spread select").selectOption(way);
  if (way === "turns") await page.locator(".spread input").first().fill(`${AT_A_TIME}`);
  const finished = () => (way === "any" ? shows(page, ".badge", "Done") : shows(page, ".tally", `${count} × Done`));
  return typing(site, page, "true", finished);
};

async function inPool({ client, follow }: Site, machines: string) {
  const { session, id } = await library.placeInPool(client, { machines, actions: [{ ...TRUE, id: newName() }] });
  await follow(id, session);
}

export const fleetRows: Row[] = [
  {
    name: "A pool's queue",
    size: 20,
    unit: "runs",
    usesStore: true,
    client: (site, count) => site.timed(() => Promise.all(range(count).map(() => inPool(site, site.machine)))),
  },
  {
    ...onFleet,
    name: "`machines`",
    cli: (site, count) => site.printing(["machines"], 20 * count),
    client: (site, count) => site.timed(async () => assert((await site.client.sessions()).length > count)),
    console: (site, count) => site.visiting("#/machines", "td .name", `m${count - 1}`),
  },
  {
    ...onFleet,
    name: "All at once",
    cli: executing(),
    client(site, count) {
      const { plans, finish } = onEach(site, count);
      return site.timed(() => library.fanOut(plans).then(finish));
    },
    console: spreading("all"),
  },
  {
    ...onFleet,
    name: `Rollout by ${AT_A_TIME}`,
    cli: executing("--parallel", `${AT_A_TIME}`),
    client(site, count) {
      const { plans, finish } = onEach(site, count);
      return site.timed(() => library.rollOut(site.client, plans, { parallel: AT_A_TIME }).then(finish));
    },
    console: spreading("turns"),
  },
  {
    ...onFleet,
    name: "`--any`",
    cli: executing("--any"),
    client: (site, count) => site.timed(() => inPool(site, namesOf(count).join())),
    console: spreading("any"),
  },
  {
    ...inHistory,
    name: "History search",
    cli: (site) => site.printing(["runs", "--search", "needle"], 50),
    client: (site) =>
      site.timed(async () => assert.equal(await countOf(library.listRuns(site.client, { q: "needle" })), 1)),
    console: (site) => site.visiting("#/history?q=needle", "td.main", "needle"),
  },
  {
    ...inHistory,
    name: "`runs`, all",
    cli: (site, count) => site.printing(["runs", "away", "--json", "--limit", `${count}`], 100 * count),
    client: (site, count) =>
      site.timed(async () => assert((await countOf(library.listRuns(site.client, { session: "away" }))) >= count)),
  },
];
