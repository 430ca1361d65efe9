import { existsSync, readFileSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { SetupError } from "../../protocol/errors.ts";
import { writePrivateFile } from "../../system/files/atomic-file.ts";
import { defaultStateDir } from "../../system/files/folders.ts";
import { systemTool } from "../../system/process/windows-tools.ts";
import { notStarted, runManager, type ServiceDefinition, type ServiceManager, settingsText } from "../definition.ts";
import { awaitStart } from "../start-file.ts";
import { filesIn, type Launch, type ServiceFiles, takeLock } from "./folder.ts";
import { taskXml } from "./task-xml.ts";

const SYSTEM = "S-1-5-18";
const FIX = "a task that starts at boot needs a prompt that runs as administrator, and a policy may forbid tasks";
/** The Task Scheduler ignores a start until it has noticed that the last run is over. */
const RUN_AGAIN_MS = 3000;

type Service = ServiceFiles & { taskName: string };
type Contents = Record<"settings" | "launch" | "task", string | Uint8Array>;

/** Not in the settings folder, which roams to other machines. No action may touch this one either. */
function serviceOf(name: string): Service {
  const taskName = `koksmat-agent-${name}`;
  return { ...filesIn(join(defaultStateDir, "services", `${taskName}.task`)), taskName };
}

function schtasks({ taskName }: Service, verb: string, ...args: string[]): Promise<string> {
  return runManager(systemTool("schtasks.exe"), [verb, "/tn", taskName, ...args], FIX);
}

/** Unlike a name, it is the same in every language and code page. */
async function ownSid(): Promise<string> {
  const fix = "run this as a user with an account of its own";
  const row = await runManager(systemTool("whoami.exe"), ["/user", "/fo", "csv", "/nh"], fix);
  const sid = /"(S-1-[\d-]+)"\s*$/.exec(row)?.[1];
  if (!sid) throw new SetupError(`whoami does not say who you are: ${fix}.`);
  return sid;
}

/** Windows ignores a file's mode. What is made in the folder afterwards inherits its access list. */
async function makePrivateFolder(folder: string, user: string): Promise<void> {
  await mkdir(folder, { recursive: true });
  const grants = [user, SYSTEM].map((sid) => `*${sid}:(OI)(CI)F`);
  const fix = "the settings hold a secret, so keep your profile on a disk that has access lists";
  await runManager(systemTool("icacls.exe"), [folder, "/inheritance:r", "/grant:r", ...grants], fix);
}

/** Waits for the drain. No keeper starts while the stop file is there. */
async function stop(service: Service): Promise<void> {
  await writeFile(service.stop, "");
  for (; ; await sleep(200)) {
    const release = takeLock(service);
    if (release) return release();
  }
}

/** Gives the reason for a failure. */
async function startWith(service: Service, contents: Contents): Promise<string | undefined> {
  await stop(service);
  for (const file of ["settings", "launch", "task"] as const) await writePrivateFile(service[file], contents[file]);
  let again: NodeJS.Timeout | undefined;
  return awaitStart(service, async () => {
    await schtasks(service, "/create", "/xml", service.task, "/f");
    await rm(service.stop);
    await schtasks(service, "/run");
    again = setInterval(() => void schtasks(service, "/run").catch(() => {}), RUN_AGAIN_MS);
  }).finally(() => clearInterval(again));
}

/** A scheduled task of this user's, which runs the keeper. */
export class TaskScheduler implements ServiceManager {
  defaultRoot(): string {
    return process.cwd();
  }

  async install(definition: ServiceDefinition): Promise<string[]> {
    const { name, program, environment, atBoot, root } = definition;
    if (root.toLowerCase() === systemTool().toLowerCase()) {
      throw new SetupError(`An administrator's prompt opens in ${root}, which is no place to work: give --root.`);
    }
    const service = serviceOf(name);
    const [node, script] = program;
    const user = await ownSid();
    const command = [node, join(dirname(script), "windows-service.js"), service.folder];
    const task = taskXml({ description: `koksmat agent for ${name}`, user, atBoot, command });
    const earlier = [service.settings, service.launch, service.task].every(existsSync) && {
      settings: readFileSync(service.settings),
      launch: readFileSync(service.launch),
      task: readFileSync(service.task),
    };
    await makePrivateFolder(service.folder, user);
    const failure = await startWith(service, {
      settings: settingsText(definition),
      launch: JSON.stringify({ program, environment } satisfies Launch),
      task,
    });
    if (failure) {
      if (!earlier) await this.uninstall(name);
      // Its task may be one that only an administrator can replace, and is then still as it was.
      else if (await startWith(service, earlier)) await rm(service.stop, { force: true });
      throw notStarted(failure, Boolean(earlier));
    }
    return [
      `Its settings: ${service.settings}`,
      `Its log:      ${service.log}`,
      `Its task:     ${service.taskName}, which starts ${atBoot ? "at boot" : "when you sign in"}`,
    ];
  }

  async uninstall(name: string): Promise<boolean> {
    const service = serviceOf(name);
    if (!existsSync(service.task)) return false;
    const isRegistered = await schtasks(service, "/query").then(
      () => true,
      () => false,
    );
    // This leaves a running task alone, and comes first since it may be refused.
    if (isRegistered) await schtasks(service, "/delete", "/f");
    await stop(service);
    await rm(service.folder, { recursive: true, force: true, maxRetries: 10 });
    return true;
  }
}
