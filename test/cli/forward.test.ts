import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { type AddressInfo, connect, createServer } from "node:net";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { apiRoutes } from "../../src/protocol/routes.ts";
import { holdingProxy } from "../support/holding-proxy.ts";
import { freePort } from "../support/sandbox.ts";
import { startStudio } from "../support/studio.ts";

const sha = (bytes: Uint8Array) => createHash("sha256").update(bytes).digest("hex");

async function listen(server: any) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

/** It answers only once its client has half-closed. */
const digestServer = () =>
  listen(
    createServer({ allowHalfOpen: true }, (socket) => {
      const hash = createHash("sha256");
      socket
        .on("error", () => {})
        .on("data", (bytes) => hash.update(bytes))
        .on("end", () => socket.end(hash.digest("hex")));
    }),
  );

const ask = async (port: number, bytes: Uint8Array) => `${await buffer(connect(port, "127.0.0.1").end(bytes))}`;

/** Writes until nothing more is taken. */
async function fill(socket: any) {
  const flood = Buffer.alloc(1_000_000);
  const passes = () => new Promise((done) => socket.write(flood, (error: any) => done(!error)));
  while (await Promise.race([passes(), sleep(500, false)]));
}

async function setUp({ byPolls = false, args = [] as string[] } = {}) {
  const studio = await startStudio();
  const STUDIO_URL = byPolls ? (await holdingProxy(studio.url)).url : studio.url;
  const agent = await studio.startAgent("a", { args, env: { STUDIO_URL } });
  const env = { STUDIO_URL, KOKSMAT_TOKEN: studio.operatorToken };
  const start = (...words: string[]) => studio.user.koksmat(["forward", "a", ...words], { env });
  async function forward(ports: string) {
    const child = start(ports);
    const [line] = await Promise.race([once(child.stdout, "data"), child.then(({ stderr }: any) => [stderr])]);
    expect(`${line}`).toMatch(/^127\.0\.0\.1:\d+ /);
    return { child, port: Number(/:(\d+)/.exec(`${line}`)![1]) };
  }
  return { studio, agent, start, forward };
}

describe.each([
  ["a socket", false],
  ["polls", true],
])("through %s", (_name, byPolls) => {
  test("many connections carry their bytes and their half-close, and the history keeps one row", async () => {
    const { studio, forward } = await setUp({ byPolls, args: ["--concurrency", "1"] });
    const { child, port } = await forward(`0:${await digestServer()}`);
    const inputs = Array.from({ length: 200 }, (_, n) => randomBytes(n === 0 ? 20_000_000 : n * 100));
    expect(await Promise.all(inputs.map((bytes) => ask(port, bytes)))).toEqual(inputs.map(sha));
    expect((await studio.user.koksmat(["exec", "a", "-n", "--", "echo", "free"])).stdout).toBe("free\n");
    child.kill("SIGINT");
    expect(await child).toMatchObject({ exitCode: 130, stderr: "" });
    const { actions } = (await studio.api("GET", apiRoutes.history)).json;
    expect(actions.filter((it: any) => it.action !== "execute")).toMatchObject([
      { action: "forward", state: "done", output_bytes: expect.toSatisfy((n) => n < 100) },
    ]);
  });

  test("a connection outlasts a restart of the studio, and ends with the agent", async () => {
    const { studio, agent, forward } = await setUp({ byPolls });
    const { child, port } = await forward(`0:${await digestServer()}`);
    const [socket, bytes] = [connect(port, "127.0.0.1"), randomBytes(8_000_000)];
    await new Promise((written) => socket.write(bytes.subarray(0, 4_000_000), written));
    const answer = buffer(socket.end(bytes.subarray(4_000_000)));
    await studio.restart();
    expect(`${await answer}`).toBe(sha(bytes));

    const idle = once(connect(port, "127.0.0.1"), "error");
    await agent.restart("SIGTERM");
    expect(await child).toMatchObject({ exitCode: 255, stderr: expect.stringContaining("The agent was stopped") });
    expect((await idle)[0].code).toBe("ECONNRESET");
  });
});

test("a connection that nobody reads holds up no other", async () => {
  const { forward } = await setUp();
  const flood = Buffer.alloc(1_000_000);
  const server = createHttpServer(({ url }, response) => {
    const more = () => response.write(flood, (error) => error || more());
    return url === "/flood" ? more() : response.end(url);
  });
  const { port } = await forward(`0:${await listen(server)}`);
  const stalled = connect(port, "127.0.0.1").on("error", () => {});
  stalled.write("GET /flood HTTP/1.1\r\nHost: x\r\n\r\n");
  await once(stalled, "readable");
  expect(await (await fetch(`http://127.0.0.1:${port}/small`)).text()).toBe("/small");
  stalled.destroy();
});

test("a connection that breaks while both directions are full is closed on the machine too", async () => {
  const { forward } = await setUp();
  const echo = createServer({ allowHalfOpen: true }, (socket) => socket.on("error", () => {}).pipe(socket));
  const { port } = await forward(`0:${await listen(echo)}`);
  const socket = connect(port, "127.0.0.1").on("error", () => {});
  const [far] = await once(echo, "connection");
  await fill(socket);
  socket.resetAndDestroy();
  await expect.poll(() => far.destroyed, { timeout: 20_000 }).toBe(true);
});

test.each(["download", "upload"])("a slow reader's %s that the agent's stop cuts short is reset", async (way) => {
  const { agent, forward } = await setUp();
  const server = createServer({ pauseOnConnect: true });
  const { child, port } = await forward(`0:${await listen(server)}`);
  const near = connect(port, "127.0.0.1");
  const [far] = await once(server, "connection");
  const [writer, reader] = way === "download" ? [far, near] : [near, far];
  await fill(writer.on("error", () => {}));
  reader.on("error", () => {});
  await agent.kill("SIGTERM");
  await child;
  // Node's reads can take a reset for an end, and a write does not.
  expect(await new Promise((done) => reader.write("x", done))).toMatchObject({ code: "ECONNRESET" });
});

test("a reset that comes together with a server's last bytes is passed on as a reset", async () => {
  const { agent, forward } = await setUp();
  const server = createServer((socket) => socket.write("hello"));
  const { port } = await forward(`0:${await listen(server)}`);
  const near = connect({ port, host: "127.0.0.1", allowHalfOpen: true });
  const [[far]] = await Promise.all([once(server, "connection"), once(near, "data")]);
  agent.child.kill("SIGSTOP");
  await new Promise((written) => far.write("half", written));
  await once(far.resetAndDestroy(), "close");
  agent.child.kill("SIGCONT");
  const ending = once(near.resume(), "end").then(
    () => new Promise((done) => near.on("error", () => {}).write("", done)),
  );
  expect(await ending.catch((error) => error)).toMatchObject({ code: "ECONNRESET" });
});

test("a connection that comes before the machine does is served once that is there", async () => {
  const { studio, agent, start } = await setUp();
  await agent.kill("SIGTERM");
  await expect.poll(async () => (await studio.session("a")).state).toBe("offline");
  const port = await freePort();
  await once(start(`${port}:${await digestServer()}`, "--wait", "1m").stderr, "data");
  const answer = ask(port, Buffer.from("early"));
  await agent.start();
  expect(await answer).toBe(sha(Buffer.from("early")));
});

test("a port on which nothing listens resets the connection, and says why", async () => {
  const { forward } = await setUp();
  const { child, port } = await forward(`0:${await freePort()}`);
  const said = once(child.stderr, "data");
  await expect(ask(port, Buffer.from("hello"))).rejects.toMatchObject({
    code: expect.stringMatching(/ECONNRESET|EPIPE/),
  });
  expect(`${await said}`).toMatch(/on a failed: nothing listens there/);
});

test("only the loopback is reached, unless the agent's owner says otherwise", async () => {
  const { start, forward } = await setUp({ args: ["--allow-forward", "Named.test:80"] });
  expect(await start("0:named.test:81")).toMatchObject({
    exitCode: 255,
    stdout: "",
    stderr: expect.stringContaining("--allow-forward named.test:81"),
  });
  expect((await start("0:127.0.0.999:80")).stderr).toContain("only to its own loopback");
  // Nothing connects here, so the name is never looked up.
  expect((await forward("0:named.test:80")).port).toBeGreaterThan(0);
});

test("under --allow-command it is off, and a mistake is a sentence", async () => {
  const { start } = await setUp({ args: ["--allow-command", "true"] });
  expect(await start("0:80")).toMatchObject({
    exitCode: 255,
    stderr: expect.stringContaining("--allow-action forward"),
  });
  for (const ports of ["http", "70000", "80:0"])
    expect(await start(ports)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("its port") });
  expect(await start(`${await digestServer()}:80`)).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("in use"),
  });
});

test("a cancel does not say of a running forward that it never started", async () => {
  const studio = await startStudio();
  await studio.startAgent("a");
  const { id } = await studio.submit("a", { action: "forward", port: await digestServer() });
  await expect.poll(() => studio.record("a", id)).toMatchObject({ state: "running" });
  expect((await studio.user.koksmat(["cancel", id])).stdout).toContain("a has confirmed it");
  expect((await studio.record("a", id)).final).toMatchObject({ code: "cancelled", duration_ms: expect.any(Number) });
});
