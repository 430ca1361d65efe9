/** Worked examples for the prompt. Their answers differ in form, since a small model copies the form of a single one. */
export const EXAMPLES = [
  { name: "years", goal: "Which values does the year column of shops.csv have?", files: ["shops.csv"], symbols: {} },
  {
    name: "images",
    goal: "Which .png images have part in their name?",
    files: ["a.png", "ui/logo.png"],
    symbols: { part: "logo" },
  },
  {
    name: "longest",
    goal: "How long is the longest line in the .html pages?",
    files: ["index.html", "en/faq.html"],
    symbols: {},
  },
] as const;

export interface Examples {
  /** Names the call that lists a folder at any depth. */
  readonly listing: string;
  readonly scripts: Readonly<Record<(typeof EXAMPLES)[number]["name"], string>>;
}

const NODE_LISTING = 'fs.readdirSync(".", { recursive: true })';
const NODE_FILES = `const files = ${NODE_LISTING}.filter((f) => fs.lstatSync(f).isFile());`;

export const nodeExamples: Examples = {
  listing: NODE_LISTING,
  scripts: {
    years: `const fs = require("fs");
const lines = fs.readFileSync("shops.csv", "utf8").trim().split("\\n");
const column = lines[0].trim().split(",").indexOf("year");
const years = lines.slice(1).map((line) => Number(line.split(",")[column]));
const result = [...new Set(years)];`,
    images: `const fs = require("fs");
const path = require("path");
${NODE_FILES}
const result = files.filter((f) => f.endsWith(".png") && path.basename(f).includes(part));`,
    longest: `const fs = require("fs");
${NODE_FILES}
let result = 0;
for (const page of files.filter((f) => f.endsWith(".html"))) {
  const lines = fs.readFileSync(page, "utf8").trimEnd().split("\\n");
  for (const line of lines) result = Math.max(result, line.length);
}`,
  },
};

const PYTHON_LISTING = 'Path(".").rglob("*")';
const PYTHON_FILES = `from pathlib import Path
files = [f for f in ${PYTHON_LISTING} if f.is_file()]`;

export const pythonExamples: Examples = {
  listing: `pathlib's ${PYTHON_LISTING}`,
  scripts: {
    years: `import csv
with open("shops.csv", newline="") as file:
    result = sorted({int(row["year"]) for row in csv.DictReader(file)})`,
    images: `${PYTHON_FILES}
result = [str(f) for f in files if f.suffix == ".png" and part in f.name]`,
    longest: `${PYTHON_FILES}
pages = [f for f in files if f.suffix == ".html"]
lines = [line for f in pages for line in f.read_text().splitlines()]
result = max(len(line) for line in lines)`,
  },
};
