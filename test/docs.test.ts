import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import * as z from "zod";
import { actionLoader } from "../src/actions/load.ts";
import { commandTable } from "../src/cli/command-table.ts";
import { optionGroups } from "../src/cli/options/catalog.ts";
import { envName, flagName, type Option } from "../src/cli/options/option.ts";
import { ACTIONS } from "../src/protocol/catalogue.ts";
import { ERROR_CODES } from "../src/protocol/errors.ts";

const pages = ["README.md", ...readdirSync("docs").flatMap((name) => (name.endsWith(".md") ? [`docs/${name}`] : []))];
const read = (page: string) => readFileSync(page, "utf8");
const quoted = (text: string) => [...text.matchAll(/`([^`]+)`/g)].map(([, word]) => word!);
const commands = await Promise.all(commandTable.map(async ({ name, load }) => ({ name, ...(await load()).command })));

/** The rows of the table whose first heading is `heading`. */
function rowsOf(page: string, heading: string) {
  const table = read(page)
    .split("\n\n")
    .find((block) => block.startsWith(`| ${heading} |`))!;
  return table
    .trim()
    .split("\n")
    .slice(2)
    .map((row) => row.slice(2, -2).split(/ ?\| ?/));
}

function optionLine(name: string, option: Option<unknown>) {
  const spelled = option.only === "settings" ? envName(name, option) : `--${flagName(name)}`;
  const shown = option.defaultDescription ?? option.default;
  const notes = [option.kind === "list" && "repeatable", shown && `default: ${shown}`].filter(Boolean).join("; ");
  return `- \`${spelled}\`: ${option.describe.replaceAll("<", "\\<")}${notes && ` (${notes})`}`;
}

test("the lists of the agent's and the studio's options are those of the code", () => {
  const [agent, studio] = ["auto run", "studio"].map((name) =>
    Object.entries(commands.find((it) => it.name === name)!.options).map((it) => optionLine(...it)),
  ) as [string[], string[]];
  const page = "docs/configuration.md";
  const expected = [
    `${read(page).split("-->\n")[0]}-->`,
    "## Options of `koksmat auto run`",
    agent.join("\n"),
    "## Further options of `koksmat studio`",
    `${studio.filter((line) => !agent.includes(line)).join("\n")}\n`,
  ].join("\n\n");
  if (process.env.UPDATE_DOCS) writeFileSync(page, expected);
  expect(read(page)).toBe(expected);
});

test("a configuration file may hold any option of any command", () => {
  const known = new Set(optionGroups.flatMap(Object.keys));
  const names = commands.flatMap(({ options }) =>
    Object.keys(options).filter((name) => options[name]!.only !== "command-line"),
  );
  expect(names.filter((name) => !known.has(name))).toEqual([]);
});

test("the tables of actions and error codes are those of the code", async () => {
  const load = actionLoader({});
  const actions = ACTIONS.map(async (facts) => {
    const schema = z.toJSONSchema((await load(facts)).input, { unrepresentable: "any" });
    return [facts.name, Object.keys(schema.properties ?? {}).sort()];
  });
  const documented = rowsOf("docs/protocol.md", "Action").map(([name, fields]) => [
    quoted(name!)[0],
    quoted(fields!).sort(),
  ]);
  expect(documented).toEqual(await Promise.all(actions));
  expect(rowsOf("docs/protocol.md", "Code").map(([code]) => quoted(code!)[0])).toEqual(ERROR_CODES);
});

test("every koksmat command line in the manual uses options that the command has", () => {
  const wrong = pages.flatMap((page) =>
    [
      ...read(page)
        .replaceAll("\\\n", " ")
        .matchAll(/\bkoksmat ([a-z][^`\n|#]*)/g),
    ].flatMap(([, line]) => {
      const command = commands.findLast(({ name }) => `${line} `.startsWith(`${name} `));
      const flags = [...line!.split(" -- ")[0]!.matchAll(/ --([a-z-]+)/g)].map(([, flag]) => flag!);
      const known = ["help", "config", ...Object.keys(command?.options ?? {}).map(flagName)];
      return command
        ? flags.filter((flag) => !known.includes(flag)).map((flag) => `${page}: ${command.name} --${flag}`)
        : [];
    }),
  );
  expect(wrong).toEqual([]);
});

test("every link leads somewhere, and the README lists every page", () => {
  const anchorsOf = (page: string) =>
    [...read(page).matchAll(/^#+ (.+)$/gm)].map(([, title]) =>
      title!
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = [...pages, "CHANGELOG.md"].flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      return existsSync(target) && (!anchor || anchorsOf(target).includes(anchor)) ? [] : [`${page}: ${link}`];
    }),
  );
  expect(broken).toEqual([]);
  expect(pages.slice(1).filter((page) => !read("README.md").includes(`(${page})`))).toEqual([]);
});

test("every page that the product's messages and units name exists", async () => {
  const { stdout } = await execa("grep", ["-rhoE", "docs/[a-z-]+\\.md", "src", "systemd"], { lines: true });
  expect(stdout.filter((page) => !existsSync(page))).toEqual([]);
});
