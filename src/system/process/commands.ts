import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { basename, resolve } from "node:path";
import { ActionError, messageOf, systemCodeOf } from "../../protocol/errors.ts";
import { isFolder } from "../files/paths.ts";
import { isSecretVariable } from "../secrets/variables.ts";
import { AllowedPrograms, findProgram } from "./programs.ts";
import { type CommandRequest, type CommandResult, type Launch, LaunchError, launch } from "./spawn.ts";
import { BOOT, startOf } from "./table.ts";
import { type Leader, MARK_VARIABLE } from "./tree.ts";
import { windowsShellFor } from "./windows-programs.ts";

export interface CommandsOptions {
  root: string;
  /** The programs of `--allow-command`; everything when empty. */
  allowed?: readonly string[];
  /** The agent's own model key, which no command inherits under any provider's name for it. */
  modelKey?: string;
  /** Ends running commands when this process ends, in whatever way. For a program with no journal to find them by. */
  watchdog?: boolean;
}

/** How one action's processes can be found again after a crash. */
export interface Tracking {
  mark: string;
  onStart(leader: Leader): void;
}

/** Our credentials, the settings that lead to them, and the service manager's line to this process. */
const NOT_INHERITED =
  /^(KOKSMAT_(TOKEN.*|JOIN_TOKEN|CLIENT_.*|ISSUER|SCOPE|AZURE_CLI|ALLOW_MANAGEMENT_TOKEN|MODEL_KEY|SIGN_KEY|NATS.*|CONFIG|START_FILE)|NOTIFY_SOCKET|WATCHDOG_(PID|USEC)|CREDENTIALS_DIRECTORY)$/i;

/** A local server takes any word for a key, such as "ollama", and that may also be the value of USER. */
const MIN_REAL_KEY_LENGTH = 20;

function isInherited(name: string, value: string, modelKey: string | undefined): boolean {
  if (NOT_INHERITED.test(name)) return false;
  if (!modelKey || value.trim() !== modelKey) return true;
  return modelKey.length < MIN_REAL_KEY_LENGTH && !isSecretVariable(name, value);
}

/** Windows' variable names have no letter case, so there `Path` and `PATH` must become one. */
function withVariables(
  base: Record<string, string | undefined>,
  added: Record<string, string | undefined>,
): typeof base {
  if (process.platform !== "win32") return { ...base, ...added };
  return { ...base, ...Object.fromEntries(Object.entries(added).map(([name, value]) => [name.toUpperCase(), value])) };
}

/** The one way to run a command for an action. */
export class Commands {
  constructor(
    readonly options: CommandsOptions,
    private readonly shared = {
      allowed: options.allowed?.length ? new AllowedPrograms(options.allowed, options.root) : undefined,
      env: withVariables(
        {},
        Object.fromEntries(
          Object.entries(process.env).filter(([name, value = ""]) => isInherited(name, value, options.modelKey)),
        ),
      ),
    },
    private readonly tracking?: Tracking,
  ) {}

  /** For one action. With no `tracking` to find its processes after a crash, a watchdog ends them. */
  tracked(tracking: Tracking | undefined): Commands {
    return new Commands({ ...this.options, watchdog: !tracking }, this.shared, tracking);
  }

  /** The full path of the program. Throws `denied` or `spawn_failed`. */
  resolve(request: Pick<CommandRequest, "command" | "cwd" | "env" | "trusted">): string {
    const { command, env = {} } = request;
    const cwd = resolve(this.options.root, request.cwd ?? "");
    const allowed = request.trusted ? undefined : this.shared.allowed;
    if (allowed && Object.keys(env).length > 0) {
      throw new ActionError(
        "denied",
        "This agent runs with --allow-command, which refuses the field env: leave it out.",
        "env",
      );
    }
    const program = allowed?.match(command, cwd) ?? findProgram(command, cwd, withVariables(this.shared.env, env).PATH);
    if (!isFolder(cwd))
      throw new ActionError("spawn_failed", `The working folder ${cwd} does not exist: check cwd.`, "cwd");
    if (program) return program;
    const path = resolve(cwd, command);
    if (basename(command) !== command && process.platform !== "win32" && existsSync(path)) {
      const why = isFolder(path)
        ? "it is a folder"
        : "it is not executable, so run chmod +x on it or name its interpreter";
      throw new ActionError("spawn_failed", `${path} could not be started: ${why}.`);
    }
    const fix = /\s/.test(command)
      ? "commands run with no shell, so give the program alone and its arguments apart"
      : basename(command) === command
        ? "install it, or add its folder to the agent's PATH"
        : `check that it exists from ${cwd}`;
    const inShell = process.platform === "win32" ? windowsShellFor(command) : undefined;
    throw new ActionError("spawn_failed", `The program "${command}" was not found: ${inShell ?? fix}.`);
  }

  /** Where one command runs, what it inherits, and how it is found again. */
  settingOf(
    request: Pick<CommandRequest, "cwd" | "env" | "cleanEnv">,
  ): Pick<Launch, "cwd" | "env" | "mark" | "onStart"> {
    const cwd = resolve(this.options.root, request.cwd ?? "");
    const { tracking } = this;
    const mark = `${tracking?.mark ?? ""}${randomUUID()}`;
    const env = withVariables(request.cleanEnv ? {} : this.shared.env, {
      PWD: cwd,
      ...request.env,
      [MARK_VARIABLE]: mark,
    });
    const onStart = tracking && ((pid: number): void => tracking.onStart({ pid, start: startOf(pid), boot: BOOT }));
    return { cwd, env, mark, onStart };
  }

  /** Throws as `resolve` does; a non-zero exit is a result. */
  async run(request: CommandRequest): Promise<CommandResult> {
    // Where nothing needs checking first, the system's own search is the quicker one.
    const program = this.shared.allowed || process.platform === "win32" ? this.resolve(request) : request.command;
    try {
      return await launch({ ...request, program, ...this.settingOf(request), watchdog: this.options.watchdog });
    } catch (error) {
      if (!(error instanceof LaunchError)) throw error;
      throw new ActionError("spawn_failed", `${this.resolve(request)} could not be started: ${reasonOf(error.cause)}.`);
    }
  }
}

function reasonOf(cause: unknown): string {
  const code = systemCodeOf(cause);
  if (code === "ENOENT") return "the interpreter on its first line is missing, or that line ends in CRLF";
  if (code === "EMFILE")
    return "the agent has too many files open, so end some background processes or raise its limit";
  if (code === "E2BIG") return "its arguments are too long, so pass them on stdin or in a file";
  return messageOf(cause);
}
