import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { createClient } from "../../src/client/index.ts";
import { sh } from "../support/agent.ts";
import { isAlive } from "../support/processes.ts";
import { INSTALL_MS, installRelease, RELEASED, releaseMissing } from "../support/release.ts";
import { KOKSMAT } from "../support/sandbox.ts";
import { startStudio } from "../support/studio.ts";

const UNTIL_GO = "until [ -e go ] || [ ! -e $PWD ]; do sleep 0.05; done";

describe.skipIf(releaseMissing())("a fleet that is half upgraded", () => {
  beforeAll(installRelease, INSTALL_MS);

  describe.each([
    ["the released agent with today's studio", RELEASED, KOKSMAT],
    ["today's agent with the released studio", KOKSMAT, RELEASED],
  ])("%s", (_name, agentProgram, studioProgram) => {
    async function setUp() {
      const studio = await startStudio({ program: studioProgram });
      const agent = await studio.startAgent("a", { program: agentProgram, args: ["--concurrency", "1"] });
      const send = (id: string, script = "", extra = {}) =>
        studio.submit("a", sh(`echo ${id} >> runs; ${script}`, { id, ...extra }));
      return {
        studio,
        agent,
        send,
        async begin(id: string, script: string) {
          await send(id, script);
          await expect.poll(async () => (await studio.record("a", id)).replies).toBe(1);
        },
        /** Once it is over, the agent has all that was sent before. */
        ping: async () => studio.replies("a", (await studio.submit("a", { action: "ping" })).id),
        cancel: (id: string) => studio.api("POST", `/api/v1/sessions/a/actions/${id}/cancel`),
        outcomes: (...ids: string[]) =>
          Promise.all(ids.map(async (id) => (await studio.replies("a", id)).at(-1).code ?? "done")),
        output: async (id: string) => (await studio.api("GET", `/api/v1/sessions/a/actions/${id}/output`)).bytes,
        runs: () => readFileSync(join(agent.root, "runs"), "utf8").trim().replaceAll("\n", " "),
      };
    }

    test("commands, dependencies and cancels", async () => {
      const { studio, send, begin, ping, cancel, outcomes, output, runs } = await setUp();
      const bytes = randomBytes(3_000_000);
      await send("second", "", { task_dependencies: ["first"] });
      await send("first", "cat", { stdin_base64: bytes.toString("base64") });
      expect(await outcomes("first", "second")).toEqual(["done", "done"]);
      expect((await output("first")).equals(bytes)).toBe(true);

      await send("failing", "echo oops >&2; exit 3");
      await send("stranded", "", { task_dependencies: ["failing"] });
      expect(await studio.replies("a", "failing")).toMatchObject([
        { stream: "stderr", body: "oops\n" },
        { code: "exit_nonzero", exit_code: 3 },
      ]);

      await begin("long", `echo $$; ${UNTIL_GO}`);
      await send("behind");
      await ping();
      await cancel("behind");
      expect(await outcomes("stranded", "behind")).toEqual(["dependency_failed", "cancelled"]);
      await cancel("long");
      expect([await outcomes("long"), isAlive(Number(await output("long")))]).toEqual([["cancelled"], false]);
      expect(runs()).toBe("first second failing long");
    });

    test("a restart of the studio, and then of the agent", async () => {
      const { studio, agent, send, begin, ping, outcomes, output, runs } = await setUp();
      await begin("through", `echo before; ${UNTIL_GO}; rm go; echo after`);
      await send("behind");
      await ping();
      await studio.kill();
      writeFileSync(join(agent.root, "go"), "");
      await studio.start();
      expect(await outcomes("through", "behind")).toEqual(["done", "done"]);
      expect(`${await output("through")}`).toBe("before\nafter\n");

      await begin("cut", `echo begun; ${UNTIL_GO}`);
      await send("waiting", "", { task_dependencies: ["through"] });
      await ping();
      await agent.kill();
      await send("queued", "", { task_dependencies: ["waiting"] });
      await agent.start();
      expect(await outcomes("cut", "waiting", "queued")).toEqual(["interrupted", "done", "done"]);
      expect([`${await output("cut")}`, runs()]).toEqual(["begun\n", "through behind cut waiting queued"]);
    });
  });

  test("today's command line sends nothing to the released studio, and says to upgrade it", async () => {
    const studio = await startStudio({ program: RELEASED });
    await studio.startAgent("a");
    for (const words of [
      ["exec", "a", "--", "true"],
      ["shell", "a"],
      ["forward", "a", "0:80"],
      ["cp", "a:x", "."],
    ])
      expect(await studio.user.koksmat(words)).toMatchObject({
        stderr: expect.stringContaining("upgrade it"),
        failed: true,
      });
    const terminal = createClient({ url: studio.url, token: studio.operatorToken }).terminal("a", { onOutput() {} });
    expect(await terminal.ended).toMatchObject({ ending: { error_message: expect.stringContaining("upgrade it") } });
    expect((await studio.api("GET", "/api/v1/actions")).json.actions).toEqual([]);
  });

  test.each([
    ["the released command line with today's studio and agent", RELEASED, KOKSMAT],
    ["today's command line and studio with the released agent", KOKSMAT, RELEASED],
  ])("%s", async (_name, commandLine, program) => {
    const studio = await startStudio();
    const agent = await studio.startAgent("a", { program, args: ["--label", "env=test"] });
    const { cwd, run } = studio.user;
    const koksmat = (words: string[], options = {}) => run(process.execPath, [commandLine, ...words], options);

    expect((await koksmat(["auto", "list"])).stdout).toMatch(/^a\b/m);
    const script = ["exec", "a", "--", "sh", "-c", "cat; echo err >&2; echo ran >> runs; exit 3"];
    expect(await koksmat(script, { input: "" })).toMatchObject({ stdout: "", stderr: "err\n", exitCode: 3 });
    const piped = await koksmat(script, { input: "in" });
    if (program === KOKSMAT) expect(piped).toMatchObject({ stdout: "in", stderr: "err\n", exitCode: 3 });
    else {
      const refusal = { exitCode: 2, stderr: expect.stringContaining("upgrade") };
      expect([piped, await koksmat(["exec", "a", "--raw", "--", "true"])]).toMatchObject([refusal, refusal]);
      for (const words of [
        ["shell", "a"],
        ["ssh", "a", "true"],
        ["forward", "a", "0:80"],
      ])
        expect(await koksmat(words)).toMatchObject({ failed: true, stderr: expect.stringContaining("upgrade both") });
      expect(readFileSync(join(agent.root, "runs"), "utf8")).toBe("ran\n");
      expect((await koksmat(["exec", "a", "--", "true"], { stdin: "pipe" })).exitCode).toBe(0);
    }

    const plan = [sh("cat made", { id: "use", task_dependencies: ["make"] }), sh("echo it > made", { id: "make" })];
    writeFileSync(join(cwd, "plan.json"), JSON.stringify(plan));
    expect((await koksmat(["submit", "env=test", "plan.json"])).exitCode).toBe(0);
    expect((await studio.replies("a", "use"))[0].body).toBe("it\n");

    const bytes = randomBytes(10_000_000);
    writeFileSync(join(cwd, "sent"), bytes);
    const sent = await koksmat(["cp", "sent", "a:there"]);
    if (program === RELEASED)
      expect(sent).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("upgrade both") });
    else {
      expect([sent.exitCode, (await koksmat(["cp", "a:there", "back"])).exitCode]).toEqual([0, 0]);
      for (const copy of [join(agent.root, "there"), join(cwd, "back")])
        expect(readFileSync(copy).equals(bytes)).toBe(true);
    }

    const long = koksmat(["exec", "a", "--", "sh", "-c", `echo $$; ${UNTIL_GO}`]);
    await new Promise((printed) => long.stdout.once("data", printed));
    long.kill("SIGINT");
    const { exitCode, stdout } = await long;
    expect([exitCode, isAlive(Number(stdout))]).toEqual([130, false]);
  });
});
