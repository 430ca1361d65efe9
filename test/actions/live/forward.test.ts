import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { startStudio, type TestStudio } from "../../support/studio.ts";

async function echoServer() {
  const server = createServer({ allowHalfOpen: true }, (socket) => socket.on("error", () => {}).pipe(socket));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

const start = (studio: TestStudio, port: number, options: string[] = [], token = studio.operatorToken) =>
  studio.user.koksmat(["forward", "a", `0:${port}`, "--json", ...options], {
    env: { STUDIO_URL: studio.url, KOKSMAT_TOKEN: token },
  });

async function ready(child: any) {
  const { id, address } = JSON.parse(`${await once(child.stdout, "data")}`);
  return { id, dial: () => connect(Number(address.split(":")[1]), "127.0.0.1") };
}

test("under --trust-key a forward needs a signature, and its audit line names the signer and the port", async () => {
  const studio = await startStudio();
  const key = join(studio.user.cwd, "key");
  await studio.user.koksmat(["keygen", key]);
  const agent = await studio.startAgent("a", { args: ["--trust-key", `${key}.pub`] });
  const port = await echoServer();
  expect(await start(studio, port)).toMatchObject({ exitCode: 255, stderr: expect.stringContaining("signed") });

  const child = start(studio, port, ["--sign-key", key]);
  const { id, dial } = await ready(child);
  expect(await text(dial().end("sealed"))).toBe("sealed");
  child.kill("SIGINT");
  await child;
  await agent.kill("SIGTERM");
  const lines = (await agent.child).stderr.split("\n").filter((line: string) => line.includes(id));
  expect(lines.map((line: string) => JSON.parse(line))).toMatchObject([
    { msg: "audit", action: "forward", what: `localhost:${port}`, signer: expect.any(String) },
  ]);
});

test("a viewer opens no forward, and a revoked operator's connections are reset", async () => {
  const studio = await startStudio();
  await studio.startAgent("a");
  const port = await echoServer();
  expect(await start(studio, port, [], await studio.token("viewer"))).toMatchObject({
    failed: true,
    stdout: "",
    stderr: expect.stringContaining("role operator"),
  });

  const token = (await studio.cli("token", "--role", "operator", "--name", "ann")).stdout.trim();
  const child = start(studio, port, [], token);
  const connection = (await ready(child)).dial();
  connection.write("before");
  await once(connection, "data");
  const reset = once(connection, "error");
  await studio.cli("revoke", "ann");
  expect(await reset).toMatchObject([{ code: "ECONNRESET" }]);
  expect(await child).toMatchObject({ exitCode: 255, stderr: expect.stringContaining("revoked") });
});
