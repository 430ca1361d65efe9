import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { createClient } from "../../../src/client/index.ts";
import { apiRoutes } from "../../../src/protocol/routes.ts";
import { classicAgent } from "../../support/agent.ts";
import { flakyLink } from "../../support/flaky-link.ts";
import { copyPackage, emptyProject } from "../../support/installed.ts";
import { isAlive } from "../../support/processes.ts";
import { startStudio } from "../../support/studio.ts";

const sh = (script: string, more = {}) => ({ command: "sh", args: ["-c", script], ...more });
const failure = (code: string, words = "") => ({
  reason: "ended",
  ending: { code, error_message: expect.stringContaining(words) },
});

async function setUp(agentOptions = {}) {
  const studio = await startStudio();
  const agent = await studio.startAgent("a", agentOptions);
  const client = createClient({ url: studio.url, token: studio.operatorToken });
  function open(options: any, token = studio.operatorToken) {
    let text = "";
    const onOutput = (bytes: Uint8Array) => {
      text += Buffer.from(bytes);
      return options.wait?.();
    };
    const user = token === studio.operatorToken ? client : createClient({ url: studio.url, token });
    const terminal = user.terminal("a", { ...options, wait: undefined, onOutput });
    onTestFinished(() => terminal.run.openLine().close());
    const shows = (pattern: RegExp | string) => expect.poll(() => text).toMatch(pattern);
    return Object.assign(terminal, { id: terminal.run.target.id, text: () => text, shows });
  }
  return { studio, agent, client, open };
}

test("the recording has times and sizes, is masked across keys, and is stored in batches", async () => {
  const secret = "s3cr3t-value-of-the-agent";
  const { studio, open } = await setUp({ env: { API_TOKEN: secret } });
  const terminal = open(sh("read line; stty size", { cols: 90, rows: 20 }));
  for (const [index, key] of [...secret].entries()) {
    await terminal.write(key);
    await terminal.shows(secret.slice(0, index + 1));
  }
  terminal.resize({ cols: 100, rows: 5000 });
  await terminal.write("\r");
  expect(await terminal.ended).toMatchObject({ ending: { type: "done", exit_code: 0 } });
  expect(terminal.text()).toBe(`${secret}\r\n1000 100\r\n`);

  const replies = await studio.replies("a", terminal.id);
  const lines = replies.map(({ body }) => body).join("");
  const [header, ...events] = lines
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(header).toMatchObject({ version: 2, width: 90, height: 20 });
  expect(events).toContainEqual([expect.any(Number), "r", "100x1000"]);
  expect(events.flatMap(([, kind, text]) => (kind === "o" ? text : [])).join("")).toBe("[REDACTED]\r\n1000 100\r\n");
  expect(replies.length).toBeLessThan(secret.length / 2);
});

test("a secret of several lines is masked, though the terminal changes its line ends", async () => {
  const { studio, open } = await setUp();
  const terminal = open(sh('echo "$DEPLOY_SECRET"', { env: { DEPLOY_SECRET: "first line of it\nsecond line of it" } }));
  terminal.setHidden(true);
  await terminal.shows("second line of it");
  terminal.setHidden(false);
  expect(await terminal.ended).toMatchObject({ ending: { type: "done" } });
  const stored = (await studio.replies("a", terminal.id)).map(({ body }) => body).join("");
  expect([stored.includes("[REDACTED]"), stored.includes("line of it")]).toEqual([true, false]);
});

test("a program waits for a reader that has stalled, which then gets every byte", async () => {
  const { agent, client, open } = await setUp({ args: ["--concurrency", "1"] });
  let resume = () => {};
  const stalled = new Promise<void>((resolve) => (resume = resolve));
  const terminal = open(sh("seq 600000; touch finished", { wait: () => stalled }));
  await terminal.shows("1\r\n");
  // It holds no slot, and no other command inherits its terminal.
  const { stdout } = await client.exec("a", ["sh", "-c", "sleep 1; ls -l /dev/fd/"]);
  expect(stdout).not.toMatch(/ptmx|pts/);
  expect(existsSync(join(agent.root, "finished"))).toBe(false);
  resume();
  await terminal.ended;
  expect(terminal.text() === Array.from({ length: 600_000 }, (_, n) => `${n + 1}\r\n`).join("")).toBe(true);
});

test("a name is its opener's, a viewer opens none, and each attach is audited", async () => {
  const { studio, agent, client, open } = await setUp();
  const tokenOf = async (name: string) =>
    (await studio.cli("token", "--role", "operator", "--name", name)).stdout.trim();
  const first = open(sh("echo mine; read line; exit 4", { name: "work" }));
  await first.shows("mine");
  await first.leave();
  expect(await first.ended).toEqual({ reason: "left", confirmed: true });

  const colleague = await tokenOf("colleague");
  expect(await open({ name: "work", attach_only: true }, colleague).ended).toMatchObject(failure("not_found"));
  const theirs = open(sh("echo theirs", { name: "work" }), colleague);
  await theirs.ended;
  expect(theirs.text()).toBe("theirs\r\n");
  expect(await open({}, await studio.token("viewer")).ended).toMatchObject({ ending: { type: "error" } });

  const again = open({ name: "work" });
  await again.shows("mine");
  await again.write("\r");
  expect(await again.ended).toMatchObject({ ending: { exit_code: 4 } });
  expect((await client.action("a", first.id)).final).toMatchObject({ exit_code: 4 });
  await agent.kill("SIGTERM");
  const { stdout, stderr } = await agent.child;
  const audit = `${stdout}${stderr}`.split("\n").filter((line) => line.includes("audit"));
  for (const { id } of [first, again]) expect(audit.filter((line) => line.includes(id))).toHaveLength(1);
});

test("a revoked person types and sees no more, and another operator can end their terminal", async () => {
  const { studio, agent, client, open } = await setUp();
  const token = (await studio.cli("token", "--role", "operator", "--name", "ann")).stdout.trim();
  const terminal = open(sh("echo up; read line; touch typed", { name: "work" }), token);
  await terminal.shows("up");
  await client.revoke((await client.credentials()).find(({ name }) => name === "ann")!.id);
  expect(await terminal.ended).toMatchObject({ ending: { error_message: expect.stringContaining("revoked") } });
  const again = open({ name: "work" }, token);
  await again.write("\r");
  expect([await again.ended, again.text()]).toMatchObject([{ ending: { type: "error" } }, ""]);
  await client.cancel("a", terminal.id);
  expect((await studio.replies("a", terminal.id)).at(-1).code).toBe("cancelled");
  expect(existsSync(join(agent.root, "typed"))).toBe(false);
});

test.each(["through the studio", "in its store"])(
  "revoking a person %s ends their terminals and what waits, and leaves a running command",
  async (how) => {
    const { studio, client, open } = await setUp();
    const token = (await studio.cli("token", "--role", "operator", "--name", "ann")).stdout.trim();
    const terminals = [{ name: "work" }, {}].map((it) => open(sh("echo $$; exec sleep 600", it), token));
    const other = open(sh("echo $$; exec sleep 600"));
    for (const it of [...terminals, other]) await it.shows("\n");
    await studio.enroll("away");
    const body = { action: "execute", ...sh("echo up; sleep 600") };
    const submit = async (session: string) =>
      (await studio.api("POST", apiRoutes.submit(session), { body, token })).json.id;
    const [running, waiting] = [await submit("a"), await submit("away")];
    await expect.poll(() => studio.record("a", running)).toMatchObject({ state: "running" });

    await (how === "in its store" ? studio.cli("revoke", "ann") : client.revokePerson("ann"));
    const alive = () => [...terminals, other].map((it) => isAlive(Number(it.text())));
    await expect.poll(alive, { timeout: 8000 }).toEqual([false, false, true]);
    expect((await studio.replies("a", terminals[0]!.id)).at(-1).error_message).toContain("its sender was revoked");
    expect((await studio.replies("away", waiting)).at(-1)).toMatchObject({ code: "skipped" });
    expect(await studio.record("a", running)).toMatchObject({ state: "running" });
  },
);

test("a terminal ends with the revocation of its machine", async () => {
  const { studio, open } = await setUp();
  const terminal = open(sh("echo up; read line"));
  await terminal.shows("up");
  await studio.cli("revoke", "a");
  expect(await terminal.ended).toMatchObject(failure("interrupted", "revoked"));
});

test("a program's question is answered while nobody is attached, and a huge repeat freezes nothing", async () => {
  const { agent, open } = await setUp();
  const script = String.raw`stty raw -echo; echo up; until [ -e go ]; do sleep 0.05; done
    printf 'x\033[2000000000b\033[3;7H\033[6n'; head -c 6 > answer`;
  const terminal = open(sh(script, { name: "asks" }));
  await terminal.shows("up");
  await terminal.leave();
  await agent.user.run("touch", ["go"]);
  await expect.poll(() => readFileSync(join(agent.root, "answer"), "utf8")).toBe("\x1b[3;7R");
});

test("it ends when idle, cancelled or left, and when its agent stops", async () => {
  const { studio, agent, client, open } = await setUp();
  const start = async (more = {}) => {
    const terminal = open(sh("sleep 600 & echo $!; wait", more));
    await terminal.shows("\n");
    return Object.assign(terminal, { pid: Number(terminal.text()) });
  };
  const all = await Promise.all([start({ name: "idle", idle_timeout: 3 }), start(), start(), start({ name: "last" })]);
  const [idle, cancelled, left, last] = all;
  await Promise.all([client.cancel("a", cancelled.id), left.leave()]);
  expect(await cancelled.ended).toMatchObject(failure("cancelled"));
  expect((await studio.replies("a", left.id)).at(-1)).toMatchObject({ code: "cancelled", signal: "SIGHUP" });
  expect(await idle.ended).toMatchObject(failure("timeout", "after 3 s with no input or output"));
  await expect.poll(() => all.map(({ pid }) => isAlive(pid))).toEqual([false, false, false, true]);
  await agent.kill("SIGTERM");
  expect(await last.ended).toMatchObject(failure("interrupted"));
  expect(isAlive(last.pid)).toBe(false);
});

test("an idle terminal ends though its client is gone", async () => {
  const { studio, open } = await setUp();
  const terminal = open(sh("echo up; read line", { idle_timeout: 2 }));
  await terminal.shows("up");
  terminal.run.openLine().close();
  expect((await studio.replies("a", terminal.id)).at(-1).code).toBe("timeout");
});

test("a machine has 64 terminals, which inherit none of the agent's credentials", async () => {
  const { studio, open } = await setUp();
  const all = Array.from({ length: 64 }, () => open(sh("env; echo up; read line")));
  for (const terminal of all) await terminal.shows(/^up/m);
  expect(all[0]!.text().match(/^KOKSMAT_(CLIENT|TOKEN)\w*/gm)).toBeNull();
  expect(await open({}).ended).toMatchObject(failure("denied", "64 terminals"));
  await expect
    .poll(async () => (await studio.session("a")).machine)
    .toMatchObject({ running: 0, waiting: 0, slotless: 64 });
});

test("under --allow-command it is off unless named, and then starts only the listed programs", async () => {
  const off = await setUp({ args: ["--allow-command", "tty"] });
  expect(await off.open({ command: "tty" }).ended).toMatchObject(
    failure("denied", "--allow-action shell, and the same for each that is to stay of execute"),
  );
  const { open } = await setUp({ args: ["--allow-command", "tty", "--allow-action", "shell"] });
  expect(await open({ command: "tty" }).ended).toMatchObject({ ending: { type: "done" } });
  expect(await open({}).ended).toMatchObject(failure("denied", "runs only tty"));
  expect(await open({ command: "tty", env: { A: "b" } }).ended).toMatchObject(failure("denied", "env"));
});

test("under --trust-key it needs a signature, and a name is its signer's", async () => {
  const studio = await startStudio();
  const [one, two] = ["one", "two"].map((name) => join(studio.user.cwd, name)) as [string, string];
  await Promise.all([one, two].map((key) => studio.user.koksmat(["keygen", key])));
  await studio.startAgent("a", { args: ["--trust-key", `${one}.pub`, "--trust-key", `${two}.pub`] });
  const shell = (options: string[], script: string, input = "") =>
    studio.user.koksmat(["shell", "a", "--name", "n", ...options, "--", "sh", "-c", script], { input });
  expect(await shell([], "true")).toMatchObject({ exitCode: 255, stderr: expect.stringContaining("only signed") });
  const first = shell(["--sign-key", one], "echo up; read code; exit $code");
  await new Promise((shown) => first.stdout.once("data", shown));
  expect((await shell(["--sign-key", two], "exit 2", "9\n")).exitCode).toBe(2);
  expect((await shell(["--sign-key", one], "exit 2", "9\n")).exitCode).toBe(9);
  expect((await first).stderr).toContain("taken over");
});

test("without the native package a terminal fails with a sentence, and commands run", async () => {
  const { project, installed, program } = emptyProject();
  copyPackage(installed);
  rmSync(join(project, "node_modules/@lydell/node-pty"));
  const { client, open } = await setUp({ program });
  expect(await open({}).ended).toMatchObject(failure("spawn_failed", "install koksmat again"));
  expect((await client.exec("a", ["echo", "fine"])).stdout).toBe("fine\n");
});

test.skipIf(process.platform !== "linux")("the native code is loaded with the first terminal", async () => {
  const { agent, client, open } = await setUp();
  const isLoaded = () => readFileSync(`/proc/${agent.child.pid}/maps`, "utf8").includes("pty.node");
  await client.exec("a", ["true"]);
  expect(isLoaded()).toBe(false);
  await open({ command: "true" }).ended;
  expect(isLoaded()).toBe(true);
});

test.each([
  ["a socket", false],
  ["polls", true],
])("through %s, no key is lost or repeated by a cut link or a machine's sleep", async (_name, pollsOnly) => {
  const studio = await startStudio();
  const link = Object.assign(await flakyLink([Number(new URL(studio.url).port)]), { pollsOnly });
  const agent = await studio.startAgent("a", { env: { STUDIO_URL: link.url } });
  let [typed, shown] = ["up\n", ""];
  const terminal = createClient({ url: link.url, token: studio.operatorToken }).terminal("a", {
    ...sh("stty raw -echo; echo up; cat"),
    onOutput: (bytes) => (shown += Buffer.from(bytes)),
  });
  onTestFinished(() => terminal.leave());
  async function typeAround(event: () => unknown) {
    await expect.poll(() => shown).toBe(typed);
    for (let key = 0; key < 100; key++) {
      if (key === 50) await event();
      const word = `${typed.length} `;
      typed += word;
      await terminal.write(word);
      await sleep(1);
    }
  }
  await typeAround(link.cut);
  await typeAround(() => agent.child.kill("SIGSTOP"));
  await sleep(1000);
  link.cut();
  agent.child.kill("SIGCONT");
  await expect.poll(() => shown).toBe(typed);
});

test("a studio that relays no channels gets a sentence for every live action", async () => {
  const { studio } = await classicAgent();
  for (const request of [
    { action: "shell" },
    { action: "pipe", command: "true" },
    { action: "forward", port: 1 },
    { action: "push", to: "f" },
    { action: "execute", command: "cat", stdin_live: true },
  ])
    expect(await studio.run(request)).toMatchObject({ error_message: expect.stringContaining("use the bundled one") });
});
