import type { RunKey } from "../api.ts";
import { type Frame, frameHead } from "../frames.ts";
import { KiB, MiB } from "../limits.ts";

/*
 * A channel is a two-way stream of messages between a client and a running action. Its two ends number, keep and repeat
 * them, so the studio in between only passes frames on, and may lose or repeat any. The channels of one run are its line.
 */

export const MAX_MESSAGE_BYTES = 256 * KiB;
/** What one end may have sent and the other not yet taken. It grows from the first to the second with speed and distance. */
export const MIN_WINDOW_BYTES = 512 * KiB;
export const MAX_WINDOW_BYTES = 32 * MiB;
/** All the windows of one process grow by no more than this together. */
export const SHARED_WINDOW_BYTES = 64 * MiB;
export const MAX_CHANNELS_PER_LINE = 1024;
export const MAX_LINES_PER_AGENT = 256;
export const MAX_LINES_PER_CLIENT = 4096;
/** After this silence, a run holds up nothing for its client's sake. One that is there is heard every 15 s. */
export const CLIENT_GONE_MS = 60_000;
/** A frame on the socket, or in a request of the relay. */
export const MAX_LIVE_FRAME_BYTES = 512 * KiB;

/** What the bytes of a message are, with any fields that its action defines. The type `end` closes one direction. */
export interface Message {
  type: string;
  [field: string]: unknown;
}

export interface ChannelHeader extends RunKey {
  channel: number;
  /** How many of the other end's messages this one has taken, which is their credit. */
  taken?: number;
  /** A message's offset in its direction. */
  seq?: number;
  message?: Message;
  /** Under `--trust-key`, proves that the holder of the action's `channel_key` sent this message at this offset. */
  tag?: string;
  /** Counts how often the sender has gone back, so that it does so once for each loss. */
  round?: number;
  /** Asks for `received`. `sent` lets the other end see a loss that no later message has shown. */
  probe?: { sent: number; at: number; hello?: boolean; key?: string };
  received?: number;
  /** The `at` of the probe that this answers. */
  echo?: number;
  /** The round in which the message at `received` was lost. */
  missing?: number;
  /** This end no longer has the channel. */
  gone?: boolean;
}

export type ChannelFrame = Frame<ChannelHeader>;

/** The studio's own frames: it answers a `ping`, and says `ready` once frames can reach this connection. */
export interface LinkHeader {
  ping?: boolean;
  ready?: boolean;
  /** To the studio: the token that takes over from the one with which the socket was opened. */
  token?: string;
  /** From the studio, with a run's address: why this client may not use that run's line. */
  refused?: string;
  /** Numbers a request of an agent that goes by the socket, and its answer. The payload is the body. */
  call?: number;
  route?: "poll" | "replies";
  abort?: boolean;
  /** This is one part of a poll's answer, and the poll stays open. */
  more?: boolean;
  /** The call is to be made by HTTP instead: it failed, or its answer is so large that it would hold up the socket. */
  declined?: boolean;
  heldMs?: number;
}

export type LiveHeader = LinkHeader & Partial<ChannelHeader>;

/** The message by which an agent says that a command has closed its stdin. */
export const NO_MORE_INPUT = "stdin_closed";

/** One piece of memory, which is what a socket sends fastest. */
export function packFrame(header: object, payload?: Uint8Array): Uint8Array {
  const length = payload?.length ?? 0;
  const frame = frameHead(header, length, length);
  if (payload) frame.set(payload, frame.length - length);
  return frame;
}
