import { existsSync, readFileSync } from "node:fs";
import { mkdir, readdir, readFile, rm, rmdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { SetupError } from "../protocol/errors.ts";
import { writePrivateFile } from "../system/files/atomic-file.ts";
import { configDir } from "../system/files/folders.ts";
import { isWithin } from "../system/files/paths.ts";
import { notStarted, runManager, type ServiceDefinition, type ServiceManager, settingsText } from "./definition.ts";
import { olderDropIns } from "./older-systemd.ts";
import { reasonIn } from "./start-file.ts";
import { checkVisible, grantFolder } from "./system-account.ts";
import { dropInText, environmentText } from "./unit-text.ts";

const TEMPLATE = "koksmat-agent@.service";
const DROP_IN = "10-install.conf";
const SYSTEM_HOME = "/var/lib/koksmat";

/** The folders and file names here are those that the templates in systemd/ name. */
const SCOPES = {
  system: {
    flags: [],
    template: TEMPLATE,
    units: "/etc/systemd/system",
    settings: "/etc/koksmat/agents",
    // biome-ignore lint/suspicious/noTemplateCurlyInString: systemd expands it.
    config: "${CREDENTIALS_DIRECTORY}/settings",
    unreachable: 'run "koksmat auto run" under this machine\'s own supervisor if that is not systemd',
  },
  user: {
    flags: ["--user"],
    template: join("user", TEMPLATE),
    units: join(dirname(configDir), "systemd", "user"),
    settings: join(configDir, "agents"),
    config: "%E/koksmat/agents/%i.conf",
    unreachable: "run this in a login session of your own, or with sudo for a system service",
  },
};

export class Systemd implements ServiceManager {
  private readonly scope: (typeof SCOPES)[keyof typeof SCOPES];

  /** `templates` is the package's systemd folder. */
  constructor(
    private readonly kind: keyof typeof SCOPES,
    private readonly templates: string,
  ) {
    this.scope = SCOPES[kind];
  }

  defaultRoot(name: string): string {
    return this.kind === "system" ? join(SYSTEM_HOME, name) : process.cwd();
  }

  async install(service: ServiceDefinition): Promise<string[]> {
    const { unit, dropIn, settings, environment } = this.filesOf(service.name);
    const writable = this.writableFolders(service);
    const dropInContent = dropInText(service.program, this.scope.config, writable);
    await this.systemctl("daemon-reload");
    const older = olderDropIns(await this.systemctl("--version"), this.kind, this.templates, service);
    if (this.kind === "user" && service.atBoot)
      await runManager("loginctl", ["enable-linger"], "ask an administrator to run it for you, or leave --at-boot out");
    if (this.kind === "system") {
      checkVisible(service.program);
      await runManager(
        "systemd-sysusers",
        [join(this.templates, "koksmat.sysusers.conf")],
        "add the user koksmat by hand",
      );
      for (const folder of writable) await grantFolder(folder);
    }
    // A service that was set up by hand has its settings alone.
    const read = (file: string): string => (existsSync(file) ? readFileSync(file, "utf8") : "");
    const earlier = existsSync(settings) && [dropIn, settings, environment].map(read);
    await mkdir(this.scope.units, { recursive: true });
    await writeFile(join(this.scope.units, TEMPLATE), await readFile(join(this.templates, this.scope.template)));
    const wanted = [[dropInContent, ...older].join("\n"), settingsText(service), environmentText(service.environment)];
    const failure = await this.startWith(service.name, wanted);
    if (failure) {
      // A mistake must not cost a working service its settings, which hold the only copy of its secret.
      if (earlier) await this.startWith(service.name, earlier);
      else await this.uninstall(service.name);
      throw notStarted(failure, Boolean(earlier));
    }
    await this.systemctl("enable", unit);
    return [
      `Its settings: ${settings}`,
      `Its state:    ${["systemctl", ...this.scope.flags].join(" ")} status ${unit}`,
      ...(this.kind === "user" && !service.atBoot
        ? ["It runs while you are logged in, or always with --at-boot."]
        : []),
    ];
  }

  async uninstall(name: string): Promise<boolean> {
    const { unit, dropIn, settings, environment } = this.filesOf(name);
    if (!existsSync(dropIn)) return false;
    await this.systemctl("disable", "--now", unit);
    await this.systemctl("reset-failed", unit).catch(() => {});
    for (const file of [dropIn, settings, environment]) await rm(file, { force: true });
    // The folder stays if it holds the user's own drop-ins.
    await rmdir(dirname(dropIn)).catch(() => {});
    const others = (await readdir(this.scope.settings).catch(() => [])).some((file) => file.endsWith(".conf"));
    if (!others) await rm(join(this.scope.units, TEMPLATE), { force: true });
    await this.systemctl("daemon-reload");
    return true;
  }

  private filesOf(name: string): Record<"unit" | "dropIn" | "settings" | "environment", string> {
    const unit = TEMPLATE.replace("@", `@${name}`);
    return {
      unit,
      dropIn: join(this.scope.units, `${unit}.d`, DROP_IN),
      settings: join(this.scope.settings, `${name}.conf`),
      environment: join(this.scope.settings, `${name}.environment`),
    };
  }

  /** The folders that the system unit would keep read-only. */
  private writableFolders({ name, root, stateDir }: ServiceDefinition): string[] {
    if (this.kind === "user") return [];
    const given = stateDir === undefined ? [root] : [root, stateDir];
    if (given.some((folder) => isWithin(folder, "/usr") || isWithin(folder, SYSTEM_HOME))) {
      throw new SetupError("A system service cannot work in a folder that holds the system: name one of its own.");
    }
    return given.filter((folder) => folder !== this.defaultRoot(name));
  }

  /** Gives the reason for a failure: if possible, the agent's own. */
  private async startWith(
    name: string,
    [dropIn = "", settings = "", environment = ""]: string[],
  ): Promise<string | undefined> {
    const files = this.filesOf(name);
    await writePrivateFile(files.settings, settings);
    await writePrivateFile(files.environment, environment);
    await mkdir(dirname(files.dropIn), { recursive: true });
    await writeFile(files.dropIn, dropIn);
    await this.systemctl("daemon-reload");
    const since = `--since=@${Math.floor(Date.now() / 1000)}`;
    try {
      await this.systemctl("restart", files.unit);
      return undefined;
    } catch {
      const query = [...this.scope.flags, `--unit=${files.unit}`];
      const lines = await runManager("journalctl", [...query, since, "--output=cat"], "").catch(() => "");
      return reasonIn(lines) ?? `See "journalctl ${query.join(" ")}", or try "koksmat auto run" with the same options.`;
    }
  }

  private systemctl(...args: string[]): Promise<string> {
    return runManager("systemctl", [...this.scope.flags, ...args], this.scope.unreachable);
  }
}
