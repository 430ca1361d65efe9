import { CommandStreams, sendInput } from "../../client/command-streams.ts";
import { whyNotLive } from "../../client/run.ts";
import type { Session } from "../../protocol/api.ts";
import { messageOf, SetupError } from "../../protocol/errors.ts";
import type { JsonObject } from "../../protocol/request.ts";
import { takesWork } from "../../protocol/selector.ts";
import { OWN_FAILURE, say } from "../output.ts";
import type { Interruption } from "./interruption.ts";
import type { PrintedRun } from "./printed-run.ts";
import { Spool } from "./spool.ts";
import { Stdin } from "./stdin.ts";

interface CommandOptions {
  machines: readonly Session[];
  interruption: Interruption;
  /** The output comes exactly and unstored, by the action `pipe`. */
  raw: boolean;
  /** `required` counts as input before any has come. */
  stdin: "none" | "passed" | "required";
}

/** Undefined where the commands get no input. Throws if one of `machines` is too old for what is asked. */
async function openInput({ machines, interruption, raw, stdin }: CommandOptions): Promise<Stdin | undefined> {
  const tooOld = machines.filter(takesWork).map(whyNotLive).find(Boolean);
  if (tooOld && (raw || stdin === "required")) throw new SetupError(tooOld);
  if (stdin === "none") return undefined;
  const input = new Stdin(interruption);
  if (!tooOld) return (await input.isAtEnd()) ? undefined : input;
  await input.requireNone(tooOld);
  return undefined;
}

/** One command on any number of machines. Each gets all of this process's stdin, and has its output printed. */
export class RemoteCommand {
  readonly request: JsonObject;
  /** It needs a machine that carries channels. */
  readonly isLive: boolean;
  private readonly streams = new Map<PrintedRun, CommandStreams>();
  private spool: Spool | undefined;

  static async prepare(fields: JsonObject, options: CommandOptions): Promise<RemoteCommand> {
    return new RemoteCommand(fields, options, await openInput(options));
  }

  private constructor(
    fields: JsonObject,
    private readonly options: CommandOptions,
    private readonly input: Stdin | undefined,
  ) {
    const { raw } = options;
    this.request = raw ? { ...fields, action: "pipe" } : { ...fields, action: "execute", stdin_live: input && true };
    this.isLive = raw || input !== undefined;
  }

  /** Call it before the runs are sent. Those that start `inTurn` each read the input from its start, at their own pace. */
  connect(runs: readonly PrintedRun[], inTurn = false): void {
    if (!this.isLive) return;
    const ready = runs.filter(({ ending }) => !ending);
    if (!inTurn) this.feed(this.input ?? [], ready);
    else {
      this.spool = this.input && new Spool(this.input);
      for (const run of ready) run.reserveLine();
    }
  }

  readonly print = async (run: PrintedRun): Promise<void> => {
    const { raw, interruption } = this.options;
    const printed = run.print();
    if (this.isLive && !this.streams.has(run)) {
      await Promise.race([run.turn(), printed]);
      if (!run.ending) this.feed(this.spool ?? [], [run]);
    }
    await printed;
    const printing = this.streams.get(run)?.finish();
    if (!raw || !printing) return;
    const isWhole = await Promise.race([printing.finally(() => run.printer.end()), interruption.stopped]);
    run.cutShort ||= !isWhole;
  };

  private feed(source: AsyncIterable<Uint8Array> | Iterable<Uint8Array>, runs: readonly PrintedRun[]): void {
    const { raw, interruption } = this.options;
    const giveUp = (sentence: string): void => {
      if (!interruption.signal.aborted) say(sentence);
      interruption.stop(OWN_FAILURE);
    };
    const all = runs.map((run) => {
      const streams = new CommandStreams(run, {
        onOutput: raw ? (stream, bytes) => run.printer.print(stream, bytes) : undefined,
        onBroken: (error) => giveUp(`The line to ${run.target.label} broke. ${messageOf(error)}`),
      });
      this.streams.set(run, streams);
      return streams;
    });
    sendInput(source, all).catch((error: unknown) =>
      giveUp(`The input cannot be read (${messageOf(error)}), so the command is cancelled.`),
    );
  }
}
