import { existsSync, readFileSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";
import { messageOf, SetupError } from "../protocol/errors.ts";
import { writePrivateFile } from "../system/files/atomic-file.ts";
import { configDir } from "../system/files/folders.ts";
import { isWithin } from "../system/files/paths.ts";
import {
  notStarted,
  runManager,
  type ServiceDefinition,
  type ServiceManager,
  settingsText,
  stopSeconds,
} from "./definition.ts";
import { awaitStart } from "./start-file.ts";
import { xmlText } from "./xml.ts";

/** launchd can only tell success from failure, so a set-up error must look like success to end the restarts. */
const NO_RESTART_ON_SETUP_ERROR = `trap 'kill -TERM $agent' TERM
"$@" & agent=$!
wait $agent; code=$?
while kill -0 $agent 2>/dev/null; do wait $agent; code=$?; done
echo $code > "$KOKSMAT_START_FILE"
[ $code = 2 ] || exit $code`;

const FIX = "run this in a desktop session of your own";

/** macOS lets a terminal into these, and asks again for a job. */
const PROTECTED_FOLDERS = ["Desktop", "Documents", "Downloads", "Library/Mobile Documents", "Library/CloudStorage"];

function protectionNote({ root, program: [node] }: ServiceDefinition): string[] {
  const folder = [...PROTECTED_FOLDERS.map((name) => join(homedir(), name)), "/Volumes"].find(
    (it) => isWithin(it, root) || isWithin(root, it),
  );
  if (!folder) return [];
  return [
    `macOS guards ${folder}. If commands get "Operation not permitted" there, give /bin/sh and ${node} Full Disk Access in System Settings, or choose another --root.`,
  ];
}

/** A job of this user's, which starts at login. */
export class Launchd implements ServiceManager {
  private readonly domain = `gui/${process.getuid?.()}`;

  defaultRoot(): string {
    return process.cwd();
  }

  async install(service: ServiceDefinition): Promise<string[]> {
    if (service.atBoot) throw new SetupError("On macOS the agent starts at login: leave --at-boot out.");
    const { label, plist, settings, log, start } = this.filesOf(service.name);
    const command = [...service.program, "auto", "run", "--config", settings];
    const job = plistText({
      Label: label,
      ProgramArguments: ["/bin/sh", "-c", NO_RESTART_ON_SETUP_ERROR, "koksmat", ...command],
      EnvironmentVariables: { ...service.environment, KOKSMAT_START_FILE: start },
      RunAtLoad: true,
      KeepAlive: { SuccessfulExit: false },
      ExitTimeOut: stopSeconds(service),
      // Otherwise launchd throttles the CPU and the disk for builds.
      ProcessType: "Interactive",
      StandardErrorPath: log,
    });
    const earlier = [settings, plist].every(existsSync) && [settings, plist].map((file) => readFileSync(file, "utf8"));
    await mkdir(dirname(log), { recursive: true, mode: 0o700 });
    const failure = await this.startWith(service.name, [settingsText(service), job]);
    const notes = protectionNote(service);
    if (failure) {
      // An earlier job may be one that writes no start file, so it is not waited for.
      if (earlier) await this.startWith(service.name, earlier, false);
      else await this.uninstall(service.name);
      throw notStarted([failure, ...notes].join(" "), Boolean(earlier));
    }
    return [`Its settings: ${settings}`, `Its log:      ${log}`, ...notes];
  }

  async uninstall(name: string): Promise<boolean> {
    const { label, plist, settings, start } = this.filesOf(name);
    if (!existsSync(plist)) return false;
    await this.unload(label);
    for (const file of [plist, settings, start]) await rm(file, { force: true });
    return true;
  }

  /** Gives the reason for a failure. */
  private async startWith(name: string, [settings = "", job = ""]: string[], wait = true): Promise<string | undefined> {
    const files = this.filesOf(name);
    await this.unload(files.label);
    await writePrivateFile(files.settings, settings);
    await writePrivateFile(files.plist, job);
    const load = (): Promise<string> => runManager("launchctl", ["bootstrap", this.domain, files.plist], FIX);
    if (wait) return awaitStart(files, load);
    return load().then(() => undefined, messageOf);
  }

  private filesOf(name: string): Record<"label" | "plist" | "settings" | "log" | "start", string> {
    const label = `koksmat.agent.${name}`;
    return {
      label,
      plist: join(homedir(), "Library", "LaunchAgents", `${label}.plist`),
      settings: join(configDir, "agents", `${name}.conf`),
      start: join(configDir, "agents", `${name}.start`),
      log: join(homedir(), "Library", "Logs", "koksmat", `${name}.log`),
    };
  }

  /** `bootout` can return while the job still drains, and launchd ends that after ExitTimeOut. */
  private async unload(label: string): Promise<void> {
    const succeeds = async (verb: string): Promise<boolean> =>
      !(await execa("launchctl", [verb, `${this.domain}/${label}`], { stdin: "ignore", reject: false })).failed;
    await succeeds("bootout");
    while (await succeeds("print")) await sleep(500);
  }
}

type Value = string | number | boolean | Value[] | { [key: string]: Value };

function lines(value: Value): string[] {
  if (typeof value === "string") return [`<string>${xmlText(value)}</string>`];
  if (typeof value === "number") return [`<integer>${value}</integer>`];
  if (typeof value === "boolean") return [`<${value}/>`];
  const [tag, inner] = Array.isArray(value)
    ? ["array", value.flatMap(lines)]
    : ["dict", Object.entries(value).flatMap(([key, item]) => [`<key>${xmlText(key)}</key>`, ...lines(item)])];
  return [`<${tag}>`, ...inner.map((line) => `\t${line}`), `</${tag}>`];
}

function plistText(value: Value): string {
  return `<?xml version="1.0" encoding="UTF-8"?>\n<plist version="1.0">\n${lines(value).join("\n")}\n</plist>\n`;
}
