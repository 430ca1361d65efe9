import { createRequire } from "node:module";
import { ActionError, messageOf } from "../../protocol/errors.ts";
import type { TerminalSize } from "../../protocol/terminal.ts";
import type { CommandResult, Launch } from "../process/spawn.ts";

export interface PtyRequest extends Pick<Launch, "program" | "args" | "cwd" | "env" | "mark" | "onStart"> {
  size: TerminalSize;
  /** The program waits while the promise is pending. It never rejects, and may keep `bytes`. */
  onOutput(bytes: Uint8Array): Promise<unknown> | undefined;
}

export type Exit = Pick<CommandResult, "exit_code" | "signal">;

/** A program in a pseudo-terminal. */
export interface Pty {
  readonly pid: number;
  /** From then on, `pid` may be another process's. */
  readonly exited: Promise<Exit>;
  /** The program has exited, and `onOutput` has taken all that it wrote. */
  readonly drained: Promise<void>;
  /** Awaiting it is the back-pressure. It never rejects. */
  write(bytes: Uint8Array): Promise<void> | void;
  resize(size: TerminalSize): void;
  /** As when a terminal's window is closed. */
  hangUp(): void;
}

/** Loads from the package that holds the native code. */
export function loadNative<T>(load: (require: NodeJS.Require) => T): T {
  try {
    return load(createRequire(import.meta.url));
  } catch (error) {
    const [reason] = messageOf(error).split("\n");
    throw new ActionError(
      "spawn_failed",
      `This agent cannot open terminals, since @lydell/node-pty does not load on ${process.platform}-${process.arch} (${reason}): install koksmat again, with its optional dependencies.`,
    );
  }
}
