import { once } from "node:events";
import { freePort } from "../support/ports.ts";
import { certificates, daemon } from "./rig.ts";

const PROGRAM = "test/bench/bare-relay.mjs";

/** Three bare Node processes in koksmat's place. As there, only the client starts anew each time. */
export async function startBareRelay(agentJob: string[]) {
  const ports = [`${await freePort()}`, `${await freePort()}`] as const;
  const words = [PROGRAM, "studio", certificates.certFile, certificates.keyFile, ...ports];
  const relay = daemon(process.execPath, words, { stdio: ["ignore", "pipe", "inherit"] });
  await once(relay.stdout, "data");
  const agent = daemon(process.execPath, [PROGRAM, "agent", ports[0], ...agentJob]);
  let waiting = once(relay.stdout, "data");
  return {
    /** The command line of the next client, once the agent waits for it. */
    async client(job: string[]) {
      await waiting;
      waiting = once(relay.stdout, "data");
      return [process.execPath, PROGRAM, "client", ports[1], ...job];
    },
    stop() {
      for (const child of [agent, relay]) child.kill();
    },
  };
}
