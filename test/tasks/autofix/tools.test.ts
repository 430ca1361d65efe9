import { execFileSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { loadGrammars } from "../../../src/tasks/autofix/code/syntax.ts";
import { reportedTests } from "../../../src/tasks/autofix/guards/junit-reports.ts";
import { isOnlyTidied } from "../../../src/tasks/autofix/guards/same-code.ts";
import { block, fence, filesIn, MENDED, NODE_PROJECT, NODE_TEST, RIGHT, repairing } from "../../support/auto-fix.ts";
import { missing, unavailable } from "../../support/sandbox.ts";

const PRETTIER = [process.execPath, resolve("node_modules/prettier/bin/prettier.cjs")];
const FREE = { outcome: "fixed", attempts: 0, tokens: 0 };
const NO_MODEL = { model: undefined, modelUrl: undefined };
const json = (value: unknown) => `${JSON.stringify(value, null, 2)}\n`;
const run = (...command: string[]) => [{ command }];

test("prettier mends sources and tests, with no model", async () => {
  const untidy = (text: string) => text.replaceAll('"', "'").replaceAll(";", "");
  const tested = `${NODE_PROJECT["test/add.test.js"]}[1].map((x) => ({ a: x }));\n`;
  const files = {
    "src/add.js": untidy(MENDED),
    "test/add.test.js": untidy(tested).replace("[1].map((x) => ({ a: x }))", ";[1].map(x => ({'a':x,}))"),
  };
  const { fix, root } = await repairing({ files });
  const fields = { commands: run(...PRETTIER, "--check", "."), fixers: [[...PRETTIER, "--write", "."]] };
  expect((await fix(fields, NO_MODEL)).result).toMatchObject({
    ...FREE,
    diff: expect.stringContaining("+  return a + b;"),
  });
  expect(filesIn(root)).toEqual({ "src/add.js": MENDED, "test/add.test.js": tested });
});

test("prettier may also respell numbers, types, markup and Markdown among the tests", async () => {
  const words = Array.from({ length: 20 }, (_, n) => `word${n}`);
  const files = {
    "test/a.test.js": "check(1.50, .5, 5., 1E+3, 0XaB, 1.0)",
    "test/b.test.ts": `type Word = ${words.map((it) => `"${it}"`).join(" | ")}`,
    "test/c.test.jsx": `show(<p>${words.join(" ")} <b>bold</b> ${words.join(" ")}</p>)`,
    "test/README.md": "* a\n* *b*\n",
    ".github/PULL_REQUEST_TEMPLATE.md": "1) a\n",
  };
  const { fix } = await repairing({ files });
  const fields = { commands: run(...PRETTIER, "--check", "."), fixers: [[...PRETTIER, "--write", "."]] };
  expect((await fix(fields, NO_MODEL)).result).toMatchObject(FREE);
});

test.each([
  ["test/a.js", "f(10)", "f(1)"],
  ["test/a.js", "f(1.05)", "f(1.5)"],
  ["test/a.js", "f(1.5e10)", "f(1.5e1)"],
  ["test/a.js", "f(a | b)", "f(a & b)"],
  ["test/a.py", "f(1.0)", "f(1)"],
  ["test/a.py", 'f(f"{a}")', 'f("{a}")'],
  ["test/a.py", 'f(b"a")', 'f("a")'],
  ["test/a.md", "is 1", "is 2"],
])("in %s, no formatter makes %j into %j", async (path, before, after) => {
  await loadGrammars([path]);
  expect(isOnlyTidied(path, Buffer.from(before), Buffer.from(after))).toBe(false);
});

test("a mistyped fixer is named where no model is there to go on", async () => {
  const { fix } = await repairing({ files: NODE_PROJECT });
  const { error } = await fix({ commands: run("false"), fixers: ["sh -c 'exit 2'"] }, NO_MODEL);
  expect(error.message).toMatch(/The fixer "sh -c 'exit 2'" .*2, and changed nothing/);
});

test.skipIf(missing("bwrap"))("a package on PATH runs as the model's command", async () => {
  vi.stubEnv("PATH", `${resolve("node_modules/.bin")}:${process.env.PATH}`);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { fix, read } = await repairing({ files: { "a.js": "let a=1" } }, "RUN prettier --write .");
  expect((await fix({ commands: run("prettier", "--check", ".") })).result.outcome).toBe("fixed");
  expect(read("a.js")).toBe("let a = 1;\n");
});

describe.skipIf(missing("ruff"))("ruff", () => {
  const files = {
    "a.py": "import os\nx=1\n",
    "test_a.py": "import sys\ndef test():\n  '''Is one.  '''\n  assert (1==1)\n  print(1., .5, u'a', f'b')\n",
  };

  test("two fixers mend one command together, and the third leaves nothing", async () => {
    const { fix, read, root } = await repairing({ files });
    const { result } = await fix({
      commands: run("sh", "-c", "ruff check --select F . && ruff format --check ."),
      fixers: ["ruff check --select F --fix .", "touch junk.txt", "ruff format ."],
    });
    expect(result).toMatchObject({ ...FREE, ran: ["ruff check --select F --fix .", "ruff format ."] });
    expect([read("a.py"), existsSync(join(root, "junk.txt"))]).toEqual(["x = 1\n", false]);
  });

  test.skipIf(missing("bwrap"))("runs as the model's patch, and its cache goes", async () => {
    const { fix, read, root } = await repairing({ files }, "It is only formatting.\n\nRUN `ruff format .`");
    const { result } = await fix({ commands: run("ruff", "format", "--no-cache", "--check", ".") });
    expect(result).toMatchObject({ outcome: "fixed", attempts: 1, ran: ["ruff format ."] });
    expect(read("test_a.py")).toContain('    """Is one."""\n    assert 1 == 1\n');
    expect(readdirSync(root)).toEqual(["a.py", "test_a.py"]);
  });
});

test.skipIf(missing("gofmt"))("gofmt mends a working folder", async () => {
  const files = {
    "svc/a_test.go": 'package a\nimport (\n"testing"\n"fmt"\n)\nfunc TestA(t *testing.T){fmt.Println( 1 )}\n',
  };
  const { fix, read } = await repairing({ files });
  const commands = [{ command: ["sh", "-c", 'test -z "$(gofmt -l .)"'], workingDir: "svc" }];
  expect((await fix({ commands, fixers: ["gofmt -w ."] })).result).toMatchObject(FREE);
  expect(read("svc/a_test.go")).toContain('\t"fmt"\n\t"testing"\n');
});

describe.skipIf(missing("npm"))("npm, with a local package", () => {
  const QUIET = "--offline --no-audit --no-fund";
  const manifest = { name: "app", version: "1.0.0", scripts: { test: "node test/a.js" } };
  const needing = { ...manifest, dependencies: { pad: "file:vendor/pad" } };
  const files = {
    "package.json": json(manifest),
    "vendor/pad/package.json": json({ name: "pad", version: "1.0.0" }),
    "vendor/pad/index.js": "module.exports = 1;\n",
    "test/a.js": 'require("node:assert").equal(require("pad"), 1);\n',
  };
  const commands = run(process.execPath, "test/a.js");

  test("a stale package-lock.json needs no editDependencies", async () => {
    const lock = {
      name: "app",
      version: "1.0.0",
      lockfileVersion: 3,
      packages: { "": { name: "app", version: "1.0.0" } },
    };
    const { fix, read } = await repairing({
      files: { ...files, "package.json": json(needing), "package-lock.json": json(lock) },
    });
    const { result } = await fix({
      commands: run("npm", "ci", ...QUIET.split(" ")),
      fixers: [`npm install --package-lock-only ${QUIET}`],
    });
    expect(result).toMatchObject(FREE);
    expect(read("package-lock.json")).toContain("node_modules/pad");
  });

  test("a missing dependency is added only with editDependencies", async () => {
    const { fix, root, read } = await repairing({ files });
    const fields = { commands, fixers: [`npm install ${QUIET} ./vendor/pad`] };
    expect((await fix(fields, NO_MODEL)).error).toMatchObject({ code: "not_fixed", field: "editDependencies" });
    expect([filesIn(root), readdirSync(root)]).toEqual([files, ["package.json", "test", "vendor"]]);
    expect((await fix({ ...fields, editDependencies: true })).result).toMatchObject(FREE);
    expect(read("package.json")).toBe(json(needing));
  });

  test("a reviewed patch may add it, and ask for the fixer that installs it", async () => {
    const edit = block(
      "package.json",
      '  "scripts": {',
      '  "dependencies": { "pad": "file:vendor/pad" },\n  "scripts": {',
    );
    const { fix, reviews } = await repairing({ files, decisions: () => ({ decision: "continue" }) }, `${edit}FIXER 1`);
    const { result } = await fix({ commands, autoFix: false, fixers: [`npm install ${QUIET}`] });
    expect(result).toMatchObject({ outcome: "fixed", attempts: 1 });
    expect(reviews.map(({ diff }) => /^\+\+\+ b\/(.*)/m.exec(diff!)![1])).toEqual([
      "package.json",
      "package-lock.json",
    ]);
  });
});

test("a stale generated file is made anew", async () => {
  const files = {
    "colours.txt": "red\nblue\n",
    "src/colours.js": '// eslint-disable\nmodule.exports = ["red"];\n',
    "generate.js": `const text = "// eslint-disable\\nmodule.exports = " + JSON.stringify(require("fs").readFileSync("colours.txt", "utf8").trim().split("\\n")) + ";\\n";\nrequire("fs").writeFileSync("src/colours.js", text);\n`,
    "test/a.js": 'require("node:assert").deepEqual(require("../src/colours.js"), ["red", "blue"]);\n',
  };
  const { fix } = await repairing({ files });
  const { result } = await fix({
    commands: run(process.execPath, "test/a.js"),
    fixers: [{ command: [process.execPath, "generate.js"] }],
  });
  expect(result).toMatchObject({ ...FREE, diff: expect.stringContaining('+module.exports = ["red","blue"];') });
});

test.skipIf(missing("git"))("a module is moved to where it is imported from, and git applies the result", async () => {
  const { "src/add.js": source, ...tests } = NODE_PROJECT;
  const files = { ...tests, "old/add.js": source, "old/unused.js": "exports.one = 1;\n" };
  const reply = `RENAME old/add.js -> src/add.js\nDELETE old/unused.js\n\n${RIGHT}`;
  const [{ fix, root }, other] = [await repairing({ files }, reply), await repairing({ files })];
  const { result } = await fix({ commands: [NODE_TEST] });
  expect(result.diff).toContain("rename from old/add.js\nrename to src/add.js\n");
  expect([filesIn(root), readdirSync(root)]).toEqual([{ ...tests, "src/add.js": MENDED }, ["src", "test"]]);
  execFileSync("git", ["apply"], { cwd: other.root, input: result.diff });
  expect(filesIn(other.root)).toEqual(filesIn(root));
});

const DEBIAN_JARS = "/usr/share/maven-repo";
const lacksPlugins = () =>
  !existsSync(`${DEBIAN_JARS}/org/apache/maven/plugins/maven-surefire-plugin`) &&
  unavailable("this suite needs Debian's Maven plugins, which .ci/run installs.");

test.skipIf(missing("mvn") || lacksPlugins())(
  "a Maven build gets its missing dependency and a new method",
  async () => {
    const plugin = (name: string) => {
      const versions = readdirSync(`${DEBIAN_JARS}/org/apache/maven/plugins/maven-${name}-plugin`);
      const newest = versions.sort(new Intl.Collator("en", { numeric: true }).compare).at(-1);
      return `<plugin><artifactId>maven-${name}-plugin</artifactId><version>${newest}</version></plugin>`;
    };
    const source = "src/main/java/shop/Price.java";
    const files = {
      ".gitignore": "target/\n",
      ".mvn/jvm.config": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\n",
      "pom.xml": `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
  <properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
  <build><plugins>${["resources", "compiler", "surefire"].map(plugin).join("")}</plugins></build>
</project>
`,
      [source]: "package shop;\n\npublic class Price {\n  static int tax(int net) {\n    return net / 4;\n  }\n}\n",
      "src/test/java/shop/PriceTest.java":
        "package shop;\n\npublic class PriceTest {\n  @org.junit.Test\n  public void gross() {\n    org.junit.Assert.assertEquals(125, Price.gross(100));\n  }\n}\n",
    };
    const junit =
      "<dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>";
    const reply =
      block("pom.xml", "</project>", `  <dependencies>${junit}</dependencies>\n</project>`) +
      fence(source, "static int gross(int net) {\n  return net + tax(net);\n}");
    const { fix, read, output, root } = await repairing({ files }, reply);
    const { result } = await fix({
      commands: run("mvn", "-B", "-o", `-Dmaven.repo.local=${DEBIAN_JARS}`, "-DforkCount=0", "test"),
      editDependencies: true,
    });
    expect(result, output("stdout")).toMatchObject({ outcome: "fixed", attempts: 1 });
    expect(output("stdout")).toContain("Tests run: 1, Failures: 0");
    expect(await reportedTests(["mvn"], root, 0)).toEqual({ fresh: 1, all: 1 });
    expect(read(source)).toContain("  }\n\n  static int gross(int net) {\n    return net + tax(net);\n  }\n}\n");
  },
  240_000,
);
