import { IncomingMessage, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import { Sender, WebSocketServer } from "ws";
import { MAX_LIVE_FRAME_BYTES } from "../../protocol/channel/frames.ts";
import { liveRoutes, SOCKET_PROTOCOL, TOKEN_PROTOCOL } from "../../protocol/routes.ts";
import { messageSender } from "../../system/network/ws-message.ts";
import { LIVE_ROLES } from "../routes/relay.ts";
import type { Studio } from "../studio.ts";
import { refusalOf } from "./app.ts";
import type { Gate } from "./gate.ts";
import { SocketConnection } from "./socket-connection.ts";

/** Node would treat every request that offers an upgrade as one, and some HTTP clients offer HTTP/2 with each. */
export class StudioMessage extends IncomingMessage {
  declare offersUpgrade: boolean;

  get upgrade(): boolean {
    return this.offersUpgrade && this.url?.split("?")[0] === liveRoutes.socket;
  }

  set upgrade(offered: boolean) {
    this.offersUpgrade = offered;
  }
}

/** A socket passes the same gate as any request, so another site's page cannot open one. */
export function socketListener(
  studio: Studio,
  gate: Gate,
): (request: IncomingMessage, connection: Duplex, head: Buffer) => void {
  const server = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    maxPayload: MAX_LIVE_FRAME_BYTES,
    handleProtocols: (offered) => offered.has(SOCKET_PROTOCOL) && SOCKET_PROTOCOL,
  });
  return (request, connection, head) => {
    connection.on("error", () => connection.destroy());
    const offered = request.headers["sec-websocket-protocol"]?.split(/\s*,\s*/);
    const token = offered?.find((it) => it.startsWith(TOKEN_PROTOCOL))?.slice(TOKEN_PROTOCOL.length);
    if (token) request.headers.authorization = `Bearer ${token}`;
    gate.admit(request, LIVE_ROLES).then(
      (caller) =>
        server.handleUpgrade(request, connection, head, (socket) => {
          const open = new SocketConnection(studio, gate, socket, messageSender(Sender, connection, "server"), caller);
          connection.on("data", () => open.heard());
        }),
      (error: unknown) => {
        const { status, message } = refusalOf(studio, error);
        const body = JSON.stringify({ error: message });
        const headers = `content-type: application/json\r\ncontent-length: ${Buffer.byteLength(body)}\r\nconnection: close`;
        connection.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${headers}\r\n\r\n${body}`, () =>
          connection.destroy(),
        );
      },
    );
  };
}
