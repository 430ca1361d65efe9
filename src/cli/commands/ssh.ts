import { isatty } from "node:tty";
import type { Client } from "../../client/client.ts";
import { fanOut } from "../../client/run.ts";
import type { Session } from "../../protocol/api.ts";
import { SetupError } from "../../protocol/errors.ts";
import { MAX_TIMEOUT_SECONDS } from "../../protocol/limits.ts";
import type { JsonObject } from "../../protocol/request.ts";
import { VERSION } from "../../protocol/version.ts";
import { defineCommand } from "../command.ts";
import { checkVariables } from "../encoding.ts";
import { findLiveMachine, withClient } from "../operator.ts";
import { operatorOptions, waitOptions } from "../options/operator.ts";
import { OWN_FAILURE } from "../output.ts";
import { ownExitCodeOf, sayEnding } from "../remote/command-ending.ts";
import { Interruption } from "../remote/interruption.ts";
import { PrintedRun } from "../remote/printed-run.ts";
import { exactPrinter } from "../remote/printers.ts";
import { RemoteCommand } from "../remote/remote-command.ts";
import { parseSshWords, type SshInvocation, separateSshWords } from "../remote/ssh-options.ts";

/** Where Debian, Red Hat, Arch and Alpine, and macOS keep it. */
const SFTP_SERVER = "PATH=$PATH:/usr/lib/openssh:/usr/libexec/openssh:/usr/lib/ssh:/usr/libexec; exec sftp-server";

/** With no `command`, the agent takes its user's shell. */
function programOf({ line, isSubsystem }: SshInvocation): { command?: string; args: string[] } {
  if (!isSubsystem) return { args: line ? ["-c", line] : [] };
  if (line !== "sftp") throw new SetupError(`There is no subsystem "${line}": the only one is sftp.`);
  return { command: "sh", args: ["-c", SFTP_SERVER] };
}

async function runRaw(client: Client, machine: Session, fields: JsonObject, noStdin: boolean): Promise<number> {
  const interruption = new Interruption();
  // rsync ends its remote shell with this signal, at which Node would open its debugger.
  if (process.platform !== "win32") process.on("SIGUSR1", () => interruption.stop(OWN_FAILURE));
  const run = new PrintedRun(client, interruption, { machine, label: machine.session }, exactPrinter);
  const remote = await RemoteCommand.prepare(
    { ...fields, timeout: MAX_TIMEOUT_SECONDS },
    { machines: [machine], interruption, raw: true, stdin: noStdin ? "none" : "passed" },
  );
  remote.connect([run]);
  await fanOut([[{ run, request: remote.request }]], remote.print);
  sayEnding(run, interruption);
  return interruption.exitCode ?? ownExitCodeOf(run);
}

export const command = defineCommand({
  usage: "[ssh's options] [user@]<session> [command…]",
  maxArgs: Number.POSITIVE_INFINITY,
  options: { ...waitOptions, ...operatorOptions },
  separateWords: separateSshWords,
  examples: [
    ["koksmat ssh web-1 'ls | wc -l'", "The words are joined, and run by the machine's shell"],
    ["koksmat ssh -t web-1 top", "In a terminal. -T, -n, -o SendEnv and -o SetEnv work as in ssh too"],
    ["rsync -a -e 'koksmat ssh' site/ web-1:www", "rsync, either way"],
    ["GIT_SSH_COMMAND='koksmat ssh' git clone web-1:app", "git, to fetch and to push"],
  ],
  async run({ options, args }) {
    const invocation = parseSshWords(args);
    const { query, session, line, noStdin } = invocation;
    if (query === "version") process.stderr.write(`koksmat ${VERSION}\n`);
    // git asks this to learn whether it may pass OpenSSH's options.
    if (query === "config") process.stdout.write(`host ${session}\nhostname ${session}\n`);
    if (query) return 0;
    const names = Object.keys(invocation.env);
    checkVariables(names.filter((name) => invocation.env[name] === process.env[name]));
    const fields = { ...programOf(invocation), env: names.length > 0 ? invocation.env : undefined };
    // A terminal knows no end of input, so a script on stdin goes to a shell without one.
    const { terminal = line === "" && !noStdin && isatty(0) } = invocation;
    return withClient(options, async (client) => {
      const machine = await findLiveMachine(client, session, options.wait);
      if (!terminal) return runRaw(client, machine, fields, noStdin);
      const { runTerminal } = await import("../terminal/session.ts");
      return runTerminal(client, machine.session, { ...fields, noStdin });
    });
  },
});
