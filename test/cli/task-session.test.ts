import { readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { describe, expect, test } from "vitest";
import { BROKEN, brokenProject, HANGING, MENDED, patchReply } from "../support/broken-project.ts";
import { KOKSMAT, missing } from "../support/sandbox.ts";
import { scriptedModel } from "../support/scripted-model.ts";
import { startStudio } from "../support/studio.ts";

async function setUp(...replies: string[]) {
  const [model, studio] = await Promise.all([scriptedModel(...replies), startStudio()]);
  const agent = await studio.startAgent("build-1", { args: model.args });
  return { model, ...studio.user, ...brokenProject(agent.root) };
}

test("a run's record says that it waits for a retry, or for its model until that answers", async () => {
  let answer = (_: string) => {};
  const reply = new Promise<string>((resolve) => (answer = resolve));
  const busy = { status: 429, body: "", headers: { "retry-after": "500" } };
  const [model, studio] = await Promise.all([scriptedModel(busy, () => reply), startStudio()]);
  await studio.startAgent("a", { args: model.args });
  const waitOf = async (id: string) => (await studio.record("a", id)).waiting_for_model;
  const wait = { model: "scripted", since: expect.any(Number) };
  await studio.submit("a", { action: "RunCode", id: "refused", goal: "Add", codeRuntime: "Node" });
  await expect.poll(() => waitOf("refused")).toEqual({ ...wait, status: 429, retry_at: expect.any(Number) });
  await studio.submit("a", { action: "RunCode", id: "slow", goal: "Add", codeRuntime: "Node" });
  await expect.poll(() => waitOf("slow")).toEqual(wait);
  answer("```js\n1\n```");
  await expect.poll(async () => (await studio.record("a", "slow")).state).toBe("review");
  expect(await waitOf("slow")).toBeUndefined();
  for (const target of ["refused", "slow"]) await studio.submit("a", { action: "cancel", target });
});

describe.skipIf(process.platform !== "linux" || missing("script"))("fix --session", () => {
  test("it is reviewed here, runs there with that machine's model, and brings its report back", async () => {
    const { cwd, env, source, model } = await setUp(patchReply(MENDED));
    const line = `"${process.execPath}" "${KOKSMAT}" fix --session build-1 --report r.md -- node add.test.js`;
    const options = {
      cwd,
      env: { ...env, KOKSMAT_MODEL: "ollama/mine" },
      extendEnv: false,
      reject: false,
      timeout: 50_000,
    };
    const child = execa("script", ["-qec", line, "/dev/null"], options);
    child.stdout.on("data", (bytes) => `${bytes}`.endsWith("(x): ") && child.stdin.write("c\n"));
    expect(await child).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("Fixed") });
    expect([source(), model.requests[0]!.body.model]).toEqual([MENDED, "scripted"]);
    expect(readFileSync(join(cwd, "r.md"), "utf8")).toContain("**Review:** continue");
  });

  test("a typed --model travels, and Ctrl-C waits for the agent's rollback", async () => {
    const { koksmat, command, source, model } = await setUp(patchReply(HANGING));
    const child = koksmat(["fix", "--session", "build-1", "--yes", "--json", "--model", "larger", "--", ...command]);
    child.stderr.on("data", (bytes: Buffer) => /^hanging$/m.test(`${bytes}`) && child.kill("SIGINT"));
    const { exitCode, stdout } = await child;
    expect([exitCode, JSON.parse(stdout).code, source()]).toEqual([130, "cancelled", BROKEN]);
    expect(model.requests[0]!.body.model).toBe("larger");
  });
});

test("an agent without a model is named as the place for --model", async () => {
  const studio = await startStudio();
  await studio.startAgent("a");
  const { exitCode, stderr } = await studio.user.koksmat(["code", "--session", "a", "--yes", "count the files"]);
  expect([exitCode, stderr]).toEqual([1, expect.stringContaining("a has no model: start its agent with --model")]);
});
