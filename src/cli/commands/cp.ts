import PQueue from "p-queue";
import type { CopyRules } from "../../protocol/actions/copy.ts";
import type { Session } from "../../protocol/api.ts";
import { mayBeGlob } from "../../protocol/copy/names.ts";
import { ActionError, messageOf, SetupError } from "../../protocol/errors.ts";
import { beginCommand } from "../../system/files/copy/marks.ts";
import { defineCommand } from "../command.ts";
import { refuseTargetPaths, withSourceReadings } from "../copy/excludes.ts";
import { afterRestart, type Leg, legsOf } from "../copy/legs.ts";
import { type Place, parsePlaces } from "../copy/places.ts";
import { Meter, Report } from "../copy/progress.ts";
import { withClient } from "../operator.ts";
import { jsonOptions, machineOptions } from "../options/common.ts";
import { copyOptions, operatorOptions, waitOptions } from "../options/operator.ts";
import { Interruption } from "../remote/interruption.ts";

const MACHINES_AT_ONCE = 16;
const MAX_RESTARTS = 5;

/** An item of `--json`. */
type Result = { session: string; type: "done" | "error"; skipped?: unknown[] };

function failureOf(error: unknown, stopped: boolean): { code?: string; error_message: string } {
  if (error instanceof SetupError) throw error;
  const code = error instanceof ActionError ? error.code : undefined;
  if (stopped && (code === "cancelled" || error instanceof DOMException))
    return {
      code: "cancelled",
      error_message: "The copy was stopped, and nothing was changed. Run it again to go on from there.",
    };
  const advice = code === "exists" ? " To replace files, leave out --no-clobber." : "";
  return { code, error_message: messageOf(error) + advice };
}

export const command = defineCommand({
  usage: "<source…> <target>",
  maxArgs: Number.POSITIVE_INFINITY,
  options: { ...copyOptions, ...waitOptions, ...jsonOptions, stateDir: machineOptions.stateDir, ...operatorOptions },
  examples: [
    ["koksmat cp app.tgz build-1:releases/", "A file into a folder below the agent's root"],
    ["koksmat cp --sync --delete --gitignore . build-1:app", "Make a folder there equal to this one"],
    ["koksmat cp 'build-1:dist/*.tgz' .", "What a glob matches on a machine"],
    ["koksmat cp config/. 'web-*:etc'", "What a folder holds, to several machines"],
    ["koksmat cp 'web-*:app.log' logs", "From several machines, as logs/<machine>/app.log"],
    ["koksmat cp build-1:dist web-1:", "From one machine to another"],
  ],
  async run({ options, args }) {
    const { sources, target } = parsePlaces(args);
    const { sync, gitignore, dryRun, json, stateDir } = options;
    if (options.delete && !sync) throw new SetupError("--delete works only with --sync: add that.");
    if (options.delete && options.noClobber)
      throw new SetupError("--delete and --no-clobber contradict each other: keep one.");
    const rulesFor = (from?: Session): CopyRules => {
      const exclude = withSourceReadings(options.exclude, sources, from);
      return { sync, delete: options.delete, exclude, gitignore, dry_run: dryRun };
    };
    const first = sources[0] as Place;

    return withClient(options, async (client) => {
      // While the studio is asked for the machines, the socket is opened, the copy's code loaded and the source read.
      client.link.stayConnected();
      const finding = legsOf(client, first, target, options.wait);
      finding.catch(() => {});
      const { copyLeg, readAhead } = await import("../copy/directions.ts");
      let unused = first.sessions === undefined ? await readAhead({ sources, rules: rulesFor() }) : undefined;
      const legs = await finding;
      for (const leg of legs) refuseTargetPaths(options.exclude, sources, target, leg);
      const interruption = new Interruption();
      const { signal, deadline, open } = interruption;
      const remote = { client, signal, deadline, open };
      const begun = sync || dryRun ? undefined : beginCommand(stateDir, args);
      const hasOneTarget = legs.every(({ to }) => to === legs[0]?.to);
      const meter = new Meter(legs.length === 1);

      async function copy(leg: Leg, restarts = 0): Promise<Result> {
        const { session } = (leg.ownFolder && hasOneTarget ? leg.from : (leg.to ?? leg.from)) as Session;
        const prefix = legs.length > 1 ? `${session}: ` : "";
        const source = leg.from ? `${leg.from.session}:${first.path}` : first.path;
        const several = sources.length > 1 || (leg.from !== undefined && mayBeGlob(first.path));
        const report = new Report(meter, { prefix, source, several, dryRun, json });
        const { observe, skipped, changes } = report;
        try {
          const [ahead, force] = [unused, !options.noClobber];
          unused = undefined;
          const ready = restarts > 0 ? await afterRestart(leg, remote, options.wait) : leg;
          const rules = rulesFor(ready.from);
          const given = { sources, target, rules, force, stateDir, commandId: begun?.id, observe, ahead };
          const result = await copyLeg(ready, given, remote);
          report.finished(result);
          return { session, type: "done", ...result, skipped, ...(dryRun && { changes }) };
        } catch (error) {
          const failure = failureOf(error, signal.aborted);
          const goesOn = failure.code === "interrupted" && !signal.aborted && restarts < MAX_RESTARTS;
          meter.say(
            prefix + (goesOn ? "The copy was interrupted, and goes on from where it was." : failure.error_message),
          );
          return goesOn ? copy(leg, restarts + 1) : { session, type: "error", ...failure };
        }
      }

      const results = await new PQueue({ concurrency: MACHINES_AT_ONCE }).addAll(legs.map((leg) => () => copy(leg)));
      for (const { session, type } of signal.aborted && !dryRun ? results : [])
        if (type === "done")
          meter.say(`${legs.length > 1 ? `${session}: ` : ""}The copy was complete before the stop.`);
      if (results.every(({ type }) => type === "done")) begun?.succeeded();
      if (json) process.stdout.write(`${JSON.stringify(results)}\n`);
      return interruption.exitCode ?? (results.every(({ skipped }) => skipped?.length === 0) ? 0 : 1);
    });
  },
});
