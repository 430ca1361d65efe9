import type { AutoFixInput } from "../../../protocol/actions/auto-fix.ts";
import { commandLine } from "../../../protocol/command-line.ts";
import { ActionError, messageOf } from "../../../protocol/errors.ts";
import { wordsOrShell } from "../../../protocol/shell-words.ts";
import type { ActionContext } from "../../../runner/action.ts";
import { homeSettingsUnder } from "../../home.ts";
import { listOf } from "../../list-of.ts";
import { type Change, diffOf } from "../change.ts";
import { checkCommands, type Ended } from "../checks.ts";
import { type Author, refuseForbidden } from "../guards/rules.ts";
import type { Project } from "../project.ts";
import type { Mender, Repair, Scene } from "../repair.ts";
import type { Effect } from "../rollback/checkpoint.ts";
import type { Reach } from "../rollback/survey.ts";
import { PatchError } from "../source-file.ts";

/** A line runs in a shell only if it needs one, so that `--allow-command` can judge the program itself. */
function wordsOf(line: string): string[] {
  try {
    return wordsOrShell(line, process.platform === "win32");
  } catch (error) {
    throw new ActionError("invalid_request", messageOf(error));
  }
}

export function menderOf(written: AutoFixInput["fixers"][number], workingDir: string, context: ActionContext): Mender {
  const given =
    typeof written === "string"
      ? { command: wordsOf(written), workingDir }
      : Array.isArray(written)
        ? { command: written, workingDir }
        : written;
  const [checked = given] = checkCommands([given], context);
  return { ...checked, line: typeof written === "string" ? written.trim() : commandLine(checked.command) };
}

/** Throws unless every fixer's folder and program is there and allowed. */
export function checkFixers({ fixers }: AutoFixInput, workingDir: string, context: ActionContext): Mender[] {
  return fixers.map((fixer, at) => {
    try {
      return menderOf(fixer, workingDir, context);
    } catch (error) {
      if (!(error instanceof ActionError)) throw error;
      throw new ActionError(error.code, `Fixer ${at + 1} cannot run. ${error.message}`, error.field);
    }
  });
}

export interface Mended extends Ended, Partial<Effect> {
  changes: Change[];
}

/** The folder in which a command's changes are looked for. */
export function topOf(project: Project, { workingDir }: Mender): string {
  return project.topOf(project.workspace.confine(workingDir));
}

/** Tells what a command did, and throws a `PatchError` unless that may stay. */
export async function judge(repair: Repair, scene: Scene, mender: Mender, author: Author, made: Mended): Promise<void> {
  const { changes, hasChanged, ending, wasStopped } = made;
  if (changes.length > 0) repair.task.transcript.block(`Patch by ${mender.line}`, diffOf(changes), "diff");
  if (wasStopped) throw new PatchError(`It ${ending}.`);
  refuseForbidden(changes, scene, scene.rules, author);
  const what = listOf(changes.map(({ path }) => path)) || (hasChanged ? "none of the project's own files" : "no file");
  await repair.task.log(`It ${ending ? `${ending}, and ` : ""}changed ${what}.`);
}

/** Runs a command in the project, as a step of the ledger. If it throws a `PatchError`, the step has to be taken back. */
export function runMender(
  repair: Repair,
  scene: Scene,
  mender: Mender,
  author: Author,
  execute: () => Promise<Ended>,
): Promise<Mended> {
  const { project } = scene;
  const { workspace } = project;
  const reach: Reach = {
    top: topOf(project, mender),
    ignores: (absolute, isFolder) => project.ignores(absolute, isFolder),
    homeSettings: homeSettingsUnder(workspace.root, [workspace.confine(mender.workingDir)]),
  };
  return repair.ledger.command(mender.line, reach, execute, async (made) => {
    if (author !== "fixer" && made.beyondRepair.length > 0)
      throw new PatchError(`It changes ${listOf(made.beyondRepair)}, which a patch cannot hold.`);
    await judge(repair, scene, mender, author, made);
  });
}

/** A fixer is the sender's own command, and runs as the others do. */
export function runFixer(repair: Repair, scene: Scene, fixer: Mender): Promise<Mended> {
  const [command = "", ...args] = fixer.command;
  return runMender(repair, scene, fixer, "fixer", () =>
    repair.checks.run(fixer, { command, args, cwd: fixer.workingDir }),
  );
}
