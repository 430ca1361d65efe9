import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { GOAL, MENDED, modelOptions } from "./model.ts";
import { prose, type Row, range, remembered, writeTree } from "./row.ts";
import { press, type Site, shows } from "./site.ts";

const TEST = ["node", "test/add.test.js"];
const BROKEN: [string, string][] = [
  ["src/add.js", MENDED.replace("+", "-")],
  ["test/add.test.js", 'require("assert").equal(require("../src/add.js")(2, 3), 5);\n'],
];
const FIX = ["fix", "--yes", ...modelOptions];

const repository = remembered(async ({ root }, count) =>
  writeTree(
    join(root, `repository-${count}`),
    range(count).map((index) => [`lib/${index % 500}/m${index}.js`, `exports.value${index} = ${index};\n`]),
  ),
);

const fixing =
  (measure: (site: Site, folder: string) => Promise<number>) =>
  async (site: Site, count: number): Promise<number> => {
    const folder = writeTree(await repository(site, count), BROKEN);
    const ms = await measure(site, folder);
    assert.equal(readFileSync(join(folder, "src/add.js"), "utf8"), MENDED);
    return ms;
  };

/** Fills in a task's form, and times it from its start to its outcome. */
async function starting(site: Site, task: string, folder: string, field: string, text: string) {
  const page = await site.open(`#/run?on=${site.machine}`);
  await press(page, task);
  const form = page.locator("[role=tabpanel]:not([hidden])");
  await form.getByLabel(field).fill(text);
  await form.getByLabel("Working folder").fill(basename(folder));
  await form.getByLabel("without review").check();
  return site.timed(async () => {
    await press(page, `Start ${task}`);
    await shows(page, "article:has(.badge.good) .outcome", "Transcript");
  });
}

export const taskRows: Row[] = [
  {
    name: "`fix`",
    size: 2000,
    unit: "files",
    cli: fixing((site, cwd) => site.timed(() => site.koksmat([...FIX, "--", ...TEST], { cwd }))),
    client: fixing((site, folder) => {
      const commands = [{ command: TEST, workingDir: basename(folder) }];
      return site.timed(() => site.run({ action: "AutoFix", commands, autoFix: true }));
    }),
    console: fixing((site, folder) => starting(site, "AutoFix", folder, "Commands that must pass", TEST.join(" "))),
  },
  {
    name: "`fix`, PDF report",
    size: 2,
    unit: "MB",
    async cli(site, size) {
      const cwd = writeTree(site.folder().path, BROKEN);
      const words = [...FIX, "--report", "report.pdf", "--", "sh", "-c", `${prose(size)}; ${TEST.join(" ")}`];
      const ms = await site.timed(() => site.koksmat(words, { cwd, stdout: "ignore", stderr: "ignore" }));
      assert(statSync(join(cwd, "report.pdf")).size > 0);
      return ms;
    },
  },
  {
    name: "`code`",
    size: 2000,
    unit: "files",
    async cli(site, count) {
      const cwd = await repository(site, count);
      return site.timed(() =>
        site.koksmat(["code", "--yes", "--code-runtime", "node", ...modelOptions, GOAL], { cwd }),
      );
    },
    async client(site, count) {
      const workingDir = basename(await repository(site, count));
      return site.timed(() => site.run({ action: "RunCode", goal: GOAL, workingDir, autoFix: true }));
    },
    console: async (site, count) => starting(site, "RunCode", await repository(site, count), "Goal", GOAL),
  },
];
