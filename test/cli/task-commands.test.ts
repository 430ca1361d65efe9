import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { describe, expect, test } from "vitest";
import { BROKEN, brokenProject, HANGING, MENDED, patchReply } from "../support/broken-project.ts";
import { KOKSMAT, missing, newUser } from "../support/sandbox.ts";
import { scriptedModel } from "../support/scripted-model.ts";

async function setUp(...replies: string[]) {
  const model = await scriptedModel(...replies);
  const user = newUser({ KOKSMAT_MODEL: "scripted", KOKSMAT_MODEL_URL: model.url });
  return { model, ...user, ...brokenProject(user.cwd) };
}

test("--json prints the final reply alone, and --report writes the transcript", async () => {
  const { koksmat, command, source, cwd } = await setUp(
    patchReply('exports.add = (a, b) => console.log("noise") ?? a + b;\n'),
  );
  const { exitCode, stdout, stderr } = await koksmat(["fix", "--yes", "--json", "--report", "r.PDF", "--", ...command]);
  expect([exitCode, JSON.parse(stdout)]).toMatchObject([0, { type: "done", result: { outcome: "fixed" } }]);
  expect(stderr).toContain("noise");
  expect(source()).toContain("a + b");
  expect(readFileSync(join(cwd, "r.PDF"), "latin1")).toMatch(/^%PDF.*%%EOF\n$/s);
});

test("--file takes a task as Windows saves it, and a failure exits 1 with its report", async () => {
  const { koksmat, command, cwd, model } = await setUp("No idea.");
  const task = { commands: [{ command }], task_description: "Mind the sign", maxAttempts: 3 };
  writeFileSync(join(cwd, "task.json"), `\ufeff${JSON.stringify(task, null, 2).replaceAll("\n", "\r\n")}`);
  const { exitCode, stdout } = await koksmat([
    "fix",
    "-y",
    "--file",
    "task.json",
    "--max-attempts",
    "1",
    "--report",
    "r.html",
  ]);
  expect(exitCode).toBe(1);
  expect(stdout).toContain("say more in task_description");
  expect(model.prompts).toEqual([expect.stringContaining("Mind the sign")]);
  expect(readFileSync(join(cwd, "r.html"), "utf8")).toContain("not_fixed");
});

test("--command-timeout makes a hang the failure, and the summary shows the command as it is typed", async () => {
  const { koksmat } = await setUp("No idea.");
  const settings = ["--yes", "--max-attempts", "1", "--command-timeout", "1s"];
  const { stdout } = await koksmat(["fix", ...settings, "--", "node", "-e", "setInterval(() => [], 99)"]);
  expect(stdout).toContain("node -e 'setInterval(() => [], 99)' still hangs");
});

test("code passes symbols, and gives the value", async () => {
  const { koksmat } = await setUp("```js\n[days * 2, version]\n```");
  const settings = ["--yes", "--json", "--no-sandbox", "--code-runtime", "node"];
  const { stdout } = await koksmat([
    "code",
    ...settings,
    "--symbol",
    "days=7",
    "--symbol",
    "version=1.10",
    "Double",
    "it",
  ]);
  expect(JSON.parse(stdout).result.value).toEqual([14, "1.10"]);
});

test.each([
  [["fix", "--yes", "--", "node"], { KOKSMAT_MODEL: "", KOKSMAT_MODEL_URL: "" }, "No model is configured"],
  [["fix", "--", "node"], { KOKSMAT_YES: "true" }, "pass --yes"],
  [["code", "a goal"], {}, "pass --yes"],
  [["fix", "--yes", "npm", "test"], {}, 'put "--" before'],
  [["code", "--yes"], {}, "Give a goal"],
  [["code", "--yes", "--report", "r.docx", "a"], {}, ".md, .html or .pdf"],
  [["code", "--yes", "--report", "none/r.md", "a"], {}, "create it"],
  [["code", "--yes", "--file", "add.js"], {}, "not valid JSON"],
])("%j is a set-up error", async (args, env, text) => {
  const { koksmat, model } = await setUp();
  const { exitCode, stdout, stderr } = await koksmat(args, { env });
  expect([exitCode, stdout, model.prompts]).toEqual([2, "", []]);
  expect(stderr.trimEnd().split("\n")).toEqual([expect.stringContaining(text)]);
});

test.skipIf(process.platform === "win32")("Ctrl-C waits for the rollback", async () => {
  const { koksmat, command, source } = await setUp(patchReply(HANGING));
  const child = koksmat(["fix", "--yes", "--", ...command]);
  child.stdout.on("data", (bytes: Buffer) => `${bytes}` === "hanging\n" && child.kill("SIGINT"));
  expect((await child).exitCode).toBe(130);
  expect(source()).toBe(BROKEN);
});

describe.skipIf(process.platform !== "linux" || missing("script"))("on a terminal", () => {
  test("a review shows hidden characters, and takes feedback and then a decision", async () => {
    const { cwd, env, source, model } = await setUp(
      patchReply("exports.add = () => 3; // \u001b[2K\n"),
      patchReply(MENDED),
    );
    const line = `"${process.execPath}" "${KOKSMAT}" fix -- node add.test.js`;
    const child = execa("script", ["-qec", line, "/dev/null"], {
      cwd,
      env,
      extendEnv: false,
      reject: false,
      timeout: 50_000,
    });
    const answers = ["", "r", "No constants", "c"];
    child.stdout.on(
      "data",
      (bytes) => /(\(x\):|change\?) $/.test(`${bytes}`) && child.stdin.write(`${answers.shift()}\n`),
    );
    const { exitCode, stdout } = await child;
    expect([exitCode, answers, source()]).toEqual([0, [], MENDED]);
    expect(stdout).toContain("// \\u001b[2K");
    expect(model.prompts[1]).toContain("No constants");
  });

  test("the reason for a failure is given once, with the flag that helps", async () => {
    const { cwd, env } = await setUp("No idea.");
    const line = `"${process.execPath}" "${KOKSMAT}" fix --yes --max-attempts 1 -- node add.test.js`;
    const { stdout } = await execa("script", ["-qec", line, "/dev/null"], {
      cwd,
      env,
      extendEnv: false,
      reject: false,
    });
    expect(stdout).toContain("Not fixed.");
    expect(stdout.match(/say more in [\w-]+/g)).toEqual(["say more in --description"]);
  });

  test("the summary does not repeat the review", async () => {
    const { cwd, env } = await setUp('```js\nconsole.log("hello"); 42\n```');
    const line = `"${process.execPath}" "${KOKSMAT}" code --code-runtime node Greet`;
    const child = execa("script", ["-qec", line, "/dev/null"], { cwd, env, extendEnv: false, timeout: 50_000 });
    child.stdout.on("data", (bytes) => /\(x\): $/.test(`${bytes}`) && child.stdin.write("c\n"));
    const [, summary] = (await child).stdout.split("Accept this result?");
    expect(summary).toContain("No file was changed.");
    expect(summary).not.toMatch(/hello|42/);
  });
});
