import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { SetupError } from "../protocol/errors.ts";
import type { StudioSettings } from "../studio/studio.ts";
import { readTextFile } from "../system/files/text-file.ts";
import { checkVariables } from "./encoding.ts";
import { agentOptions } from "./options/agent.ts";
import { machineOptions } from "./options/common.ts";
import { connectionOptions, networkOptions } from "./options/connection.ts";
import { envName, flagName, limited, text, type Values, value } from "./options/option.ts";
import { NOT_FROM_CONFIG } from "./options/resolve.ts";
import { keeping, supervisedOptions } from "./options/service.ts";
import { addressOptions, serverOptions, storeOptions } from "./options/studio.ts";
import { taskOptions } from "./options/tasks.ts";
import { nameArgument } from "./studio-store.ts";

const { root, maskFile, ...otherMachineOptions } = machineOptions;
const { sessionId: _, ...otherAgentOptions } = agentOptions;
/** The studio only checks these, and hands those that were typed to its agent. */
const handedOn = keeping({ ...otherMachineOptions, ...otherAgentOptions, ...taskOptions });

export const studioOptions = {
  ...addressOptions,
  ...serverOptions,
  ...storeOptions,
  ...supervisedOptions,
  caFile: networkOptions.caFile,
  ...limited({ root, maskFile, ...handedOn }, { onlyWith: "agent" }),
  sessionId: value(text, {
    describe: "The session of --agent",
    env: "KOKSMAT_SESSION",
    only: "settings",
    default: "local",
  }),
};
export type StudioValues = Values<typeof studioOptions> & { config: string | undefined };

/** The build puts this file's chunk beside the program and the console. */
const distFolder: string = fileURLToPath(new URL(".", import.meta.url));

export function studioSettingsOf(options: StudioValues): StudioSettings {
  const { tlsCert, tlsKey } = options;
  if (options.agent) {
    nameArgument(options.sessionId, "session id");
    checkVariables();
  }
  if (!tlsCert !== !tlsKey) throw new SetupError("--tls-cert and --tls-key go together: give both.");
  if (tlsCert && options.publicUrl?.startsWith("http:"))
    throw new SetupError("With --tls-cert the studio speaks only https: start --public-url with https://.");
  return {
    ...options,
    tls:
      tlsCert && tlsKey
        ? { cert: readTextFile(tlsCert, "--tls-cert"), key: readTextFile(tlsKey, "--tls-key") }
        : undefined,
    issuer: issuerOf(options),
    consoleDir: join(distFolder, "console"),
  };
}

function issuerOf(options: StudioValues): StudioSettings["issuer"] {
  const { oidcIssuer: url, oidcAudience: audiences, oidcRole: roles } = options;
  if (!url && audiences.length === 0 && roles.length === 0) return undefined;
  if (!url || audiences.length === 0 || roles.length === 0) {
    throw new SetupError("--oidc-issuer, --oidc-audience and --oidc-role go together: give all three.");
  }
  const { oidcRoleClaim: roleClaim, oidcSessionClaim: sessionClaim, oidcClientId: id, oidcScope: scope } = options;
  const client = id === undefined ? undefined : { id, scope, secret: options.oidcClientSecret?.trim() };
  return { url, audiences, roles, roleClaim, sessionClaim, client, network: { caFile: options.caFile } };
}

/** On a terminal, a line for each action would scroll the link away, and the history has them all. */
export function isWatched({ logLevel }: StudioValues): boolean {
  return logLevel === "info" && process.stderr.isTTY;
}

/** Flags, because the agent's commands would inherit variables, and `koksmat` may be one of those commands. */
export function localAgentArgs(options: StudioValues, typed: ReadonlySet<string>): string[] {
  const { dataDir, root, config, caFile, logLevel, maskFile, tlsKey, natsCreds } = options;
  const names = (Object.keys(handedOn) as (keyof typeof handedOn)[]).filter((name) => typed.has(name));
  const flags = {
    root,
    // Each studio's agent needs a journal of its own.
    "state-dir": process.env.KOKSMAT_STATE_DIR || join(dataDir, "agent"),
    "log-level": isWatched(options) ? "warn" : logLevel,
    "ca-file": caFile,
    // The agent keeps `read` and `write` away from whatever these three name.
    "data-dir": dataDir,
    config,
    "mask-file": [...maskFile, tlsKey, natsCreds],
    ...Object.fromEntries(names.map((name) => [flagName(name), options[name].setting])),
  };
  const words = Object.entries(flags).flatMap(([name, given]) =>
    [given].flat().flatMap((item) => (item === undefined ? [] : `--${name}=${item}`)),
  );
  return [join(distFolder, "koksmat.js"), "auto", "run", ...words];
}

/** The user's settings, less what belongs to the studio or to another studio, with the agent's sign-in. */
export function localAgentEnv(enrolment: Record<string, string>): NodeJS.ProcessEnv {
  const { oidcClientSecret } = serverOptions;
  const foreign = Object.entries({ ...connectionOptions, ...supervisedOptions, ...storeOptions, oidcClientSecret });
  const dropped = [...foreign.map(([name, option]) => envName(name, option)), "NOTIFY_SOCKET", "WATCHDOG_USEC"];
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !dropped.includes(name))),
    ...enrolment,
    [NOT_FROM_CONFIG]: dropped.join(","),
  };
}
