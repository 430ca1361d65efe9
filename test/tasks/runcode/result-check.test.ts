import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { folderShape } from "../../../src/tasks/runcode/folder-shape.ts";
import { EXAMPLES } from "../../../src/tasks/runcode/runtimes/examples.ts";
import { node } from "../../../src/tasks/runcode/runtimes/node.ts";
import { python } from "../../../src/tasks/runcode/runtimes/python.ts";
import { scriptIn } from "../../../src/tasks/runcode/script.ts";
import { writeTree } from "../../support/action-context.ts";
import { block, codeTask, noBubblewrap, runOnce } from "../../support/run-code.ts";
import { missing, tempDir } from "../../support/sandbox.ts";

describe("the folder's shape", () => {
  test("it shows subfolders, and enters no link, hidden path or folder of tools", () => {
    const top = tempDir();
    writeTree(top, { "a.log": "", "old/deep/b.log": "", ".git/config": "", "state/key": "", "two\nlines": "" });
    mkdirSync(join(top, "empty"));
    symlinkSync("/etc", join(top, "link"));
    const { lines } = folderShape(top, new Set([join(top, "state")]));
    expect(lines).toEqual(["a.log", "link", '"two\\nlines"', ".git/...", "empty/", "old/deep/b.log"]);
  });

  test("many files hide neither another type nor a subfolder, and the cut is marked", () => {
    const top = tempDir();
    const logs = Array.from({ length: 300 }, (_, n) => [`${n}.log`, ""]);
    writeTree(top, { ...Object.fromEntries(logs), "z.csv": "", "sub/a.txt": "" });
    const { lines, isWhole } = folderShape(top, new Set());
    expect([lines.slice(-3), lines.length, isWhole]).toEqual([["z.csv", "... (289 more)", "sub/a.txt"], 14, false]);
  });
});

describe.skipIf(noBubblewrap())("the prompt", () => {
  const files = {
    "shops.csv": "name,year\r\na,1999\r\nb,2004\r\nc,1999\r\n",
    "logo/a.png": "",
    "ui/logo.png": "",
    "index.html": "abc\n",
    "en/faq.html": "a\nabcde\n",
  };
  const answers = { years: [1999, 2004], images: ["ui/logo.png"], longest: 5 };

  for (const { name: runtime, examples } of missing("python3") ? [node] : [node, python]) {
    test.each(EXAMPLES)(`has a ${runtime} example that answers $goal`, async ({ name, symbols }) => {
      const { result, model } = await runOnce(runtime, examples!.scripts[name], { symbols }, { files });
      expect(result.value).toEqual(answers[name]);
      expect(model.prompts[0]).toContain(examples!.scripts[name]);
    });
  }

  test("has a failure's own lines, without those of Node", async () => {
    const task = await codeTask([block('require("fs").readFileSync("absent")'), block("1")]);
    await task.start();
    expect(task.model.prompts[1]).toMatch(/ENOENT.*at .*koksmat-script.js:1/s);
    expect(task.model.prompts[1]).not.toMatch(/at .*node:/);
  });

  test("sends back a script that makes up a symbol's value, before it runs", async () => {
    const task = await codeTask([block("const size = 10;\nsize"), block("size")]);
    expect((await task.start({ symbols: { size: 3 } })).result.value).toBe(3);
    expect(task.model.prompts[1]).toContain("The script set size");
    expect(task.output("log").match(/Running/g)).toHaveLength(1);
  });

  test.each([
    ["text = `\nsize = 10\n`", "code"],
    ['text = """\nsize = 10\n"""', "code"],
    ["cat <<'EOF'\nsize=10\nEOF", "code"],
    ["$text = @'\nsize = 10\n'@", "code"],
    ["text = `\n`\nsize = 10", "problem"],
    ["cat <<EOF\nx\nEOF\nsize=10", "problem"],
  ])("tells text from an assignment in %j", (code, field) => {
    expect(scriptIn({ text: block(code) } as any, node, { size: 3 })).toHaveProperty(field);
  });
});

describe.skipIf(noBubblewrap())("an unattended result", () => {
  const append = (value: number) => block(`require("fs").appendFileSync("runs", "x"); ${value}`);

  test("is shown to the model once, and its correction counts", async () => {
    const task = await codeTask([block("console.log(6 * 7)"), block("6 * 7"), block("0")], {
      files: { "a/b.log": "" },
    });
    expect(await task.start()).toMatchObject({ error: undefined, result: { value: 42, code: "6 * 7\n" } });
    expect(task.model.prompts).toEqual([expect.stringContaining("a/b.log"), expect.stringMatching(/no result.*42/s)]);
  });

  test.each([
    ["console.log(1)", "so that it gives one"],
    ['require("fs").writeFileSync("made", "")', "the one word OK"],
  ])("that is missing is asked for, unless the script has acted: %s", async (code, question) => {
    const task = await codeTask([block(code)]);
    expect(await task.start()).toMatchObject({ error: undefined, result: { value: null } });
    expect(task.model.prompts.slice(1)).toEqual([expect.stringContaining(question)]);
  });

  test.each([
    ["OK.", "## Code"],
    ["OK, the result answers it.", "## Code"],
    [append(1), "## Code"],
    ["It misses a folder.", "The model did not confirm this result. It said: It misses a folder."],
    [{ status: 401, body: "" }, "The model could not check this result."],
  ])("stands after the answer %j, and nothing runs again", async (answer, start) => {
    const task = await codeTask([append(1), answer]);
    const { error, result, text } = await task.start();
    expect([error, result.value, text.slice(0, start.length)]).toEqual([undefined, 1, start]);
    expect(readFileSync(join(task.root, "runs"), "utf8")).toBe("x");
  });

  test.each([
    [append(1), {}, "changed files"],
    [block("1"), { network: true }, "network"],
    [block("1"), { maxAttempts: 1 }, "raise maxAttempts"],
  ])("that the model disowns is not_fixed where no other script may run (%#)", async (first, fields, cause) => {
    const task = await codeTask([first, append(2)]);
    const error = { code: "not_fixed", message: expect.stringContaining(cause) };
    expect(await task.start(fields)).toMatchObject({ error, result: { value: 1 } });
    expect(task.output("log").match(/Running/g)).toHaveLength(1);
  });

  test.each([
    [[`OK, that missed a folder. Corrected:\n${block("8")}`]],
    [["No, this is wrong: it missed a folder.", block("8")]],
    [[`My script was\n${block("5")}\nIt should be\n${block("8")}`, block("8")]],
  ])("does not stand after %j", async (answers) => {
    const task = await codeTask([block("5"), ...answers]);
    expect(await task.start()).toMatchObject({ error: undefined, result: { value: 8 } });
  });

  test("stands if the model returns to it after a correction that failed", async () => {
    const task = await codeTask([block("1"), block("throw 2"), block("1")]);
    expect(await task.start()).toMatchObject({ error: undefined, result: { value: 1, output: "" } });
    expect(task.output("log").match(/Running/g)).toHaveLength(2);
  });
});
