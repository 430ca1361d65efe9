import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { commandTable } from "../../src/cli/command-table.ts";
import { connectionOptions } from "../../src/cli/options/connection.ts";
import { flagName } from "../../src/cli/options/option.ts";
import { missing } from "../support/sandbox.ts";
import { scriptedModel } from "../support/scripted-model.ts";
import { startStudio } from "../support/studio.ts";
import { openTmux } from "../support/tmux.ts";

const commands = await Promise.all(
  commandTable.map(async ({ name, load }) => ({ name, options: (await load()).command.options })),
);
const optionsOf = (name: string) => commands.find((it) => it.name === name)!.options;

test("a studio's own agent takes every option of an agent, but for those that reach a studio", () => {
  const lacking = Object.keys(optionsOf("auto run")).filter(
    (it) => !(it in optionsOf("studio") || it in connectionOptions),
  );
  expect(lacking).toEqual([]);
});

test("every command line that a message or a page quotes has the options that it names", () => {
  const files = readdirSync("src", { recursive: true, encoding: "utf8" }).filter((it) => /\.tsx?$/.test(it));
  const quoted = files.flatMap((file) =>
    [...readFileSync(`src/${file}`, "utf8").matchAll(/(?:"|<code>)koksmat ([a-z][^"<\n]*)/g)].map(([, line]) => line!),
  );
  const wrong = quoted.flatMap((line) => {
    const command = commands.findLast(({ name }) => `${line} `.startsWith(`${name} `));
    const known = ["help", "config", ...Object.keys(command?.options ?? {}).map(flagName)];
    const flags = [...line.split(" -- ")[0]!.matchAll(/ --([a-z-]+)/g)].map(([, flag]) => flag!);
    return command && flags.some((flag) => !known.includes(flag)) ? line : [];
  });
  expect([quoted.length > 50, wrong]).toEqual([true, []]);
});

describe.skipIf(missing("sh"))("the remedies for a studio's own agent", () => {
  test("each works when it is added to `npm start`", async () => {
    const model = await scriptedModel("I cannot tell.");
    const fix = { action: "AutoFix", commands: [{ command: ["sh", "-c", "exit 0"] }] };
    const code = { action: "RunCode", goal: "Add", maxAttempts: 1 };
    const cases: [request: object, flag: string, values: string[]][] = [
      [code, "--model", ["scripted", "--model-url", model.url]],
      [{ action: "execute", command: "true" }, "--allow-command", ["true"]],
      [{ ...fix, maxAttempts: 99 }, "--attempt-limit", ["99"]],
    ];
    async function messagesWith(args: string[]) {
      const allowed = ["sh", "node"].flatMap((it) => ["--allow-command", it]);
      const actions = ["execute", "AutoFix", "RunCode"].flatMap((it) => ["--allow-action", it]);
      const studio = await startStudio({ args: ["--agent", ...allowed, ...actions, "--label", "a=-b", ...args] });
      const messages: string[] = [];
      for (const [request] of cases) {
        const { id } = await studio.submit("local", request);
        messages.push((await studio.replies("local", id)).at(-1).error_message ?? "done");
      }
      expect((await studio.session("local")).labels).toEqual({ a: "-b" });
      await studio.kill("SIGTERM");
      return messages;
    }

    expect(await messagesWith([])).toEqual(cases.map(([, flag]) => expect.stringContaining(flag)));
    const [asked, ...others] = await messagesWith(cases.flatMap(([, flag, values]) => [flag, ...values]));
    expect(others).toEqual(["done", "done"]);
    expect([asked!.includes("No model"), model.prompts.length > 0]).toEqual([false, true]);
  });

  test("one without --agent is refused, since it would do nothing", async () => {
    await expect(startStudio({ args: ["--model", "ollama/x"] })).rejects.toThrow(
      "--model has no effect without --agent",
    );
  });
});

test.skipIf(missing("tmux"))("an enrolment or an invitation that works only on this machine says so", async () => {
  const { user } = await startStudio();
  const window = await openTmux(user);
  await window.enter("k studio enroll far --public-url https://studio.example > far.env; echo ended $?");
  await window.shows("ended 0");
  expect(await window.screen()).not.toContain("only this machine");
  for (const words of ["enroll near > near.env", "invite --role viewer --name lead"]) {
    await window.enter(`clear; k studio ${words}; echo ${words.split(" ")[0]} $?`);
    await window.shows(new RegExp(`only this machine reaches.*--public-url.*\\n${words.split(" ")[0]} 0`));
  }
});
