import fc from "fast-check";
import { expect, test } from "vitest";
import { startedFiles } from "../../../src/tasks/autofix/guards/started.ts";
import { Imports } from "../../../src/tasks/autofix/locate/imports.ts";
import { referencesIn } from "../../../src/tasks/autofix/locate/references.ts";
import { unitsOf } from "../../../src/tasks/autofix/locate/units.ts";
import { cleanLog, condense, withoutNoise } from "../../../src/tasks/autofix/log/condense.ts";
import { Project } from "../../../src/tasks/autofix/project.ts";
import { estimateTokens } from "../../../src/tasks/model/tokens.ts";
import { actionContext } from "../../support/action-context.ts";

function scan(files: Record<string, string>) {
  const { workspace, context } = actionContext({ files });
  return Project.scan(workspace, [], context.signal);
}

test.each([
  ["    at add (ROOT/app/src/a.js:12:5)", "app/src/a.js"],
  ["    at file://ROOT/app/my%20src/a.js:12:5", "app/my src/a.js"],
  ["    at add (ROOT/app/my src/a.js:12:5)", "app/my src/a.js"],
  ["\x1b[96msrc/a.ts\x1b[0m:\x1b[93m12\x1b[0m:3 - error TS2322", "app/src/a.ts"],
  ["src\\a.ts(12,3): error TS2322: Type", "app/src/a.ts"],
  ['  File "/build/app/pkg/größe.py", line 12, in f', "app/pkg/größe.py"],
  ["\tat app//shop.Cart$Line.total(Cart.java:12)", "app/src/main/java/shop/Cart.java"],
  ["    org.opentest4j.AssertionFailedError at CartTest.java:12", "app/src/test/java/shop/CartTest.java"],
  ["[ERROR] ROOT/app/src/main/java/shop/Cart.java:[12,8] ';' expected", "app/src/main/java/shop/Cart.java"],
  ["e: file://ROOT/app/src/Cart.kt:12:8 Unresolved reference", "app/src/Cart.kt"],
  ["    sum_test.go:12: got 1, want 2", "app/sum/sum_test.go"],
  ["thread 'a' panicked at src/lib.rs:12:9:", "app/src/lib.rs"],
  ["../lib/a.c:12:3: error: expected ';'", "lib/a.c"],
])("reads the place in %j", async (line, path) => {
  const project = await scan({ [path]: "", "other/Cart.java": "", "src/a.ts": "" });
  const { root } = project.workspace;
  expect(referencesIn(cleanLog(line.replace("ROOT", root), root), project, "app")).toEqual([{ path, line: 11 }]);
});

test.each([
  ["test/a.test.ts", 'import { a } from "../src/a.js";', "src/a.ts"],
  ["test/a.test.js", 'require("../dist/a")', "src/a/index.ts"],
  ["test/a.test.ts", 'import a from "@/lib/a"', "src/lib/a.ts"],
  ["tests/test_a.py", "from shop import (\n    cart,\n)", "src/shop/cart.py"],
  ["shop/x/a.py", "from ..cart import total", "shop/cart.py"],
  ["src/test/CartTest.kt", "val it = Basket()", "src/main/Basket.kt"],
  ["a/a_test.go", 'import (\n\t"example.test/shop/cart"\n)', "cart/total.go"],
  ["tests/a.rs", "use shop::cart::total;", "src/cart.rs"],
  ["tests/a.c", '#include "../include/cart.h"', "src/cart.c"],
  ["spec/a_spec.rb", 'require_relative("../lib/cart")', "lib/cart.rb"],
  ["src/a.vue", '<template><p/></template>\n<script setup>\nimport b from "./b";\n</script>', "src/b.ts"],
  ["src/a.ts", 'export * from "./b";\nconst broken = (;', "src/b.ts"],
  ["src/a.ts", 'import b = require("./b");', "src/b.ts"],
  ["src/a.js", "await import(/* lazy */ `./b.js`);", "src/b.js"],
  ["a.py", "import os, \\\n    cart as basket", "cart.py"],
  ["a.py", "from shop import (  # (all)\n    cart,\n)", "shop/cart.py"],
  ["a/a.go", 'package a\nimport c "example.test/shop/cart" // totals', "cart/total.go"],
])("follows an import in %s: %j", async (from, text, to) => {
  const project = await scan({ [from]: text, [to]: "" });
  expect(new Imports(project).of(project.read(from)!)).toEqual([to]);
});

test.each([
  ["a.js", '// require("./cart")\nconst help = "import x from \'./cart\'";', "cart.js"],
  ["a.py", '"""Use it so:\nimport cart\n"""\nimport os as cart', "cart.py"],
  ["a/a.go", 'package a\nvar name =\n\t"shop/cart"', "cart/total.go"],
  ["a.c", '/* #include "cart.h" */', "cart.h"],
])("takes no comment or text in %s for an import", async (from, text, other) => {
  const project = await scan({ [from]: text, [other]: "" });
  expect(new Imports(project).of(project.read(from)!)).toEqual([]);
});

test("honours nested ignore files, exceptions, a BOM and CRLF", async () => {
  const rules = {
    ".gitignore": "\ufeff*.log\r\n/out\r\n",
    "a/.gitignore": "!keep.log\n",
    ".git/info/exclude": "mine.js\n",
  };
  const names = [
    "x.log",
    "out/a.js",
    "a/out/a.js",
    "a/keep.log",
    "a/drop.log",
    "mine.js",
    "node_modules/a/a.js",
    "a/.env.local",
  ];
  const project = await scan({ ...rules, ...Object.fromEntries(names.map((name) => [name, "x"])) });
  expect(names.filter((name) => project.read(name))).toEqual(["a/out/a.js", "a/keep.log"]);
  expect(project.paths.filter((path) => names.includes(path)).sort()).toEqual(["a/keep.log", "a/out/a.js"]);
});

test("any log is condensed to its budget, and names only the project's files", async () => {
  const project = await scan({ "src/a.js": "" });
  const piece = fc.oneof(
    fc.constantFrom("\n", "\n", "Error: ", "FAIL ", "src/a.js:3", "../a.js:1", "\r", "\x1b[1m", " at ", "("),
    fc.string({ unit: "binary" }),
  );
  const named = new Set();
  const property = fc.property(fc.array(piece, { maxLength: 200, size: "max" }), (pieces) => {
    const log = withoutNoise(cleanLog(pieces.join(""), "/root"));
    expect(estimateTokens(condense(log, 100, estimateTokens))).toBeLessThanOrEqual(100);
    for (const { path } of referencesIn(log, project, ".")) named.add(path);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
  expect([...named]).toEqual(["src/a.js"]);
});

test.each([
  [["node", "my check.js"], ["my check.js"]],
  [
    ["C:\\Program Files\\nodejs\\node.exe", "--require=./hook.js", "main"],
    ["hook.js", "main.js"],
  ],
  [
    ["sh", "-c", "gcc a.c && ./run"],
    ["run", "main.js"],
  ],
  [
    ["make", "check"],
    ["Makefile", "tools/verify.py"],
  ],
  [
    ["npm", "t"],
    ["package.json", "hook.js", "main.js"],
  ],
  [["java", "-cp", "build", "shop.Check"], ["src/shop/Check.java"]],
  [["node", "--check", "main.js"], []],
])("knows what %j starts", async (command, started) => {
  const empty = ["my check.js", "hook.js", "main.js", "app.js", "a.c", "tools/verify.py", "src/shop/Check.java"];
  const project = await scan({
    ...Object.fromEntries(empty.map((name) => [name, ""])),
    run: "#!/bin/sh\nexec node main.js\n",
    Makefile: "check:\n\t@python3 -m tools.verify\n",
    "package.json": JSON.stringify({
      scripts: { start: "node app.js", pretest: "node hook.js", test: "npm run all", all: 'node "main.js"' },
    }),
  });
  expect([...startedFiles(project, [{ command, workingDir: "." }])]).toEqual(started);
});

test.each([
  ["one string", `const a = "${"x".repeat(2_000_000)}";`],
  ["one template", `const a = \`${"x\\n\n".repeat(40_000)}\`;`],
  ["brackets", "(\n".repeat(20_000) + ")\n".repeat(20_000)],
  ["slashes", "a = /[".repeat(100_000)],
])("a huge file of %s is outlined", async (_, text) => {
  const project = await scan({ "a.js": text });
  expect(unitsOf(project.read("a.js")!, false).length).toBeGreaterThan(0);
});
