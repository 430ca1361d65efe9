import { parsePlan, withFreshIds } from "../../client/plan.ts";
import { SetupError } from "../../protocol/errors.ts";
import { readJsonFile } from "../../system/files/text-file.ts";
import { defineCommand } from "../command.ts";
import { withClient } from "../operator.ts";
import { jsonOptions } from "../options/common.ts";
import { dispatchOptions, onlineOptions, operatorOptions, submitOptions, waitOptions } from "../options/operator.ts";
import { say } from "../output.ts";
import { checkDispatch, Dispatch, type Work } from "../remote/dispatch.ts";
import { Interruption } from "../remote/interruption.ts";
import { refuseReusedIds } from "../remote/plan-checks.ts";
import { printJson, printSummary, sayAlterations, sharedPrinters, succeeded } from "../remote/report.ts";
import { Reviews } from "../remote/reviews.ts";

const MAX_PLAN_MIB = 128;

export const command = defineCommand({
  usage: "<sessions> <file>",
  maxArgs: 2,
  options: {
    ...submitOptions,
    ...dispatchOptions,
    ...onlineOptions,
    ...waitOptions,
    ...jsonOptions,
    ...operatorOptions,
  },
  examples: [
    ["koksmat submit build-1 plan.json", "Each step starts when those in its task_dependencies are done"],
    ["koksmat submit env=test plan.json --again", "Once more, on every machine with that label"],
    ["koksmat submit 'web-*' deploy.json --parallel 2 --max-failures 1 --detach", "A rollout that goes on without you"],
    ["koksmat submit 'build-*' plan.json --any", "The whole plan on one machine that has a free slot"],
  ],
  async run({ options, args: [selector, file] }) {
    if (selector === undefined || file === undefined) {
      throw new SetupError("Name the machines and the file: koksmat submit build-1 plan.json.");
    }
    checkDispatch(options);
    const written = parsePlan(readJsonFile(file, "plan", MAX_PLAN_MIB));
    // A pool would send a repeat to another machine, which knows none of the ids.
    const isFresh = options.again || options.any;
    const steps = isFresh ? withFreshIds(written) : written;

    return withClient(options, async (client) => {
      const dispatch = await Dispatch.open(client, selector, options);
      if (!isFresh) await Promise.all(dispatch.machines.map(({ session }) => refuseReusedIds(client, session, steps)));

      const work: Work = {
        steps,
        labelOf: (session, name = "") => (dispatch.isSingle ? name : `${session} ${name}`),
        printersFor: (labels) => sharedPrinters(options.json, labels),
      };
      const interruption = new Interruption();
      if (options.detach) return (await dispatch.detach(work, interruption)) ? 0 : (interruption.exitCode ?? 1);
      const plans = await dispatch.plansFor(work, interruption);
      const reviews = new Reviews(client, interruption.signal);
      await dispatch.send(plans, interruption, (run) => reviews.follow(run));

      const runs = plans.flat().map(({ run }) => run);
      for (const run of runs) sayAlterations(run);
      if (options.json) printJson(runs);
      else printSummary(runs);
      const repeated = runs.filter(({ existed }) => existed).length;
      if (repeated > 0) {
        say(`${repeated} of ${runs.length} had been submitted before and did not run again: pass --again to run them.`);
      }
      return interruption.exitCode ?? (runs.every(succeeded) ? 0 : 1);
    });
  },
});
