import type { Client } from "../../client/client.ts";
import { followCommand } from "../../client/left-behind.ts";
import { newId } from "../../client/new-id.ts";
import { placeInPool, sendToPool } from "../../client/pool.ts";
import { type Pace, rollOut } from "../../client/rollout.ts";
import { fanOut, type Steps } from "../../client/run.ts";
import type { Session } from "../../protocol/api.ts";
import { ActionError, SetupError } from "../../protocol/errors.ts";
import type { JsonObject } from "../../protocol/request.ts";
import { matchSessions, poolOf } from "../../protocol/selector.ts";
import { printable } from "../../system/printable.ts";
import { findMachines } from "../operator.ts";
import type { dispatchOptions, onlineOptions, waitOptions } from "../options/operator.ts";
import type { Values } from "../options/option.ts";
import { say } from "../output.ts";
import type { Interruption } from "./interruption.ts";
import { PrintedRun } from "./printed-run.ts";
import type { Printer } from "./printers.ts";

type Options = Values<typeof dispatchOptions & typeof onlineOptions & typeof waitOptions> & { json: boolean };

/** What to send to each machine, and how to show it. */
export interface Work {
  steps: { request: JsonObject; id?: string | undefined; name?: string }[];
  /** It needs a machine that carries channels. */
  live?: boolean;
  labelOf(session: string, name: string | undefined): string;
  printersFor(labels: string[]): (label: string) => Printer;
}

export function checkDispatch({ any, parallel, maxFailures }: Options): void {
  if (any && (parallel ?? maxFailures) !== undefined)
    throw new SetupError(`--any runs on one machine, so leave out ${parallel ? "--parallel" : "--max-failures"}.`);
}

async function findPool(client: Client, selector: string, wait: number | undefined): Promise<Session[]> {
  const sessions = await client.sessions();
  // A pool may grow from nothing, but without --wait that is more likely a typing mistake.
  if (!wait) matchSessions(selector, sessions);
  const pool = poolOf(selector, sessions);
  if (!client.options.sign && pool.length > 0 && pool.every(({ machine }) => machine?.signed_only))
    throw new SetupError(`The machines of "${selector}" run only signed actions: pass --sign-key.`);
  return pool;
}

/** How `exec` and `submit` reach their machines: all at once, in turn, or one of a pool. */
export class Dispatch {
  /** Set where the machines start in turn. */
  readonly pace: Pace | undefined;
  private rollout: string | undefined;

  /** `machines` are those that were chosen, or those of the pool just now. */
  private constructor(
    private readonly client: Client,
    private readonly selector: string,
    readonly machines: Session[],
    private readonly options: Options,
  ) {
    const { parallel, maxFailures } = options;
    if ((parallel ?? maxFailures) !== undefined) this.pace = { parallel: parallel ?? 1, maxFailures };
  }

  static async open(client: Client, selector: string, options: Options): Promise<Dispatch> {
    const { any, wait, online } = options;
    const machines = await (any
      ? findPool(client, selector, wait)
      : findMachines(client, selector, wait, undefined, { online }));
    const dispatch = new Dispatch(client, selector, machines, options);
    // Studios have had pools and rollouts for as long as they have listed `labels`.
    if ((any || dispatch.pace) && machines.some(({ labels }) => !labels))
      throw new SetupError("The studio is too old for --any, --parallel and --max-failures: upgrade it.");
    return dispatch;
  }

  /** The selector decides, so that a script's output keeps its form when a glob happens to match one machine. */
  get isSingle(): boolean {
    return this.options.any || this.machines[0]?.session === this.selector;
  }

  /** One list of runs for each machine. For a pool, it waits until that has chosen, unless nobody needs to know. */
  async plansFor(work: Work, interruption: Interruption): Promise<Steps<PrintedRun>[]> {
    return this.options.any ? [await this.inPool(work, interruption)] : this.runsOn(this.machines, work, interruption);
  }

  /** Resolves when `then` has for every run that was sent. */
  async send(
    plans: Steps<PrintedRun>[],
    interruption: Interruption,
    then?: (run: PrintedRun) => Promise<void>,
  ): Promise<void> {
    if (!this.pace) return fanOut(plans, then);
    this.rollout = await rollOut(this.client, plans, this.pace, interruption);
    await Promise.all(plans.flat().map(({ run }) => run.ending ?? then?.(run)));
  }

  /** Sends, and prints a line for each run with its id, and its machine where there can be several. Gives whether all were sent. */
  async detach(work: Work, interruption: Interruption): Promise<boolean> {
    const plans = await this.plansFor(work, interruption);
    await this.send(plans, interruption);
    const { rollout, selector, options } = this;
    const runs = plans.flat().map(({ run }) => run);
    const sent = runs.filter(({ ending }) => !ending);
    const rows = runs.map(({ target: { id, session }, ending, existed }) => ({
      id,
      session: session || undefined,
      pool: options.any ? selector : undefined,
      rollout: ending ? undefined : rollout,
      existed: existed || undefined,
      ...ending,
    }));
    const lines = sent.map(({ target: { id, session } }) => `${printable(this.isSingle ? id : `${id}  ${session}`)}\n`);
    process.stdout.write(options.json ? `${JSON.stringify(rows)}\n` : lines.join(""));
    for (const { target, ending } of runs) if (ending) say(`${target.label}: ${ending.error_message}`);
    const repeated = sent.filter(({ existed }) => existed).length;
    if (repeated > 0) say(`${repeated} had been submitted before and will not run again: pass --again to run them.`);
    const [first] = sent;
    if (rollout)
      say(`Follow the rollout with "koksmat logs ${rollout} -f", or stop it with "koksmat cancel ${rollout}".`);
    else if (first) say(`Follow ${sent.length > 1 ? "one" : "it"} with "${followCommand(first.target)}".`);
    return sent.length === runs.length;
  }

  private runsOn(machines: Session[], work: Work, interruption: Interruption): Steps<PrintedRun>[] {
    const labelOf = (session: string, name: string | undefined): string => work.labelOf(session || this.selector, name);
    const printerFor = work.printersFor(
      machines.flatMap(({ session }) => work.steps.map(({ name }) => labelOf(session, name))),
    );
    return machines.map((machine) =>
      work.steps.map((step) => {
        const label = labelOf(machine.session, step.name);
        const run = new PrintedRun(this.client, interruption, { machine, label, id: step.id }, printerFor(label));
        return { ...step, run };
      }),
    );
  }

  private async inPool(work: Work, interruption: Interruption): Promise<Steps<PrintedRun>> {
    const { client, machines, options } = this;
    const steps = work.steps.map((step) => ({ ...step, id: step.id ?? newId() }));
    // A signature binds a run to one machine, and its sender to waiting for that, so it is left out where none needs it.
    const mayNeedKey = machines.length === 0 || machines.some(({ machine }) => machine?.signed_only !== false);
    const signed = client.options.sign !== undefined && mayNeedKey;
    const actions = steps.map(({ request, id }) => ({ ...request, id }));
    const wanted = { machines: this.selector, actions, signed, live: work.live, allow_empty: true };
    let [session, failure]: [string, unknown] = ["", undefined];
    try {
      const record = await (options.detach && !signed
        ? sendToPool(client, wanted, interruption.deadline)
        : placeInPool(client, wanted, interruption));
      const { code = "cancelled", error_message = "It never ran." } = record.final ?? {};
      session = record.session;
      if (record.final && !session) failure = new ActionError(code, error_message);
    } catch (error) {
      failure = error;
    }
    const [runs = []] = this.runsOn([{ session, state: "online" }], { ...work, steps }, interruption);
    for (const { run } of runs) {
      if (failure) run.fail(failure);
      else if (!signed) run.adopt();
    }
    if (session && !options.detach && !options.json) say(`The pool chose ${session}.`);
    return runs;
  }
}
