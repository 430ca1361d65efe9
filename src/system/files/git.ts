import { homedir } from "node:os";
import { join } from "node:path";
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

  /** The files in `folder` that are tracked although a rule ignores them, named from there. */
  trackedDespiteRules(folder: string): Promise<string[]> {
    return this.list(folder, ["--cached", "--ignored"]);
  }

  protected async list(folder: string, kinds: readonly string[]): Promise<string[]> {
    const args = ["-C", folder, "ls-files", "-z", ...kinds, "--exclude-standard"];
    return (await this.ask(args, MAX_LIST_BYTES)).split("\0").slice(0, -1);
  }

  protected async ask(args: readonly string[], maxBytes = MAX_OUTPUT_BYTES): Promise<string> {
    const chunks: Buffer[] = [];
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
          if (stream !== "stdout" || enough.signal.aborted) return;
          chunks.push(Buffer.from(chunk));
          bytes += chunk.length;
          if (bytes > maxBytes) enough.abort();
        },
      });
      return Buffer.concat(chunks).toString();
    } catch {
      return "";
    } finally {
      clearTimeout(timer);
    }
  }
}
