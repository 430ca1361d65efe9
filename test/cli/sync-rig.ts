import { expect } from "vitest";
import { startStudio } from "../support/studio.ts";
import { treeOf } from "../support/tree.ts";

export async function rig(agentOptions = {}) {
  const studio = await startStudio();
  const agent = await studio.startAgent("a", agentOptions);
  const sync = (words: string) => studio.user.koksmat(["cp", "--sync", ...words.split(" ")]);
  const synced = async (words: string) => {
    const result = await sync(`${words} --json`);
    expect(result, words).toMatchObject({ exitCode: 0, stderr: "" });
    return JSON.parse(result.stdout)[0];
  };
  return { studio, sync, synced, here: studio.user.cwd, there: agent.root };
}

export const filesIn = (folder: string) =>
  Object.entries(treeOf(folder)).flatMap(([path, it]) => (it === "/" ? [] : path));
