import { createHash, randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { Client } from "../../src/client/client.ts";
import { fetchHttp } from "../../src/client/fetch.ts";
import { createClient, download, upload } from "../../src/client/index.ts";
import { apiRoutes } from "../../src/protocol/routes.ts";
import { fakeAgent } from "../studio/fake-agent.ts";
import { startNats } from "../support/nats.ts";
import { missing } from "../support/sandbox.ts";
import { startStudio } from "../support/studio.ts";

/** A client, and what crosses its wire. */
function watched(url: string, token: string) {
  const http = fetchHttp(new URL(url), () => ({ authorization: `Bearer ${token}` }));
  const wire = { paths: new Set<string>(), streams: [] as AbortSignal[], bytes: 0 };
  const client = new Client({
    url: http.url,
    request: (request) => wire.paths.add(request.path) && http.request(request),
    async stream(request) {
      wire.paths.add(request.path);
      wire.streams.push(request.signal!);
      const response = await http.stream(request);
      async function* counted() {
        for await (const chunk of response.body) {
          wire.bytes += chunk.length;
          yield chunk;
        }
      }
      return { ...response, body: counted() };
    },
  });
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  return { client, wire, signal: stop.signal };
}

function latestOf(values: AsyncIterable<any>) {
  let latest: any;
  (async () => {
    for await (latest of values);
  })().catch((error) => {
    latest = error;
  });
  return () => latest;
}

async function textOf(replies: AsyncIterable<any>) {
  let text = "";
  for await (const { payload } of replies) text += Buffer.from(payload);
  return text;
}

for (const store of ["one studio", "two replicas"]) {
  describe.skipIf(store === "two replicas" && missing("nats-server"))(`on ${store}`, () => {
    /** Agents talk to `studio`, and clients to `url`. */
    async function start() {
      const env: any = store === "two replicas" ? { KOKSMAT_NATS: (await startNats()).url } : {};
      const studio = await startStudio({ env });
      const { url } = env.KOKSMAT_NATS ? await startStudio({ env }) : studio;
      return { studio, url, agent: await fakeAgent(studio) };
    }

    test("one stream carries the machines, the history and 50 runs", async () => {
      const { studio, url, agent } = await start();
      const { client, wire, signal } = watched(url, studio.operatorToken);
      const ids = Array.from({ length: 50 }, (_, n) => `run-${n}`);
      await Promise.all(ids.map((id) => studio.submit("a", { id, action: "execute", command: "x" })));
      const outputs = Promise.all(ids.map((id) => textOf(client.follow("a", id))));
      const record = latestOf(client.watchRun("a", "run-7", signal));
      const machines = latestOf(client.watchMachines(signal));
      const history = latestOf(client.watchHistory({ limit: 1 }, signal));
      await expect.poll(() => [record()?.state, machines()?.[0].state]).toEqual(["queued", "offline"]);
      await agent.poll();
      await agent.reply(...ids.map((id) => ({ id, seq: 0, type: "append", body: id })));
      await expect.poll(() => [record().state, machines()[0].state]).toEqual(["running", "online"]);
      await agent.reply(...ids.map((id) => ({ id, seq: 1, type: "done", body: "." })));
      expect(await outputs).toEqual(ids.map((id) => `${id}.`));
      await studio.submit("a", { id: "last", action: "ping" });
      await expect.poll(() => [record().state, history().actions[0].id]).toEqual(["done", "last"]);
      expect([...wire.paths]).toEqual([apiRoutes.events]);
      expect(wire.streams.map(({ aborted }) => aborted)).toEqual([true, false]);
    });

    test("a stalled reader holds up no other, holds little, and then gets every byte", async () => {
      const { studio, url, agent } = await start();
      const { client, wire } = watched(url, studio.operatorToken);
      for (const id of ["big", "small"]) await studio.submit("a", { id, action: "execute", command: "x" });
      await agent.poll();
      const pieces = Array.from({ length: 96 }, (_, n) => Buffer.alloc(256 << 10, `${n} `).toString());
      for (const [seq, body] of pieces.entries()) await agent.reply({ id: "big", seq, type: "append", body });
      await agent.reply({ id: "big", seq: pieces.length, type: "done" });
      const big = client.follow("a", "big");
      const first = (await big.next()).value!;
      const small = textOf(client.follow("a", "small"));
      await sleep(1500);
      await agent.reply({ id: "small", seq: 0, type: "done", body: "through" });
      expect(await small).toBe("through");
      expect(wire.bytes).toBeLessThan(12 << 20);
      expect(Buffer.from(first.payload) + (await textOf(big)) === pieces.join("")).toBe(true);
    });

    test("each watch keeps to the token's rights, and a refused one ends no other", async () => {
      const { studio, url, agent } = await start();
      await studio.enroll("b");
      await studio.submit("b", { id: "other", action: "ping" });
      for (const action of ["read", "execute"]) await studio.submit("a", { id: action, action });
      await agent.poll();
      await agent.reply({
        id: "read",
        seq: 0,
        type: "error",
        code: "io_error",
        error_message: "PRIVATE",
        body: "PRIVATE",
      });
      const { client, signal } = watched(url, await studio.token("viewer", "a"));
      await client.sessions();
      const allowed = textOf(client.follow("a", "execute"));
      const refusals = [
        client.follow("a", "read"),
        client.follow("b", "other"),
        client.watchRun("b", "other"),
        client.watchHistory({ session: "b" }),
        client.watchRun("a", "none"),
      ].map(latestOf);
      await expect.poll(() => refusals.map((it) => it()?.status)).toEqual([403, 403, 403, 403, 404]);
      const shown = [client.watchRun("a", "read"), client.watchMachines(signal), client.watchHistory({}, signal)].map(
        latestOf,
      );
      await expect
        .poll(() => shown.map((it) => it()))
        .toMatchObject([{ state: "error" }, [{ session: "a" }], { actions: [{ session: "a" }, { session: "a" }] }]);
      expect(JSON.stringify(shown.map((it) => it()))).not.toContain("PRIVATE");
      await agent.reply({ id: "execute", seq: 0, type: "done", body: "open" });
      expect(await allowed).toBe("open");

      const ask = async (token: string, watches: unknown) =>
        (await studio.api("POST", apiRoutes.events, { token, body: { watches } })).status;
      expect(await ask(agent.token, [])).toBe(403);
      expect(await ask(studio.operatorToken, Array(101).fill({ kind: "machines" }))).toBe(400);
    });
  });
}

test.skipIf(missing("sh"))(
  "exec gives any exit code, throws other failures and cancels; files go both ways",
  async () => {
    const studio = await startStudio();
    await studio.startAgent("a");
    const client = createClient({ url: studio.url, token: studio.operatorToken });
    const result = await client.exec("a", ["sh", "-c", "cat; echo $X >&2; exit 3"], {
      stdin: "\uFEFFin",
      env: { X: "err" },
    });
    expect(result).toEqual({ exitCode: 3, stdout: "\uFEFFin", stderr: "err\n" });
    await expect(client.exec("a", ["no-such-program"])).rejects.toMatchObject({ code: "spawn_failed" });
    await expect(client.exec("a", ["sleep", "300"], { signal: AbortSignal.timeout(500) })).rejects.toThrow("aborted");
    const history = async () => (await studio.api("GET", `${apiRoutes.history}?q=sleep`)).json.actions[0].final?.code;
    await expect.poll(history).toBe("cancelled");

    const bytes = randomBytes(2_500_000);
    await upload({ client, session: "a" }, "data", new Blob([bytes]));
    expect(bytes.equals(Buffer.from(await (await download({ client, session: "a" }, "data")).arrayBuffer()))).toBe(
      true,
    );
    // More slices than are read ahead, among them an empty file and one that ends with a whole slice.
    const sizes = [0, 2 << 20, 70_000, (1 << 20) + 1, ...Array(30).keys()];
    const files = new Map(sizes.map((size, n) => [`sub/${n}`, new Blob([bytes.subarray(n, n + size)])]));
    await upload({ client, session: "a" }, "tree", files);
    const { stdout } = await client.exec("a", ["sh", "-c", 'cd tree; cat "$@" | sha256sum', "sh", ...files.keys()]);
    const sent = Buffer.from(await new Blob([...files.values()]).arrayBuffer());
    expect(stdout).toContain(createHash("sha256").update(sent).digest("hex"));
    expect(() => createClient({ url: "http://studio.example", token: "t" })).toThrow("plain http");
  },
);
