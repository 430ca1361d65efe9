import { X509Certificate } from "node:crypto";
import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { type LocalStudio, localStudioFile } from "../../auth/local-studio.ts";
import { commandLine } from "../../protocol/command-line.ts";
import { isLoopback } from "../../protocol/url.ts";
import { studioVitals } from "../../service/studio-vitals.ts";
import { supervise } from "../../service/supervise.ts";
import { isOnNetwork } from "../../studio/address.ts";
import { LocalAccess } from "../../studio/local-access.ts";
import type { LocalAgent } from "../../studio/local-agent.ts";
import { type RunningStudio, startStudio } from "../../studio/server.ts";
import { openStore } from "../../studio/store/open.ts";
import { STORE_FILE } from "../../studio/store/store.ts";
import type { StudioSettings } from "../../studio/studio.ts";
import { writePrivateFile } from "../../system/files/atomic-file.ts";
import { tuneV8For } from "../../system/heap.ts";
import { createLog, type Log } from "../../system/log.ts";
import { Secrets } from "../../system/secrets/secrets.ts";
import { defineCommand } from "../command.ts";
import { onStopSignals } from "../signals.ts";
import {
  isWatched,
  localAgentArgs,
  localAgentEnv,
  type StudioValues,
  studioOptions,
  studioSettingsOf,
} from "../studio-settings.ts";

function machineLine({ sessionId, root, dataDir }: StudioValues, runs: boolean): string {
  if (runs) return `This machine is "${sessionId}", and works in ${root}.\n`;
  const enroll = commandLine(["koksmat", "studio", "enroll", sessionId, "--data-dir", dataDir]);
  return `This machine, "${sessionId}", was revoked and stays out. To bring it back, run this and start again:\n\n  ${enroll}\n`;
}

/** The studio's own agent and its owner's terminals trust this copy, which stays right when the original is renewed. */
async function keepIfSelfSigned(pem: string | undefined, dataDir: string): Promise<string | undefined> {
  const certificate = pem === undefined ? undefined : new X509Certificate(pem);
  if (!certificate?.verify(certificate.publicKey)) return undefined;
  const file = join(dataDir, "local-cert.pem");
  await writePrivateFile(file, certificate.toString());
  return file;
}

/** Right behind a proxy or a mapped port, and otherwise the only sign of a forgotten --host or port. */
function detourLine(options: StudioValues): string {
  const { tlsCert, publicUrl, host, port } = options;
  if (!tlsCert || !publicUrl) return "";
  const url = new URL(publicUrl);
  const slips = [
    ...(isOnNetwork(options) || isLoopback(url) ? [] : ["add --host 0.0.0.0"]),
    ...(port === 0 || Number(url.port || 443) === port ? [] : [`write :${port} in --public-url`]),
  ];
  if (slips.length === 0) return "";
  return `It listens on ${host}, port ${port}. Unless something passes ${url.host} on to there, ${slips.join(" and ")}.\n`;
}

/** Gives the exit code. */
async function serve(
  running: RunningStudio,
  options: StudioValues,
  typed: ReadonlySet<string>,
  { tls }: StudioSettings,
  log: Log,
): Promise<number> {
  const { studio, localUrl } = running;
  let agent: LocalAgent | undefined;
  let stop: (exitCode: number) => void;
  const stopped = new Promise<number>((resolve) => {
    stop = resolve;
  });
  onStopSignals((times) => (times === 1 ? stop(0) : agent?.hurry()));
  const access = new LocalAccess(studio, options.dataDir);
  const addressFile = localStudioFile(options.dataDir);
  const wasKilled = existsSync(addressFile);
  await studio.store.updateSetting("url", () => studio.url);
  await supervise(studioVitals(running), options, log);
  const caFile = options.caFile ?? (await keepIfSelfSigned(tls?.cert, options.dataDir));
  const token = await access.operatorToken();
  const address: LocalStudio = { url: localUrl, token, ...(localUrl.startsWith("https:") && { caFile }) };
  await writePrivateFile(addressFile, JSON.stringify(address));
  const link = await access.signInLink();
  const enrolment = options.agent ? await access.agentEnv(options.sessionId, localUrl) : undefined;
  if (enrolment) {
    const { LocalAgent } = await import("../../studio/local-agent.ts");
    // The agent of a killed studio may still be draining, and until it ends a new one is refused.
    const onMisconfigured = wasKilled ? undefined : (): void => stop(2);
    agent = new LocalAgent(
      localAgentArgs({ ...options, caFile }, typed),
      localAgentEnv(enrolment),
      join(options.dataDir, STORE_FILE),
      log,
      onMisconfigured,
    );
  }
  if (isOnNetwork(options) && !options.tlsCert && !options.publicUrl) {
    log.warn("Tokens and output cross the network unencrypted: use --tls-cert, or a proxy in front with --public-url.");
  }
  const machine = options.agent ? machineLine(options, agent !== undefined) : "";
  process.stdout.write(
    `The studio is running. This link signs you in, once:\n\n  ${link}\n\n${detourLine(options)}${machine}`,
  );

  const exitCode = await stopped;
  if (agent && exitCode === 0 && isWatched(options))
    log.info("Stopping once running commands have ended; Ctrl-C again cancels them");
  await agent?.drain();
  // Whoever takes the port next must not be sent the token.
  await rm(addressFile, { force: true });
  return exitCode;
}

export const command = defineCommand({
  usage: "[options]",
  maxArgs: 0,
  options: studioOptions,
  examples: [
    ["koksmat studio --agent", "A studio, with this machine signed in to it"],
    ["koksmat studio --agent --model ollama/qwen3", "The same, with a model for AutoFix and RunCode"],
    ["koksmat studio --public-url https://studio.example.com", "A studio behind a proxy"],
  ],
  async run({ options, typed }) {
    tuneV8For("studio");
    const log = createLog(options.logLevel, new Secrets());
    const settings = studioSettingsOf(options);
    const store = await openStore(options, "server");
    try {
      const running = await startStudio(store, settings, log);
      return await serve(running, options, typed, settings, log).finally(running.stop);
    } finally {
      await store.close();
    }
  },
});
