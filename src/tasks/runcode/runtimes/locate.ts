import { existsSync, lstatSync, readFileSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import which from "which";
import { isWithin, realPathOf } from "../../../system/files/paths.ts";
import { orUndefined } from "../../../system/or-undefined.ts";
import { realHome } from "../../home.ts";
import { askProgram, type Machine } from "../sandbox/ask-program.ts";
import { searchPath } from "../sandbox/environment.ts";
import type { Runtime } from "./runtime.ts";

/** The parts of an installation that hold programs. Beside them may lie its owner's settings and tokens. */
const PARTS = ["bin", "lib", "lib64", "libexec", "share", "conf", "ssl/cacert.pem", "powershell", "pyvenv.cfg"];

/** A larger one is a program, and no script. */
const MAX_SHIM_BYTES = 4096;

/** A runtime as it is installed on this machine. */
export interface Interpreter {
  runtime: Runtime;
  program: string;
  /** What it needs to read. */
  installed: string[];
  env: Record<string, string>;
}

/** A manager looks for its versions in the home folder unless it is told where they are, as its own shims tell it. */
function managerOf(shim: string, path: string): { command: string | null; env: Record<string, string> } {
  const root = dirname(dirname(shim));
  const text = orUndefined(() => (statSync(shim).size < MAX_SHIM_BYTES ? readFileSync(shim, "utf8") : "")) ?? "";
  const name = /^export ([A-Z]+)_ROOT=/m.exec(text)?.[1]?.toLowerCase() ?? basename(root).replace(/^\./, "");
  const named = /^exec "(\/[^"]+)" exec /m.exec(text)?.[1];
  const found = which.sync(name, { nothrow: true, path: join(root, "bin") + delimiter + path });
  const variable = name === "asdf" || name === "mise" ? `${name}_DATA_DIR` : `${name.replace(/\W/g, "_")}_ROOT`;
  return { command: named && existsSync(named) ? named : found, env: { [variable.toUpperCase()]: root } };
}

/** A version manager's shim needs the home folder, so the manager is asked for the program that it stands for. */
async function findProgram(name: string, machine: Machine): Promise<string | undefined> {
  const path = searchPath().join(delimiter);
  for (const found of which.sync(name, { nothrow: true, all: true, path }) ?? []) {
    if (basename(dirname(found)) !== "shims") return found;
    const { command, env } = managerOf(found, path);
    const answer = command ? await askProgram(machine, { command, args: ["which", basename(found)], env }) : undefined;
    if (answer?.ok && existsSync(answer.text)) return answer.text;
  }
  return undefined;
}

/** Whether the folder holds a person's own things, and not just one installation. */
function isPersonal(folder: string): boolean {
  const [home, real] = [realHome(), realPathOf(folder)];
  return isWithin(real, home) || real === join(home, ".local");
}

function installationOf(program: string): string[] {
  // An npm package needs its own files, and the packages beside it.
  const packages = /^.*?\/node_modules(?=\/)/.exec(program)?.[0];
  if (packages) return [packages];
  const folder = dirname(program);
  if (basename(folder) !== "bin") return [isPersonal(folder) ? program : folder];
  const prefix = dirname(folder);
  if (isPersonal(prefix)) return [program, join(prefix, "lib")];
  // A part that is a link could have been put there by a script, to bring any folder into view.
  const real = realPathOf(prefix);
  return PARTS.map((part) => join(prefix, part)).filter((path) => existsSync(path) && isWithin(real, realPathOf(path)));
}

/** The installations of a program and of each link on the way to it, as from a virtual environment to its Python. */
function installationsOf(program: string): string[] {
  const own = installationOf(program);
  if (!lstatSync(program).isSymbolicLink()) return [...own, ...basePythonOf(program)];
  return [...own, ...installationsOf(resolve(realpathSync.native(dirname(program)), readlinkSync(program)))];
}

/** A virtual environment that was made with copies names its Python in a file. */
function basePythonOf(program: string): string[] {
  const settings = join(dirname(dirname(program)), "pyvenv.cfg");
  const home = existsSync(settings) ? /^home = (.+)$/m.exec(readFileSync(settings, "utf8"))?.[1] : undefined;
  return home ? installationOf(join(home, basename(program))) : [];
}

/** Debian's `groovy` assumes a folder that only some Java packages create, so Java is always named. */
async function findJavaHome(machine: Machine): Promise<string | undefined> {
  const named = process.env.JAVA_HOME;
  if (named && existsSync(join(named, "bin"))) return resolve(named);
  const java = await findProgram("java", machine);
  const home = java && dirname(dirname(realpathSync.native(java)));
  // On macOS /usr/bin/java is a stand-in, and `groovy` asks the system.
  return home === "/usr" ? undefined : home;
}

function variablesFor(program: string, javaHome: string | undefined): Record<string, string> {
  const prefix = dirname(dirname(program));
  return {
    PATH: [dirname(program), ...searchPath()].join(delimiter),
    // The launchers in a conda environment find their programs by it.
    ...(existsSync(join(prefix, "conda-meta")) && { CONDA_PREFIX: prefix }),
    // The loader turns to LD_ORIGIN_PATH only where there is no /proc to tell it where `java` lies.
    ...(javaHome && { JAVA_HOME: javaHome, LD_ORIGIN_PATH: join(javaHome, "bin") }),
  };
}

export async function locate<Tool extends Pick<Runtime, "programs" | "needsJava" | "options">>(
  runtime: Tool,
  machine: Machine,
): Promise<(Omit<Interpreter, "runtime"> & { runtime: Tool }) | undefined> {
  for (const name of runtime.programs) {
    const program = await findProgram(name, machine);
    if (!program) continue;
    const javaHome = runtime.needsJava ? await findJavaHome(machine) : undefined;
    const named = runtime.options?.filter((word) => isAbsolute(word)) ?? [];
    const java = javaHome ? installationOf(join(javaHome, "bin", "java")) : [];
    const installed = [...installationsOf(program), ...named, ...java];
    return { runtime, program, installed, env: variablesFor(program, javaHome) };
  }
  return undefined;
}
