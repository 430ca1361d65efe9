import { isWithin } from "../../../system/files/paths.ts";
import type { CommandRequest } from "../../../system/process/spawn.ts";
import type { Effects } from "../effects.ts";
import { whenUndisturbed } from "./neighbours.ts";
import { setAsideUnlessPlain } from "./new-repository.ts";
import { withPlaceholders } from "./placeholders.ts";
import type { Launch, Sandbox } from "./sandbox.ts";
import { compareFolder, type FolderSnapshot, snapshotFolder } from "./snapshot.ts";
import { checkWorkingFolder, type Needs, planWalls, privateHomePaths, type Walls } from "./walls.ts";

type PreparedCommand = Omit<CommandRequest, "signal" | "onOutput">;
/** `secretFiles` are the real paths of those in the working folder. */
type Execute<T> = (command: PreparedCommand, secretFiles: string[]) => Promise<T>;

interface ConfinedRun extends Needs {
  /** Its `cwd` is the working folder, as a real path. */
  launch: Launch;
  /** Without one, nothing is walled in. */
  sandbox: Sandbox | undefined;
  signal: AbortSignal;
  /** Is told what the run did, with paths from the working folder. */
  effects?: Effects;
}

async function planRun(run: ConfinedRun): Promise<{ snapshot: FolderSnapshot; walls: Walls }> {
  const { launch, protectedPaths } = run;
  const snapshot = await snapshotFolder(launch.cwd, [...protectedPaths, ...privateHomePaths(launch.cwd)]);
  return { snapshot, walls: await planWalls(snapshot, run) };
}

/** Runs a program in its working folder, and reports what it did to the files there, however it ended. */
export async function runConfined<T>(run: ConfinedRun, execute: Execute<T>): Promise<T> {
  const { launch, sandbox, files, network, signal } = run;
  const start = (command: PreparedCommand, snapshot: FolderSnapshot): Promise<T> => {
    signal.throwIfAborted();
    return execute({ ...command, cwd: launch.cwd, cleanEnv: true, trusted: true, mergeOutput: true }, [
      ...snapshot.secretFiles,
    ]);
  };
  const compare = (snapshot: FolderSnapshot): Promise<string[]> =>
    compareFolder(snapshot, (path, change) => run.effects?.record(path, change));
  checkWorkingFolder(launch.cwd);

  if (!sandbox) {
    const snapshot = await snapshotFolder(launch.cwd, run.protectedPaths);
    return start(launch, snapshot).finally(() => compare(snapshot));
  }
  return whenUndisturbed(
    () => planRun(run),
    async ({ snapshot, walls }) => {
      const guarded = walls.rules.map(([path]) => path).filter((path) => isWithin(launch.cwd, path));
      const result = await withPlaceholders(guarded, () =>
        start(sandbox.wrap(launch, { ...walls, ...files, network }), snapshot),
      );
      const repositories = await compare(snapshot);
      const warnings = repositories.flatMap((repository) => setAsideUnlessPlain(repository, launch.cwd) ?? []);
      run.effects?.warnings.push(...warnings);
      return result;
    },
    signal,
  );
}
