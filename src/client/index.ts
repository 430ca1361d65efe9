import type { Actions } from "../protocol/catalogue.ts";
import { ActionError } from "../protocol/errors.ts";
import { MiB } from "../protocol/limits.ts";
import { secureUrl } from "../protocol/url.ts";
import { Client, type ClientOptions } from "./client.ts";
import { type Exit, exitOf } from "./exit.ts";
import { fetchHttp } from "./fetch.ts";
import { type PipeOptions, type PipeResult, pipe } from "./pipe.ts";
import { requireLive } from "./run.ts";
import { RemoteTerminal, type TerminalOptions } from "./terminal.ts";

export type { ActionRecord, HistoryPage, Session } from "../protocol/api.ts";
export type { ActionRequest, Actions } from "../protocol/catalogue.ts";
export { ActionError, SetupError, StudioError } from "../protocol/errors.ts";
export type { Reply } from "../protocol/reply.ts";
export type { PoolRequest, Rollout } from "../protocol/schedule.ts";
export { selectSessions } from "../protocol/selector.ts";
export type { Invitation, InviteRequest, JoinToken, JoinTokenRequest } from "../protocol/team.ts";
export { listRuns } from "./history.ts";
export { InDoubtError } from "./left-behind.ts";
export type { PipeOptions, PipeResult } from "./pipe.ts";
export { parsePlan, withFreshIds } from "./plan.ts";
export { awaitMachine, cancelPoolRun, placeInPool, sendToPool } from "./pool.ts";
export { cancelRollout, getRollout, rollOut } from "./rollout.ts";
export { fanOut, Run } from "./run.ts";
export type { RemoteTerminal, TerminalEnd, TerminalOptions } from "./terminal.ts";
export { download, downloadInto, listRemote, upload } from "./transfer.ts";

const MAX_OUTPUT_MIB = 64;

export interface ExecResult extends Exit {
  stdout: string;
  stderr: string;
  /** How many times a secret was masked in the output. */
  redacted?: number;
}

type ExecOptions = Pick<Actions["execute"]["fields"], "cwd" | "env" | "stdin"> & {
  timeout?: number;
  signal?: AbortSignal;
};

/** `Blob.text` would drop a byte order mark. */
async function textOf(pieces: BlobPart[]): Promise<string> {
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(await new Blob(pieces).arrayBuffer());
}

function checkWords(words: unknown): void {
  if (!Array.isArray(words)) throw new TypeError('Give the command as a list of words, such as ["git", "status"].');
}

export class StudioClient extends Client {
  /** Opens a terminal, or attaches to the caller's own of that `name`. */
  terminal(session: string, options: TerminalOptions): RemoteTerminal {
    return new RemoteTerminal(this, session, options, requireLive(this, session));
  }

  /** As `exec`, with streams of exact bytes that the studio does not store. */
  async pipe(session: string, words: readonly string[], options: PipeOptions = {}): Promise<PipeResult> {
    checkWords(words);
    return pipe(this, session, words, options);
  }

  /** Any exit code is a result. Every other failure, such as a time-out, is thrown. Aborting cancels the command. */
  async exec(session: string, words: readonly string[], { signal, ...fields }: ExecOptions = {}): Promise<ExecResult> {
    checkWords(words);
    const [command = "", ...args] = words;
    signal?.throwIfAborted();
    // No abort reaches this request: the studio may have the action already, and then it must be cancelled.
    const { record } = await this.submit(session, { ...fields, action: "execute", command, args });
    const output = { stdout: [] as BlobPart[], stderr: [] as BlobPart[] };
    let [bytes, ending] = [0, record.final];
    try {
      for await (const { header, payload } of this.follow(session, record.id, { signal })) {
        bytes += payload.length;
        if (bytes > MAX_OUTPUT_MIB * MiB) {
          throw new ActionError("output_too_large", `The output is over ${MAX_OUTPUT_MIB} MiB: use submit and follow.`);
        }
        output[header.stream === "stderr" || header.stream === "log" ? "stderr" : "stdout"].push(payload as BlobPart);
        ending = header;
      }
    } catch (error) {
      await this.withdraw(record);
      throw error;
    }
    const redacted = ending?.redacted;
    return {
      ...exitOf(ending),
      stdout: await textOf(output.stdout),
      stderr: await textOf(output.stderr),
      ...(redacted && { redacted }),
    };
  }
}

export function createClient({
  url,
  token,
  ...options
}: ClientOptions & { url: string | URL; token: string }): StudioClient {
  if (!token) throw new TypeError('The client needs a token: make one with "koksmat studio token --role operator".');
  return new StudioClient(
    fetchHttp(secureUrl(String(url), "url"), () => ({ authorization: `Bearer ${token}` })),
    options,
  );
}
