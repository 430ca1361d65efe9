import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createClient, upload } from "../../../src/client/index.ts";
import { writeTree } from "../../support/action-context.ts";
import { newUser } from "../../support/sandbox.ts";
import { startStudio } from "../../support/studio.ts";
import { treeOf } from "../../support/tree.ts";

function filesHolding(folder: string, text: string) {
  const files = readdirSync(folder, { recursive: true }).map((name) => join(folder, `${name}`));
  return files.filter((file) => statSync(file).isFile() && readFileSync(file).includes(text));
}

test("a copy's bytes are in neither the studio's store nor the journal, though its path is", async () => {
  const studio = await startStudio();
  const user = newUser();
  const stateDir = join(user.base, "state");
  await studio.startAgent("a", { user, args: ["--state-dir", stateDir] });
  const content = randomBytes(12).toString("hex");
  writeTree(studio.user.cwd, { "d/small": content, "d/large": content.repeat(10_000) });
  for (const words of ["d a:the-target", "a:the-target back"])
    expect(await studio.user.koksmat(["cp", ...words.split(" ")])).toMatchObject({ exitCode: 0 });
  expect(treeOf(join(studio.user.cwd, "back"))).toEqual(treeOf(join(studio.user.cwd, "d")));
  for (const folder of [studio.dataDir, stateDir]) {
    expect(filesHolding(folder, "the-target")).not.toEqual([]);
    expect(filesHolding(folder, content)).toEqual([]);
  }
});

test("a copy to several machines does not wait for the first", async () => {
  const studio = await startStudio();
  const [first, second] = [await studio.startAgent("a"), await studio.startAgent("b")];
  writeTree(studio.user.cwd, { f: randomBytes(2_000_000) });
  first.child.kill("SIGSTOP");
  onTestFinished(() => void first.child.kill("SIGCONT"));
  const copy = studio.user.koksmat(["cp", "f", "a,b:"]);
  await expect.poll(() => existsSync(join(second.root, "f"))).toBe(true);
  first.child.kill("SIGCONT");
  expect([(await copy).exitCode, statSync(join(first.root, "f")).size]).toEqual([0, 2_000_000]);
});

test("--delete refuses a source that is missing or empty, on either side", async () => {
  const studio = await startStudio();
  const { root } = await studio.startAgent("a");
  const sides = [studio.user.cwd, root];
  for (const side of sides) writeTree(side, { "target/kept": "1", "hollow/only.log": "" });
  for (const [words, reason] of [
    ["gone/. a:target", "does not exist"],
    ["a:gone/. target", "does not exist"],
    ["a:gone/. a:target", "does not exist"],
    ["hollow/. a:target", "is empty"],
    ["a:hollow/. target", "is empty"],
  ] as const) {
    const copied = await studio.user.koksmat(["cp", "--sync", "--delete", "--exclude", "*.log", ...words.split(" ")]);
    expect(copied, words).toMatchObject({ failed: true, stderr: expect.stringContaining(reason) });
  }
  expect(sides.map((side) => treeOf(join(side, "target")))).toEqual([{ kept: "1" }, { kept: "1" }]);
});

test.skipIf(process.platform !== "linux")(
  "100,000 files arrive, in as little memory as 20,000",
  { timeout: 180_000 },
  async () => {
    const studio = await startStudio();
    const samples = join(studio.user.base, "held");
    const probe = new URL("held-memory.mjs", import.meta.url);
    const agent = await studio.startAgent("a", {
      env: { NODE_OPTIONS: `--import ${probe}`, HELD_MEMORY_FILE: samples },
    });
    const client = createClient({ url: studio.url, token: studio.operatorToken });
    const empty = new Blob();
    async function peakMiBAfter(files: number) {
      const tree = new Map(Array.from({ length: files }, (_, n) => [`${n % 100}/${n}`, empty]));
      expect(await upload({ client, session: "a" }, `${files}`, tree)).toMatchObject({ files });
      return {
        resident: Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${agent.child.pid}/status`, "utf8"))![1]) / 1024,
        held: Math.max(...readFileSync(samples, "utf8").split("\n").map(Number)) / 2 ** 20,
      };
    }
    const [few, many] = [await peakMiBAfter(20_000), await peakMiBAfter(100_000)];
    expect(readdirSync(join(agent.root, "100000"), { recursive: true })).toHaveLength(100_100);
    expect(many.held - few.held).toBeLessThan(4);
    expect(many.resident - few.resident).toBeLessThan(20);
  },
);
