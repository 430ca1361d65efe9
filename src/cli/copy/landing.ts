import type { CopyTarget, Outline } from "../../protocol/actions/copy.ts";
import { SetupError } from "../../protocol/errors.ts";
import { endsInSlash, meansFolder, nameOf, type Place } from "./places.ts";

type Landing = Pick<CopyTarget, "name" | "folder">;

/**
 * Whether the source goes inside the target or becomes it. `cp -r` goes by whether the target exists. A sync of a folder
 * must do the same on every run, so there the words alone decide.
 */
export function landingOf(sources: readonly Place[], target: Place, { names, holds }: Outline): Landing {
  const source = sources[0] as Place;
  const [name, folder] = [names ? "" : nameOf(source), meansFolder(target, sources)];
  if (!holds || name === "") return { name, folder };
  const targetName = nameOf(target);
  if (endsInSlash(source) && targetName === "") {
    throw new SetupError(
      `${source.path} could mean the folder or what it holds: leave out the last "/" for the folder, or add "." for what it holds.`,
    );
  }
  if (endsInSlash(source) || (targetName === name && !target.isMachineFolder)) return { name: "", folder };
  return { name, folder: folder || targetName === "" };
}
