import { once } from "node:events";
import { connect, isIPv4, type Socket } from "node:net";
import type { Channel } from "../../protocol/channel/channel.ts";
import { ActionError, messageOf, systemCodeOf } from "../../protocol/errors.ts";
import { defineAction } from "../../runner/action.ts";
import { openStoppableLine } from "../../runner/stoppable-line.ts";
import { bridge } from "../../system/network/bridge.ts";

/** What only looks like an address, such as 127.0.0.999, would be looked up as a name. */
const isLoopback = (host: string): boolean =>
  isIPv4(host) ? host.startsWith("127.") : /^(localhost|::1)$/i.test(host);

async function serve(channel: Channel, socket: Socket): Promise<void> {
  void channel.closed.then(() => socket.connecting && socket.destroy(new Error("given up")));
  try {
    await once(socket, "connect");
  } catch (error) {
    const reason = systemCodeOf(error) === "ECONNREFUSED" ? "nothing listens there" : messageOf(error);
    await channel
      .send({ type: "refused", reason })
      .then(() => channel.flushed())
      .catch(() => {});
    return channel.destroy();
  }
  await bridge(socket, channel);
}

export default defineAction("forward", async ({ host, port }, context) => {
  const target = `${host.includes(":") ? `[${host}]` : host}:${port}`;
  if (!isLoopback(host) && !context.allowedForwards.includes(target.toLowerCase()))
    throw new ActionError(
      "denied",
      `This agent forwards only to its own loopback: its owner can add --allow-forward ${target}.`,
    );
  const line = openStoppableLine(context);
  const sockets = new Set<Socket>();
  let connections = 0;
  line.onChannel = (channel) => {
    connections += 1;
    // A server on "localhost" may listen on either of its addresses.
    const socket = connect({ host, port, allowHalfOpen: true, autoSelectFamily: true });
    sockets.add(socket.on("close", () => sockets.delete(socket)));
    void serve(channel, socket);
  };
  // The agent may exit next, which would close them in order, as if all had been sent.
  line.signal.addEventListener("abort", () => {
    for (const socket of sockets) if (!socket.connecting) socket.resetAndDestroy();
  });
  await line.main.send({ type: "ready" });
  // The client ends the main channel when it has had enough.
  for await (const _ of line.main);
  return { body: `Carried ${connections} ${connections === 1 ? "connection" : "connections"} to ${target}.\n` };
});
