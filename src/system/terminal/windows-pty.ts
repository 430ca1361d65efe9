import type * as NodePty from "@lydell/node-pty";
import { ActionError } from "../../protocol/errors.ts";
import { orUndefined } from "../or-undefined.ts";
import { systemTool } from "../process/windows-tools.ts";
import { type Exit, loadNative, type Pty, type PtyRequest } from "./pty.ts";

/** node-pty quotes for programs. cmd.exe, which runs every other file, would take an & in such a word for a new command. */
function forConPty(program: string, args: readonly string[]): [file: string, args: string[] | string] {
  if (/\.(exe|com)$/i.test(program)) return [program, [...args]];
  const words = [program, ...args];
  if (words.some((word) => /["%\r\n]/.test(word))) {
    throw new ActionError(
      "invalid_request",
      `In a terminal, ${program} can take no word with a quote, a % or a line break: run it without a terminal.`,
    );
  }
  const quoted = words.map((word) => `"${word}${"\\".repeat(word.length - word.search(/(?<!\\)\\*$/))}"`);
  return [systemTool("cmd.exe"), `/d /v:off /s /c "${quoted.join(" ")}"`];
}

/** ConPTY speaks text, and takes input as fast as it comes. */
export function openWindowsPty({ program, args, cwd, env, size, onStart, onOutput }: PtyRequest): Pty {
  const { spawn } = loadNative((load) => load("@lydell/node-pty") as typeof NodePty);
  const child = spawn(...forConPty(program, args), { cwd, env, ...size });
  onStart?.(child.pid);
  let taken = Promise.resolve();
  child.onData((text) => {
    child.pause();
    taken = taken.then(() => onOutput(Buffer.from(text))).then(() => child.resume());
  });
  const exited = new Promise<Exit>((resolve) => child.onExit(({ exitCode }) => resolve({ exit_code: exitCode })));
  const decoder = new TextDecoder();
  return {
    pid: child.pid,
    exited,
    drained: exited.then(() => taken),
    write: async (bytes) => orUndefined(() => child.write(decoder.decode(bytes, { stream: true }))),
    resize: ({ cols, rows }) => orUndefined(() => child.resize(cols, rows)),
    hangUp: () => orUndefined(() => child.kill()),
  };
}
