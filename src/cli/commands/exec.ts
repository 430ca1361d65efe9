import { SetupError } from "../../protocol/errors.ts";
import type { JsonObject } from "../../protocol/request.ts";
import { defineCommand } from "../command.ts";
import { findLiveMachine, withClient } from "../operator.ts";
import { jsonOptions } from "../options/common.ts";
import { dispatchOptions, execOptions, onlineOptions, operatorOptions, waitOptions } from "../options/operator.ts";
import { flagName } from "../options/option.ts";
import { OWN_FAILURE } from "../output.ts";
import { reportCommands } from "../remote/command-ending.ts";
import { detachedInput } from "../remote/detached-input.ts";
import { checkDispatch, Dispatch, type Work } from "../remote/dispatch.ts";
import { Interruption } from "../remote/interruption.ts";
import { exactPrinter } from "../remote/printers.ts";
import { RemoteCommand } from "../remote/remote-command.ts";
import { sharedPrinters } from "../remote/report.ts";

export const command = defineCommand({
  usage: "<sessions> -- <command…>",
  maxArgs: 1,
  options: { ...execOptions, ...dispatchOptions, ...onlineOptions, ...waitOptions, ...jsonOptions, ...operatorOptions },
  examples: [
    ["koksmat exec build-1 -- git status", "One command on one machine"],
    ["koksmat exec build-1 -- sh -c 'ls | wc -l'", "There is no shell unless you name one"],
    ["koksmat exec 'web-*,env=prod' -- uptime", "Every web machine that has the label env=prod"],
    ["koksmat exec 'web-*' --parallel 2 --max-failures 1 -- ./deploy", "Two at a time, and no more after a failure"],
    ["koksmat exec 'build-*' --any --detach -- make", "On one machine with a free slot, without waiting for it"],
    ["tar c src | koksmat exec build-1 -- tar x", "Input is passed on while the command runs"],
    ["koksmat exec db-1 --raw -- pg_dump app > app.sql", "The exact bytes: not masked, and not stored"],
    ["koksmat exec build-1 -t -- top", "With a terminal"],
  ],
  async run({ options, args: [selector], rest: [program, ...programArgs] }) {
    if (selector === undefined || !program) {
      throw new SetupError('Name the machines, then "--", then the command: koksmat exec build-1 -- git status.');
    }
    if (options.stdin && options.noStdin) throw new SetupError("--stdin and -n contradict each other: keep one.");
    const notWithTty = (["raw", "json", "detach", "any", "parallel", "maxFailures"] as const).find((it) => options[it]);
    if (options.tty && notWithTty) throw new SetupError(`-t does not go with --${flagName(notWithTty)}: keep one.`);
    if (options.detach && options.raw)
      throw new SetupError("Raw output goes to its sender alone, so --detach would lose it: keep one.");
    checkDispatch(options);
    const fields = {
      command: program,
      args: programArgs,
      cwd: options.cwd,
      env: options.env.length > 0 ? Object.fromEntries(options.env) : undefined,
      timeout: options.timeout && options.timeout / 1000,
    };

    return withClient(options, async (client) => {
      if (options.tty) {
        const { session } = await findLiveMachine(client, selector, options.wait);
        const { runTerminal } = await import("../terminal/session.ts");
        return runTerminal(client, session, { ...fields, noStdin: options.noStdin });
      }
      const dispatch = await Dispatch.open(client, selector, options);
      const single = dispatch.isSingle;
      const interruption = new Interruption();
      const workOf = (request: JsonObject, live = false): Work => ({
        steps: [{ request }],
        live,
        labelOf: (session) => session,
        printersFor: (labels) => (single && !options.json ? () => exactPrinter : sharedPrinters(options.json, labels)),
      });
      if (options.detach) {
        const input = options.noStdin ? undefined : await detachedInput(interruption, options.stdin);
        if (interruption.exitCode !== undefined) return interruption.exitCode;
        const work = workOf({ ...fields, action: "execute", stdin_base64: input });
        return (await dispatch.detach(work, interruption)) ? 0 : (interruption.exitCode ?? OWN_FAILURE);
      }

      const { machines } = dispatch;
      // A pool passes over the machines that are too old, as long as it has another.
      const current = options.any ? machines.filter(({ machine }) => machine?.channels) : [];
      const remote = await RemoteCommand.prepare(fields, {
        machines: current.length > 0 ? current : machines,
        interruption,
        raw: options.raw,
        stdin: options.noStdin ? "none" : options.stdin ? "required" : "passed",
      });
      const plans = await dispatch.plansFor(workOf(remote.request, remote.isLive), interruption);
      const runs = plans.flat().map(({ run }) => run);
      remote.connect(runs, dispatch.pace !== undefined);
      await dispatch.send(plans, interruption, remote.print);
      return reportCommands(runs, interruption, { ...options, single });
    });
  },
});
