import type { CommandRequest } from "../../../system/process/spawn.ts";
import type { Walls } from "./walls.ts";

export interface Launch {
  command: string;
  args: readonly string[];
  cwd: string;
  env: Readonly<Record<string, string>>;
}

export interface Confinement extends Walls {
  network: boolean;
  /** The private temporary folder. */
  temp: string;
  /** A file that the sandbox may write its own settings to. */
  settingsFile: string;
}

/** One way to confine a script on this system. */
export interface Sandbox {
  readonly name: string;
  /** Whether it can show one folder in another's place. */
  readonly canMount: boolean;
  /** A command that succeeds only where this way works. */
  readonly probe: Pick<CommandRequest, "command" | "args">;
  /** The command that runs `launch` behind the walls. */
  wrap(launch: Launch, confinement: Confinement): Pick<CommandRequest, "command" | "args" | "env">;
}
