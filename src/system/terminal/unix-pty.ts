import { spawn } from "node:child_process";
import { closeSync, constants, openSync } from "node:fs";
import { constants as os } from "node:os";
import type { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { MiB } from "../../protocol/limits.ts";
import { orUndefined } from "../or-undefined.ts";
import { checkDescriptors } from "../process/descriptors.ts";
import { MARK_VARIABLE } from "../process/tree.ts";
import { type Exit, loadNative, type Pty, type PtyRequest } from "./pty.ts";

/** node-pty's binding. Its JavaScript spins on a write that has to wait, and drops what a slow reader has not read. */
interface Binding {
  fork(
    program: string,
    args: readonly string[],
    env: string[],
    cwd: string,
    cols: number,
    rows: number,
    uid: number,
    gid: number,
    utf8: boolean,
    helper: string,
    onExit: (code: number, signal: number) => void,
  ): { fd: number; pid: number; pty: string };
  resize(fd: number, cols: number, rows: number): void;
}

/*
 * node-pty opens the master side without close-on-exec, which Node cannot set. Every later command would inherit it,
 * and could type in this terminal. So two `cat`s hold it in our place, as their fd 1, and block where they must.
 * When their input ends, as it does however this process ends, they go and the terminal is hung up.
 */
const COPIER = "cat -u <&1 >&3 & exec 3>&-; cat -u || cat >/dev/null; kill 0";

/** A background process can keep the terminal open after its program has exited. This much more is waited for. */
const AFTER_EXIT = { tickMs: 100, ticks: 10, bytes: MiB };

function exitOf(code: number, signal: number): Exit {
  if (!signal) return { exit_code: code };
  return { signal: Object.entries(os.signals).find(([, number]) => number === signal)?.[0] ?? `SIG${signal}` };
}

async function drain(output: Readable, exited: Promise<unknown>, onOutput: PtyRequest["onOutput"]): Promise<void> {
  let taking: Promise<unknown> | undefined;
  let bytesLeft = Number.POSITIVE_INFINITY;
  const timer = exited.then(() => {
    let ticks = 0;
    bytesLeft = AFTER_EXIT.bytes;
    return setInterval(() => !output.isPaused() && ++ticks >= AFTER_EXIT.ticks && output.destroy(), AFTER_EXIT.tickMs);
  });
  output.on("data", (bytes: Buffer) => {
    taking = onOutput(bytes)?.then(() => output.resume());
    if (taking) output.pause();
    bytesLeft -= bytes.length;
    if (bytesLeft < 0) output.destroy();
  });
  // It rejects where we have ended the wait.
  await finished(output, { writable: false }).catch(() => {});
  await taking;
  clearInterval(await timer);
}

export function openUnixPty({ program, args, cwd, env, mark, size, onStart, onOutput }: PtyRequest): Pty {
  const { binding, helper } = loadNative((load) => ({
    binding: load("@lydell/node-pty/requireBinary.js").requireBinary("pty.node") as Binding,
    helper: process.platform === "darwin" ? load.resolve(`@lydell/node-pty-darwin-${process.arch}/spawn-helper`) : "",
  }));
  checkDescriptors();
  let onExit = (_exit: Exit): void => {};
  const exited = new Promise<Exit>((resolve) => {
    onExit = resolve;
  });
  const variables = Object.entries(env).flatMap(([name, value]) => (value === undefined ? [] : `${name}=${value}`));
  const child = binding.fork(program, args, variables, cwd, size.cols, size.rows, -1, -1, true, helper, (...status) =>
    onExit(exitOf(...status)),
  );

  let slave: number | undefined;
  const closeSlave = (): void => {
    if (slave !== undefined) closeSync(slave);
    slave = undefined;
  };
  void exited.then(closeSlave);
  // Nothing is awaited while the master is open here, so no other command can start meanwhile.
  try {
    onStart?.(child.pid);
    slave = openSync(child.pty, constants.O_RDWR | constants.O_NOCTTY);
    const copier = spawn("/bin/sh", ["-c", COPIER, "koksmat-terminal"], {
      cwd: "/",
      env: { PATH: `/usr/bin:/bin:${process.env.PATH}`, [MARK_VARIABLE]: mark },
      stdio: ["pipe", child.fd, "ignore", "pipe"],
      detached: true,
    }).on("error", () => {});
    const { stdin, pid } = copier;
    if (!stdin || pid === undefined) throw new Error("/bin/sh did not start");
    onStart?.(pid);
    stdin.on("error", () => {});
    const hangUp = (): void => {
      // The end of its input would not reach a copier that is blocked.
      if (copier.exitCode === null && copier.signalCode === null) orUndefined(() => process.kill(-pid, "SIGTERM"));
    };
    return {
      pid: child.pid,
      exited,
      drained: drain(copier.stdio[3] as Readable, exited, onOutput).finally(hangUp),
      write(bytes) {
        stdin.write(bytes);
        return stdin.writableLength > 0 ? new Promise((written) => stdin.write("", () => written())) : undefined;
      },
      resize: ({ cols, rows }) => orUndefined(() => slave === undefined || binding.resize(slave, cols, rows)),
      hangUp,
    };
  } finally {
    closeSync(child.fd);
  }
}
