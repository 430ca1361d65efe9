import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { writeTree } from "../support/action-context.ts";
import { holdingProxy } from "../support/holding-proxy.ts";
import { startStudio } from "../support/studio.ts";

const bytes = randomBytes(16_000_000);

/** Relays to the studio, and stalls once: when half of the file has passed, or `when` holds. */
async function stallingRelay(url: string, when = () => false) {
  let [passed, stall] = [0, (): void => {}];
  const stalled = new Promise<void>((resolve) => (stall = resolve));
  const sockets = new Set<any>();
  const server = createServer((near) => {
    const far = connect(Number(new URL(url).port), "127.0.0.1");
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      sockets.add(from.on("error", () => {}).on("close", () => to.destroy()));
      from.on("data", (chunk) => {
        passed += chunk.length;
        if (passed > bytes.length * 0.6 || when()) stall();
        else to.write(chunk);
      });
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  function mend() {
    for (const socket of sockets) socket.destroy();
    passed = Number.NEGATIVE_INFINITY;
  }
  onTestFinished(() => void server.close(mend() as undefined));
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, stalled, mend };
}

async function halfWay(direction: string) {
  const studio = await startStudio();
  const agent = await studio.startAgent("a");
  const relay = await stallingRelay(studio.url);
  const [from, to] = direction === "to" ? [studio.user.cwd, agent.root] : [agent.root, studio.user.cwd];
  writeTree(from, { "d/a": "small", "d/large": bytes });
  const env = { STUDIO_URL: relay.url, KOKSMAT_TOKEN: studio.operatorToken };
  const start = () =>
    studio.user.koksmat(["cp", "--json", ...(direction === "to" ? ["d", "a:"] : ["a:d", "."])], { env });
  const child = start();
  await relay.stalled;
  async function sentBy(copy: any) {
    const { stdout, stderr, exitCode } = await copy;
    expect(exitCode, stderr).toBe(0);
    expect([readdirSync(to), readFileSync(join(to, "d/large")).equals(bytes)]).toEqual([["d"], true]);
    return JSON.parse(stdout)[0].bytes_sent;
  }
  return { studio, agent, relay, child, start, to, sentBy };
}

test.each(["to", "from"])("a copy %s a machine that is killed and run again does not start over", async (direction) => {
  const { relay, child, start, to, sentBy } = await halfWay(direction);
  child.kill("SIGKILL");
  await child;
  relay.mend();
  expect(readdirSync(to)).not.toContain("d");
  expect(await sentBy(start())).toBeLessThan(bytes.length * 0.9);
});

test.each(["to", "from"])("a copy %s a machine that is killed once it is in place does not nest", async (direction) => {
  const studio = await startStudio();
  const agent = await studio.startAgent("a");
  const [from, to] = direction === "to" ? [studio.user.cwd, agent.root] : [agent.root, studio.user.cwd];
  writeTree(from, { "src/f": "1" });
  const words = ["cp", ...(direction === "to" ? ["src", "a:dst"] : ["a:src", "dst"])];
  const relay = await stallingRelay(studio.url, () => existsSync(join(to, "dst")));
  const child = studio.user.koksmat(words, { env: { STUDIO_URL: relay.url, KOKSMAT_TOKEN: studio.operatorToken } });
  await relay.stalled;
  child.kill("SIGKILL");
  await child;
  expect((await studio.user.koksmat(words)).exitCode).toBe(0);
  expect(readdirSync(join(to, "dst"))).toEqual(["f"]);
});

test("a copy goes on after a cut link and a restart of the studio", async () => {
  const { studio, relay, child, sentBy } = await halfWay("to");
  await studio.restart();
  relay.mend();
  expect(await sentBy(child)).toBe(bytes.length + 5);
});

test.each(["SIGTERM", "SIGKILL"])("an agent that gets %s leaves no half tree, and the copy goes on", async (signal) => {
  const { agent, relay, child, to, sentBy } = await halfWay("to");
  await agent.restart(signal);
  expect(readdirSync(to)).toEqual([]);
  relay.mend();
  expect(await sentBy(child)).toBeLessThan(bytes.length * 0.9);
  expect((await child).stderr).not.toContain("will not be run again");
});

test("Ctrl-C leaves nothing at the target", async () => {
  const { relay, child, to } = await halfWay("to");
  child.kill("SIGINT");
  relay.mend();
  expect(await child).toMatchObject({ exitCode: 130, stderr: expect.stringContaining("nothing was changed") });
  expect(readdirSync(to)).toEqual([]);
});

test("a copy passes a proxy that takes no socket, and no body over 128 KB", async () => {
  const studio = await startStudio();
  const env = { STUDIO_URL: (await holdingProxy(studio.url, 128_000)).url };
  await studio.startAgent("a", { env });
  const { cwd, koksmat } = studio.user;
  writeTree(cwd, { f: bytes.subarray(0, 3e6) });
  for (const words of [
    ["f", "a:"],
    ["a:f", "back"],
  ]) {
    const copied = await koksmat(["cp", ...words], { env: { ...env, KOKSMAT_TOKEN: studio.operatorToken } });
    expect(copied).toMatchObject({ exitCode: 0, stderr: "" });
  }
  expect(readFileSync(join(cwd, "back")).equals(bytes.subarray(0, 3e6))).toBe(true);
});

test("a Ctrl-C that comes too late says that the copy was complete", async () => {
  const studio = await startStudio();
  const { root } = await studio.startAgent("a");
  writeTree(studio.user.cwd, { f: "1" });
  let holds = true;
  const relay = await stallingRelay(studio.url, () => holds && existsSync(join(root, "f")));
  const env = { STUDIO_URL: relay.url, KOKSMAT_TOKEN: studio.operatorToken };
  const child = studio.user.koksmat(["cp", "f", "a:"], { env });
  await relay.stalled;
  child.kill("SIGINT");
  holds = false;
  relay.mend();
  expect(await child).toMatchObject({ exitCode: 130, stderr: expect.stringContaining("complete before the stop") });
});
