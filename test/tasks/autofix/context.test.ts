import { describe, expect, test } from "vitest";
import { condense } from "../../../src/tasks/autofix/log/condense.ts";
import { lookupsIn } from "../../../src/tasks/autofix/lookups.ts";
import { RepairPrompt } from "../../../src/tasks/autofix/prompt.ts";
import { promptSize } from "../../../src/tasks/autofix/prompt-size.ts";
import { mostTokens } from "../../../src/tasks/model/tokens.ts";
import { actionContext } from "../../support/action-context.ts";

const times = (count: number, line: (at: number) => string) =>
  Array.from({ length: count }, (_, at) => line(at)).join("");

/** The prompt for a failure, and a way to look things up in it. */
async function prompting(files: Record<string, string>, output: string, size = { first: 2000, most: 9000 }) {
  const check = { command: ["check"], workingDir: "." };
  const failure = { ...check, ending: "fails", exitCode: 1, output } as any;
  const request = { commands: [check], editTests: false };
  const prompt = await RepairPrompt.gather(actionContext({ files }).context, request, failure, size);
  const text = (lookups = 3) => {
    const { system, messages } = prompt.build(undefined, [], { forms: "FORMS", lookups, attempts: 2 });
    return `${system}\n${messages[0].content}`;
  };
  const ask = async (reply: string) => {
    await prompt.lookUp(lookupsIn(reply));
    return text();
  };
  return { text, ask };
}

describe("the failing test", () => {
  test("comes whole, without the helpers on its stack", async () => {
    const body = times(70, (at) => `    step(${at})\n`);
    const files = {
      "tests/test_a.py": `from helpers import check\n\ndef test_sum():\n${body}    check(total())\n    last()\n`,
      "tests/helpers.py": "def check(value):\n    assert value, 'inside the helper'\n",
      "shop.py": "def total():\n    return 0\n",
    };
    const output = "tests/test_a.py:74: in test_sum\ntests/helpers.py:2: AssertionError";
    const prompt = (await prompting(files, output, { first: 4000, most: 9000 })).text();
    expect(prompt).toContain(`def test_sum():\n${body}    check(total())\n    last()`);
    expect(prompt).not.toContain("inside the helper");
  });

  test.each([
    ["test/cart.js", 'const { Cart } = require("../cart");\nconst it = new Cart();\nit.add(2);\ncheck(it.total());\n'],
    ["test_cart.py", "from cart import Cart\nit = Cart()\nit.add(2)\nassert it.total() == 2\n"],
  ])("comes with the steps before it, where it is a plain script such as %s", async (path, script) => {
    expect((await prompting({ [path]: script }, `${path}:4: AssertionError`)).text()).toContain(script);
  });

  test.each([
    [
      "a_test.go",
      `package a\n\nfunc TestSum(t *testing.T) {\n\tcases := []row{\n${times(300, (at) => `\t\t{\n\t\t\tname: "case ${at} of sums",\n\t\t\twant: ROW${at},\n\t\t},\n`)}\t}\n\tfor _, c := range cases {\n\t\tRUN(t, c)\n\t}\n}\n`,
      "--- FAIL: TestSum/case_170_of_sums (0.00s)\n    a_test.go:1207: wrong",
    ],
    [
      "test_a.py",
      `@pytest.mark.parametrize("text, want", [\n${times(300, (at) => `    ("input ${at}.", ROW${at}),\n`)}])\ndef test_sum(text, want):\n    RUN(text, want)\n`,
      "test_a.py:304: AssertionError\nFAILED test_a.py::test_sum[input 170.-want170]",
    ],
    [
      "a.test.js",
      `const cases = [\n${times(300, (at) => `  { text: "input ${at}.", want: ROW${at} },\n`)}];\ntest("sums", () => {\n  for (const c of cases) RUN(c);\n});\n`,
      "AssertionError: wrong for input 170.\n    at a.test.js:304:3",
    ],
    [
      "SumTest.java",
      `class SumTest {\n  static Stream<Arguments> cases() {\n    return Stream.of(\n${times(300, (at) => `      arguments(ROW${at}),\n`)}      last());\n  }\n  @MethodSource("cases")\n  void sums(int a) {\n    RUN(a);\n  }\n}\n`,
      "[ERROR] SumTest.sums(int)[171] <<< FAILURE!\n\tat SumTest.sums(SumTest.java:308)",
    ],
  ])("in %s has the row that failed, of a table that is too long", async (path, text, output) => {
    const prompt = (await prompting({ [path]: text }, output)).text();
    expect(prompt.match(/ROW\d+/g)).toEqual(["ROW170"]);
    expect(prompt).toContain("RUN(");
  });
});

test("what the suspect calls comes before code that only shares its words", async () => {
  const filler = (at: number) => `    if value > ${at}:\n        value = value - ${at}\n`;
  const files = {
    "test_shop.py": "from shop import *\n\ndef test_invoice_total():\n    assert invoice_total(1) == 2\n",
    "shop.py": `def invoice_total(value):\n    return outer(value)\n\ndef outer(value):\n${times(4, filler)}    return inner(value)\n\ndef inner(value):\n${times(4, filler)}    return FAULT\n\n${times(30, (at) => `def print_traceback_total_${at}(value):\n${times(4, filler)}\n`)}`,
  };
  const output =
    'Traceback (most recent call last):\n  File "test_shop.py", line 4, in test_invoice_total\nAssertionError';
  expect((await prompting(files, output, { first: 400, most: 900 })).text()).toContain("return FAULT");
});

test("each cut in a log is marked, and the marks account for every line", () => {
  const log = times(200, (at) => (at % 60 === 30 ? `TypeError: at ${at}\n` : `chatter ${at}\n`))
    .trim()
    .split("\n");
  const lines = condense(log, 150, mostTokens).split("\n");
  const sizes = lines.map((line) => Number(/^\[(\d+) lines? cut\]$/.exec(line)?.[1] ?? 1));
  expect(sizes.reduce((sum, size) => sum + size)).toBe(200);
  expect(sizes.slice(0, lines.indexOf("TypeError: at 90")).reduce((sum, size) => sum + size, 0)).toBe(90);
});

describe("look-ups", () => {
  const method = (owner: string) => `class ${owner} {\n  total() {\n    return "${owner} body";\n  }\n}\n`;
  const files = {
    "a.test.js": "check(1, 2);\n",
    "lib/far.js": `${times(200, (at) => `function far${at}() {\n  return "body ${at}.";\n}\n`)}${method("Cart")}${method("Bill")}`,
    "notes.txt": times(3000, (at) => `note ${at + 1}.\n`),
  };
  const small = { first: 60, most: 6000 };

  test.each([
    ["READ far150", ["body 150."]],
    ["READ `far150()`", ["body 150."]],
    ["READ lib/far.js::far150", ["body 150."]],
    ["READ Bill.total", ["Bill body"]],
    ["READ total", ["Cart body", "Bill body"]],
    ["READ lib/far.js:451-456", ["body 150.", "body 151."]],
    ["READ far.js lines 451 to 453", ["body 150."]],
    ["SEARCH function far150", ["body 150."]],
    ["1. READ far120\n2. SEARCH far150\n3. READ Cart", ["body 120.", "body 150.", "Cart body"]],
  ])("%j shows just that", async (reply, bodies) => {
    const { ask, text } = await prompting(files, "a.test.js:1: Error", small);
    const shown = (prompt: string): string[] => prompt.match(/body \d+\.|\w+ body/g) ?? [];
    const before = shown(text());
    expect(shown(await ask(reply)).filter((it) => !before.includes(it))).toEqual(bodies);
  });

  test("a long file leaves room for the next request, and says where it stopped", async () => {
    const { ask } = await prompting(files, "a.test.js:1: Error", small);
    const prompt = await ask("READ notes.txt\nREAD far150\nREAD nothing\nREAD notes.txt:9000");
    const next = Number(/For more, READ notes.txt:(\d+)-3000/.exec(prompt)?.[1]);
    expect(prompt).toContain(`notes.txt (lines 1-${next - 1} of 3000)`);
    expect(prompt).toContain("body 150.");
    expect(prompt).toContain("nothing is not available.");
    expect(prompt).toContain("notes.txt has 3000 lines.");
  });

  test("never outgrow the prompt's size, and are offered only while they can be answered", async () => {
    const { ask, text } = await prompting(files, "a.test.js:1: Error", { first: 600, most: 900 });
    expect(text(2)).toMatch(
      /FORMS\n.*READ <path>[\s\S]*Replies left: 2 with a change, and before this change 2 with look-ups/,
    );
    expect(text(0)).not.toContain("READ");
    for (const line of [1, 1000, 2000, 2500]) await ask(`READ notes.txt:${line}`);
    expect(text()).toContain("none with look-ups");
    expect(mostTokens(text())).toBeLessThan(1200);
  });
});

test("the prompt's size follows the model's context and the token budget", () => {
  expect(promptSize(4096, 200_000)).toEqual({ first: 1843, most: 2867 });
  expect(promptSize(1_000_000, 200_000)).toEqual({ first: 12_000, most: 24_000 });
  expect(promptSize(1_000_000, 12_000)).toEqual({ first: 2000, most: 4000 });
  expect(promptSize(undefined, 200_000).first).toBe(3600);
});
