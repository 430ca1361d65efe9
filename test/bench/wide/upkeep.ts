import assert from "node:assert/strict";
import { apiRoutes } from "../../../src/protocol/routes.ts";
import { megabytesIn, startStudio, until } from "../rig.ts";
import { newName, prose, type Row, sh } from "./row.ts";
import type { Site } from "./site.ts";

/** A studio and an agent for one measure, which may stop them. */
async function ownPair(site: Site) {
  const [studio, session] = [await startStudio(), newName()];
  site.atEnd(() => studio.child.kill("SIGKILL"));
  async function startAgent() {
    const agent = await studio.startAgent(session);
    site.atEnd(() => agent.child.kill("SIGKILL"));
    return agent;
  }
  return { studio, session, startAgent, agent: await startAgent() };
}

export const upkeepRows: Row[] = [
  {
    name: "`studio backup`",
    size: 20,
    unit: "MB",
    async cli(site, size) {
      const { studio, session } = await ownPair(site);
      await studio.run(session, sh(prose(size)));
      const { path } = site.folder();
      const ms = await site.timed(() => site.koksmat(["studio", "backup", path, "--data-dir", studio.dataDir]));
      assert(megabytesIn(path) >= size);
      return ms;
    },
  },
  {
    name: "Agent's restart",
    size: 20,
    unit: "MB",
    async cli(site, size) {
      const { studio, session, agent, startAgent } = await ownPair(site);
      // The command itself halts the studio, so that all of its output stays in the journal.
      studio.api(apiRoutes.submit(session), sh(`kill -STOP ${studio.child.pid}; ${prose(size)}`)).catch(() => {});
      await until(() => megabytesIn(agent.stateDir) >= size);
      await (agent.child.kill("SIGKILL") && agent.child);
      studio.child.kill("SIGCONT");
      return site.timed(startAgent);
    },
  },
];
