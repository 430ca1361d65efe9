import { ActionError } from "../../../protocol/errors.ts";
import { KiB } from "../../../protocol/limits.ts";
import { realPathOf } from "../../../system/files/paths.ts";
import { fenced } from "../../markdown.ts";
import { type FoundSandbox, findSandbox } from "../../runcode/sandbox/find.ts";
import { runConfined } from "../../runcode/sandbox/run-confined.ts";
import { withRunFolder } from "../../runcode/sandbox/run-folder.ts";
import type { Sandbox } from "../../runcode/sandbox/sandbox.ts";
import type { TaskSettings } from "../../settings.ts";
import { excerptOf } from "../../transcript/excerpt.ts";
import type { Change } from "../change.ts";
import type { Ended } from "../checks.ts";
import type { Author } from "../guards/rules.ts";
import { cleanLog } from "../log/condense.ts";
import { withoutHiddenText } from "../log/hidden-text.ts";
import type { Answer, Mender, Repair, Scene } from "../repair.ts";
import { PatchError } from "../source-file.ts";
import { judge, menderOf, runMender, topOf } from "./mender.ts";
import { ProjectCopy } from "./project-copy.ts";
import { prepareLaunch } from "./toolchain.ts";

const WRITES_LOCK_FILE =
  /^(npm (i|install|dedupe|prune)|(pnpm|yarn|bun) install|go mod|cargo (generate-lockfile|update)|(uv|poetry|bundle) lock)( |$)/;
const ENTER_FOLDER = 'cd "$0" && exec "$@"';

interface Ran extends Ended {
  changes: Change[];
  /** Has the changes reviewed, and leaves them in the files if they are accepted. */
  offer(): Promise<Answer>;
}

/** Runs the commands that a model proposes, in RunCode's sandbox, on a copy of the project and with no network. */
export class ModelCommands {
  #found: Promise<FoundSandbox> | undefined;

  constructor(
    private readonly repair: Repair,
    private readonly settings: Pick<TaskSettings, "noSandbox">,
  ) {}

  #sandbox(): Promise<FoundSandbox> {
    this.#found ??= findSandbox(this.repair.context);
    return this.#found;
  }

  /** As for RunCode: without a sandbox it takes a reviewer, or the word of the machine's owner. */
  async areOffered(): Promise<boolean> {
    return (
      !this.repair.input.autoFix || this.settings.noSandbox === true || (await this.#sandbox()).sandbox !== undefined
    );
  }

  /** Throws a `PatchError` unless the line may run. */
  async check(line: string, folder: string): Promise<Mender> {
    const found = await this.#sandbox();
    if (!found.sandbox && !(await this.areOffered()))
      throw new PatchError(`No command can run unattended without a sandbox (${found.reason}): send edits instead.`);
    try {
      return menderOf(line, folder, this.repair.context);
    } catch (error) {
      throw error instanceof ActionError ? new PatchError(`${line} cannot run. ${error.message}`) : error;
    }
  }

  /** Has it reviewed, runs it, and has its patch reviewed. Only that patch outlasts it. */
  async run(scene: Scene, mender: Mender, mustChange: boolean): Promise<Answer> {
    const { repair } = this;
    const found = await this.#sandbox();
    const warning = found.sandbox
      ? undefined
      : `There is no sandbox (${found.reason}), so this command can reach all files of its user, and the network.`;
    if (!(await repair.approved({ command: mender.line, workingDir: mender.workingDir, warning }))) return "revise";
    const author = WRITES_LOCK_FILE.test(mender.command.join(" ")) ? "package manager" : "command";
    const { changes, ending, run, offer } = await (found.sandbox
      ? this.#inCopy(scene, mender, author, found.sandbox)
      : this.#inPlace(scene, mender, author));
    if (changes.length > 0) return offer();
    if (!mustChange) return "applied";
    const log = cleanLog(`$ ${mender.line}\n${run.output}`, repair.context.workspace.root);
    const output = ending && fenced(excerptOf(withoutHiddenText(log, scene.project, scene.folder).join("\n"), 2 * KiB));
    throw new PatchError(`${mender.line} ${ending ? `${ending}, and ` : ""}changes no source file.`, undefined, output);
  }

  async #inCopy(scene: Scene, mender: Mender, author: Author, sandbox: Sandbox): Promise<Ran> {
    const { repair } = this;
    const { context } = repair;
    const { workspace, signal } = context;
    const { project } = scene;
    const top = topOf(project, mender);
    const { ended, changes, outdated } = await withRunFolder(workspace.stateDir, async (files) => {
      const { launch, installed } = await prepareLaunch(mender, { top, temp: files.temp }, context);
      const copy = await ProjectCopy.make(project, top, files.input, sandbox.canMount);
      // The whole copy is writable, whichever folder the command starts in.
      const args = ["-c", ENTER_FOLDER, copy.placeOf(launch.cwd), copy.placeOf(launch.command), ...launch.args];
      const confined = {
        launch: { command: "/bin/sh", args, cwd: copy.folder, env: launch.env },
        original: { path: top, isCovered: sandbox.canMount },
        installed: [...copy.packages, ...installed.filter((path) => copy.mayShow(realPathOf(path)))],
        protectedPaths: [...workspace.protectedPaths, ...(await copy.privatePaths())],
      };
      const ended = await runConfined({ ...confined, files, network: false, sandbox, signal }, (request) =>
        repair.checks.run(mender, { ...request, caption: `$ ${mender.line}` }),
      );
      return { ended, ...(await copy.compare()) };
    }).catch(this.#asRefusal);
    if (outdated.length > 0) return { ...ended, changes, offer: () => repair.stale(outdated) };
    await judge(repair, scene, mender, author, { ...ended, changes });
    const offer = async (): Promise<Answer> => {
      const answer = await repair.offer(changes, mender.line);
      if (answer === "applied") await repair.ledger.credit(mender.line);
      return answer;
    };
    return { ...ended, changes, offer };
  }

  /** With no sandbox, nothing would hold it to a copy. */
  async #inPlace(scene: Scene, mender: Mender, author: Author): Promise<Ran> {
    const { repair } = this;
    const { context } = repair;
    const step = repair.ledger.step;
    const made = await runMender(repair, scene, mender, author, () =>
      withRunFolder(context.workspace.stateDir, async ({ temp }) => {
        const { launch } = await prepareLaunch(mender, { top: topOf(scene.project, mender), temp }, context);
        return repair.checks.run(mender, { ...launch, cleanEnv: true, trusted: true, caption: `$ ${mender.line}` });
      }).catch(this.#asRefusal),
    );
    // An ignored file, such as an installed package, could make the commands pass with nothing to show for it.
    await repair.takeBack(step, made.changes.length > 0 ? "the rest" : undefined);
    return { ...made, offer: () => repair.offerSince(step) };
  }

  /** The model can still send edits. */
  readonly #asRefusal = (error: unknown): never => {
    throw error instanceof ActionError && !this.repair.context.signal.aborted ? new PatchError(error.message) : error;
  };
}
