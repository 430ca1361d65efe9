import { chmodSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execaSync } from "execa";
import { afterEach, describe, expect, test, vi } from "vitest";
import which from "which";
import { writeTree } from "../../../support/action-context.ts";
import { block, codeTask, noBubblewrap, runOnce } from "../../../support/run-code.ts";
import { missing, tempDir } from "../../../support/sandbox.ts";

afterEach(() => vi.unstubAllEnvs());

const text = `"; '$(touch x)' \${1} \`a\` \\ é€😀\nnext`;
const symbols = { text, sizes: { list: [1, 2.5] }, day: "2024-01-02T03:04:05+02:00" };

const RUNTIMES = [
  {
    name: "GroovyRuntime",
    program: "groovy",
    good: 'new File("made.txt").text = "made"\nprintln "é€"\n[text: "$text", sum: sizes.list.sum(), day: day]',
    bad: 'def a = 1\n\nthrow new IllegalStateException("boom")',
    line: "script.groovy:3",
  },
  {
    name: "NodeJsRuntime",
    program: "node",
    good: 'require("fs").writeFileSync("made.txt", "made")\nconsole.log("é€");\n({ text, sum: sizes.list[0] + sizes.list[1], day })',
    bad: 'const a = 1\n\nthrow new Error("boom")',
    line: "script.js:3:",
  },
  {
    name: "python",
    program: "python3",
    good: 'open("made.txt", "w").write("made")\nprint("é€")\n{"text": text, "sum": sum(sizes["list"]), "day": day}',
    bad: 'a = 1\n\nraise ValueError("boom")',
    line: "line 3",
  },
  {
    name: "PowerShell",
    program: "pwsh",
    good: 'Set-Content made.txt "made" -NoNewline\nWrite-Output "é€"\n$result = @{ text = $text; sum = $sizes.list[0] + $sizes.list[1]; day = $day }',
    bad: '$a = 1\n\nthrow "boom"',
    line: "script.ps1:3",
  },
];

describe.skipIf(noBubblewrap())("under the sandbox", () => {
  for (const { name, program, good, bad, line } of RUNTIMES) {
    describe.skipIf(missing(program))(name, () => {
      test("an error names its line and goes to the model; then symbols arrive whole, and the value apart from the output", async () => {
        const task = await codeTask([block(bad), block(good)]);
        const { error, result } = await task.start({ codeRuntime: name, symbols });
        expect(task.model.prompts[1]).toContain(line);
        expect(task.model.prompts[1]).not.toContain("wrapper");
        expect(result.output).toBe("é€\n");
        expect(error).toBeUndefined();
        expect(result.value).toEqual({ text, sum: 3.5, day: symbols.day });
        expect(result.code).toBe(`${good}\n`);
        expect(result.files).toEqual({ created: ["made.txt"], changed: [], deleted: [], omitted: 0 });
        expect(readFileSync(join(task.root, "made.txt"), "utf8")).toBe("made");
      });
    });
  }

  test("Bash gets symbols by the environment, and gives its result in a file", async () => {
    const task = await codeTask([
      block("true\n\nno-such-program"),
      block('printf %s "$text"\necho "$sizes" > "$KOKSMAT_RESULT"'),
    ]);
    const { result } = await task.start({ codeRuntime: "bash", symbols });
    expect(task.model.prompts[1]).toContain("\nscript.sh: line 3");
    expect(result).toMatchObject({ runtime: "Bash", output: text, value: symbols.sizes, files: { created: [] } });
  });

  test.each([
    ['import { basename } from "node:path";\nawait Promise.resolve(require("path").join(basename("a/b"), "c"))', "b/c"],
    ['import { n } from "./lib.mjs"\nn + require("./lib.cjs")', 3],
    ["async function main() { return 7 }\nif (require.main === module) main()", 7],
    ["const a = 1, b = 2\n{ a, b }", { a: 1, b: 2 }],
    [
      "({ m: new Map([[1, new Set([2n])]]), big: 2n ** 64n, nan: NaN })",
      { m: { 1: [2] }, big: "18446744073709551616", nan: "NaN" },
    ],
    ["const a = {}; a.a = a; a", "<ref *1> { a: [Circular *1] }"],
    ['console.log("{}")', null],
    ["const result = [1]\nconsole.log(result)", [1]],
    ['import "node:fs"\nconst result = []\nresult.push(7)', [7]],
    ["let result\nsetTimeout(() => { result = 5 }, 1)\nvoid 0", 5],
    ["if (false) { const result = 1 } else { const result = 2 }", 2],
    ["try {\n  const result = 3\n  console.log(result)\n} catch { const result = 0 }", 3],
    ["result = 4\nprocess.exit(0)", 4],
    ["const result = 4\nprocess.exit(0)", 4],
    ["#!/usr/bin/env node\nfor (n of [0755]) exports.mode = n\nmodule.exports", { mode: 493 }],
    ['(await import("./lib.mjs")).n', 1],
    [
      'import { fileURLToPath } from "node:url"\nconst me = fileURLToPath(import.meta.url);\n[me === process.argv[1], import.meta.dirname === process.cwd()]',
      [true, true],
    ],
    [
      `const { Worker, isMainThread, parentPort } = require("worker_threads")
      if (isMainThread) await require("events").once(new Worker(__filename), "message")
      else parentPort.postMessage(6)`,
      [6],
    ],
    [
      `if (process.send) process.send(8)
      else (await require("events").once(require("child_process").fork(__filename), "message"))[0]`,
      8,
    ],
    ['require("child_process").fork("lib.cjs"); 3', 3],
  ])("Node: %j", async (code, value) => {
    const files = { "lib.mjs": "export const n = 1", "lib.cjs": "module.exports = 2" };
    const { error, result } = await runOnce("node", code, {}, { files });
    expect(error).toBeUndefined();
    expect(result.value).toEqual(value);
  });

  test("Node loses no output at process.exit()", async () => {
    const { result } = await runOnce("node", 'console.log("x".repeat(400_000)); process.exit(0)');
    expect(result.output.length).toBe(400_001);
  });

  describe.skipIf(missing("python3"))("Python", () => {
    test.each([
      ["import sys\nresult = [1]\nprint(result)\nsys.exit(0)", [1]],
      [
        `import multiprocessing
def square(n):
    return n * n
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.map(square, [2, 3])`,
        [4, 9],
      ],
      ["import inspect\ndef f(): pass\ninspect.getsource(f)", "def f(): pass\n"],
      ["import asyncio\nawait asyncio.sleep(0, 5)", 5],
      ['def main():\n    return 7\nif __name__ == "__main__":\n    main()', 7],
      [
        'import pathlib, lib\n{(1, 2): {lib.n}, "p": pathlib.Path("a"), "big": 2**64}',
        { "(1, 2)": [1], p: "a", big: "18446744073709551616" },
      ],
    ])("%j", async (code, value) => {
      const { result } = await runOnce(
        "python",
        code,
        {},
        { files: { "lib.py": "n = 1", "json.py": "raise SystemExit(9)" } },
      );
      expect(result.value).toEqual(value);
      expect(result.files.created).toEqual([]);
    });

    test("a script does not take the folder's script.py for itself", async () => {
      const code = "import os\n[f for f in os.listdir() if f != os.path.basename(__file__)]";
      expect((await runOnce("python", code, {}, { files: { "script.py": "" } })).result.value).toEqual(["script.py"]);
    });

    test("a virtual environment in the home folder works, and shows nothing else there", async () => {
      const home = tempDir();
      execaSync("python3", ["-m", "venv", "--without-pip", join(home, "venv")]);
      writeTree(home, { "venv/.env": "private" });
      vi.stubEnv("PATH", `${home}/venv/bin:${process.env.PATH}`);
      const { result } = await runOnce("python", 'import os, sys\n[sys.prefix, os.path.exists(sys.prefix + "/.env")]');
      expect(result.value).toEqual([join(home, "venv"), false]);
    });
  });

  describe.skipIf(missing("pwsh"))("PowerShell", () => {
    test("a program that fails ends the script", async () => {
      expect((await runOnce("pwsh", 'sh -c "exit 2"\n"after"')).error.code).toBe("not_fixed");
    });

    test("lists keep their nesting, and the system's objects stay small", async () => {
      const code = "$result = [pscustomobject]@{ lists = @(@(), @(1), $null); one = @(1); file = Get-Item a }";
      const { value } = (await runOnce("pwsh", code, {}, { files: { a: "abc" } })).result;
      expect(value).toMatchObject({ lists: [[], [1], null], one: [1], file: { Name: "a", Length: 3 } });
      expect(JSON.stringify(value).length).toBeLessThan(5000);
    });

    test("exit ends the script with its code", async () => {
      const task = await runOnce("pwsh", 'Write-Host "before"\nexit 3');
      expect(task.result.output).toBe("before\n");
      expect(task.output("log")).toContain("exit code 3");
    });
  });

  test("an interpreter behind a version manager's shim runs, and the manager's settings stay hidden", async () => {
    const home = tempDir();
    const manager = join(home, ".toolenv");
    const programs = {
      "shims/tool": "#!/bin/sh\nexit 9",
      "bin/toolenv": `#!/bin/sh\necho ${manager}/versions/1/bin/$2`,
      "versions/1/bin/tool": '#!/bin/sh\n. "$(dirname "$0")/../lib/prelude"\n. "$1"',
    };
    writeTree(manager, { ...programs, "versions/1/lib/prelude": "loaded=yes", "versions/1/etc/token": "private" });
    for (const name of Object.keys(programs)) chmodSync(join(manager, name), 0o755);
    vi.stubEnv("HOME", home);
    vi.stubEnv("PATH", `${manager}/shims:${process.env.PATH}`);
    const settings = { interpreters: [["Tool", "tool"] as const] };
    const { result } = await runOnce(
      "tool",
      `echo $loaded $a; ls ${manager}/versions/1`,
      { symbols: { a: 1 } },
      { settings },
    );
    expect(result).toMatchObject({ runtime: "Tool", output: "yes 1\nbin\nlib\n" });
  });

  test("a shim of pyenv's kind works with another home folder and none of its variables", async () => {
    const root = join(tempDir(), "any-name");
    const programs = {
      "shims/tool": `#!/bin/sh\nexport TOOLENV_ROOT="${root}"\nexec "${root}/libexec/toolenv" exec "$program" "$@"`,
      "libexec/toolenv": '#!/bin/sh\necho "$TOOLENV_ROOT/versions/1/bin/$2"',
      "versions/1/bin/tool": '#!/bin/sh\n. "$1"',
    };
    writeTree(root, programs);
    for (const name of Object.keys(programs)) chmodSync(join(root, name), 0o755);
    vi.stubEnv("HOME", tempDir());
    vi.stubEnv("PATH", `${root}/shims:${process.env.PATH}`);
    const { result } = await runOnce("tool", "echo hi", {}, { settings: { interpreters: [["Tool", "tool"]] } });
    expect(result.output).toBe("hi\n");
  });

  test("the owner's command line places the script and gives its extension", async () => {
    const settings = { interpreters: [["posix", "sh -e {script}.txt last"] as const] };
    expect((await runOnce("POSIX", 'echo "$0 $1"', {}, { settings })).result.output).toBe("script.txt last\n");
  });

  test("the default is Node where Groovy is missing or broken, and asking for it is an error before any model call", async () => {
    const bin = join(tempDir(), "bin");
    mkdirSync(bin);
    symlinkSync(which.sync("bwrap"), join(bin, "bwrap"));
    vi.stubEnv("PATH", bin);
    const task = await codeTask([block("1")]);
    expect((await task.start({ codeRuntime: "groovy" })).error).toMatchObject({
      code: "spawn_failed",
      message: expect.stringContaining("not installed"),
    });
    writeFileSync(join(bin, "groovy"), "#!/bin/sh\necho no Java; exit 1", { mode: 0o755 });
    expect((await task.start({ codeRuntime: "groovy" })).error.message).toContain("(no Java)");
    expect((await task.start({ codeRuntime: "cobol" })).error.message).toContain(
      "Groovy, Node, Python, Bash, PowerShell",
    );
    expect(task.model.prompts).toEqual([]);
    expect((await task.start({ codeRuntime: null })).result.runtime).toBe("Node");
  });

  test.each([
    ["bash", { BASH_ENV: "$(touch x)" }, "reserved"],
    ["bash", { LD_PRELOAD: "x" }, "reserved"],
    ["bash", { a: "x\0--bind" }, "NUL"],
    ["bash", { a: "x".repeat(200_000) }, "KiB"],
    ["node", { "a-b": 1 }, "letters"],
  ])("%s refuses symbols that it cannot take (%#)", async (runtime, symbols, cause) => {
    const { error, model } = await runOnce(runtime, "true", { symbols });
    expect(error.code).toBe("invalid_request");
    expect(error.message).toContain(cause);
    expect(model.prompts).toEqual([]);
  });
});
