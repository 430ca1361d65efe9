import { randomBytes } from "node:crypto";
import type { Duplex } from "node:stream";
import type { Dispatcher } from "undici";
import { MAX_LIVE_FRAME_BYTES } from "../../protocol/channel/frames.ts";
import type { Socket, SocketEvents } from "../../protocol/http.ts";
import { streamed } from "../heap.ts";
import { messageSender, noMask } from "./ws-message.ts";

/** undici makes the connection, and with that knows our proxies and certificates. `ws` does the framing on it. */
export function openWebSocket(
  dispatcher: Dispatcher,
  url: URL,
  token: string | undefined,
  events: SocketEvents,
): Socket {
  const closing = new AbortController();
  const close = (): void => closing.abort();
  closing.signal.addEventListener("abort", events.onClose);
  let send: Socket["send"] = () => {};
  // It loads while the connection is made.
  const framing = import("ws");

  async function use(connection: Duplex): Promise<void> {
    connection.on("error", close).on("close", close).on("end", close);
    const { Receiver, Sender } = await framing;
    if (closing.signal.aborted) return void connection.destroy();
    closing.signal.addEventListener("abort", () => connection.destroy());
    const sendMessage = messageSender(Sender, connection, "client");
    send = (frame) => {
      sendMessage(frame);
      streamed(frame.length);
    };
    const receiver = new Receiver({ maxPayload: MAX_LIVE_FRAME_BYTES }).on("error", close).on("conclude", close);
    receiver.on("ping", (data: Buffer) => new Sender(connection, {}, noMask).pong(data, true));
    receiver.on("message", (frame: Buffer) => {
      streamed(frame.length);
      try {
        events.onFrame(frame);
      } catch {
        close();
      }
    });
    // The receiver takes every chunk at once, so there is no back-pressure for a pipe to pass on.
    connection.on("data", (chunk: Buffer) => {
      events.onBytes();
      receiver.write(chunk);
    });
  }

  const headers = {
    authorization: `Bearer ${token}`,
    "sec-websocket-version": "13",
    "sec-websocket-key": randomBytes(16).toString("base64"),
  };
  dispatcher.dispatch(
    { origin: url.origin, path: url.pathname, method: "GET", upgrade: "websocket", headers },
    {
      onRequestStart: (request) => closing.signal.addEventListener("abort", () => request.abort(closing.signal.reason)),
      onRequestUpgrade: (_request, _status, _headers, connection) => void use(connection).catch(close),
      onResponseStart: close,
      onResponseError: close,
    },
  );
  return { send: (frame) => send(frame), close };
}
