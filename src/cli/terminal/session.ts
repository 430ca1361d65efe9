import { constants } from "node:os";
import type { Client } from "../../client/client.ts";
import { notConfirmed } from "../../client/left-behind.ts";
import { RemoteTerminal, type TerminalEnd, type TerminalOptions } from "../../client/terminal.ts";
import type { RunKey } from "../../protocol/api.ts";
import { MiB } from "../../protocol/limits.ts";
import { exitCodeOfWrite, OWN_FAILURE, say } from "../output.ts";
import { ownExitCodeOf } from "../remote/command-ending.ts";
import { EscapeKeys } from "./escape.ts";
import { LocalTerminal } from "./local.ts";

/** Keys are read this far ahead of a program that takes none, so that Enter ~ . is still seen behind a paste. */
const READ_AHEAD_BYTES = 16 * MiB;
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;

export type TerminalRequest = Omit<TerminalOptions, "onOutput" | "onReady" | "cols" | "rows"> & {
  /** Leaves stdin alone. */
  noStdin?: boolean;
};

/** As with ssh, the end of stdin means nothing to a terminal. */
function passKeys(remote: RemoteTerminal, leave: () => void): void {
  const { stdin } = process;
  const escapes = stdin.isTTY ? new EscapeKeys() : undefined;
  let waitingBytes = 0;
  stdin.on("error", () => {});
  stdin.on("data", (bytes: Buffer) => {
    void remote.write(escapes?.filter(bytes) ?? bytes).then(() => {
      waitingBytes -= bytes.length;
      if (waitingBytes <= READ_AHEAD_BYTES && !escapes?.wantsToLeave) stdin.resume();
    });
    waitingBytes += bytes.length;
    if (waitingBytes > READ_AHEAD_BYTES) stdin.pause();
    if (escapes?.wantsToLeave) leave();
  });
}

function report(end: TerminalEnd, run: RunKey, name: string | undefined): number {
  if (end.reason === "ended") {
    const { type, code, signal, error_message = "The terminal failed." } = end.ending;
    if (type !== "done" && (code !== "exit_nonzero" || signal)) say(error_message);
    return ownExitCodeOf(end);
  }
  if (end.reason === "replaced") say(`The terminal ${name} was taken over by another of your clients.`);
  else if (name === undefined)
    say(end.confirmed ? `Left the terminal on ${run.session}, which ends it.` : notConfirmed(run));
  else {
    const state = end.confirmed ? "The terminal goes on" : `${run.session} does not answer`;
    say(`${state}. To return: koksmat shell ${run.session} --name ${name}`);
    if (end.confirmed) return 0;
  }
  return OWN_FAILURE;
}

/** Connects this process's terminal to one on a machine that `findLiveMachine` has given. Resolves to the exit code. */
export async function runTerminal(client: Client, session: string, request: TerminalRequest): Promise<number> {
  const { noStdin, ...fields } = request;
  const local = new LocalTerminal(!noStdin);
  const remote = new RemoteTerminal(client, session, { ...fields, ...local.size, onOutput: (it) => local.write(it) });
  let stoppedWith: number | undefined;
  const leave = (exitCode?: number): void => {
    stoppedWith ??= exitCode;
    if (!noStdin) process.stdin.pause();
    local.restore();
    void remote.leave();
  };
  // A second signal ends us at once, but a closing terminal sends several.
  for (const name of SIGNALS)
    process[name === "SIGHUP" ? "on" : "once"](name, () => leave(128 + constants.signals[name]));
  process.stdout.on("error", (error) => leave(exitCodeOfWrite(error)));
  local.onResize(() => remote.resize(local.size));

  // A terminal outlasts an outage of any length, and a notice would draw over a full-screen program.
  Object.assign(client.options, { notify: undefined, neverGiveUp: true });
  local.take();
  if (!noStdin) passKeys(remote, leave);
  const end = await remote.ended.finally(local.restore);
  return stoppedWith ?? report(end, remote.run.target, request.name);
}
