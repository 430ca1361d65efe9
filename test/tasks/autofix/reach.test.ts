import { execFileSync } from "node:child_process";
import { chmodSync, linkSync, readFileSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import * as finder from "../../../src/tasks/runcode/sandbox/find.ts";
import { BROKEN, filesIn, MENDED, NODE_PROJECT, RIGHT, repairing } from "../../support/auto-fix.ts";
import { missing, tempDir } from "../../support/sandbox.ts";

const MEND = "sed -i 's/a - b/a + b/' src/add.js";
const { findSandbox } = finder;

function withSandbox(change: (found: any) => any) {
  const spy = vi.spyOn(finder, "findSandbox").mockImplementation(async (it) => change(await findSandbox(it)));
  onTestFinished(() => spy.mockRestore());
}

// macOS cannot put one folder in another's place.
describe.skipIf(missing("bwrap", "sed", "git")).each([true, false])("the model's command, mounts: %s", (canMount) => {
  const project: typeof repairing = (...given) => {
    withSandbox((found) => ({ ...found, sandbox: { ...found.sandbox, canMount } }));
    return repairing(...given);
  };

  test("reads no ignored file and nothing of git's", async () => {
    const hidden = ["local.json", "out/settings.txt", "src/__pycache__/local.pyc", "node_modules/.cache/bundle.js"];
    const inPackages = ["env/pip.conf", "env/bin/activate", "vendor/a/.git/config", "vendor/.env"];
    const files = {
      ...NODE_PROJECT,
      ".gitignore": "local.json\nout/\nvendor/\n",
      "env/pyvenv.cfg": "",
      ...Object.fromEntries([...hidden, ...inPackages].map((name) => [name, "open sesame\n"])),
    };
    const read = () => `grep -rh 'open ses.me' . ${root}; cat .git/config link; git -C ${root} remote -v`;
    const { fix, model, root, output } = await project(
      { files },
      () => `RUN ${read()}; false`,
      () => `RUN (${read()}) > found.txt; ${MEND}`,
    );
    symlinkSync(join(root, "local.json"), join(root, "link"));
    execFileSync("sh", ["-c", "git init -q && git remote add origin /sesame"], { cwd: root });
    const { result } = await fix();
    expect(result.outcome).toBe("fixed");
    expect([model.prompts, result.diff, output("stdout")].join()).not.toContain("sesame");
  });

  test("runs the installed packages, and writes through no hard link", async () => {
    const files = {
      ...NODE_PROJECT,
      "node_modules/mend/cli": `#!/bin/sh\necho x > node_modules/mend/data; echo x > shared.txt; ${MEND}\n`,
    };
    const { fix, root, read } = await project({ files }, "RUN node_modules/mend/cli");
    chmodSync(join(root, "node_modules/mend/cli"), 0o755);
    const store = tempDir();
    for (const [stored, name] of Object.entries({ a: "node_modules/mend/data", b: "shared.txt" })) {
      writeFileSync(join(store, stored), "stored");
      linkSync(join(store, stored), join(root, name));
    }
    expect((await fix()).result.outcome).toBe("fixed");
    expect([filesIn(store).a, read("node_modules/mend/data"), read("shared.txt")]).toEqual(["stored", "stored", "x\n"]);
    expect(readFileSync(join(store, "b"), "utf8")).toBe("stored");
  });

  test("with the home folder as the root, neither sees its settings nor writes to what is too large", async () => {
    const large = ["app/node_modules/big", ".cache/node_modules/big", "films/big"];
    const names = [...large, ".cache/node_modules/note", ".config/note"];
    const files = { ...NODE_PROJECT, ...Object.fromEntries(names.map((name) => [name, "open sesame\n"])) };
    const line = `RUN cat .cache/*/note .config/note; for it in ${large.join(" ")}; do echo x > $it; done; ${MEND}`;
    const { fix, root, output } = await project({ files }, line);
    for (const name of large) truncateSync(join(root, name), 65 * 2 ** 20);
    vi.stubEnv("HOME", root);
    onTestFinished(() => void vi.unstubAllEnvs());
    expect((await fix({ maxAttempts: 1 })).result.outcome).toBe("fixed");
    expect(output("stdout")).not.toContain("sesame");
    expect(large.map((name) => readFileSync(join(root, name)).length)).toEqual(large.map(() => 65 * 2 ** 20));
  });
});

describe.skipIf(missing("bwrap", "sed"))("the model's command", () => {
  test("can use a tool's cache, move a folder that has one, and load a package of the workspace", async () => {
    const { "src/add.js": source, ...tests } = NODE_PROJECT;
    const files = {
      ...tests,
      "old/add.js": source,
      "old/__pycache__/a.pyc": "",
      ".ruff_cache/a": "",
      "node_modules/a/index.js": "",
      "tools/mend/run": `${MEND}\n`,
    };
    const line = "RUN mkdir -p .ruff_cache && echo x > .ruff_cache/a && mv old src && sh node_modules/mend/run";
    const { fix, root, read } = await repairing({ files }, line);
    symlinkSync("../tools/mend", join(root, "node_modules/mend"));
    expect((await fix({ maxAttempts: 1 })).result.outcome).toBe("fixed");
    expect([read("src/add.js"), read(".ruff_cache/a")]).toEqual([MENDED, ""]);
  });

  test.each([
    ["notes.txt", 1],
    ["src/add.js", 2],
  ])("leaves alone what an editor saves meanwhile in %s", async (name, attempts) => {
    const files = { ...NODE_PROJECT, "node_modules/a/go": "" };
    const line = `RUN echo waiting; until test -s node_modules/a/go; do sleep 0.05; done; ${MEND}`;
    const { fix, root, read, output } = await repairing({ files }, line, RIGHT);
    const running = fix();
    await expect.poll(() => output("stdout")).toContain("waiting");
    writeFileSync(join(root, name), `${BROKEN}// mine\n`);
    writeFileSync(join(root, "node_modules/a/go"), "go");
    const { result } = await running;
    expect(result).toMatchObject({ outcome: "fixed", attempts, diff: expect.not.stringContaining("+// mine") });
    expect(read(name)).toContain("// mine");
  });

  test.each([
    ["a patch", "conf/pyvenv.cfg\n```\nhome = /usr/bin\n```\n"],
    ["a command", "RUN touch conf/pyvenv.cfg\n"],
  ])("is not shown a folder that %s passes off as packages", async (_, first) => {
    const files = { ...NODE_PROJECT, ".gitignore": "local.json\n", "conf/lib/local.json": "open sesame\n" };
    const { fix, output } = await repairing({ files }, `${first}RUN cat conf/lib/local.json`, RIGHT);
    expect((await fix()).result.outcome).toBe("fixed");
    expect(output("stdout")).not.toContain("sesame");
  });

  test("with no sandbox, runs after a warning, and only its patch outlasts it", async () => {
    withSandbox(() => ({ reason: "none here" }));
    const files = { ...NODE_PROJECT, "node_modules/a/index.js": "" };
    const line = `echo x > node_modules/a/index.js; ${MEND}`;
    const decisions = () => ({ decision: "continue" }) as const;
    const { fix, root, reviews } = await repairing({ files, decisions }, `RUN ${line}`);
    expect((await fix({ autoFix: false })).result).toMatchObject({ outcome: "fixed", ran: [line] });
    expect([reviews[0].warning, reviews.length]).toEqual([expect.stringContaining("none here"), 2]);
    expect(filesIn(root)).toEqual({ ...files, "src/add.js": MENDED });
  });
});
