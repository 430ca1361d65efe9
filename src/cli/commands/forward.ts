import { once } from "node:events";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import { newId } from "../../client/new-id.ts";
import { Run } from "../../client/run.ts";
import type { Line } from "../../protocol/channel/line.ts";
import { messageOf, SetupError, systemCodeOf } from "../../protocol/errors.ts";
import { MAX_TIMEOUT_SECONDS } from "../../protocol/limits.ts";
import { bridge } from "../../system/network/bridge.ts";
import { defineCommand } from "../command.ts";
import { findLiveMachine, withClient } from "../operator.ts";
import { jsonOptions } from "../options/common.ts";
import { operatorOptions, waitOptions } from "../options/operator.ts";
import { OWN_FAILURE, say } from "../output.ts";
import { Interruption } from "../remote/interruption.ts";

/** After this, a stop no longer waits for the line and cancels the run. */
const GOODBYE_MS = 1000;

function parsePorts(word = ""): { local: number; host: string | undefined; port: number } {
  const [, local, host, port] = /^(?:(\d+):)?(?:(\[[\da-f:.]+\]|[^:]+):)?(\d+)$/i.exec(word) ?? [];
  const ports = { local: Number(local ?? port), host: host?.replace(/^\[|\]$/g, ""), port: Number(port) };
  if (ports.local <= 65_535 && ports.port >= 1 && ports.port <= 65_535) return ports;
  throw new SetupError(
    "Name a machine and its port, with a local port first if that differs: koksmat forward web-1 8080:80.",
  );
}

async function listen(port: number): Promise<Server> {
  const server = createServer({ allowHalfOpen: true, pauseOnConnect: true });
  await once(server.listen({ port, host: "127.0.0.1", backlog: 1024 }), "listening").catch((error: unknown) => {
    const reason = systemCodeOf(error) === "EADDRINUSE" ? "it is in use" : messageOf(error);
    throw new SetupError(
      `Nothing can listen on port ${port} here (${reason}): put another first, or 0: for a free one.`,
    );
  });
  return server;
}

async function carry(socket: Socket, line: Line, onTrouble: (reason: string) => void): Promise<void> {
  try {
    const channel = line.open();
    await channel.send({ type: "connect" });
    await bridge(socket, channel, ({ reason }) => onTrouble(String(reason)));
  } catch (error) {
    onTrouble(messageOf(error));
    socket.resetAndDestroy();
  }
}

export const command = defineCommand({
  usage: "<session> [<local port>:]<remote port>",
  maxArgs: 2,
  options: { ...waitOptions, ...jsonOptions, ...operatorOptions },
  examples: [
    ["koksmat forward web-1 3000", "The machine's port 3000, as 127.0.0.1:3000 here"],
    ["koksmat forward web-1 0:80", "Its port 80, on a free port here"],
    ["koksmat forward web-1 5432:db.internal:5432", "Another host, where the agent has --allow-forward for it"],
  ],
  async run({ options, args: [selector = "", ports] }) {
    const { local, host, port } = parsePorts(ports);
    const server = await listen(local);
    // Some come while the machine is still looked up, or waited for.
    const sockets = new Set<Socket>();
    server.on("connection", (socket) => sockets.add(socket.on("close", () => sockets.delete(socket))));
    return withClient(options, async (client) => {
      const { session } = await findLiveMachine(client, selector, options.wait);
      const interruption = new Interruption();
      const cancelling = new AbortController();
      const run = new Run(client, { session, id: newId() }, { ...interruption, signal: cancelling.signal });
      const line = run.openLine();
      const remote = `${host ?? "localhost"}:${port}`;
      let lastTrouble = { reason: "", at: 0 };
      const onTrouble = (reason: string): void => {
        // A browser tries many connections at once.
        if (reason === lastTrouble.reason && Date.now() - lastTrouble.at < 5000) return;
        lastTrouble = { reason, at: Date.now() };
        say(`A connection to ${remote} on ${session} failed: ${reason.replace(/\.$/, "")}.`);
      };
      server.on("connection", (socket) => void carry(socket, line, onTrouble));
      for (const socket of sockets) void carry(socket, line, onTrouble);
      void interruption.stopped.then(() => {
        line.main.end().catch(() => {});
        setTimeout(() => cancelling.abort(), GOODBYE_MS);
      });

      const address = `127.0.0.1:${(server.address() as AddressInfo).port}`;
      const ready = options.json
        ? JSON.stringify({ session, id: run.target.id, address, remote })
        : `${address} leads to ${remote} on ${session}`;
      const announce = async (): Promise<void> => {
        for await (const _ of line.main) process.stdout.write(`${ready}\n`);
      };
      announce().catch(() => {});
      await run.submit({ action: "forward", host, port, timeout: MAX_TIMEOUT_SECONDS });
      await run.follow(() => {});
      // Our exit would close them in order, and a slow reader would take half an answer for the whole.
      for (const socket of sockets) socket.resetAndDestroy();
      const { type, code, error_message = "The forward failed." } = run.ending ?? {};
      if (type !== "done" && !(code === "cancelled" && interruption.signal.aborted)) say(error_message);
      return interruption.exitCode ?? OWN_FAILURE;
    });
  },
});
