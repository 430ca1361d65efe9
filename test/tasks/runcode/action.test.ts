import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execaSync } from "execa";
import { afterEach, describe, expect, test, vi } from "vitest";
import { runCodeResultSchema } from "../../../src/protocol/actions/run-code.ts";
import { ActionError } from "../../../src/protocol/errors.ts";
import { MiB } from "../../../src/protocol/limits.ts";
import { block, codeTask, noBubblewrap, runOnce } from "../../support/run-code.ts";
import { missing, newUser, tempDir } from "../../support/sandbox.ts";
import { scriptedModel } from "../../support/scripted-model.ts";

afterEach(() => vi.unstubAllEnvs());

const append = (word: string) => `require("fs").appendFileSync("runs", "${word} "); console.log("${word}"); 1`;
const go = { decision: "continue" } as const;

describe.skipIf(noBubblewrap())("RunCode", () => {
  test("nothing runs before its review, and the result is reviewed too", async () => {
    const runsAtReview: string[] = [];
    const answers = [
      { decision: "revise", feedback: "not one" },
      go,
      { decision: "revise", feedback: "not two" },
      go,
      go,
    ] as const;
    const task = await codeTask(
      ["one", "two", "three"].map((word) => block(append(word), "js")),
      {
        files: { runs: "" },
        decisions: () => answers[runsAtReview.push(readFileSync(join(task.root, "runs"), "utf8")) - 1]!,
      },
    );
    const { error, result, text } = await task.start({ autoFix: null, maxAttempts: 1 });
    expect(error).toBeUndefined();
    expect(runsAtReview).toEqual(["", "", "two ", "two ", "two three "]);
    expect(task.reviews[1]).toEqual({ code: `${append("two")}\n`, runtime: "Node" });
    expect(task.reviews[2]!.ran).toEqual({ ok: true, value: 1, output: "two\n" });
    expect(task.model.prompts[2]).toMatch(/not one.*not two/s);
    expect(runCodeResultSchema.parse(result)).toMatchObject({
      code: `${append("three")}\n`,
      files: { changed: ["runs"] },
    });
    expect(text).toMatch(/## Code.*## Result.*## Output.*## Files/s);
  });

  test.each(["js", ""])(
    "an answer in two fences (js, %j) runs neither, and the model is asked for one",
    async (second) => {
      const parts = `${block(`function note() { ${append("half")} }`, "js")}\nThen:\n${block("note()", second)}`;
      const task = await codeTask([parts, block(append("whole"), "js")]);
      expect((await task.start()).error).toBeUndefined();
      expect(task.model.prompts[1]).toContain("the whole script in one");
      expect(readFileSync(join(task.root, "runs"), "utf8")).toBe("whole ");
    },
  );

  test("a corrected script needs an approval of its own, and a rejected one does not run", async () => {
    const task = await codeTask([block("process.exit(1)"), block(append("two"))], {
      decisions: [go, go, { decision: "reject" }],
    });
    expect((await task.start({ autoFix: false })).error.code).toBe("rejected");
    expect(task.reviews.map(({ ran }) => ran?.ok)).toEqual([undefined, false, undefined]);
    expect(readdirSync(task.root)).toEqual([]);
  });

  test("a script that exits 1 is not_fixed within the budget, and is not run twice", async () => {
    const task = await codeTask([block(`${append("once")}; process.exit(1)`)]);
    const { error, result } = await task.start();
    expect(error.code).toBe("not_fixed");
    expect(task.model.prompts).toHaveLength(3);
    expect(task.model.prompts[2]).toContain(append("once"));
    expect(readFileSync(join(task.root, "runs"), "utf8")).toBe("once ");
    expect(result).toMatchObject({ output: "once\n", files: { created: ["runs"] } });
  });

  test("a model that repeats a failed script which changed nothing sees the error, and no line to copy", async () => {
    const broken = block("const sizes = [1];\nconst result = sizes.sum(unknown);");
    const task = await codeTask([broken, broken, block("7")]);
    expect((await task.start()).result.value).toBe(7);
    const [, second, third] = task.model.prompts;
    expect(second).toContain("sizes.sum(unknown)");
    expect(third).toContain("unknown is not defined");
    expect(third).not.toMatch(/const sizes|sizes\.sum|\^/);
  });

  test.each([
    [{ text: block(append("cut")), cutOff: true }, "cut off"],
    [`\`\`\`js\n${append("open")}`, "no complete"],
    ["I cannot do that.", "no complete"],
    [block("touch runs", "bash"), "no complete"],
    [block(`// harmless\r${append("hidden")}`), "control characters"],
    [block(`/* \u202e */ ${append("turned")}`), "control characters"],
  ])("an answer with no whole, honest script runs nothing (%#)", async (answer, reason) => {
    const task = await codeTask([
      answer,
      `<think>${block(append("thought"))}</think>${block("2", "js")}\n${block("node script.js", "sh")}`,
    ]);
    expect((await task.start()).result.value).toBe(2);
    expect(task.model.prompts[1]).toContain(reason);
    expect(readdirSync(task.root)).toEqual([]);
  });

  test("the model gets the results of dependencies and the form of the symbols, not their values", async () => {
    const dependencies = [{ id: "build", summary: "42 files built" }];
    const { model } = await runOnce("node", "1", { symbols: { users: [{ name: "private" }] } }, { dependencies });
    expect(model.prompts[0]).toContain("42 files built");
    expect(model.prompts[0]).toContain("users: list of map {name: string}");
    expect(model.prompts[0]).not.toContain("private");
  });

  test.each([
    ["missing", "not_found"],
    ["file", "not_found"],
    ["..", "denied"],
    ["../state", "denied"],
  ])("the workingDir %s is %s before any model call", async (workingDir, code) => {
    const { error, model } = await runOnce("node", "1", { workingDir }, { files: { file: "" } });
    expect([error.code, model.prompts]).toEqual([code, []]);
  });

  test("the report sums up what all attempts did to files", async () => {
    const files = { kept: "a", edited: "a", disguised: "a", "sub/gone": "a", remade: "a" };
    const first =
      "echo b > edited; touch -r disguised t; printf b > disguised; touch -r t disguised; rm -r sub remade; exit 1";
    const task = await codeTask([block(first), block("rm t; mkdir new; touch new/file remade; ln -s /usr link")], {
      files,
    });
    expect((await task.start({ codeRuntime: "bash" })).result.files).toEqual({
      created: ["link", "new/file"],
      changed: ["disguised", "edited", "remade"],
      deleted: ["sub/gone"],
      omitted: 0,
    });
  });

  test("a hang ends with the time-out, and keeps its output and its changes", async () => {
    const task = await codeTask([block("trap '' TERM; touch made; echo waiting; sleep 300")]);
    const outcome = task.start({ codeRuntime: "bash" });
    await expect.poll(() => task.output("stdout")).toBe("waiting\n");
    task.cancel(new ActionError("timeout", "Too slow."));
    expect(await outcome).toMatchObject({
      error: { code: "timeout" },
      result: { output: "waiting\n", files: { created: ["made"] } },
    });
    expect(task.model.prompts).toHaveLength(1);
  });

  test("1 GB of output keeps its start and its end, and fits into one classic reply", async () => {
    const code = "echo first; head -c 1000000000 /dev/zero; echo last";
    const { error, result, text, emitted } = await runOnce("bash", code, {}, { maxBodyBytes: MiB });
    expect(error).toBeUndefined();
    expect(result.output).toMatch(/^first\n.*bytes left out.*last\n$/s);
    expect(JSON.stringify({ result, text }).length).toBeLessThan(MiB);
    expect(emitted.reduce((sum: number, { data }: any) => sum + data.length, 0)).toBeLessThan(2 * MiB);
  });

  describe("secret files", () => {
    const files = {
      ".env": "DB=leak-one-1\n",
      "app/settings.conf": "url=leak-two-2\n",
      deploy: `-----BEGIN PRIVATE KEY-----\n${"leak".repeat(16)}\n`,
      "node_modules/a/tokens.json": "public\n",
    };

    test("cannot be read, moved or overwritten, and the summary names them", async () => {
      const script =
        "mv .env a; ln deploy b; echo > .env; cat a b .env deploy app/* node_modules/a/* | tr a-z A-Z; exit 1";
      const task = await codeTask([block(script)], { files });
      symlinkSync("settings.conf", join(task.root, "app/.env"));
      const { result, text } = await task.start({ codeRuntime: "bash", maxAttempts: 2 });
      expect(result.output).toContain("PUBLIC");
      expect(result.output + task.model.prompts[1]).not.toMatch(/leak/i);
      expect(text).toMatch(/readSecrets is set: .*deploy/);
      expect(readFileSync(join(task.root, ".env"), "utf8")).toBe(files[".env"]);
    });

    test("are read with readSecrets, and are then masked for the model", async () => {
      const task = await codeTask([block('. ./.env; rm .env; echo "no $DB"; cat deploy; exit 1')], { files });
      const { result } = await task.start({ codeRuntime: "bash", maxAttempts: 2, readSecrets: true });
      expect(result.output).toContain("no leak-one-1");
      expect(task.model.prompts[1]).toContain("no [REDACTED]");
      expect(task.model.prompts[1]).not.toContain("leak");
    });
  });

  test("a result that is too large is an error, and the script is not run again", async () => {
    const task = await codeTask([block('"x".repeat(3e6)')]);
    expect(await task.start()).toMatchObject({ error: { code: "output_too_large" }, result: { value: null } });
    expect(task.model.prompts).toHaveLength(1);
  });

  describe.skipIf(missing("flock"))("a script's processes", () => {
    const isLocked = (folder: string) =>
      execaSync("flock", ["-n", join(folder, "lock"), "true"], { reject: false }).failed;
    const LOCK = "setsid flock lock sh -c 'touch held; sleep 100' &\nuntil test -e held; do sleep 0.05; done";

    test("end with the script", async () => {
      const { root, error } = await runOnce("bash", LOCK);
      expect(error).toBeUndefined();
      await expect.poll(() => isLocked(root)).toBe(false);
    });

    test("end when koksmat is killed, and the next run removes their folder", async () => {
      const model = await scriptedModel(block(`${LOCK}\nwait`), block("true"));
      const state = tempDir();
      const args = ["code", "--yes", "--code-runtime", "bash", "--state-dir", state, ...model.args, "Hold a lock"];
      const { koksmat, cwd } = newUser();
      const child = koksmat(args);
      await expect.poll(() => existsSync(join(cwd, "held"))).toBe(true);
      expect(isLocked(cwd)).toBe(true);
      child.kill("SIGKILL");
      await expect.poll(() => isLocked(cwd)).toBe(false);
      expect(readdirSync(join(state, "scripts"))).toHaveLength(1);
      await koksmat(args);
      expect(readdirSync(join(state, "scripts"))).toEqual([]);
    });
  });
});

describe.skipIf(process.platform !== "linux")("RunCode with no sandbox", () => {
  function withoutSandbox(bwrap?: string) {
    const bin = join(tempDir(), "bin");
    mkdirSync(bin);
    if (bwrap) writeFileSync(join(bin, "bwrap"), bwrap, { mode: 0o755 });
    vi.stubEnv("PATH", bin);
  }

  test.each([
    [undefined, "apt install bubblewrap"],
    ["#!/bin/sh\necho 'No permissions to create new namespace' >&2; exit 1", "No permissions to create new namespace"],
  ])("an unattended run is denied, with the way to get one (%#)", async (bwrap, advice) => {
    withoutSandbox(bwrap);
    const { error, model } = await runOnce("node", "1", { noSandbox: true });
    expect(error).toMatchObject({ code: "denied", message: expect.stringContaining(advice) });
    expect(model.prompts).toEqual([]);
  });

  test("what a script prints of a secret file is masked for the model", async () => {
    withoutSandbox();
    const script = 'throw new Error(require("fs").readFileSync(".env", "utf8").slice(3))';
    const task = await codeTask([block(script)], { settings: { noSandbox: true }, files: { ".env": "DB=leak-one-1" } });
    await task.start({ maxAttempts: 2 });
    expect(task.model.prompts[1]).toContain("Error: [REDACTED]");
  });

  test("a reviewed run warns", async () => {
    withoutSandbox();
    const { reviews, result } = await runOnce("node", "1", { autoFix: false }, { decisions: [go, go] });
    expect(reviews[0].warning).toContain("There is no sandbox");
    expect(result.value).toBe(1);
  });

  test("the owner can allow it: the environment is still clean, and a link in place of the result is not followed", async () => {
    withoutSandbox();
    vi.stubEnv("KOKSMAT_TOKEN", "agent-credential");
    const code = `const fs = require("fs"), { KOKSMAT_RESULT, KOKSMAT_TOKEN } = process.env
      fs.rmSync(KOKSMAT_RESULT); fs.symlinkSync(fs.realpathSync("secret"), KOKSMAT_RESULT)
      console.log(KOKSMAT_TOKEN); process.exit(0)`;
    const { result, text } = await runOnce(
      "node",
      code,
      {},
      { settings: { noSandbox: true }, files: { secret: "private" } },
    );
    expect(result).toMatchObject({ value: null, output: "undefined\n" });
    expect(text).toContain("There is no sandbox");
  });
});
