import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { apiRoutes } from "../../src/protocol/routes.ts";
import { createDispatcher } from "../../src/system/network/dispatcher.ts";
import { StudioHttp } from "../../src/system/network/studio-http.ts";
import { sh } from "../support/agent.ts";
import { startStudio } from "../support/studio.ts";

async function serve(listener: any) {
  const server = createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

test("a proxy that allows only 1 MiB gets smaller batches, and all output arrives", async () => {
  const studio = await startStudio();
  let refused = 0;
  const STUDIO_URL = await serve((incoming: any, outgoing: any) => {
    if (incoming.headers["content-length"] > 1_048_576)
      return ++refused && incoming.resume().on("end", () => outgoing.writeHead(413).end());
    const headers = { ...incoming.headers, host: new URL(studio.url).host };
    const upstream = request(studio.url + incoming.url, { method: incoming.method, headers }).on("error", () =>
      outgoing.destroy(),
    );
    outgoing.on("close", () => upstream.destroy());
    incoming
      .pipe(upstream)
      .on("response", (answer: any) =>
        setTimeout(() => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)), 30),
      );
  });
  await studio.startAgent("a", { env: { STUDIO_URL } });
  const replies = await studio.replies("a", (await studio.submit("a", sh("head -c 20000000 /dev/zero"))).id);
  expect([replies.at(-1).type, replies.reduce((sum, { payload }) => sum + payload.length, 0), refused > 0]).toEqual([
    "done",
    20_000_000,
    true,
  ]);
});

test("output arrives whole where its batches overtake each other, and some or their answers are lost", async () => {
  const studio = await startStudio();
  const fates = fc.sample(fc.nat(59), { seed: 1, numRuns: 1000, unbiased: true });
  const seen = { batches: 0, open: 0, mostOpen: 0, lost: 0 };
  const STUDIO_URL = await serve(async (incoming: any, outgoing: any) => {
    const body = await buffer(incoming).catch(() => Buffer.alloc(0));
    const fate = incoming.url.endsWith("/replies") ? fates[seen.batches++]! : undefined;
    const lose = () => ++seen.lost && outgoing.destroy();
    if (fate !== undefined) {
      seen.mostOpen = Math.max(seen.mostOpen, ++seen.open);
      outgoing.on("close", () => seen.open--);
      await sleep(20 + fate);
      if (fate < 2) return lose();
    }
    const headers = { ...incoming.headers, host: new URL(studio.url).host };
    const upstream = request(studio.url + incoming.url, { method: incoming.method, headers }).end(body);
    outgoing.on("close", () => upstream.destroy());
    upstream.on("error", () => outgoing.destroy());
    upstream.on("response", (answer: any) =>
      fate !== undefined && fate > 57 ? lose() : answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    );
  });
  await studio.startAgent("a", { env: { STUDIO_URL } });
  const replies = await studio.replies("a", (await studio.submit("a", sh("seq 1 6000000"))).id);
  const output = Buffer.concat(replies.map(({ payload }) => payload));
  expect([replies.at(-1).type, output.equals(execFileSync("seq", ["1", "6000000"], { maxBuffer: 1e8 }))]).toEqual([
    "done",
    true,
  ]);
  expect([seen.mostOpen > 1, seen.lost > 0]).toEqual([true, true]);
});

test("a body may take longer than the deadline, as long as it moves", async () => {
  const url = await serve(async (incoming: any, outgoing: any) => {
    let [length, chunks] = [0, 0];
    for await (const chunk of incoming) {
      length += chunk.length;
      if (++chunks % 20 === 0) await sleep(120);
    }
    outgoing.end(`${length}`);
  });
  const http = new StudioHttp(new URL(url), { token: async () => "token" } as any, await createDispatcher());
  const { body } = await http.request({ method: "POST", path: "/", body: Buffer.alloc(60_000_000), timeoutMs: 3000 });
  expect(`${body}`).toBe("60000000");
});

test("a long action with a large request does not keep others out", async () => {
  const studio = await startStudio();
  await studio.startAgent("a");
  await studio.submit("a", sh("until [ -e go ]; do sleep 0.05; done", { id: "large", stdin: "x".repeat(13_000_000) }));
  await expect.poll(async () => (await studio.record("a", "large")).state).toBe("running");
  await studio.submit("a", sh("touch go"));
  expect(await studio.replies("a", "large")).toMatchObject([{ type: "done" }]);
});

test("none of several large requests that arrive together is left waiting", async () => {
  const studio = await startStudio();
  await studio.startAgent("a");
  const files = [{ file_name: "large", data: "x".repeat(15_000_000) }];
  const write = async () => studio.replies("a", (await studio.submit("a", { action: "write", force: true, files })).id);
  const endings = (await Promise.all(Array.from({ length: 8 }, write))).map((replies) => replies.at(-1).type);
  expect(endings).toEqual(Array(8).fill("done"));
});

test("an id that the studio has lost is answered, and not run again", async () => {
  const [first, second] = await Promise.all([startStudio(), startStudio()]);
  const action = sh("echo ran >> runs", { id: "once" });
  const agent = await first.startAgent("a");
  await first.replies("a", (await first.submit("a", action)).id);
  await agent.kill("SIGTERM");
  await second.startAgent("a", { user: agent.user });
  expect(await second.replies("a", (await second.submit("a", action)).id)).toMatchObject([{ code: "interrupted" }]);
  expect(readFileSync(join(agent.root, "runs"), "utf8")).toBe("ran\n");
});

test("a draining agent still takes a cancel, and leaves new work in the studio's queue", async () => {
  const studio = await startStudio();
  const agent = await studio.startAgent("a");
  await studio.submit("a", sh("echo up; sleep 300", { id: "long" }));
  await expect.poll(async () => (await studio.record("a", "long")).replies).toBe(1);
  agent.child.kill("SIGTERM");
  await expect.poll(async () => (await studio.session("a")).state).toBe("draining");
  await studio.submit("a", sh("true", { id: "later" }));
  await studio.api("POST", apiRoutes.cancel("a", "long"));
  expect((await agent.child).exitCode).toBe(0);
  const states = [
    (await studio.record("a", "long")).final.code,
    (await studio.record("a", "later")).state,
    (await studio.session("a")).state,
  ];
  expect(states).toEqual(["cancelled", "queued", "offline"]);
});
