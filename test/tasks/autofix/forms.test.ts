import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { diffOf } from "../../../src/tasks/autofix/change.ts";
import { parseEdits } from "../../../src/tasks/autofix/edits/parse.ts";
import { Git } from "../../../src/tasks/autofix/git.ts";
import { ReadOnlyFiles } from "../../../src/tasks/autofix/guards/read-only.ts";
import { shortfall, Tally } from "../../../src/tasks/autofix/guards/tally.ts";
import { buildPatch } from "../../../src/tasks/autofix/patch.ts";
import { Project } from "../../../src/tasks/autofix/project.ts";
import { actionContext } from "../../support/action-context.ts";
import { BROKEN, block, fence, MENDED, NODE_PROJECT, RIGHT } from "../../support/auto-fix.ts";
import { missing } from "../../support/sandbox.ts";

/** What the reply makes of each file that it changes, as Latin-1, and null for one that goes. */
async function patched(
  files: Record<string, string | Uint8Array>,
  reply: string,
  { folder = ".", log = "", dependencies = false } = {},
) {
  const { workspace, context } = actionContext({ files });
  const project = await Project.scan(workspace, [], context.signal);
  const shown = new Map(project.paths.map((path) => [path, new Set(project.read(path)?.lines.keys())]));
  const edits = parseEdits(
    reply,
    project.paths.map((path) => project.read(path)!.lines),
  );
  const rules = { readOnly: new ReadOnlyFiles(project, []), doctests: false, log, dependencies };
  const changes = buildPatch(edits, { project, folder, shown }, rules);
  return Object.fromEntries(changes.map(({ path, after }) => [path, after?.toString("latin1") ?? null]));
}

const envelope = (body: string) => `*** Begin Patch\n${body}\n*** End Patch`;
const UPDATE = "*** Update File: src/add.js\n@@ function add(a, b) {\n-  return a - b;\n+  return a + b;";

describe("Begin Patch", () => {
  test.each([
    envelope(UPDATE),
    `Here:\n\`\`\`diff\n${envelope(UPDATE)}\n\`\`\`\nDone.`,
    `\`\`\`sh\napply_patch <<'EOF'\n${envelope(UPDATE)}\nEOF\n\`\`\``,
    `${UPDATE}\n\nThat is all.`,
    envelope(`*** Delete File: src/add.js\n*** Add File: src/add.js\n${MENDED.trimEnd().replace(/^/gm, "+")}`),
  ])("%j", async (reply) => {
    expect(await patched(NODE_PROJECT, reply)).toEqual({ "src/add.js": MENDED });
  });

  test("adds, deletes and moves, and a hunk's heading tells two places apart", async () => {
    const text = "def f():\n    return 1\ndef g():\n    return 1\n";
    const reply = envelope(
      "*** Add File: lib/c.py\n+x = 1\n*** Delete File: b.py\n*** Update File: a.py\n*** Move to: lib/a.py\n@@ def g():\n-    return 1\n+    return 2",
    );
    expect(await patched({ "a.py": text, "b.py": "y = 1\n" }, reply)).toEqual({
      "a.py": null,
      "b.py": null,
      "lib/a.py": text.replace(/1\n$/, "2\n"),
      "lib/c.py": "x = 1\n",
    });
  });

  test("one that is cut off is refused", async () => {
    await expect(patched(NODE_PROJECT, `*** Begin Patch\n${UPDATE}`)).rejects.toThrow("middle of an edit");
  });
});

describe("deleting and renaming", () => {
  const before = Buffer.from(BROKEN);
  const gone = { path: "src/add.js", before, after: undefined };
  const moved = (text: string) => [
    gone,
    { path: "lib/sum.js", before: undefined, after: Buffer.from(text), from: "src/add.js" },
  ];

  test.each([
    ["- `DELETE src/add.js`", {}],
    ["```\nDELETE src/add.js\n```", {}],
    [diffOf([gone]), {}],
    ["RENAME `src/add.js` to `lib/sum.js`", { "lib/sum.js": BROKEN }],
    [diffOf(moved(BROKEN)), { "lib/sum.js": BROKEN }],
    [diffOf(moved(MENDED)), { "lib/sum.js": MENDED }],
    [`DELETE src/add.js\n\n${fence("lib/sum.js", MENDED)}`, { "lib/sum.js": MENDED }],
  ])("%j", async (reply, rest) => {
    expect(await patched(NODE_PROJECT, reply)).toEqual({ "src/add.js": null, ...rest });
  });

  test.each([
    ["DELETE test/add.test.js", "read-only"],
    ["RENAME test/add.test.js -> src/old.js", "read-only"],
    ["RENAME src/add.js -> conftest.py", "read-only"],
    ["RENAME src/add.js -> ../add.js", "cannot be changed"],
    ["RENAME src/add.js -> test/add.test.js", "already exists"],
    ["DELETE src", "no file"],
  ])("%j is refused", async (reply, reason) => {
    await expect(patched(NODE_PROJECT, reply)).rejects.toThrow(reason);
  });

  test("the same words in code are code", () => {
    const reply = `Dockerfile\n\`\`\`\nRUN make\n\`\`\`\n\`\`\`sql\nDELETE carts\n\`\`\`\n${block("a.sql", "DELETE a", "RUN b")}DELETE FROM carts`;
    expect(parseEdits(reply).every((edit) => "labels" in edit)).toBe(true);
  });
});

describe("a new definition", () => {
  const ADD = "package calc\n\nfunc Add(a, b int) int {\n\treturn a + b\n}\n";
  const MUL = "// Mul multiplies.\nfunc Mul(a, b int) int {\n\treturn a * b\n}\n";
  const log = "./calc_test.go:6:5: undefined: Mul";

  test.each([MUL, `package calc\n\n${MUL}`, MUL.replace("\t", "    "), `${ADD}\n${MUL}`])(
    "is added to a Go file: %j",
    async (code) => {
      expect(await patched({ "calc.go": ADD }, fence("calc.go", code), { log })).toEqual({
        "calc.go": `${ADD}\n${MUL}`,
      });
    },
  );

  test("brings the imports that it needs", async () => {
    const old = 'package calc\n\nimport "fmt"\n\nfunc A() { fmt.Println() }\n';
    const fresh = 'func B() { fmt.Println(strings.ToUpper("a")) }\n';
    const reply = fence("calc.go", `import (\n\t"fmt"\n\t"strings"\n)\n\n${fresh}`);
    expect((await patched({ "calc.go": old }, reply))["calc.go"]).toBe(
      `${old.replace('"fmt"\n', '"fmt"\nimport "strings"\n')}\n${fresh}`,
    );
  });

  test("goes into its class", async () => {
    const [old, method] = ["class A:\n    def f(self):\n        return 1\n", "    def g(self):\n        return 2\n"];
    for (const code of [method, `class A:\n${method}`])
      expect(await patched({ "a.py": old }, fence("a.py", code), { log: "no attribute 'g'" })).toEqual({
        "a.py": `${old}\n${method}`,
      });
  });
});

describe("the file's own bytes", () => {
  const TABS = "class A:\n\tdef f(self):\n\t\tif self:\n\t\t\treturn 1\n\tdef g(self):\n\t\tpass\nx = 1\n";

  test.each([
    [fence("a.py", "def f(self):\n    if self:\n        return 2"), TABS.replace("return 1", "return 2")],
    [block("a.py", "x = 1", "if A:\n  if x:\n    x = 2"), TABS.replace("x = 1", "if A:\n\tif x:\n\t\tx = 2")],
  ])("tabs stay under %j", async (reply, expected) => {
    expect(await patched({ "a.py": TABS }, reply)).toEqual({ "a.py": expected });
  });

  test.each([
    block("a.js", "a - b", "a + b"),
    block("a.js", "  return a - b; // für", "  return a + b; // für"),
    block("a.js", "  return a - b; // f\ufffdr", "  return a + b; // f\ufffdr"),
    fence("a.js", "function add(a, b) {\n  return a + b; // für\n}"),
  ])("a Latin-1 line keeps its comment under %j", async (reply) => {
    const text = BROKEN.replace("b;", "b; // f\xfcr");
    expect(await patched({ "a.js": Buffer.from(text, "latin1") }, reply)).toEqual({
      "a.js": text.replace("a - b", "a + b"),
    });
  });

  test("a file that is not UTF-8 takes no character that it lacks", async () => {
    await expect(
      patched({ "a.js": Buffer.from(`// \xfc\n${BROKEN}`, "latin1") }, block("a.js", "a - b", '"€"')),
    ).rejects.toThrow("not UTF-8");
  });

  test.each([
    'def f():\n    """\n    Title\n    =======\n    """\n    return BUG',
    'def f():\n    return BUG, """\n<<<<<<< SEARCH\nold\n=======\nnew\n>>>>>>> REPLACE\n"""',
    'def f():\n    text = """\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n"""\n    return BUG',
    'def f():\n    text = """\n*** Begin Patch\n*** Delete File: a.py\n*** End Patch\n"""\n    return BUG',
  ])("source that looks like a marker is source: %j", async (text) => {
    const fixed = text.replace("BUG", "FIX");
    for (const reply of [block("a.py", text, fixed), fence("a.py", fixed)])
      expect(await patched({ "a.py": `${text}\n` }, reply)).toEqual({ "a.py": `${fixed}\n` });
  });

  test("a merge conflict can be resolved, and a stray divider reaches no file", async () => {
    const conflict = "<<<<<<< HEAD\nx = 1\n=======\nx = 2\n>>>>>>> other";
    expect(await patched({ "a.py": `${conflict}\n` }, block("a.py", conflict, "x = 2"))).toEqual({ "a.py": "x = 2\n" });
    await expect(patched(NODE_PROJECT, RIGHT.replace(">>>", "=======\n>>>"))).rejects.toThrow("exactly one");
  });
});

test.each([
  ["src/cart.js", "src/mul.js", "app/src/mul.js"],
  ["app/src/cart.js", "app/src/mul.js", "app/src/mul.js"],
  ["app/src/cart.js", "src/mul.js", "src/mul.js"],
])("in the working folder app, beside %s a new %s is %s", async (old, fresh, expected) => {
  const reply = block(old, "a - b", "a + b") + fence(fresh, "exports.mul = (x, y) => x * y;");
  const files = { "app/src/cart.js": BROKEN, "src/other.js": "1;\n" };
  expect(Object.keys(await patched(files, reply, { folder: "app" }))).toEqual(["app/src/cart.js", expected]);
});

test.skipIf(missing("git"))("ignored means what git ignores, also in a repository below the root", async () => {
  const files = {
    "r/.gitignore": "lib/\nBuild\n",
    "r/web/lib/calc.js": "1",
    "r/web/lib/made.js": "1",
    "r/build/a.js": "1",
  };
  const { workspace, context, root } = actionContext({ files });
  for (const args of ["init -q", "config core.ignorecase false", "add -f web/lib/calc.js"])
    execFileSync("git", args.split(" "), { cwd: `${root}/r` });
  const project = await Project.scan(workspace, [], context.signal, new Git(context.commands, context.signal));
  expect(project.paths.sort()).toEqual(["r/.gitignore", "r/build/a.js", "r/web/lib/calc.js"]);
  expect(["r/web/lib/calc.js", "r/web/lib/made.js"].map((path) => project.admit(path))).toEqual([
    "r/web/lib/calc.js",
    undefined,
  ]);
});

test.each([
  ["package.json", '{\n"dependencies": {"a": "1"},\n"scripts": {"test": "RUNNER"}\n}', '"a": "1"', '"a": "2"'],
  ["pyproject.toml", '[project]\ndependencies = ["a"]\n[tool.pytest]\naddopts = "RUNNER"', '"a"', '"a", "b"'],
  ["Cargo.toml", '[lib]\nname = "RUNNER"', "[lib]", '[dependencies]\na = "1"\n[lib]'],
  ["go.mod", "module RUNNER\n\ngo 1.21", "go 1.21", "go 1.21\n\nrequire a.test/b v1.0.0"],
  [
    "build.gradle",
    "dependencies {\n  api 'a:b:1'\n}\ntest { RUNNER }",
    "  api 'a:b:1'",
    "  api 'a:b:1'\n  testImplementation(\"c:d:2\")",
  ],
  [
    "pom.xml",
    "<project>\n<skip>RUNNER</skip>\n</project>",
    "</project>",
    "<dependencies><dependency>a</dependency></dependencies>\n</project>",
  ],
  ["requirements-dev.txt", "a==1", "a==1", "a==2"],
  ["yarn.lock", "a@1", "a@1", "a@2"],
])("the dependencies in %s change only with leave, and nothing else does", async (path, text, old, fresh) => {
  const [files, reply] = [{ [path]: `${text}\n` }, block(path, old, fresh)];
  await expect(patched(files, reply)).rejects.toMatchObject({ field: "editDependencies" });
  expect(await patched(files, reply, { dependencies: true })).toEqual({ [path]: `${text.replace(old, fresh)}\n` });
  if (text.includes("RUNNER"))
    await expect(patched(files, reply + block(path, "RUNNER", "true"), { dependencies: true })).rejects.toThrow(
      "read-only",
    );
});

describe("counting tests", () => {
  const counted = (output: string) => {
    const tally = new Tally();
    for (const byte of Buffer.from(output)) tally.push(Uint8Array.of(byte));
    return tally.end();
  };

  test.each([
    "ℹ tests 4\nℹ pass 2\nℹ fail 1\nℹ skipped 1",
    "not ok 1 - /p/a.test.js\n# pass 3\n# fail 1",
    "Test Suites: 1 failed, 1 total\nTests:       1 failed, 1 skipped, 2 passed, 4 total",
    "\x1b[2m      Tests \x1b[22m 1 failed | 2 passed | 1 skipped (4)",
    '  2 passing (5ms)\n  2 failing\n\n  2) a\n       "after each" hook for "b":',
    "==== 1 failed, 2 passed, 1 skipped, 2 warnings in 0.03s ====",
    "=== FAILURES ===\nRan 9 tests in 1s\n5 passed in 0.1s\nSUBFAILED(a) t.py\n2 failed, 2 passed in 0.03s",
    "Ran 4 tests in 0.001s\n\nFAILED (failures=1, skipped=1)",
    "Tests run: 4, Failures: 1, Errors: 0, Skipped: 1, Time elapsed: 0.1 s\n[ERROR] Tests run: 4, Failures: 1, Errors: 0, Skipped: 1",
    "test result: ok. 1 passed; 0 failed; 1 ignored\r\ntest result: FAILED. 1 passed; 1 failed; 0 ignored",
    "=== RUN   TestA\n=== RUN   TestA/b\n=== RUN   TestB\n=== RUN   TestC\n=== RUN   TestD\n--- SKIP: TestD (0.00s)",
  ])("%j ran 3", (output) => expect(counted(output).tests).toBe(3));

  test("fewer assertions count, and so does the silence of a runner that always reports", () => {
    const [before, now] = [5, 4].map((count) => counted(`2 runs, ${count} assertions, 0 failures, 0 errors, 0 skips`));
    expect(shortfall(["rake"], before, now)).toContain("4 of the 5 assertions");
    expect(shortfall(["python", "-m", "pytest"], { tests: 2 }, {})).toContain("0 of the 2 tests");
    expect(shortfall(["mvn", "-q", "test"], { tests: 2 }, {})).toBeUndefined();
  });
});

describe("a new definition", () => {
  const SUB = "def sub(a, b):\n    return a - b\n";
  const def = (name: string) => `def ${name}(a, b):\n    return a + b\n`;

  test.each(["check_sum", "Checksum", "print_total", "testimony", "assert_valid", "sum"])(
    "called %s takes the place of none",
    async (name) => {
      const files = await patched({ "calc.py": SUB }, fence("calc.py", def(name)), { log: `no ${name}` });
      expect(files).toEqual({ "calc.py": `${SUB}\n\n${def(name)}` });
    },
  );

  test("comes with its export or its registration, but with no example", async () => {
    const js = "function neg(a) {\n  return -a;\n}\n\nexports.neg = neg;\n";
    const add = "function add(a, b) {\n  return a + b;\n}\n";
    expect(await patched({ "a.js": js }, fence("a.js", `${add}\nexports.add = add;`))).toEqual({
      "a.js": `${js.replace("}\n", `}\n\n${add}`)}exports.add = add;\n`,
    });
    const py = `OPS = {}\n${SUB}${def("one")}OPS["sub"] = sub\n`;
    const reply = fence("a.py", `${SUB.replace("a - b", "b - a")}${def("mul")}OPS["mul"] = mul\nprint(mul(1, 2))`);
    const after = (await patched({ "a.py": py }, reply))["a.py"];
    expect(after).toMatch(/b - a.*def mul.*def one.*OPS\["sub"\] = sub\nOPS\["mul"\] = mul\n$/s);
  });

  test("stays although only another file, or nothing, uses it; a test does not", async () => {
    const files = { "calc.py": SUB + def("neg"), "api.py": "def area(w, h):\n    return 0\n" };
    const calc = `${SUB.replace("a - b", "b - a")}${def("mul")}${def("test_mul")}`;
    const api = fence("api.py", "from calc import mul\n\ndef area(w, h):\n    return mul(w, h)");
    for (const reply of [fence("calc.py", calc), `\`\`\`python\n${calc}\`\`\`\n${api}`])
      expect((await patched(files, reply))["calc.py"].match(/def \w+/g)).toEqual(["def sub", "def mul", "def neg"]);
  });

  test("may be a constant that the log misses, or the call of main", async () => {
    const conf = 'HOST = "db"\nPORT = 1\n';
    expect(await patched({ "conf.py": conf }, fence("conf.py", "TIMEOUT = 30"), { log: "no TIMEOUT" })).toEqual({
      "conf.py": `${conf}TIMEOUT = 30\n`,
    });
    const main = "def main():\n    pass\n";
    const whole = `${main}\n\nif __name__ == "__main__":\n    main()\n`;
    expect(await patched({ "tool.py": main }, fence("tool.py", whole))).toEqual({ "tool.py": whole });
  });

  test("the model is told how to remove code, and how to add a line", async () => {
    const files = { "a.py": `@cached\n${SUB}${def("neg")}`, "requirements.txt": "flask\n" };
    await expect(patched(files, fence("a.py", SUB))).rejects.toThrow("to remove code, send a diff");
    await expect(patched(files, "Add this line to requirements.txt:\n```\npyyaml\n```")).rejects.toThrow(
      "To add lines",
    );
  });
});
