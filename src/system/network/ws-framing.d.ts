import type { Duplex, Writable } from "node:stream";

// ws exports these two, and its type package leaves them out.
declare module "ws" {
  export class Receiver extends Writable {
    constructor(options: { maxPayload: number });
  }
  export class Sender {
    constructor(socket: Duplex, extensions: object, generateMask: (mask: Buffer) => void);
    /** Gives the head and the data. */
    static frame(data: Uint8Array, options: { opcode: number; fin: boolean; mask: boolean }): Uint8Array[];
    pong(data: Uint8Array, mask: boolean): void;
  }
}
