import { chmodSync, existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { filesIn, NODE_PROJECT, RIGHT, repairing } from "../../support/auto-fix.ts";
import { missing, tempDir } from "../../support/sandbox.ts";

const NO_MODEL = { model: undefined, modelUrl: undefined };
const MEND = "sed -i 's/a - b/a + b/' src/add.js";
const sh = (line: string) => ({ command: ["sh", "-c", line] });
const failingTimes = (count: number, message = "") => {
  const runs = join(tempDir(), "runs");
  return sh(`echo ${message}; echo >> ${runs}; test $(wc -l < ${runs}) -gt ${count}`);
};

describe.skipIf(missing("sh", "sed"))("a command that passes after a fixer", () => {
  test.each([
    ["changed nothing", "true"],
    ["wrote the same bytes again", "sed -i s/nowhere// src/add.js out/a.txt"],
    ["wrote only its cache", "mkdir -p .ruff_cache node_modules/.cache; touch .ruff_cache/a node_modules/.cache/a"],
  ])("that %s is flaky, and the fixer is named", async (_, fixer) => {
    const { fix } = await repairing({ files: { ...NODE_PROJECT, ".gitignore": "out/\n", "out/a.txt": "a\n" } });
    const { result, error, text } = await fix({ commands: [failingTimes(2)], fixers: [fixer] }, NO_MODEL);
    expect({ result, error }).toEqual({ result: { outcome: "flaky", diff: "", ran: [fixer], attempts: 0, tokens: 0 } });
    expect(text).toContain("changed no file");
  });

  test.each(["Could not resolve host", "Could not find element"])("is flaky after %j", async (message) => {
    const { fix } = await repairing({});
    const { result } = await fix({ commands: [failingTimes(2, message)], fixers: ["true"] }, NO_MODEL);
    expect(result.outcome).toBe("flaky");
  });

  test("that the model asked for in vain is flaky too", async () => {
    const { fix } = await repairing({}, "FIXER 1");
    expect((await fix({ commands: [failingTimes(3)], fixers: ["true"] })).result.outcome).toBe("flaky");
  });

  test.each([
    ["a program", (path: string) => sh(path)],
    ["a module", (path: string) => ({ command: [process.execPath, "-e", `require("${path}")`] })],
  ])("that installed %s outside the project is fixed", async (_, commandFor) => {
    const [{ fix }, path] = [await repairing({}), join(tempDir(), "tool")];
    const fixers = [`touch ${path}; chmod +x ${path}`];
    expect((await fix({ commands: [commandFor(path)], fixers }, NO_MODEL)).result.outcome).toBe("fixed");
  });

  test("that removed a stale cache is fixed", async () => {
    const { fix } = await repairing({ files: { ".mypy_cache/a": "" } });
    const { result } = await fix({ commands: [sh("test ! -e .mypy_cache")], fixers: ["rm -r .mypy_cache"] }, NO_MODEL);
    expect(result.outcome).toBe("fixed");
  });
});

describe.skipIf(missing("sh", "sed"))("a fixer's rollback", () => {
  test.each([
    ["not_fixed", "No idea."],
    ["fixed", RIGHT],
  ])("keeps what an editor saved meanwhile, and a result that is %s says where", async (outcome, reply) => {
    const saved = ["notes.txt", "draft.txt", "local.txt", "node_modules/a/index.js"];
    const files = { ...NODE_PROJECT, ".gitignore": "local.txt\n", "notes.txt": "", "local.txt": "", [saved[3]]: "" };
    const { fix, root } = await repairing({ files }, reply);
    const flags = tempDir();
    const waiting = `touch ${flags}/started; until test -e ${flags}/saved; do sleep 0.05; done`;
    const running = fix({ fixers: [waiting, "echo theirs > notes.txt"], maxAttempts: 1 });
    await expect.poll(() => existsSync(join(flags, "started"))).toBe(true);
    for (const name of saved) writeFileSync(join(root, name), `my ${name}`);
    writeFileSync(join(flags, "saved"), "");
    const { result, text } = await running;
    expect(result.outcome).toBe(outcome);
    expect(result.replaced.files).toEqual(expect.arrayContaining(saved));
    expect(Object.values(filesIn(result.replaced.folder))).toEqual(
      expect.arrayContaining(saved.map((it) => `my ${it}`)),
    );
    expect(text.replaceAll("\\", "")).toContain(result.replaced.folder);
  });

  const MODES = { ".": 0o750, bin: 0o700, docs: 0o2775, "docs/old": 0o770, empty: 0o777, node_modules: 0o750 };

  test.each([
    ["a fixer changes them", { fixers: [`chmod 711 ${Object.keys(MODES).join(" ")}; ${MEND}`] }],
    ["a fixer removes the folders", { fixers: [`rm -r bin docs empty node_modules; ${MEND}`] }],
    ["a patch empties the folders", {}],
  ])("gives folders their modes back after %s", async (_, fields) => {
    const files = { ...NODE_PROJECT, "bin/a.sh": "a\n", "docs/old/a.md": "a\n", "node_modules/a/index.js": "" };
    const decisions = () => ({ decision: "continue" }) as const;
    const { fix, root } = await repairing({ files, decisions }, "DELETE bin/a.sh\nDELETE docs/old/a.md");
    mkdirSync(join(root, "empty"));
    for (const [name, mode] of Object.entries(MODES)) chmodSync(join(root, name), mode);
    // The fixer helps the first command, so it is reviewed and stays until the task gives up.
    const commands = [sh("grep -q 'a + b' src/add.js"), sh("false")];
    const { error } = await fix(
      { ...fields, commands, autoFix: false, maxAttempts: 1 },
      "fixers" in fields && NO_MODEL,
    );
    const modes = Object.keys(MODES).map((name) => [name, statSync(join(root, name)).mode & 0o7777]);
    expect([error.code, Object.fromEntries(modes), filesIn(root)]).toEqual(["not_fixed", MODES, files]);
  });
});
