import type { Client } from "../../client/client.ts";
import type { Session } from "../../protocol/api.ts";
import { SetupError, StudioError } from "../../protocol/errors.ts";
import { isNamedIn, matchSessions } from "../../protocol/selector.ts";
import { printable } from "../../system/printable.ts";
import { type Command, defineCommand } from "../command.ts";
import { withClient } from "../operator.ts";
import { jsonOptions } from "../options/common.ts";
import { connectionOptions } from "../options/connection.ts";
import { dataDirOptions } from "../options/studio.ts";
import { say } from "../output.ts";

interface Change {
  examples: Command["examples"];
  /** Gives the sentence that says what it did. */
  apply(client: Client, machine: Session): Promise<string>;
  /** Why a glob or a label leaves this machine alone. */
  whySpared?(machine: Session): string | undefined;
}

function commandFor(verb: string, { examples, apply, whySpared }: Change): Command {
  return defineCommand({
    usage: "<sessions>",
    maxArgs: 1,
    options: { ...jsonOptions, ...connectionOptions, ...dataDirOptions },
    examples,
    async run({ options, args: [selector] }) {
      if (selector === undefined) throw new SetupError(`Name the machines, as in "koksmat machines ${verb} build-1".`);
      return withClient(options, async (client) => {
        const changed: string[] = [];
        for (const machine of matchSessions(selector, await client.sessions())) {
          const reason = isNamedIn(selector, machine.session) ? undefined : whySpared?.(machine);
          if (reason) {
            say(reason);
            continue;
          }
          const sentence = await apply(client, machine).catch((error: unknown) => {
            throw error instanceof StudioError && error.permanent ? new SetupError(error.message) : error;
          });
          changed.push(machine.session);
          if (!options.json) process.stdout.write(`${printable(sentence)}\n`);
        }
        if (options.json) process.stdout.write(`${JSON.stringify(changed)}\n`);
        return changed.length > 0 ? 0 : 1;
      });
    },
  });
}

export const pause: Command = commandFor("pause", {
  examples: [["koksmat machines pause build-1", "It finishes its work, and then gets only what is sent to it by name"]],
  async apply(client, { session }) {
    const { state, machine } = await client.pause(session);
    const busy = state === "paused" && machine ? machine.running + machine.waiting + (machine.slotless ?? 0) : 0;
    return `Paused ${session}.${busy > 0 ? ` It still has ${busy} to finish.` : ""}`;
  },
});

export const resume: Command = commandFor("resume", {
  examples: [["koksmat machines resume 'build-*'", "Globs, labels and pools pick them again"]],
  apply: (client, { session }) => client.resume(session).then(() => `Resumed ${session}.`),
});

export const forget: Command = commandFor("forget", {
  examples: [
    ["koksmat machines forget build-1", "Remove it and revoke its credentials. Its history stays"],
    ["koksmat machines forget 'spot-*'", "Those of them that are offline or revoked"],
  ],
  apply: (client, { session }) => client.forget(session).then(() => `Forgot ${session}.`),
  whySpared: ({ session, state }) =>
    state === "offline" || state === "revoked"
      ? undefined
      : `${session} is ${state}, so it stays: name it in full to forget it.`,
});
