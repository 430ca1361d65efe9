import { existsSync } from "node:fs";
import { Client } from "../client/client.ts";
import { whyNotLive } from "../client/run.ts";
import type { Session } from "../protocol/api.ts";
import { SetupError } from "../protocol/errors.ts";
import { MAX_TIMEOUT_SECONDS } from "../protocol/limits.ts";
import { isNamedIn, onlyMachine, selectSessions, takesWork } from "../protocol/selector.ts";
import type { TokenSupply } from "../system/network/studio-http.ts";
import { defaultSigningKeyFile } from "../system/signing/keys.ts";
import { newSeal } from "../system/signing/seal.ts";
import { beforeSending } from "./before-sending.ts";
import { connect } from "./connect.ts";
import { fieldNamesOf } from "./field-names.ts";
import type { operatorOptions } from "./options/operator.ts";
import type { Values } from "./options/option.ts";
import { say } from "./output.ts";

/** The one way in which a command sends actions, so that all of them are signed. */
export async function withClient<T>(
  options: Omit<Values<typeof operatorOptions>, "signKey"> & { signKey?: string },
  use: (client: Client) => Promise<T>,
): Promise<T> {
  let client: Client | undefined;
  let tokens: TokenSupply | undefined;
  try {
    const keyFile = options.signKey ?? (existsSync(defaultSigningKeyFile) ? defaultSigningKeyFile : undefined);
    const sign =
      keyFile === undefined ? undefined : await (await import("../system/signing/signing.ts")).loadSigningKey(keyFile);
    const connected = await connect({ options, role: "operator" });
    tokens = connected.tokens;
    client = new Client(connected.http, {
      sign,
      newSeal: sign && newSeal,
      notify: say,
      fieldNames: fieldNamesOf(options),
    });
    return await use(client);
  } catch (error) {
    throw client?.hasSubmitted ? error : beforeSending(error);
  } finally {
    // A renewal of the token that is cut off can cost the user's sign-in.
    await tokens?.stop();
  }
}

/** The machines that `selector` means, once none is offline or `waitMs` has passed. */
export async function findMachines(
  client: Client,
  selector: string,
  waitMs = 0,
  signal?: AbortSignal,
  { online }: { online?: boolean } = {},
): Promise<Session[]> {
  let machines = selectSessions(selector, await client.sessions(signal), { online });
  const away = (): string[] =>
    machines.filter((it) => !takesWork(it) && it.state !== "revoked").map(({ session }) => session);
  // `online` is undefined for a command that has no such flag.
  if (online === false && waitMs === 0 && machines.some(takesWork) && away().some((it) => !isNamedIn(selector, it))) {
    say('Offline machines count as failed: leave them out with --online, or for good with "koksmat machines forget".');
  }
  if (away().length === 0 || waitMs === 0) return machines;
  say(`Waiting for ${away().join(", ")} to come online.`);
  const timeUp = AbortSignal.timeout(Math.min(Math.ceil(waitMs), MAX_TIMEOUT_SECONDS * 1000));
  try {
    for await (const all of client.watchMachines(signal ? AbortSignal.any([signal, timeUp]) : timeUp)) {
      machines = selectSessions(selector, all);
      if (away().length === 0) break;
    }
  } catch (error) {
    if (!timeUp.aborted) throw error;
  }
  return machines;
}

/** The one machine that `selector` means, which is online. */
export async function findMachine(
  client: Client,
  selector: string,
  waitMs?: number,
  signal?: AbortSignal,
): Promise<Session> {
  const machine = onlyMachine(selector, await findMachines(client, selector, waitMs, signal));
  const reason = whyUnavailable(machine);
  if (reason) throw new SetupError(reason);
  return machine;
}

/** As `findMachine`, and it carries channels. */
export async function findLiveMachine(client: Client, selector: string, waitMs?: number): Promise<Session> {
  const machine = await findMachine(client, selector, waitMs);
  const reason = whyNotLive(machine);
  if (reason) throw new SetupError(reason);
  return machine;
}

/** Why a machine would leave an action in its queue, if it would. */
export function whyUnavailable(machine: Session): string | undefined {
  const { session, state } = machine;
  if (takesWork(machine)) return undefined;
  if (state === "revoked") return `${session} has been revoked, so nothing was sent to it: enrol it again.`;
  const fix = "start its agent, or pass --wait 5m to wait for it";
  return `${session} is ${state === "offline" ? "offline" : "stopping"}, so nothing was sent to it: ${fix}.`;
}
