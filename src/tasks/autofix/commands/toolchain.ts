import { basename, delimiter, dirname } from "node:path";
import type { ActionContext } from "../../../runner/action.ts";
import { isWithin } from "../../../system/files/paths.ts";
import { locate } from "../../runcode/runtimes/locate.ts";
import { scriptEnvironment, searchPath } from "../../runcode/sandbox/environment.ts";
import type { Launch } from "../../runcode/sandbox/sandbox.ts";
import { isVirtualEnvironment } from "../project.ts";
import type { Mender } from "../repair.ts";

/** A project's tools start these. */
const TOOLCHAINS = ["node", "python3", "java", "go"];

/** How a model's command starts, with `temp` as its home, and the installations that it needs to read. */
export async function prepareLaunch(
  mender: Mender,
  { top, temp }: { top: string; temp: string },
  context: ActionContext,
): Promise<{ launch: Launch; installed: string[] }> {
  const [name = "", ...args] = mender.command;
  const cwd = context.workspace.confine(mender.workingDir);
  const program = context.commands.resolve({ command: name, cwd });
  const prefix = dirname(dirname(program));
  // A program's installation comes into view, so the model must be able neither to pick that folder nor to name it in a patch.
  const isOwners = isWithin(top, program)
    ? prefix.length > top.length && isVirtualEnvironment(prefix)
    : searchPath().includes(dirname(program)) || (context.commands.options.allowed ?? []).length > 0;
  const isBare = name === basename(name);
  const own = isBare ? [name] : isOwners ? [program] : [];
  const tools = await Promise.all(
    [...own, ...TOOLCHAINS].map((it) =>
      locate({ programs: [it], needsJava: /^(java|mvn|gradle)/.test(basename(it)) }, context),
    ),
  );
  const plain = scriptEnvironment(temp, false);
  const variables = Object.fromEntries(tools.toReversed().flatMap((it) => Object.entries(it?.env ?? {})));
  // A version manager's shim does not work without the home folder, so what it stands for comes first.
  const command = isBare && basename(dirname(program)) === "shims" ? (tools[0]?.program ?? program) : program;
  const known = plain.PATH?.split(delimiter) ?? [];
  const folders = tools.flatMap((it) => (it && !known.includes(dirname(it.program)) ? dirname(it.program) : []));
  const env = { ...plain, ...variables, PATH: [...folders, ...known].join(delimiter) };
  return { launch: { command, args, cwd, env }, installed: tools.flatMap((it) => it?.installed ?? []) };
}
