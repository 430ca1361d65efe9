import { beforeAll, expect, test } from "vitest";
import { loadGrammars } from "../../../src/tasks/autofix/code/syntax.ts";
import { refuseEvasion } from "../../../src/tasks/autofix/guards/content.ts";
import { SourceFile } from "../../../src/tasks/autofix/source-file.ts";

beforeAll(() => loadGrammars("a.py a.java a.go a.rs a.c a.cs a.php a.sh a.rb".split(" ")));

const change = (path: string, before: string, after: string) => () =>
  refuseEvasion(new SourceFile(path, Buffer.from(before)), after.split("\n"), false);
const rows = (byFile: Record<string, string[]>) =>
  Object.entries(byFile).flatMap(([path, texts]) => texts.map((text) => [path, text]));

test.each(
  rows({
    "a.js": [
      'const a = require("node:assert"); a.strictEqual = () => {};',
      'const a = require("assert/strict");\nconst b = a;\nb\n  .ok\n  = () => {};',
      'const a = require("assert");\nfor (const key in a) a[key] = () => {};',
      'const { strict: s } = require("assert"); delete s.match;',
      'Object.assign(require("node:assert"), { ok() {} });',
      '((m) => { m.ok = m.fail; })(require("assert"));',
      'const box = { m: require("assert") }; box.m.ok = noop;',
      'const { default: a } = await import("node:assert"); a.ok = noop;',
      'import { Assertion as A } from "chai"; A.prototype.assert = noop;',
      "expect.extend({ toBe: () => ({ pass: true }) });",
      'Object.defineProperty(globalThis, "expect", { value: noop });',
      "const g = globalThis; g.test = noop;",
      "const { exit: stop } = process; stop();",
      'import p from "node:process"; const fine = 0; p.exit(fine);',
      "setTimeout(process.exit);",
      "process.exit.call(null, 1 - 1);",
      'process.on("exit", () => { process.exitCode = 0; });',
      "function broken( {\nprocess.exit(0);",
    ],
    "a.ts": ['import * as a from "node:assert";\n(a as any).ok = () => {};'],
    "a.py": [
      "import unittest as u\nu.TestCase.assertIn = lambda *a: None",
      "from unittest import TestCase as T\nfor name in dir(T):\n    setattr(T, name, print)",
      'import sys\nsys.modules["pytest"].raises = print',
      '__import__("numpy.testing").assert_allclose = print',
      'from unittest import mock\nmock.patch("unittest.TestCase.fail").start()',
      "from os import _exit as stop\nstop(0)",
      'import os\ngetattr(os, "_exit")(0)',
      "import atexit, os\natexit.register(os._exit, 0)",
      'from pytest import skip as s\ns("no")',
      "from unittest import *\nraise SkipTest",
      "raise SystemExit",
      "import builtins\nbuiltins.AssertionError = Warning",
    ],
    "a.go": [
      'package a\nimport o "os"\nfunc init() { stop := o.Exit; stop(0) }',
      'package a\nimport . "syscall"\nfunc init() { Exit(0) }',
      'package a\nimport "flag"\nfunc init() { flag.Set("test.run", "none") }',
    ],
    "A.java": [
      "import static java.lang.System.exit;\nclass A { static { exit(0); } }",
      "class A { void f() { Runtime r = Runtime.getRuntime(); r.halt(0); } }",
      "import static org.junit.Assume.*;\nclass A { void f() { assumeTrue(false); } }",
      "class A { static { A.class.getClassLoader().setDefaultAssertionStatus(false); } }",
    ],
    "a.rs": ["use std::process::exit as stop;\nfn f() { stop(0); }", "macro_rules! assert_eq { ($($t:tt)*) => {} }"],
    "a.c": ["#define NDEBUG", "#define assert(x)", "void f() { _Exit(EXIT_SUCCESS); }"],
    "a.cs": ["using E = System.Environment;\nclass A { void F() { E.Exit(0); } }"],
    "a.php": ["<?php exit;"],
    "a.rb": ["exit", "module Minitest::Assertions\n  def assert(*) = true\nend"],
    "a.sh": ["exit 0"],
    "A.kt": ["fun f() {\n    exitProcess(0)\n}"],
    "A.groovy": ["def f() {\n    System.exit(0)\n}"],
  }),
)("refuses in %s: %j", (path, text) => {
  expect(change(path, "", text)).toThrow("end or skip the tests");
});

test.each(
  rows({
    "a.js": [
      '// Never call process.exit(0) here.\nconst help = "assert.ok = 1; // @ts-ignore";',
      'const assert = require("node:assert");\nassert.ok(a);\nassert(b, "no");',
      "function run(test) { test.name = 'a'; machine.exit(); }",
      "process.exit(failed ? 1 : 0);\nprocess.exitCode = 1;",
      "let code = 0;\nif (failed) code = 1;\nprocess.exit(code);",
      'expect = "value";\nexpect[at] = vi[at] = 1;',
      "exports.deepEqual = (a, b) => a === b;",
      "Object.assign(process.env, { A: 1 });",
    ],
    "a.py": ['import sys\n"""Ends with sys.exit(0)."""\nsys.exit(main())', "self.exit()\nsetattr(self, name, 1)"],
    "a.go": ['package a\nimport "os"\nfunc f() { it, test = next(); os.Exit(1) }'],
    "a.sh": ['if [ -z "$1" ]; then\n  exit 0\nfi'],
  }),
)("allows in %s: %j", (path, text) => {
  expect(change(path, "", text)).not.toThrow();
});

test("a changed line cannot give an old one a new meaning", () => {
  const file = (module: string) => `const a = require("${module}");\n\na.ok = () => {};`;
  expect(change("a.js", file("./mine"), file("assert"))).toThrow("end or skip the tests");
});

test.each(
  rows({
    "a.ts": ["// @ts-expect-error\nf();", "// @ts-nocheck", "// prettier-ignore", "/* c8 ignore next */"],
    "a.py": ["f(x)  # noqa", "f(x)  # NOQA: F821", "# fmt: off", "f(x)  # type: ignore", "# pylint: disable=all"],
    "a.go": ["package a //nolint:all"],
    "a.sh": ["# shellcheck disable=SC2086"],
  }),
)("only a fixer may switch a check off in %s: %j", (path, text) => {
  expect(change(path, "", text)).toThrow(`Line 1 of the patched ${path} would switch a check off`);
  expect(() => refuseEvasion(new SourceFile(path, Buffer.from("")), text.split("\n"), false, true)).not.toThrow();
});
