import { homedir } from "node:os";
import { join } from "node:path";
import { ActionError } from "../../protocol/errors.ts";
import { MiB } from "../../protocol/limits.ts";
import type { Commands } from "../process/commands.ts";

const MAX_OUTPUT_BYTES = 4 * MiB;
const MAX_LIST_BYTES = 32 * MiB;
const TIME_LIMIT_MS = 10_000;
/** A repository's own configuration can name programs for git to run. */
const SETTINGS = ["core.fsmonitor=false", "core.quotePath=false", "log.showSignature=false"];
const PLAIN = ["--no-optional-locks", ...SETTINGS.flatMap((setting) => ["-c", setting])];
/** A partial clone would fetch what it lacks, with a program of its choice. Older gits know only the second. */
const NO_FETCH = { GIT_NO_LAZY_FETCH: "1", GIT_ALLOW_PROTOCOL: "none" };

interface Answer {
  output: string;
  errors: string;
  /** It took too long, or said too much. */
  isCut: boolean;
}

function listing(folder: string, kinds: readonly string[]): string[] {
  return ["-C", folder, "ls-files", "-z", ...kinds, "--exclude-standard"];
}

const namesOf = (output: string): string[] => output.split("\0").slice(0, -1);

/** Questions to git. Without git, or outside a repository, the answers are empty. */
export class GitReader {
  constructor(
    private readonly commands: Commands,
    private readonly signal: AbortSignal,
  ) {}

  /** `core.excludesFile` as it is set for `folder`, or its default. A relative one counts from the repository's top. */
  async userIgnoreFile(folder = "."): Promise<string> {
    const configured = (await this.ask(["-C", folder, "config", "--path", "core.excludesFile"])).trim();
    return configured || join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "git", "ignore");
  }

  /** The files in `folder` that are tracked although a rule ignores them, named from there. Throws rather than miss one. */
  async trackedDespiteRules(folder: string): Promise<string[]> {
    const { output, errors, isCut } = await this.run(listing(folder, ["--cached", "--ignored"]), MAX_LIST_BYTES);
    // The name of the setting is the part of git's message that no locale translates.
    if (errors.includes("safe.directory"))
      throw new ActionError(
        "denied",
        `The repository of ${folder} is another user's, so git does not say what it tracks: run as that user, or add it to git's safe.directory.`,
      );
    if (isCut)
      throw new ActionError(
        "io_error",
        `git did not list the tracked files of ${folder} within its limits: try again, or use --exclude in place of --gitignore.`,
      );
    return namesOf(output);
  }

  protected async list(folder: string, kinds: readonly string[]): Promise<string[]> {
    return namesOf(await this.ask(listing(folder, kinds), MAX_LIST_BYTES));
  }

  protected async ask(args: readonly string[], maxBytes = MAX_OUTPUT_BYTES): Promise<string> {
    return (await this.run(args, maxBytes)).output;
  }

  private async run(args: readonly string[], maxBytes: number): Promise<Answer> {
    const chunks: Record<"stdout" | "stderr", Buffer[]> = { stdout: [], stderr: [] };
    const enough = new AbortController();
    const timer = setTimeout(() => enough.abort(), TIME_LIMIT_MS);
    let bytes = 0;
    try {
      await this.commands.run({
        command: "git",
        args: [...PLAIN, ...args],
        env: NO_FETCH,
        trusted: true,
        signal: AbortSignal.any([this.signal, enough.signal]),
        onOutput: (stream, chunk) => {
          if (enough.signal.aborted) return;
          chunks[stream].push(Buffer.from(chunk));
          bytes += chunk.length;
          if (bytes > maxBytes) enough.abort();
        },
      });
      const [output, errors] = [Buffer.concat(chunks.stdout).toString(), Buffer.concat(chunks.stderr).toString()];
      return { output, errors, isCut: enough.signal.aborted };
    } catch {
      return { output: "", errors: "", isCut: enough.signal.aborted };
    } finally {
      clearTimeout(timer);
    }
  }
}
