import { createHash, randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { missing, newUser, tempDir } from "../support/sandbox.ts";
import { startStudio } from "../support/studio.ts";

/** Each agent has one slot. Its commands find their machine's name in NAME, and a folder of all of them in DIR. */
async function fleet(names: string[], args: string[] = []) {
  const studio = await startStudio();
  const dir = tempDir();
  const start = (name: string) =>
    studio.startAgent(name, { args: ["--concurrency", "1", ...args], env: { NAME: name, DIR: dir } });
  const agents = await Promise.all(names.map(start));
  const { koksmat } = studio.user;
  return {
    studio,
    agents,
    koksmat,
    sh: (words: string[], script: string, options = {}) =>
      koksmat(["exec", ...words, "--", "sh", "-c", script], options),
    runs: async (...words: string[]) => JSON.parse((await koksmat(["runs", "--json", ...words])).stdout),
    touch: (name: string) => writeFileSync(join(dir, name), ""),
    log: () => (existsSync(join(dir, "log")) ? readFileSync(join(dir, "log"), "utf8").trim().split("\n") : []),
    plan(steps: object[]) {
      writeFileSync(join(dir, "plan.json"), JSON.stringify(steps));
      return join(dir, "plan.json");
    },
  };
}

const NOTE = 'echo $NAME >> "$DIR/log"';
const until = (name: string) => `until [ -e "$DIR/${name}" ]; do sleep 0.05; done`;
const idsIn = (stdout: string) =>
  stdout
    .trim()
    .split("\n")
    .map((line) => line.split(" ")[0]!);
const step = (id: string, script: string, ...after: string[]) => ({
  id,
  action: "execute",
  command: "sh",
  args: ["-c", script],
  task_dependencies: after,
});

describe.skipIf(missing("sh"))("runs", () => {
  test("a detached run is listed, read, followed and cancelled", async () => {
    const { koksmat, sh, runs, touch, log } = await fleet(["a"]);
    const sent = await sh(["a", "--detach"], `cat; echo err >&2; ${NOTE}; ${until("go")}; echo end; exit 7`, {
      input: "in\n",
    });
    const id = sent.stdout.trim();
    expect(sent).toMatchObject({ exitCode: 0, stderr: expect.stringContaining(`koksmat logs ${id} -f`) });
    await expect.poll(async () => (await koksmat(["logs", id])).stderr).toMatch(/^err\n.*has not ended/);
    expect(await runs("a", "--state", "open")).toMatchObject([{ id, session: "a", state: "running" }]);

    const left = koksmat(["logs", id, "-f"]);
    await new Promise((printed) => left.stdout.once("data", printed));
    left.kill("SIGINT");
    expect(await left).toMatchObject({ exitCode: 130, stdout: "in\n" });
    const followed = koksmat(["logs", "-f", id]);
    touch("go");
    expect(await followed).toMatchObject({ exitCode: 7, stdout: "in\nend\n", stderr: "err\n" });
    expect((await koksmat(["cancel", id])).stdout).toContain("had already ended: exit code 7");

    const [long] = idsIn((await sh(["a", "--detach"], `${NOTE}; sleep 60`, { stdin: "pipe" })).stdout) as [string];
    await expect.poll(log).toHaveLength(2);
    expect(await koksmat(["cancel", long])).toMatchObject({
      exitCode: 0,
      stdout: expect.stringContaining("a has confirmed"),
    });
    expect((await koksmat(["runs"])).stdout).toMatch(new RegExp(`${long} +a +cancelled .*\n${id} +a +exit 7 `));
    expect(await runs("--search", "sleep 60")).toMatchObject([{ id: long }]);
    for (const words of [
      ["logs", "nope"],
      ["cancel", "nope"],
      ["runs", "nope"],
    ])
      expect(await koksmat(words)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('"nope"') });
    const large = await sh(["a", "--detach"], "cat", { input: Buffer.alloc(5 * 2 ** 20) });
    expect(large).toMatchObject({ exitCode: 2, stdout: "", stderr: expect.stringContaining("at most 4 MiB") });
  });

  test("a rollout gives each machine all of stdin, and names what failed and what never started", async () => {
    const { sh, log } = await fleet(["a", "b", "c"]);
    const input = randomBytes(6 * 2 ** 20);
    const digest = createHash("sha256").update(input).digest("hex");
    const hash = `"${process.execPath}" -p 'crypto.createHash("sha256").update(fs.readFileSync(0)).digest("hex")'`;
    for (const raw of [[], ["--raw"]]) {
      const whole = await sh(["*", "--parallel", "1", ...raw], hash, { input });
      expect(whole).toMatchObject({ exitCode: 0, stdout: ["a", "b", "c"].map((it) => `${it} | ${digest}\n`).join("") });
    }
    const stopped = await sh(["*", "--max-failures", "1"], `${NOTE}; [ $NAME != b ] || exit 3`);
    expect(stopped).toMatchObject({
      exitCode: 3,
      stderr: expect.stringContaining("Failed: b\nNever started: c\n1 of 3"),
    });
    expect(log()).toEqual(["a", "b"]);
  });

  test("Ctrl-C starts no further machine, and a detached rollout outlives its sender and the studio", async () => {
    const { studio, koksmat, sh, touch, log, plan } = await fleet(["a", "b", "c"]);
    const attached = sh(["*", "--parallel", "1"], `${NOTE}; sleep 60`);
    await expect.poll(log).toEqual(["a"]);
    attached.kill("SIGINT");
    expect(await attached).toMatchObject({ exitCode: 130, stderr: expect.stringContaining("Never started: b, c") });

    const file = plan([step("one", `${NOTE}; ${until("go")}`), step("two", "echo $NAME", "one")]);
    const sent = await koksmat(["submit", "*", file, "--parallel", "2", "--detach"]);
    expect(idsIn(sent.stdout)).toEqual(["one", "two", "one", "two", "one", "two"]);
    await expect.poll(() => log().sort()).toEqual(["a", "a", "b"]);
    expect((await koksmat(["cancel", "one"])).stderr).toContain("--on");
    await studio.restart();
    expect(await studio.record("c", "one")).toMatchObject({ state: "queued", waiting_for_turn: true });
    touch("go");
    const rollout = /koksmat logs (\S+) -f/.exec(sent.stderr)![1]!;
    expect(await koksmat(["logs", rollout, "-f"])).toMatchObject({
      exitCode: 0,
      stderr: expect.stringContaining("6 of 6"),
    });
    expect((await koksmat(["logs", "two", "--on", "c"])).stdout).toBe("c\n");
    expect(log().sort()).toEqual(["a", "a", "b", "c"]);
  });

  test("logs -f fails for a rollout that missed a machine, as exec does", async () => {
    const { studio, koksmat, sh } = await fleet(["a"]);
    await studio.enroll("offline");
    const rollout = /koksmat logs (\S+) -f/.exec((await sh(["*", "--parallel", "1", "--detach"], NOTE)).stderr)![1]!;
    expect(await koksmat(["logs", rollout, "-f"])).toMatchObject({
      exitCode: 255,
      stderr: expect.stringMatching(/Failed: offline\n\d of \d succeeded/),
    });
  });

  test("a pool spreads runs, keeps the rest in order, and holds a plan to one machine", async () => {
    const { koksmat, sh, runs, touch, log, plan } = await fleet(["a", "b"]);
    const send = async (script: string) => (await sh(["*", "--any", "--detach"], script)).stdout.trim();
    for (const _ of [1, 2]) await send(`${NOTE}; ${until("$NAME")}`);
    await expect.poll(() => log().sort()).toEqual(["a", "b"]);
    const waiting: string[] = [];
    for (const n of [1, 2, 3]) waiting.push(await send(`echo ${n} | tee -a "$DIR/log"`));
    expect(await runs("--state", "queued")).toMatchObject(
      waiting.toReversed().map((id) => ({ id, session: "", pool: "*" })),
    );
    expect((await koksmat(["cancel", waiting[1]!])).stdout).toContain("never started");

    const given = sh(["*", "--any"], NOTE);
    await expect.poll(() => runs("--state", "queued")).toHaveLength(3);
    given.kill("SIGINT");
    expect((await given).exitCode).toBe(130);
    const followed = koksmat(["logs", waiting[2]!, "-f"]);
    touch("b");
    expect(await followed).toMatchObject({ exitCode: 0, stdout: "3\n" });
    expect(log().slice(2)).toEqual(["1", "3"]);
    expect(await sh(["*", "--any"], "cat; echo $NAME; exit 4", { input: "in\n" })).toMatchObject({
      exitCode: 4,
      stdout: "in\nb\n",
    });

    touch("a");
    const file = plan([step("x", "echo $NAME"), step("y", "echo $NAME"), step("z", "echo $NAME", "x", "y")]);
    const steps = JSON.parse((await koksmat(["submit", "*", file, "--any", "--json"])).stdout);
    expect(steps.map((it: any) => it.stdout)).toEqual(Array(3).fill(`${steps[0].session}\n`));
    expect(await runs("--state", "open")).toEqual([]);
  });

  test("a signed run goes to one machine of a pool, and a signed rollout to all", async () => {
    const keys = tempDir();
    const key = join(keys, "key");
    const made = await newUser().koksmat(["keygen", key]);
    expect(made.exitCode).toBe(0);
    const { sh, koksmat, log } = await fleet(["a", "b"], ["--trust-key", `${key}.pub`]);
    expect((await sh(["*", "--any"], NOTE)).stderr).toContain("--sign-key");
    const signed = ["*", "--sign-key", key];
    expect(await sh([...signed, "--any"], `cat; ${NOTE}`, { input: "in" })).toMatchObject({
      exitCode: 0,
      stdout: "in",
    });
    const [id] = idsIn((await sh([...signed, "--any", "--detach"], NOTE)).stdout);
    expect((await koksmat(["logs", id!, "-f"])).exitCode).toBe(0);
    expect(log()).toHaveLength(2);
    expect((await sh([...signed, "--parallel", "1"], "cat", { input: "in" })).stdout).toBe("a | in\nb | in\n");
  });
});
