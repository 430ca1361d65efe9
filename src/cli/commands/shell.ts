import { shellSchema } from "../../protocol/actions/shell.ts";
import { SetupError } from "../../protocol/errors.ts";
import { defineCommand } from "../command.ts";
import { findLiveMachine, withClient } from "../operator.ts";
import { execOptions, operatorOptions, shellOptions, waitOptions } from "../options/operator.ts";
import { runTerminal } from "../terminal/session.ts";

export const command = defineCommand({
  usage: "<session> [-- <command…>]",
  maxArgs: 1,
  options: { ...shellOptions, cwd: execOptions.cwd, env: execOptions.env, ...waitOptions, ...operatorOptions },
  examples: [
    ["koksmat shell web-1", "A shell on the machine. Enter, ~ and . leave it"],
    ["koksmat shell web-1 --name deploy", "One that lasts when you leave; the same line attaches again"],
    ["koksmat shell web-1 -- top", "That command, in place of a shell"],
  ],
  async run({ options, args: [selector], rest: [program, ...args] }) {
    if (selector === undefined || program === "")
      throw new SetupError('Name one machine, and put any command after "--": koksmat shell web-1 -- top.');
    const { name, cwd, env, idleTimeout } = options;
    const [issue] = shellSchema.shape.name.safeParse(name).error?.issues ?? [];
    if (issue) throw new SetupError(`--name is not valid: ${issue.message}.`);
    return withClient(options, async (client) => {
      const { session } = await findLiveMachine(client, selector, options.wait);
      return runTerminal(client, session, {
        command: program,
        args,
        name,
        cwd,
        env: env.length > 0 ? Object.fromEntries(env) : undefined,
        idle_timeout: idleTimeout && idleTimeout / 1000,
      });
    });
  },
});
