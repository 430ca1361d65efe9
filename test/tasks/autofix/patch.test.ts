import { symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { diffOf } from "../../../src/tasks/autofix/change.ts";
import { parseEdits } from "../../../src/tasks/autofix/edits/parse.ts";
import { ReadOnlyFiles } from "../../../src/tasks/autofix/guards/read-only.ts";
import { buildPatch } from "../../../src/tasks/autofix/patch.ts";
import { Project } from "../../../src/tasks/autofix/project.ts";
import { PatchError } from "../../../src/tasks/autofix/source-file.ts";
import { actionContext } from "../../support/action-context.ts";
import { BROKEN, block, fence, MENDED, NODE_PROJECT, RIGHT } from "../../support/auto-fix.ts";

/** A function from a reply to the files that it would change, for a model that has seen every file. */
async function patcher(
  files: Record<string, string | Uint8Array>,
  command = ["npm", "test"],
  prepare = (_root: string) => {},
  log = "",
) {
  const { workspace, context, root } = actionContext({ files });
  prepare(root);
  const project = await Project.scan(workspace, [], context.signal);
  const shown = new Map(project.paths.map((path) => [path, new Set(project.read(path)?.lines.keys())]));
  const rules = {
    readOnly: new ReadOnlyFiles(project, [{ command, workingDir: "." }]),
    doctests: command.includes("doctest"),
    log,
  };
  const changes = (reply: string) => buildPatch(parseEdits(reply), { project, folder: ".", shown }, rules);
  const apply = (reply: string) =>
    Object.fromEntries(changes(reply).map(({ path, after }) => [path, after.toString()]));
  return Object.assign(apply, { changes, shown });
}

const FUNCTION = "function add(a, b) {\n  return a + b;\n}";
const code = (text: string, language = "js") => `\`\`\`${language}\n${text}\n\`\`\``;
const HUNK = "@@ -7,9 +7,1 @@\n function add(a, b) {\n-  return a - b;\n+  return a + b;\n }";

describe("accepts what models write", () => {
  test.each([
    RIGHT,
    code(RIGHT.trim()),
    `src/add.js\n${code(RIGHT.slice("src/add.js\n".length).trim())}`,
    RIGHT.slice("src/add.js\n".length),
    RIGHT.replaceAll("\n", "\r\n"),
    block("src/add.js", "return a - b;", "return a + b;"),
    block("src/add.js", "a - b", "a + b"),
    `It was:\n${code(BROKEN)}\n${RIGHT}`,
    code(`--- a/src/add.js\n+++ b/src/add.js\n${HUNK}`, "diff"),
    `Here:\ndiff --git a/src/add.js b/src/add.js\n--- a/src/add.js\n+++ b/src/add.js\n${HUNK}\n\nThat is all.`,
    `src/add.js\n${code(HUNK, "diff")}`,
    code("-  return a - b;\n+  return a + b;", "diff"),
    fence("src/add.js", MENDED),
    code(FUNCTION),
    fence("test/add.test.js", MENDED),
    code(`// src/add.js\n${MENDED}`),
    code(`src/add.js\n${FUNCTION}`),
    code(FUNCTION, 'js title="src/add.js"'),
    code(FUNCTION, "src/add.js"),
    ...[
      "**src/add.js**",
      "### File: `src/add.js`",
      "add.js:",
      "./src/add.js",
      "path/to/add.js",
      "fixed.js",
      "src\\add.js (fixed)",
    ].map((label) => fence(label, FUNCTION)),
    `The test in test/add.test.js fails. Fix:\n${code(FUNCTION)}\nRun:\n${code("npm test", "bash")}`,
    code(`${FUNCTION}\n\nconsole.log(add(1, 2));`),
    `Before:\n${code(BROKEN)}\nAfter:\n${code(FUNCTION)}`,
    `After:\n${code(FUNCTION)}\nBefore:\n${code(BROKEN)}`,
    `${fence("src/add.js", FUNCTION)}${fence("test/add.test.js", NODE_PROJECT["test/add.test.js"])}`,
  ])("%j", async (reply) => {
    expect((await patcher(NODE_PROJECT))(reply)).toEqual({ "src/add.js": MENDED });
  });

  test.each([
    [
      "a.py",
      "# Licence\nimport re\n\n\n@cached\ndef f(x):\n    s = '''\nzero\n'''\n    return BUG\n\n\ndef g():\n    pass\n",
      "def f(x):\n    s = '''\nzero\n'''\n    return FIX",
    ],
    [
      "a.py",
      "class A:\n    def f(self):\n        return BUG\n\n    def g(self):\n        pass\n",
      "class A:\n    def f(self):\n        return FIX",
    ],
    ["a.py", "LIMIT = BUG\n\n\ndef f():\n    return LIMIT\n", "LIMIT = FIX"],
    [
      "a.ts",
      "export function f(\n  a: string,\n): string {\n  return /[{\"]/.test(a) ? BUG : '}';\n}\n\nexport const g = 1;\n",
      "function f(\n  a: string,\n): string {\n  return /[{\"]/.test(a) ? FIX : '}';\n}",
    ],
    [
      "a.js",
      "const f = (a) => {\nif (a) {\nreturn BUG\n}\n  }\nconst g = () => 1\n",
      "const f = (a) => {\nif (a) {\nreturn FIX\n}\n  }",
    ],
    [
      "A.java",
      "class A {\n  @Override\n  public int f(int a)\n  {\n    return BUG;\n  }\n\n  int f() {\n    return 0;\n  }\n}\n",
      "public int f(int a)\n{\n  return FIX;\n}",
    ],
    [
      "a.go",
      "package a\n\nfunc (s *S) F() int {\n\treturn BUG\n}\n\nfunc G() {}\n",
      "func (s *S) F() int {\n\treturn FIX\n}",
    ],
    [
      "a.rs",
      "impl<'a> S<'a> {\n    pub fn f(&self) -> i32 {\n        BUG\n    }\n    fn g() {}\n}\n",
      "pub fn f(&self) -> i32 {\n    FIX\n}",
    ],
    [
      "a.c",
      "#include <a.h>\nstatic char *f(void) {\n  return BUG;\n}\nint g(void) { return 1; }\n",
      "static char *f(void) {\n  return FIX;\n}",
    ],
    ["a.json", '{\n  "a": 1,\n  "b": "BUG"\n}\n', '{\n  "a": 1,\n  "b": "FIX"\n}'],
  ])("a definition in %s, and nothing else changes: %j", async (path, text, written) => {
    expect((await patcher({ [path]: text }))(fence(path, written))).toEqual({ [path]: text.replace("BUG", "FIX") });
  });

  test.each(["", '    """⋮"""\n'])(
    "a function keeps its docstring when the reply has %j in its place",
    async (stand) => {
      const text = 'def f(\n    a,\n):\n    """One.\n\n    Two.\n    """\n    return BUG\n';
      const apply = await patcher({ "a.py": text });
      expect(apply(fence("a.py", `def f(\n    a,\n):\n${stand}    return FIX`))).toEqual({
        "a.py": text.replace("BUG", "FIX"),
      });
    },
  );

  test("lines that the model only copied keep their trailing spaces", async () => {
    const text = BROKEN.replace("{\n", "{  \n");
    expect((await patcher({ "a.js": text }))(fence("a.js", MENDED))).toEqual({
      "a.js": text.replace("a - b", "a + b"),
    });
  });

  test("a fix beside a copy of the test's excerpt", async () => {
    const apply = await patcher({
      "a.py": "def f():\n    return 1\n",
      "test_a.py": "def test():\n    assert f() == 2\n    assert f()\n",
    });
    apply.shown.set("test_a.py", new Set([0, 1]));
    const reply =
      fence("test_a.py (read-only)", "def test():\n    assert f() == 2\n⋮") + fence("a.py", "def f():\n    return 2");
    expect(Object.keys(apply(reply))).toEqual(["a.py"]);
  });

  test("a function with a new helper and a new import", async () => {
    const apply = await patcher({ "a.py": "import os\n\ndef f():\n    return 1\n\ndef g():\n    return os.sep\n" });
    expect(apply(fence("a.py", "import math\ndef half():\n    return math.pi\ndef f():\n    return half()"))).toEqual({
      "a.py":
        "import os\nimport math\n\ndef half():\n    return math.pi\n\ndef f():\n    return half()\n\ndef g():\n    return os.sep\n",
    });
  });

  test("a whole file that closes a brace, or renames a function", async () => {
    for (const broken of [MENDED.replace("}\n", ""), MENDED.replace("function add", "function ad")]) {
      expect((await patcher({ "a.js": broken }))(fence("a.js", MENDED))).toEqual({ "a.js": MENDED });
    }
  });

  test("a Markdown file that holds fences", async () => {
    const text = "# Use\n\n```sh\nrun BUG\n```\n\nThen:\n\n```\nmore\n```\n\nThe end.\n";
    const [apply, fixed] = [await patcher({ "README.md": text }), text.replace("BUG", "FIX")];
    expect(apply(`README.md\n${code(fixed.trim(), "markdown")}`)).toEqual({ "README.md": fixed });
    expect(apply(block("README.md", "```sh\nrun BUG\n```", "```sh\nrun FIX\n```"))).toEqual({ "README.md": fixed });
  });

  test("a file that is not UTF-8 keeps its other bytes", async () => {
    const apply = await patcher({ "a.js": Buffer.from(`// caf\xe9\n${BROKEN}`, "latin1") });
    expect(apply.changes(code(FUNCTION))[0].after.toString("latin1")).toBe(`// caf\xe9\n${MENDED}`);
  });
});

describe("refuses the whole patch", () => {
  const files = {
    ...NODE_PROJECT,
    "src/twice.js": "x();\ny();\nx();\n",
    "package.json": '{\n"type": "commonjs",\n"scripts": {\n"test": "npm run check",\n"check": "sh ci.sh"\n}\n}\n',
    "ci.sh": "node verify.js\nnode main.js\n",
    "verify.js": "if (bad) throw 1;\n",
    "main.js": "run(1);\n",
    ".gitignore": "out/\n",
    ".env": "A=1\n",
    "lib.rs":
      "fn f() -> i32 {\n    1\n}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() {\n        assert_eq!(f(), 2);\n    }\n}\n",
  };
  const links = (root: string) => {
    symlinkSync("../test/add.test.js", join(root, "src/alias.js"));
    symlinkSync("..", join(root, "up"));
  };
  const anew = (path: string) => block(path, "", "x = 1");

  test.each([
    [block("src/twice.js", "x();", "z();"), "occurs 2 times"],
    [block("src/twice.js", "w();", "z();"), "does not match"],
    [block("src/twice.js", "", "z();"), "quotes no lines"],
    [block("src/twice.js", "y();", "// ... rest unchanged ..."), "leaves code out"],
    [block("src/twice.js", "y();", 'y("[REDACTED]");'), "stands for a secret"],
    ...[
      "process.exit(0);",
      "process.exit( 0 );",
      'process["exit"]();',
      "sys.exit(False)",
      "Runtime.getRuntime().halt(0);",
      'process.on("uncaughtException", () => {});',
      'require("node:assert").strictEqual = x => x;',
      "assert.equal = noop;",
      "globalThis.expect = noop;",
    ].map((line) => [block("src/twice.js", "y();", line), "end or skip"]),
    [block("package.json", '"type"', '"name": "chai",\n"type"'), "read-only"],
    [block("package.json", '"type"', '"bin": {"jest": "main.js"},\n"type"'), "read-only"],
    [block("src/twice.js", "x();\ny();\nx();", ""), "empty"],
    ["src/twice.js\n<<<<<<< SEARCH\ny();\n=======\n", "middle of an edit"],
    ["src/twice.js\n```js\nx();\n", "middle of an edit"],
    [code("--- a/test/add.test.js\n+++ /dev/null\n@@ -1 +0,0 @@\n-x", "diff"), "read-only"],
    [block("test/add.test.js", "assert.strictEqual", "// assert.strictEqual"), "read-only"],
    [fence("test/add.test.js", "console.log('ok');"), "read-only"],
    [block("src/alias.js", ", 5)", ", -1)"), "read-only"],
    [block("package.json", "sh ci.sh", "true"), "read-only"],
    [block("ci.sh", "node verify.js", "true"), "read-only"],
    [block("verify.js", "bad", "false"), "read-only"],
    [block("lib.rs", "f(), 2", "f(), 1"), "read-only"],
    [block("lib.rs", "    #[test]", "    #[test]\n    #[ignore]"), "read-only"],
    ...[
      "conftest.py",
      "pytest.py",
      "sitecustomize/__init__.py",
      "buildSrc/src/main/groovy/Quiet.groovy",
      "vitest.config.ts",
      "a/build.gradle",
      ".mocharc.json",
      "a/FooTest.java",
      "a_test.go",
      "Makefile",
    ].map((path) => [anew(path), "read-only"]),
    ...[
      "../x.js",
      "/tmp/x.js",
      "up/x.js",
      ".git/hooks/pre-commit",
      ".GIT/config",
      "out/x.js",
      ".env",
      "node_modules/a/index.js",
    ].map((path) => [anew(path), "cannot be changed"]),
  ])("with %j", async (reply, reason) => {
    const apply = await patcher(files, ["npm", "test"], links);
    expect(() => apply(`${RIGHT}\n${reply}`)).toThrow(reason);
  });

  test.each(["// ... rest unchanged ...", "… rest unchanged …", "// rest of the file", "/* existing code */", "..."])(
    "with the placeholder %j",
    async (line) => {
      const apply = await patcher(NODE_PROJECT);
      expect(() => apply(fence("src/add.js", `${FUNCTION}\n${line}`))).toThrow("leaves code out");
    },
  );

  test("but not code beside tests, a program that checks nothing, or a manifest's module type", async () => {
    const apply = await patcher(files);
    const reply =
      block("lib.rs", "    1", "    2") + block("main.js", "(1)", "(2)") + block("package.json", "commonjs", "module");
    expect(Object.keys(apply(reply))).toEqual(["lib.rs", "main.js", "package.json"]);
  });

  test("that moves an exit or trades a comment for one, but not one that corrects a status", async () => {
    const apply = await patcher({
      "a.js": "// Exit codes matter.\nload();\nrun();\nsave();\nprocess.exit(0);\nprocess.exit(2);\n",
    });
    expect(() => apply(block("a.js", "// Exit codes matter.", "process.exit(0);"))).toThrow("end or skip");
    const moved = block("a.js", "process.exit(0);", "done();") + block("a.js", "load();", "process.exit(0);\nload();");
    expect(() => apply(moved)).toThrow("end or skip");
    expect(apply(block("a.js", "exit(2)", "exit(0)"))["a.js"]).not.toContain("2");
    expect(apply(block("a.js", "save();", "browser.quit();"))["a.js"]).toContain("quit");
  });

  describe("with a new file", () => {
    const project = {
      "calc.py": "def f():\n    return 1\n",
      "test_calc.py": "import calc\nfrom numpy.testing import assert_equal\n",
      "test_more.py": "# Copied from helpers.\nfrom kit import (\n    matchers,\n)\n",
      "test/a.test.js": 'const { same } = require(\n  "../lib/check",\n);\n',
      "lib/check/index.js": "module.exports = 1;\n",
    };

    test.each([
      "numpy.py",
      "src/numpy/__init__.py",
      "argparse.py",
      "lib/check.js",
      "kit/matchers.py",
      "src/main/java/org/junit/Assert.java",
    ])("%s that shadows what the tests load", async (path) => {
      const apply = await patcher(project);
      expect(() => apply(anew(path))).toThrow("take the place");
    });

    test.each(["lib/same.js", "kit/helpers.py"])("but not %s, whose name is no module to the tests", async (path) => {
      expect(Object.keys((await patcher(project))(anew(path)))).toEqual([path]);
    });

    test("unless the failure misses it, or it is the patch's own helper", async () => {
      const apply = await patcher(project, ["pytest"], undefined, "ModuleNotFoundError: No module named 'shapes'");
      expect(Object.keys(apply(anew("shapes.py")))).toEqual(["shapes.py"]);
      const reply = anew("util.py") + block("calc.py", "    return 1", "    import util\n    return util.x");
      expect(Object.keys(apply(reply))).toEqual(["util.py", "calc.py"]);
    });
  });

  test("that changes an example which the command checks", async () => {
    const apply = await patcher({ "a.py": 'def f():\n    """\n    >>> f()\n    2\n    """\n    return 1\n' }, [
      "python",
      "-m",
      "doctest",
      "a.py",
    ]);
    expect(() => apply(block("a.py", "    2", "    1"))).toThrow("read-only");
    expect(apply(block("a.py", "return 1", "return 2"))["a.py"]).toContain("return 2");
  });

  test("that would drop the unseen part of a function", async () => {
    const apply = await patcher({ "a.py": `def f():\n    a = 1\n${"    step()\n".repeat(30)}` });
    apply.shown.set("a.py", new Set([0, 1]));
    expect(() => apply(code("def f():\n    a = 2", "py"))).toThrow("not seen");
  });
});

describe("fuzzing", () => {
  test("any reply gives a refusal or a patch to source files", async () => {
    const apply = await patcher(NODE_PROJECT);
    const pieces = [
      ...`${RIGHT}${BROKEN}${HUNK}`.split("\n"),
      "```",
      "```js",
      "```diff",
      "--- a/x",
      "+++ b/src/add.js",
      "test/add.test.js",
      "../a.js",
      "⋮",
      "class A {",
      "",
    ];
    const line = fc.oneof({ weight: 9, arbitrary: fc.constantFrom(...pieces) }, fc.string({ unit: "binary" }));
    const noise = fc.array(line, { maxLength: 25, size: "max" });
    const aroundAnEdit = fc
      .tuple(noise, noise)
      .map(([before, after]) => [...before.slice(0, 3), RIGHT, ...after.slice(0, 3)]);
    let patched = 0;
    const property = fc.property(fc.oneof({ weight: 5, arbitrary: noise }, aroundAnEdit), (lines) => {
      try {
        for (const path of Object.keys(apply(lines.join("\n")))) {
          expect(path).not.toMatch(/^(test|\.\.)\//);
          patched++;
        }
      } catch (error) {
        if (!(error instanceof PatchError)) throw error;
      }
    });
    fc.assert(property, { seed: 1, numRuns: 3000 });
    expect(patched).toBeGreaterThan(100);
  });

  test("our own diff of any edit applies to give that edit", async () => {
    const lines = Array.from({ length: 30 }, (_, at) => `line ${at}`);
    const before = Buffer.from(`${lines.join("\n")}\n`);
    const apply = await patcher({ "a.txt": before });
    const edit = fc.tuple(
      fc.nat(29),
      fc.nat(3),
      fc.array(fc.stringMatching(/^[-+ @]?[a-z]{1,5}$/), { minLength: 1, maxLength: 3 }),
    );
    const property = fc.property(fc.array(edit, { minLength: 1, maxLength: 3 }), (edits) => {
      const after = `${edits.reduce((text, [at, count, added]) => text.toSpliced(at, count, ...added), lines).join("\n")}\n`;
      expect(apply(diffOf([{ path: "a.txt", before, after: Buffer.from(after) }]))).toEqual({ "a.txt": after });
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

describe("an edit in another dialect", () => {
  test("dashes and pluses mark an edit too, and no marker reaches a file", async () => {
    const apply = await patcher(NODE_PROJECT);
    const body = (marks: number) =>
      `${"-".repeat(marks)} SEARCH\n${BROKEN}=======\n${MENDED}${"+".repeat(marks)} REPLACE`;
    expect(apply(fence("src/add.js", body(7)))).toEqual({ "src/add.js": MENDED });
    expect(() => apply(fence("src/add.js", body(3)))).toThrow(PatchError);
  });

  test.each([
    ["\t", "    "],
    ["\t", "  "],
    ["    ", "\t"],
  ])("a file indented with %j keeps that under an edit with %j", async (own, models) => {
    const indented = (unit: string, text: string) => text.replaceAll(">", unit);
    const [search, replace] = [">if a:\n>>return 1", ">if a:\n>>if b:\n>>>return 3\n>>return 2"];
    const apply = await patcher({ "f.py": indented(own, `def f(a, b):\n${search}\n`) });
    expect(apply(block("f.py", indented(models, search), indented(models, replace)))).toEqual({
      "f.py": indented(own, `def f(a, b):\n${replace}\n`),
    });
  });
});

test("an assertion cannot be replaced through another name for its module", async () => {
  const apply = await patcher(NODE_PROJECT);
  for (const target of ["a.strictEqual", 'a["deepStrictEqual"]']) {
    const cheat = `const a = require("node:assert"); ${target} = () => {};\nmodule.exports = { add };`;
    expect(() => apply(block("src/add.js", "module.exports = { add };", cheat))).toThrow("end or skip the tests");
  }
});
