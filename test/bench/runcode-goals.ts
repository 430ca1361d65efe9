// The goals of the RunCode benchmark, each with its right value. Try changes to the prompt on `practice` first.
import { isDeepStrictEqual } from "node:util";

export interface Goal {
  goal: string;
  symbols?: Record<string, unknown>;
  isRight(value: unknown): boolean;
}

export interface GoalSet {
  files: Record<string, string>;
  goals: Goal[];
}

/** `{"count": 3}` is as good as `3`. */
function unwrapped(value: any): unknown {
  const inner = value && typeof value === "object" && !Array.isArray(value) ? Object.values(value) : [];
  return inner.length === 1 ? inner[0] : value;
}

/** The order of a list and a leading `./` do not matter. */
function normal(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(normal).sort();
  return typeof value === "string" ? value.replace(/^\.\//, "") : value;
}

const is = (right: unknown) => (value: unknown) =>
  [value, unwrapped(value)].some((given) => isDeepStrictEqual(normal(given), normal(right)));

const numbersIn = (value: unknown) => (JSON.stringify(value).match(/\d+(\.\d+)?/g) ?? []).map(Number);

/** The goal leaves the form open: the total will do, in bytes or KiB, and so will the size of each log and no other file. */
function summarisesLogs(value: unknown): boolean {
  const numbers = numbersIn(value);
  const hasTotal = numbers.some((number) => number === 6545 || Math.abs(number - 6545 / 1024) < 0.01);
  const sizes = numbers.filter((number) => number > 10).sort((a, b) => a - b);
  return hasTotal || isDeepStrictEqual(sizes, [345, 1200, 5000]);
}

function hasNumbers(value: unknown, right: number[]): boolean {
  return isDeepStrictEqual(numbersIn(value).sort(), right.toSorted());
}

/** Each part, or their sum. */
const summarises = (parts: number[]) => (value: unknown) =>
  hasNumbers(value, parts) || numbersIn(value).includes(parts.reduce((sum, part) => sum + part));

/** A log of exactly this size. */
function log(bytes: number, ...lines: string[]): string {
  return `${`${lines.join("\n")}\nINFO `.padEnd(bytes - 1, "x")}\n`;
}

export const counted: GoalSet = {
  files: {
    "app.log": log(1200, "INFO start", "ERROR disk full", "WARN slow", "ERROR disk full"),
    "error.log": log(345, "ERROR no route"),
    "archive/old.log": log(5000, "ERROR timeout", "INFO retry", "ERROR timeout", "WARN slow"),
    "notes.txt": "call the bank\nTODO renew the domain\nwater the plants\n",
    "docs/guide.md": "# Guide\n\nTODO write this\n",
    "docs/api/reference.md": "# Reference\n\nAll is here.\n",
    "docs/empty.txt": "",
    "data/orders.csv": "id,customer,amount\n1,acme,120\n2,globex,80\n3,acme,45\n",
    "config.json": '{"name": "shop", "server": {"host": "localhost", "port": 8443}}\n',
  },
  goals: [
    { goal: "Find all .log files and summarize their size", isRight: summarisesLogs },
    { goal: "Count the .md files", isRight: is(2) },
    { goal: "Find the largest file and give its path", isRight: is("archive/old.log") },
    { goal: "Count the lines that contain ERROR in all .log files", isRight: is(5) },
    { goal: "List the paths of the files that contain the word TODO", isRight: is(["docs/guide.md", "notes.txt"]) },
    { goal: "Add up the amount column of data/orders.csv", isRight: is(245) },
    { goal: "Read server.port from config.json", isRight: is(8443) },
    { goal: "List the paths of the empty files", isRight: is(["docs/empty.txt"]) },
    { goal: "Count the words in notes.txt", isRight: is(10) },
    { goal: "Count the files that are larger than limit bytes", symbols: { limit: 1000 }, isRight: is(2) },
  ],
};

export const practice: GoalSet = {
  files: {
    "main.py": "import os\nimport sys\nprint(1)\n",
    "lib/util.py": "import re\n",
    "lib/deep/more.py": "x = 1\ny = 2\n",
    "people.csv": "name,age\na,30\nb,41\nc,19\n",
    "package.json": '{"dependencies": {"a": "1", "b": "2"}}',
    "build/out.tmp": "12345",
    "cache.tmp": "123",
  },
  goals: [
    { goal: "How many lines start with import in the Python files?", isRight: is(3) },
    { goal: "Give the highest age in people.csv", isRight: is(41) },
    { goal: "How many bytes would deleting the .tmp files free?", isRight: is(8) },
    {
      goal: "Which files have a name that starts with prefix?",
      symbols: { prefix: "m" },
      isRight: is(["main.py", "lib/deep/more.py"]),
    },
    { goal: "Name the dependencies in package.json", isRight: is(["a", "b"]) },
    { goal: "Find the files that mention sys", isRight: is(["main.py"]) },
    { goal: "How many Python files are smaller than size bytes?", symbols: { size: 20 }, isRight: is(2) },
    { goal: "Give the mean age in people.csv", isRight: is(30) },
    { goal: "How many lines does main.py have?", isRight: is(3) },
    { goal: "Find all Python files and summarize their line counts", isRight: summarises([3, 1, 2]) },
    { goal: "Give an overview of the .tmp files and their bytes", isRight: summarises([5, 3]) },
    { goal: "For each extension, count the files", isRight: (value) => hasNumbers(value, [3, 1, 1, 2]) },
  ],
};
