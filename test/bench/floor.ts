import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "node:tls";
import { freePort } from "../support/ports.ts";
import { base, certificates, daemon, slowLink } from "./rig.ts";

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

/** A bare studio and agent that store all, for one command. `run` gives the bytes of its output. */
export async function startBareStore(command: string[], delayMs = 0) {
  const port = await freePort();
  const start = (role: string, ...words: string[]) =>
    daemon(process.execPath, ["test/bench/bare-store.mjs", role, join(base, `bare-${role}`), ...words], {
      stdio: ["ignore", "pipe", "inherit"],
    });
  const studio = start("studio", certificates.certFile, certificates.keyFile, `${port}`);
  await once(studio.stdout, "data");
  const agent = start("agent", `${delayMs ? await slowLink(port, delayMs) : port}`, ...command);
  await once(studio.stdout, "data");
  const socket = connect({ host: "127.0.0.1", port, ca: readFileSync(certificates.caFile) }).setNoDelay();
  const waiting: ((bytes: number) => void)[] = [];
  let bytes = 0;
  socket.on("data", (chunk: Buffer) => {
    bytes += chunk.length;
    for (let at = chunk.indexOf(0); at >= 0; at = chunk.indexOf(0, at + 1)) {
      waiting.shift()!(bytes - 1);
      bytes = 0;
    }
  });
  return {
    run: () => new Promise<number>((resolve) => waiting.push(resolve) && socket.write("!")),
    stop() {
      socket.destroy();
      for (const child of [agent, studio]) child.kill();
    },
  };
}
