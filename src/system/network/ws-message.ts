import type { Writable } from "node:stream";
import type { Sender } from "ws";
import { KiB } from "../../protocol/limits.ts";

/** Below this, a copy costs less than a write of two pieces, which is a tenth of a key's way through this process. */
const JOIN_BELOW_BYTES = 4 * KiB;
const BINARY = { opcode: 2, fin: true, mask: false };
/** A mask protects caches that read plain traffic. Ours is under TLS or on loopback, and zeros cost no pass over the bytes. */
export const noMask = (mask: Buffer): Buffer => mask.fill(0);
const OPTIONS = { server: BINARY, client: { ...BINARY, mask: true, generateMask: noMask } };

export type SendMessage = (bytes: Uint8Array, onWritten?: () => void) => void;

/** Sends binary messages on a WebSocket's connection. */
export function messageSender(framing: typeof Sender, connection: Writable, side: keyof typeof OPTIONS): SendMessage {
  const options = OPTIONS[side];
  return (bytes, onWritten) => {
    const pieces = framing.frame(bytes, options);
    if (bytes.length < JOIN_BELOW_BYTES) return void connection.write(Buffer.concat(pieces), onWritten);
    connection.cork();
    connection.write(pieces[0]);
    connection.write(bytes, onWritten);
    connection.uncork();
  };
}
