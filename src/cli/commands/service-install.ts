import { existsSync, realpathSync } from "node:fs";
import { delimiter, dirname, isAbsolute, resolve } from "node:path";
import which from "which";
import { SetupError } from "../../protocol/errors.ts";
import { serviceName } from "../../service/definition.ts";
import { printable } from "../../system/printable.ts";
import { defineCommand } from "../command.ts";
import { checkVariables } from "../encoding.ts";
import { azureScopeFor } from "../management-token.ts";
import { flagName } from "../options/option.ts";
import { installOptions, keeping } from "../options/service.ts";
import { script, serviceManager } from "../service-manager.ts";
import { findStudioUrl, NO_STUDIO } from "../studio-url.ts";
import { command as autoRun, sessionOf } from "./auto-run.ts";

/** What the agent needs of this shell to reach its studio and its model, and to find its own files. */
const CARRIED = /^((https?|all|no)_proxy|NODE_EXTRA_CA_CERTS|(OPENAI|ANTHROPIC)_API_KEY|LANG)$/i;
const CARRIED_FOR_SAME_USER = /^(XDG_(CONFIG|DATA|STATE)_HOME|AZURE_CONFIG_DIR)$/;

function environment(): Record<string, string> {
  const sameUser = process.getuid?.() !== 0;
  const carried = Object.entries(process.env).filter(
    ([name]) => CARRIED.test(name) || (sameUser && CARRIED_FOR_SAME_USER.test(name)),
  );
  checkVariables(["PATH", ...carried.map(([name]) => name)]);
  const folders = (process.env.PATH ?? "").split(delimiter).filter((folder) => isAbsolute(folder));
  const PATH = [...new Set([...folders, dirname(nodePath())])].join(delimiter);
  return { ...(Object.fromEntries(carried) as Record<string, string>), PATH };
}

/** A link such as Homebrew's outlives the folder of one Node version. Those under /run and /tmp end with the shell. */
function nodePath(): string {
  const onPath = which.sync("node", { nothrow: true, all: true }) ?? [];
  const lasting = onPath.filter((path) => isAbsolute(path) && !/^\/(run\/user|tmp)\/|multishell/.test(path));
  return lasting.find((path) => realpathSync(path) === process.execPath) ?? process.execPath;
}

export const command = defineCommand({
  usage: "<sessionId> [rooturl] [options]",
  maxArgs: 2,
  options: keeping({
    ...installOptions,
    ...autoRun.options,
    root: { ...autoRun.options.root, defaultDescription: "the current folder; with sudo, a new one" },
  }),
  examples: [
    [
      "sudo koksmat service install --config build-1.env",
      'A system service, from the lines of "koksmat studio enroll"',
    ],
    [
      "koksmat service install laptop https://studio.example --azure-cli --scope api://studio/.default --root ~/src",
      "A service of your own",
    ],
    ["koksmat service install --config build-1.env --root D:\\work --at-boot", "On Windows, as administrator"],
  ],
  async run({ options: { config: _, atBoot, ...options }, args: [sessionId, rootUrl] }) {
    const manager = serviceManager();
    const session = sessionOf(sessionId ?? options.sessionId.value, "service install");
    const url = await findStudioUrl(rootUrl, options.studioUrl.value);
    if (!url) throw new SetupError(NO_STUDIO.agent);
    const azureCli = options.azureCli.value;
    const asked = { scope: options.scope.value, allowManagementToken: options.allowManagementToken.value };
    const scope = azureCli ? await azureScopeFor(asked, url) : undefined;
    const name = serviceName(session);
    const root = options.root.setting === undefined ? manager.defaultRoot(name) : options.root.value;
    const given = Object.entries(options).map(([key, { setting }]) => [flagName(key), setting]);
    // A key may be given as text or as a file.
    const keys = options.trustKey.value.map((key) => (existsSync(key) ? resolve(key) : key));

    const notes = await manager.install({
      name,
      program: [nodePath(), script],
      settings: {
        ...Object.fromEntries(given),
        ...(keys.length > 0 && { "trust-key": keys }),
        // The service has no terminal to ask on, and may run as another user than the one who agreed.
        ...(azureCli && (scope ? { scope } : { "allow-management-token": "true" })),
        "session-id": session,
        "studio-url": url.href,
        root,
      },
      environment: environment(),
      root,
      stateDir: options.stateDir.setting === undefined ? undefined : options.stateDir.value,
      drainTimeoutMs: options.drainTimeout.value,
      atBoot: atBoot.value,
    });
    const lines = [`The agent for "${session}" is now a service, with the root ${root}.`, ...notes];
    process.stdout.write(`${lines.map(printable).join("\n")}\n`);
    return 0;
  },
});
