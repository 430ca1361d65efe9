import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { Client } from "../../src/client/client.ts";
import { fetchHttp } from "../../src/client/fetch.ts";
import { packFrame } from "../../src/protocol/channel/frames.ts";
import { decodeFrame, decodeFrames } from "../../src/protocol/frames.ts";
import { apiRoutes, liveRoutes } from "../../src/protocol/routes.ts";
import { sh } from "../support/agent.ts";
import { holdingProxy } from "../support/holding-proxy.ts";
import { startStudio, type TestStudio } from "../support/studio.ts";
import { agentToken, MACHINE, online } from "./fake-agent.ts";

/** Gives the status of a refusal, or the open socket with the frames that it has received. */
async function openSocket(studio: TestStudio, headers: Record<string, string>, protocols: string[] = [], query = "") {
  const socket = new WebSocket(studio.url.replace("http", "ws") + liveRoutes.socket + query, protocols, { headers });
  onTestFinished(() => socket.terminate());
  const frames: any[] = [];
  socket
    .on("error", () => {})
    .on("message", (frame: Buffer) => {
      const header = decodeFrame(frame).header as object;
      // An empty one answers a ping, and also comes unasked to an idle socket.
      if (Object.keys(header).length > 0) frames.push(header);
    });
  const status = await new Promise((settled) => {
    socket
      .on("message", () => settled(101))
      .on("unexpected-response", (_request, response) => settled(response.statusCode));
  });
  return { status, socket, frames, send: (header: object) => socket.send(packFrame(header)) };
}
const idOf = ({ header }: any) => header.id;
const bearer = (token: string) => ({ authorization: `Bearer ${token}` });

test("only operators and agents open the socket, and no other site", async () => {
  const studio = await startStudio();
  const statusOf = async (...how: [any, string[]?, string?]) => (await openSocket(studio, ...how)).status;
  const signIn = await studio.api("POST", apiRoutes.signIn, {
    body: { secret: studio.operatorToken },
    headers: { "koksmat-browser-key": "key", origin: studio.url },
  });
  const cookie = String(signIn.headers["set-cookie"]).split(";")[0];
  expect({
    operator: await statusOf(bearer(studio.operatorToken)),
    byProtocol: await statusOf({}, ["koksmat", `bearer.${studio.operatorToken}`]),
    agent: await statusOf(bearer(await agentToken(studio, "a"))),
    console: await statusOf({ cookie, origin: studio.url }, [], "?koksmat-browser-key=key"),
    nobody: await statusOf({}),
    viewer: await statusOf(bearer(await studio.token("viewer"))),
    cookieAlone: await statusOf({ cookie, origin: studio.url }),
    otherSite: await statusOf({ cookie, origin: "http://127.0.0.1:1" }, [], "?koksmat-browser-key=key"),
  }).toEqual({
    operator: 101,
    byProtocol: 101,
    agent: 101,
    console: 101,
    nobody: 401,
    viewer: 403,
    cookieAlone: 401,
    otherSite: 403,
  });
});

test("frames pass only between a run's sender and its machine, until a credential is revoked", async () => {
  const studio = await startStudio();
  const tokenOf = async (name: string) =>
    (await studio.cli("token", "--role", "operator", "--name", name)).stdout.trim();
  const [ann, bob] = [await tokenOf("ann"), await tokenOf("bob")];
  const tokens = [ann, bob, await agentToken(studio, "a"), await agentToken(studio, "b")];
  const [sender, other, machine, otherMachine]: any[] = await Promise.all(
    tokens.map((it) => openSocket(studio, bearer(it))),
  );
  await studio.api("POST", apiRoutes.submit("a"), { body: sh("true", { id: "x" }), token: ann });
  const frame = (from: string) => ({ session: "a", id: "x", channel: 0, from });

  other.send(frame("bob"));
  await expect.poll(() => other.frames.at(-1).refused).toContain("who started");
  sender.send(frame("ann"));
  await expect.poll(() => machine.frames.slice(1)).toEqual([frame("ann")]);
  otherMachine.send(frame("b"));
  otherMachine.send({ ping: true });
  await once(otherMachine.socket, "message");
  machine.send(frame("a"));
  await expect.poll(() => sender.frames.slice(1)).toEqual([frame("a")]);
  expect([other.frames.length, otherMachine.frames.length]).toEqual([2, 1]);

  const closed = once(machine.socket, "close");
  await studio.cli("revoke", "a");
  await closed;
});

test("a poll on the socket stays open and hands out each action once, until one is too large for it", async () => {
  const studio = await startStudio();
  const { socket, frames } = await openSocket(studio, bearer(await agentToken(studio, "a")));
  const handed: string[] = [];
  socket.on("message", (frame: Buffer) => handed.push(...decodeFrames(decodeFrame(frame).payload).map(idOf)));
  const poll = { machine: MACHINE, ack: [], take: "all" };
  socket.send(packFrame({ call: 1, route: "poll" }, Buffer.from(JSON.stringify(poll))));
  await online(studio);
  for (const id of ["x", "y"]) {
    await studio.submit("a", { action: "ping", id });
    await expect.poll(() => handed.at(-1)).toBe(id);
  }
  await studio.submit("a", sh("cat", { stdin: "x".repeat(300_000) }));
  const heldMs = expect.any(Number);
  const part = { call: 1, more: true, heldMs };
  await expect.poll(() => frames.slice(1)).toEqual([part, part, { call: 1, declined: true, heldMs }]);
  expect(handed).toEqual(["x", "y"]);
});

test("a request that offers HTTP/2 by an upgrade is answered as any other", async () => {
  const studio = await startStudio();
  const headers = { ...bearer(studio.operatorToken), connection: "Upgrade, HTTP2-Settings", upgrade: "h2c" };
  const [response] = await once(get(studio.url + apiRoutes.me, { headers }), "response");
  expect(response.resume().statusCode).toBe(200);
});

test("requests and replies of any size pass a proxy that allows 128 KB", async () => {
  const studio = await startStudio();
  const { url } = await holdingProxy(studio.url, 128_000);
  const agent = await studio.startAgent("a", { env: { STUDIO_URL: url } });
  const text = randomBytes(1_500_000).toString("hex");
  writeFileSync(join(agent.root, "text"), text);
  const client = new Client(fetchHttp(new URL(url), () => bearer(studio.operatorToken)));
  const echoed = await client.call("a", { action: "execute-nostream", command: "cat", stdin: text });
  const streamed = await studio.replies("a", (await studio.submit("a", sh("cat text"))).id);
  expect([`${Buffer.from(echoed)}` === text, streamed.map(({ body }) => body).join("") === text]).toEqual([true, true]);
});
