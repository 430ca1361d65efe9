import { beforeAll, describe, expect, test } from "vitest";
import { loadGrammars } from "../../../src/tasks/autofix/code/syntax.ts";
import { applyRewrite } from "../../../src/tasks/autofix/edits/rewrite.ts";

beforeAll(() => loadGrammars("a.py a.java a.go a.rs a.cpp a.php".split(" ")));

const merged = (path: string, file: string, written: string, named = true) =>
  applyRewrite(path, file.split("\n"), written.split("\n"), { named, wanted: new Set() })?.join("\n");
const bare = (text?: string) => text?.replace(/\n+/g, "\n");

/** A row is the file, the code block and the result. In these, "|" ends a line. */
const rows = (name: string, cases: [path: string, file: string, written: string, result: string][]) =>
  test.each(cases)(`${name}: %s, %#`, (path, ...texts) => {
    const [file, written, result] = texts.map((it) => it.replaceAll("|", "\n"));
    expect(bare(merged(path, file!, written!))).toBe(result);
  });

const beside = (path: string, around: string, old: string, fresh: string, written = fresh) =>
  [path, around.replace("%", old), written, around.replace("%", `${old}|${fresh}`)] as [string, string, string, string];

rows("a namesake that can stand beside the old one does", [
  beside(
    "a.go",
    "package a|%",
    'func (c Celsius) String() string {|\treturn "C"|}',
    'func (k *Kelvin) String() string {|\treturn "K"|}',
  ),
  beside(
    "A.java",
    "class A {|%|}",
    "  int add(int a, int b) {|    return a + b;|  }",
    "  int add(int a, int b, int c) {|    return 0;|  }",
  ),
  beside("A.java", "class A {|%|}", "  A() {|  }", "  A(int n) {|  }"),
  beside(
    "a.js",
    "class C {|%|}",
    "  get size() {|    return 1;|  }",
    "  set size(n) {|  }",
    "class C {|  set size(n) {|  }|}",
  ),
  beside(
    "a.rs",
    "%",
    "impl From<i32> for E {|    fn from(n: i32) -> E { E }|}",
    "impl From<String> for E {|    fn from(n: String) -> E { E }|}",
  ),
  beside("a.rs", "%", "pub struct B;", "impl B {|    pub fn new() -> B { B }|}"),
  beside("a.cpp", "%", "int A::f() {|  return 1;|}", "int B::f() {|  return 2;|}"),
  [
    "A.java",
    "class A {|  int f(int a) {|    return 1;|  }|  void g() {}|}",
    "class A {|  int f(int a) {|    return 2;|  }|  int f(String a) {|    return 3;|  }|}",
    "class A {|  int f(int a) {|    return 2;|  }|  int f(String a) {|    return 3;|  }|  void g() {}|}",
  ],
  [
    "a.py",
    "class C:|    @property|    def n(self):|        return 1|    def g(self):|        pass",
    "class C:|    @property|    def n(self):|        return 2|    @n.setter|    def n(self, v):|        pass",
    "class C:|    @property|    def n(self):|        return 2|    @n.setter|    def n(self, v):|        pass|    def g(self):|        pass",
  ],
  [
    "a.ts",
    "function p(a: string): 1;|function p(a: unknown) {|  return 1;|}|function q() {}",
    "function p(a: string): 1;|function p(a: number): 1;|function p(a: unknown) {|  return 1;|}",
    "function p(a: string): 1;|function p(a: number): 1;|function p(a: unknown) {|  return 1;|}|function q() {}",
  ],
]);

rows("a corrected signature replaces the old one", [
  [
    "A.java",
    "class A {|  int f(int a) {|  }|  void g() {}|}",
    "long f(long a) {|}",
    "class A {|  long f(long a) {|  }|  void g() {}|}",
  ],
  [
    "a.go",
    "package a|func (s S) F() {|}|func G() {}",
    "func (t *S) F(n int) {|}",
    "package a|func (t *S) F(n int) {|}|func G() {}",
  ],
  [
    "a.php",
    "<?php|class A {|  function f($a) {|  }|  function g() {}|}",
    "class A {|  function f($a, $b) {|  }|}",
    "<?php|class A {|  function f($a, $b) {|  }|  function g() {}|}",
  ],
]);

rows("a like body is no rename", [
  beside("a.py", "%", "class ParseError(Exception):|    pass", "class ConfigError(Exception):|    pass"),
  [
    "a.py",
    "class S:|    def f(self):|        pass|    def size(self):|        return 1",
    "class S:|    def f(self):|        pass|    def __len__(self):|        return 1",
    "class S:|    def f(self):|        pass|    def __len__(self):|        return 1|    def size(self):|        return 1",
  ],
  [
    "a.py",
    "MIN_SIZE = 10|def f():|    pass",
    "MAX_SIZE = 10|def f():|    return MAX_SIZE",
    "MIN_SIZE = 10|MAX_SIZE = 10|def f():|    return MAX_SIZE",
  ],
]);

const TWO = "function add() {|  return 1;|}|function neg() {}";
const ADD = "function add() {|  return 2;|}";
const MENDED = TWO.replace("1", "2");

rows("exports stay while their definitions do", [
  [
    "a.js",
    `${TWO}|module.exports = { add, neg };`,
    `${ADD}|module.exports = { add };`,
    `${MENDED}|module.exports = { add, neg };`,
  ],
  ["a.js", `${TWO}|export {|  neg,|  add,|};`, `${ADD}|export { add };`, `${MENDED}|export {|  neg,|  add,|};`],
  [
    "a.js",
    `${TWO}|module.exports = { add, neg };`,
    "function mul() {}|module.exports = { mul };",
    `${TWO}|function mul() {}|module.exports = { add, neg, mul };`,
  ],
  [
    "a.js",
    `${TWO}|module.exports = { ad, neg };`,
    "module.exports = { add, neg };",
    `${TWO}|module.exports = { add, neg };`,
  ],
  [
    "a.py",
    '__all__ = ["f"]|def f():|    pass',
    '__all__ = ["g"]|def g():|    return 1',
    '__all__ = ["f", "g"]|def g():|    return 1|def f():|    pass',
  ],
  [
    "a.js",
    "module.exports = {|  add() {|    return 1;|  },|  neg() {},|};",
    "module.exports = {|  add() {|    return 2;|  }|};",
    "module.exports = {|  add() {|    return 2;|  },|  neg() {},|};",
  ],
]);

const PY = "def f():|    return 1|def g():|    pass";
const F = "def f():|    return 2";
const PY_MENDED = PY.replace("1", "2");

rows("a name is imported once", [
  ["a.py", `from calc import add|${PY}`, `from lib.calc import add|${F}`, `from lib.calc import add|${PY_MENDED}`],
  ["a.py", `from calc import add|${PY}`, "from lib.calc import add", `from lib.calc import add|${PY}`],
  [
    "a.py",
    `from calc import add, neg|${PY}`,
    `from lib import add|${F}`,
    `from calc import neg|from lib import add|${PY_MENDED}`,
  ],
  [
    "a.js",
    `import { a, b } from "./x.js";|${TWO}`,
    `import { a, c } from './x.js'|${ADD}`,
    `import { a, b, c } from "./x.js";|${MENDED}`,
  ],
]);

rows("an example replaces nothing", [
  ["a.py", `prices = [10]|${PY}`, `${F}|# Example usage|prices = [1]|f(prices)`, `prices = [10]|${PY_MENDED}`],
  ["a.py", `prices = [10]|${PY}`, `${F}|prices = [1]|print(f(prices))`, `prices = [10]|${PY_MENDED}`],
  [
    "a.py",
    `${PY}|def main():|    g()`,
    `${F}|# Example usage:|def main():|    print(f())`,
    `${PY_MENDED}|def main():|    g()`,
  ],
]);

describe("a part of a class", () => {
  const METHODS = "    def f(self):|        return 1|    def g(self):|        pass";
  rows("brings its head and its new members, in their order", [
    [
      "a.py",
      `@dataclass|class U:|    name: str = ""|    age: int = 0|${METHODS}`,
      '@dataclass(frozen=True)|class U(Base):|    name: str = ""|    age: int = 0|    email: str = ""',
      `@dataclass(frozen=True)|class U(Base):|    name: str = ""|    age: int = 0|    email: str = ""|${METHODS}`,
    ],
    [
      "a.py",
      `@dataclass|class U(Base):|    age: int = 0|${METHODS}`,
      'class U:|    email: str = ""|    def f(self):|        return 2',
      `@dataclass|class U(Base):|    age: int = 0|    email: str = ""|${METHODS.replace("1", "2")}`,
    ],
    [
      "a.js",
      "export class C {|  next() {}|  other() {}|}",
      "class C extends Base {|  #count = 0;|  static MAX = 3;|  next() {|    return ++this.#count;|  }|}",
      "export class C extends Base {|  #count = 0;|  static MAX = 3;|  next() {|    return ++this.#count;|  }|  other() {}|}",
    ],
  ]);

  test("brings a new method also where the reply names no file", () => {
    const [file, written] = [
      "class C:\n    def f(self):\n        pass",
      "class C:\n    def __len__(self):\n        return 1",
    ];
    expect(bare(merged("a.py", file, written, false))).toBe(`${file}\n    def __len__(self):\n        return 1`);
  });

  test("is refused where a line of it has no clear place", () => {
    const file = "module.exports = {\n  add() {},\n  neg() {},\n};";
    expect(() => merged("a.js", file, "module.exports = {\n  add() {},\n  limit: 3,\n};")).toThrow("only a part");
  });
});

rows("a method goes into its class, and a table below what it names", [
  beside("a.js", "class C {|%|}", "  f() {|  }", "  clear() {|  }", "clear() {|}"),
  beside("a.rs", "struct B;|impl B {|%|}", "    fn f(&self) {|    }", "    pub fn set(&mut self) {|    }"),
  [
    "a.py",
    PY,
    'def f():|    return TABLE["g"]|TABLE = {"g": g}',
    'def f():|    return TABLE["g"]|def g():|    pass|TABLE = {"g": g}',
  ],
]);

rows("a decorator stays while it fits", [
  [
    "a.py",
    "class A:|    @staticmethod|    def f():|        pass|def g():|    pass",
    "def f(self):|    pass",
    "class A:|    def f(self):|        pass|def g():|    pass",
  ],
]);

test("a step of the program with no clear place is not dropped in silence", () => {
  const [file, written] = [`${TWO}|listen();`, `app.use(json());|${ADD}`].map((it) => it.replaceAll("|", "\n"));
  expect(() => merged("a.js", file!, written!)).toThrow('where "app.use(json());" goes');
  const program = (words: string) => `def main(${words}):\n    pass\nif __name__ == "__main__":\n    main(${words})`;
  expect(() => merged("a.py", `def g():\n    pass\n${program("argv")}`, program(""))).toThrow("send a diff");
});

rows("a new constant stays although nothing here uses it", [
  ["a.py", PY, `LIMIT = 3|data = [1]|${F}`, `LIMIT = 3|${PY_MENDED}`],
  ["a.js", TWO, `export const limit = 3;|${ADD}`, `export const limit = 3;|${MENDED}`],
]);

rows("a doc comment follows its definition", [
  ["a.js", `/** In dollars. */|${TWO}`, `/** In cents. */|${ADD}`, `/** In cents. */|${MENDED}`],
  ["a.js", `/** In dollars. */|${TWO}`, `// Fixed version|${ADD}`, `/** In dollars. */|${MENDED}`],
  [
    "a.go",
    "package a|func F() {|}|func G() {}",
    "// H helps.|func H() {}|func F() {|\tH()|}",
    "package a|// H helps.|func H() {}|func F() {|\tH()|}|func G() {}",
  ],
]);
