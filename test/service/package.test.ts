import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { request } from "undici";
import { describe, expect, test } from "vitest";
import { copyPackage, emptyProject, manifest } from "../support/installed.ts";
import { missing, newUser } from "../support/sandbox.ts";
import { signInLinkOf } from "../support/studio.ts";

const CONSUMER = `import { runTask, type Task } from "koksmat-autopilot";
const task: Task<"RunCode"> = { taskType: "RunCode", executionConfig: { goal: "count" }, autoFix: true };
// @ts-expect-error A goal is text.
const wrong: Task<"RunCode"> = { taskType: "RunCode", executionConfig: { goal: 1 } };
import { createClient } from "koksmat-autopilot/client";
export async function use(client: ReturnType<typeof createClient>): Promise<string> {
  await client.submit("a", { action: "execute", command: "ls", args: ["-l"] });
  // @ts-expect-error A command is text.
  await client.submit("a", { action: "execute", command: 1 });
  return (await client.exec("a", ["git", "status"])).stdout;
}
console.log(typeof runTask, task, wrong);`;

describe.skipIf(missing("npm", "tar"))("the packed tarball", () => {
  test("runs studio, console and agent, and its types resolve, with its declared dependencies alone", async () => {
    const { run, cwd } = newUser({ npm_config_offline: "true", npm_config_update_notifier: "false" });
    const { project, installed, program } = emptyProject();
    copyPackage(cwd);
    const tarball = (await run("npm", ["pack", "--silent"])).stdout.trim();
    expect((await run("tar", ["-xzf", tarball, "--strip-components=1", "-C", installed])).stderr).toBe("");

    const studio = run(program, ["studio", "--agent", "--port", "0"]);
    const { origin } = new URL(await signInLinkOf(studio));
    for (const file of ["", "app.js", "app.css"]) {
      const { statusCode, body } = await request(`${origin}/${file}`);
      expect([statusCode, (await body.text()).length > 100]).toEqual([200, true]);
    }
    await expect.poll(async () => (await run(program, ["exec", "local", "--", "echo", "hi"])).stdout).toBe("hi\n");
    studio.kill("SIGTERM");
    expect((await studio).exitCode).toBe(0);

    const node = (...args: string[]) => run(process.execPath, args, { cwd: project });
    writeFileSync(join(project, "use.mts"), CONSUMER);
    const checked = await node(
      resolve("node_modules/typescript/bin/tsc"),
      "--strict",
      "--module",
      "nodenext",
      "use.mts",
    );
    expect([checked.stdout, checked.exitCode]).toEqual(["", 0]);
    expect((await node("use.mjs")).stdout).toMatch(/^function /);
    expect((await node("-p", `typeof require("${manifest.name}").runTask`)).stdout).toBe("function\n");

    expect(readFileSync(join(installed, "systemd/user/koksmat-agent@.service"), "utf8")).toContain("[Service]");
    const notices = readFileSync(join(installed, "dist/THIRD-PARTY-NOTICES.txt"), "utf8");
    for (const name of ["undici", "@xterm/xterm", "preact"]) expect(notices).toMatch(new RegExp(`^${name} \\d`, "m"));
    expect((await run(program, ["--version"])).stdout).toBe(`${manifest.version}\n`);
  });
});

test.skipIf(missing("npm", "npx"))("npx in a clone runs what is built, and npm pack builds anew", async () => {
  const { run, cwd } = newUser({ npm_config_offline: "true", npm_config_update_notifier: "false" });
  const { name, version, type, bin, scripts } = manifest;
  writeFileSync(join(cwd, "package.json"), JSON.stringify({ name, version, type, bin, scripts }));
  cpSync(".config/prepare.mjs", join(cwd, ".config/prepare.mjs"));
  writeFileSync(join(cwd, ".config/build.mjs"), 'import fs from "node:fs"; fs.appendFileSync("builds", "x");');
  writeFileSync(join(cwd, "builds"), "");
  mkdirSync(join(cwd, "dist"));
  writeFileSync(join(cwd, bin.koksmat), '#!/usr/bin/env node\nconsole.log("ran");', { mode: 0o755 });
  const builds = () => readFileSync(join(cwd, "builds"), "utf8").length;

  expect([(await run("npx", ["koksmat"])).stdout, builds()]).toEqual(["ran\n", 0]);
  await run("npm", ["pack", "--silent"]);
  expect(builds()).toBe(1);
});
