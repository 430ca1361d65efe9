import { resolve } from "node:path";
import { actionLoader } from "../../actions/load.ts";
import { Agent } from "../../agent/agent.ts";
import { Permissions } from "../../agent/permissions.ts";
import { Transports } from "../../agent/transport/transports.ts";
import { CATALOGUE } from "../../protocol/catalogue.ts";
import { SetupError } from "../../protocol/errors.ts";
import { MAX_ID_LENGTH } from "../../protocol/limits.ts";
import { AgentVitals } from "../../service/agent-vitals.ts";
import { supervise } from "../../service/supervise.ts";
import { recoverFiles } from "../../system/files/transaction/recover.ts";
import { Workspace } from "../../system/files/workspace.ts";
import { wasUpgraded } from "../../system/installation.ts";
import { createLog } from "../../system/log.ts";
import { Commands } from "../../system/process/commands.ts";
import { consoleCodePage } from "../../system/process/windows-tools.ts";
import { recoverRepairs } from "../../tasks/autofix/recover.ts";
import { modelKeyOf } from "../../tasks/model/choice.ts";
import { defineCommand } from "../command.ts";
import { connect } from "../connect.ts";
import { checkVariables } from "../encoding.ts";
import { protectedPathsOf, secretsOf } from "../machine.ts";
import { agentOptions, labelsFrom } from "../options/agent.ts";
import { machineOptions } from "../options/common.ts";
import { connectionOptions } from "../options/connection.ts";
import { supervisedOptions } from "../options/service.ts";
import { dataDirOptions } from "../options/studio.ts";
import { taskOptions } from "../options/tasks.ts";
import { onStopSignals } from "../signals.ts";
import { taskSettingsOf } from "../task-settings.ts";

/** 75 is EX_TEMPFAIL: a service manager starts the upgraded agent. */
const EXIT_CODES = { request: 0, failure: 1, upgrade: 75 };

export function sessionOf(given: string | undefined, commandName = "auto run"): string {
  if (!given)
    throw new SetupError(`Name the session: "koksmat ${commandName} <sessionId> [rooturl]", or set KOKSMAT_SESSION.`);
  if (/^https?:\/\//i.test(given))
    throw new SetupError(
      `The machine's name comes before the studio's URL: "koksmat ${commandName} build-1 ${given}".`,
    );
  if (given.length > MAX_ID_LENGTH || given === "." || given === "..") {
    throw new SetupError(
      `No URL can carry that session id: use at most ${MAX_ID_LENGTH} characters, and not "." or "..".`,
    );
  }
  return given;
}

function allowedForward(given: string): string {
  if (/^(\[[\da-f:.]+\]|[\w.-]+):\d{1,5}$/i.test(given)) return given.toLowerCase();
  throw new SetupError(`--allow-forward takes one host and its port, such as db.internal:5432, and not "${given}".`);
}

export const command = defineCommand({
  usage: "<sessionId> [rooturl] [options]",
  maxArgs: 2,
  options: {
    ...connectionOptions,
    ...machineOptions,
    ...agentOptions,
    ...taskOptions,
    ...supervisedOptions,
    ...dataDirOptions,
  },
  examples: [
    [
      "koksmat auto run laptop https://studio.example --azure-cli --allow-management-token",
      "Serve a Koksmat Studio, which gets your Azure management rights",
    ],
    ["koksmat auto run --config build-1.env --label os=linux", 'Use the lines from "koksmat studio enroll"'],
    ['KOKSMAT_JOIN_TOKEN=… koksmat auto run "ci-$(hostname)" https://studio.example', "Enrol this machine, and run"],
    ["koksmat auto run ci --token-file token --allow-command make", "Run make, and nothing else"],
  ],
  async run({ options, args: [sessionId, rootUrl] }) {
    checkVariables();
    const session = sessionOf(sessionId ?? options.sessionId);
    const labels = labelsFrom(options.label);
    const secrets = secretsOf(options);
    const log = createLog(options.logLevel, secrets);
    const workspace = new Workspace({
      ...options,
      protectedPaths: [
        ...protectedPathsOf(options),
        ...options.trustKey,
        ...(rootUrl || options.studioUrl ? [] : [resolve(".env")]),
      ],
    });
    const settings = taskSettingsOf(options, secrets);
    const modelKey = modelKeyOf(settings);
    const commands = new Commands({ root: workspace.root, allowed: options.allowCommand, modelKey });
    const permissions = new Permissions(options.allowAction, options.allowCommand.length > 0);
    const verifySignature =
      options.trustKey.length > 0
        ? await (await import("../../system/signing/signing.ts")).loadTrustedKeys(options.trustKey)
        : undefined;
    const machine = { session, stateDir: workspace.stateDir };
    const { http, tokens } = await connect({ options, rootUrl, role: "agent", machine, secrets, log });

    const vitals = new AgentVitals({
      health: () => agent.health(),
      tokenExpiresAt: () => tokens.expiresAt,
      actionNames: Object.keys(CATALOGUE),
      drainTimeoutMs: options.drainTimeout,
    });
    const agent: Agent = await Agent.open({
      session,
      transports: new Transports(http, session),
      permissions,
      loadAction: actionLoader(settings),
      secrets,
      verifySignature,
      workspace,
      commands,
      log,
      labels,
      hasModel: Boolean(settings.model),
      codePage: await consoleCodePage(),
      allowedForwards: options.allowForward.map(allowedForward),
      concurrency: options.concurrency,
      spoolLimit: options.spoolLimit,
      drainTimeoutMs: options.drainTimeout,
      wasUpgraded,
      onEnded: (ended) => vitals.count(ended),
      restoreFiles: async () => {
        for (const note of [...(await recoverFiles(workspace)), ...(await recoverRepairs(workspace))]) log.warn(note);
      },
    });
    onStopSignals((times) => {
      log.info(times === 1 ? "Finishing what runs; stop again to cancel it" : "Cancelling what runs");
      if (times === 1) agent.drain();
      else agent.cancel();
    });
    await supervise(vitals, options, log);
    log.info({ session, studio: http.url.href, root: workspace.root, sign_in: tokens.source }, "The agent has started");
    const cause = await agent.run();
    await tokens.stop();
    log.info(cause === "upgrade" ? "koksmat was upgraded: start the agent again" : "The agent has stopped");
    return EXIT_CODES[cause];
  },
});
