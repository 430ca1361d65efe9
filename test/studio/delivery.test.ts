import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { MiB } from "../../src/protocol/limits.ts";
import { apiRoutes } from "../../src/protocol/routes.ts";
import { startStudio } from "../support/studio.ts";
import { fakeAgent, online } from "./fake-agent.ts";

const RUN = { action: "execute", command: "true" };

async function setUp(args: string[] = []) {
  const studio = await startStudio({ args });
  const cancel = async (id: string) => (await studio.api("POST", apiRoutes.cancel("a", id))).json;
  const codeOf = async (id: string) => (await studio.replies("a", id)).at(-1).code;
  return { studio, agent: await fakeAgent(studio), cancel, codeOf };
}

describe("handing out", () => {
  test("an action arrives byte for byte, again until it is acknowledged, and only at the same journal", async () => {
    const { studio, agent } = await setUp();
    const text = '{ "z": 1.0, "action":"Execute", "command":"é", "reply_to": "r1" }';
    const submit = (body: string) => studio.api("POST", apiRoutes.submit("a"), { body });
    expect(await submit(`\uFEFF${text}`)).toMatchObject({ status: 201, json: { id: "r1", state: "queued" } });
    expect((await submit('{"reply_to":"r1","command":"é","action":"Execute","z":1}')).status).toBe(200);
    expect((await submit('{"reply_to":"r1","action":"ping"}')).status).toBe(409);
    await studio.enroll("b");
    expect((await studio.api("POST", apiRoutes.submit("b"), { body: { ...RUN, id: "r1" } })).status).toBe(201);

    expect((await agent.poll()).actions).toEqual([{ id: "r1", sender: expect.any(String), text }]);
    expect((await studio.record("a", "r1")).state).toBe("running");
    await studio.restart();
    expect((await studio.record("a", "r1")).state).toBe("unknown");
    expect((await agent.poll()).ids).toEqual(["r1"]);
    await studio.submit("a", { ...RUN, id: "r3" });
    expect((await agent.poll({ ack: ["r1", "never-heard-of"] })).ids).toEqual(["r3"]);
    await studio.restart("SIGTERM");
    expect((await agent.poll()).ids).toEqual(["r3"]);

    await agent.poll({ take: "none" });
    await studio.submit("a", { ...RUN, id: "r4" });
    expect((await agent.poll({ journal: "other" })).ids).toEqual(["r4"]);
    for (const id of ["r1", "r3"]) expect((await studio.record("a", id)).final.code).toBe("interrupted");
  });

  test("urgent actions overtake, a held poll sleeps through others, and a newer poll replaces it", async () => {
    const { studio, agent, cancel } = await setUp();
    const held = agent.poll({ take: "urgent" });
    await online(studio);
    await studio.submit("a", { ...RUN, id: "slow" });
    await studio.submit("a", { action: "PING", id: "ping" });
    expect((await held).ids).toEqual(["ping"]);
    expect((await studio.record("a", "slow")).state).toBe("queued");

    expect(await agent.poll({ take: "urgent", ack: ["ping"], hold: false })).toMatchObject({ status: 200, ids: [] });
    const older = agent.poll({ take: "urgent", ack: ["ping"], running: 7 });
    await expect.poll(async () => (await studio.session("a")).machine.running).toBe(7);
    expect((await agent.poll()).ids).toEqual(["slow"]);
    expect(await older).toMatchObject({ status: 200, ids: [] });

    // "slow" was never acknowledged, so the agent may not have it: its cancel must not get there first.
    await cancel("slow");
    const { actions } = await agent.poll({ take: "urgent" });
    expect(actions.map(({ text }) => JSON.parse(text))).toEqual([
      { ...RUN, id: "slow" },
      { action: "cancel", target: "slow" },
    ]);
  });

  test("an action that was granted to an earlier term has the agent check, and is then handed out", async () => {
    const { studio, agent } = await setUp();
    const poll = (term: string, serial: number, inventory?: object) =>
      agent.poll({ hold: false, fields: { progress: { term, serial, nonce: "n", accepted: 0 }, inventory } });
    await studio.submit("a", { ...RUN, id: "x" });
    await poll("first", 1);
    expect((await poll("second", 2)).actions).toMatchObject([{ id: "x", check: true, text: "" }]);
    const { actions } = await poll("third", 3, { terms: ["first", "third"], waiting: [], started: [], away_ms: 0 });
    expect(actions).toEqual([{ id: "x", sender: expect.any(String), text: expect.stringContaining("true") }]);
  });

  test("one answer holds at most 64 actions and about 16 MiB, oldest first", async () => {
    const { studio, agent } = await setUp();
    const ids = Array.from({ length: 70 }, (_, n) => `n${n}`);
    for (const id of ids) await studio.submit("a", { ...RUN, id });
    for (const id of ["big1", "big2"]) await studio.submit("a", { ...RUN, id, stdin: "x".repeat(9 * MiB) });
    expect((await agent.poll()).ids).toEqual(ids.slice(0, 64));
    expect((await agent.poll({ ack: ids.slice(0, 64) })).ids).toEqual([...ids.slice(64), "big1"]);
    expect((await studio.record("a", "big1")).request).toBeUndefined();
  });

  test("session ids and action ids are opaque text", async () => {
    const studio = await startStudio();
    for (const name of ["a/b", "../x", "%2F %25 ?#+", "Ünï 💻", "__proto__", "...", "💻".repeat(100)]) {
      const agent = await fakeAgent(studio, name);
      await studio.submit(name, { ...RUN, id: name });
      expect((await agent.poll()).ids).toEqual([name]);
      expect(await studio.record(name, name)).toMatchObject({ session: name, id: name, state: "running" });
    }
    await studio.enroll("a");
    for (const name of [".", "..", "", "a\nb", "\ud800", "x".repeat(201)]) {
      expect((await studio.api("POST", apiRoutes.credentials, { body: { session: name } })).status).toBe(400);
      expect((await studio.api("POST", apiRoutes.submit("a"), { body: { ...RUN, id: name } })).status).toBe(400);
    }
  });
});

describe("ending in the studio", () => {
  test("a cancel before the handout fails the dependants, wherever they are", async () => {
    const { studio, agent, cancel, codeOf } = await setUp();
    await studio.submit("a", { ...RUN, id: "early", task_dependencies: ["root"] });
    expect((await agent.poll()).ids).toEqual(["early"]);
    expect(await studio.record("a", "early")).toMatchObject({ state: "waiting", waiting_for: ["root"] });
    await studio.submit("a", { ...RUN, id: "grandchild", task_dependencies: ["child"] });
    await studio.submit("a", { ...RUN, id: "root" });
    await studio.submit("a", { ...RUN, id: "child", task_dependencies: ["root"] });

    expect(await cancel("root")).toMatchObject({ state: "error", final: { code: "cancelled", seq: 0 } });
    expect([await codeOf("child"), await codeOf("grandchild")]).toEqual(["dependency_failed", "dependency_failed"]);
    expect((await studio.submit("a", { ...RUN, task_dependencies: ["child"] })).final.code).toBe("dependency_failed");

    const { actions } = await agent.poll({ ack: ["early"] });
    expect(actions.map(({ text }) => JSON.parse(text))).toMatchObject([{ action: "cancel", target: "early" }]);
    await agent.reply({ id: "early", seq: 0, type: "error", code: "cancelled" });
    expect(await codeOf("early")).toBe("dependency_failed");

    await studio.submit("a", { ...RUN, id: "target" });
    expect((await studio.submit("a", { action: "cancel", target: "target" })).state).toBe("done");
    expect(await codeOf("target")).toBe("cancelled");
  });

  test("an action that nobody takes expires and never runs; one that was handed out does not", async () => {
    const { studio, agent, codeOf } = await setUp(["--queue-expiry", "1s"]);
    const held = agent.poll();
    await online(studio);
    await studio.submit("a", { ...RUN, id: "taken" });
    await held;
    await studio.submit("a", { ...RUN, id: "left" });
    expect(await codeOf("left")).toBe("timeout");
    expect((await agent.poll()).ids).toEqual(["taken"]);
  });
});

describe("replies", () => {
  test("each seq is stored once, a gap is refused, and an error always ends the action", async () => {
    const { studio, agent } = await setUp();
    for (const id of ["x", "y"]) await studio.submit("a", { ...RUN, id });
    const piece = (id: string, seq: number) => ({ id, seq, type: "append", stream: "stdout", body: `${id}${seq}` });
    expect(await agent.reply(piece("x", 0))).toMatchObject([{ id: "x", seq: 0 }]);
    await agent.poll();
    const live = studio.replies("a", "x");

    expect(await agent.reply(piece("x", 0), piece("y", 0), piece("x", 1))).toEqual([]);
    expect(await agent.reply(piece("x", 1), piece("x", 2), piece("x", 4), piece("y", 1), piece("z", 0))).toMatchObject([
      { id: "x", seq: 4 },
      { id: "z", seq: 0 },
    ]);
    const interrupted = { id: "x", seq: 1, type: "error", code: "interrupted", error_message: "Restarted." };
    expect(await agent.reply(interrupted, interrupted)).toEqual([]);
    expect(await agent.reply(piece("x", 4))).toMatchObject([{ id: "x", seq: 4 }]);

    const expected = [{ body: "x0" }, { body: "x1" }, { body: "x2" }, { seq: 3, code: "interrupted" }];
    expect(await live).toMatchObject(expected);
    await studio.restart();
    expect(await studio.replies("a", "x")).toMatchObject(expected);
    expect(await studio.replies("a", "x", "?from=2")).toMatchObject(expected.slice(2));
    expect(await studio.replies("a", "x", "?tail=3")).toMatchObject(expected.slice(1));
    expect(await studio.replies("a", "x", "?tail=99")).toMatchObject(expected);
    expect(`${(await studio.api("GET", apiRoutes.output("a", "y"))).bytes}`).toBe("y0y1");

    const events = (last: string) =>
      studio.api("GET", apiRoutes.replies("a", "x"), { headers: { "last-event-id": last } });
    const [, id, data] = /^id: (.*)\ndata: (.*)\n\n$/.exec(`${(await events("2")).bytes}`) as string[];
    expect([id, JSON.parse(data as string)]).toMatchObject([
      "3",
      { session_id: "a", reply_to: "x", body: "Restarted." },
    ]);
    expect((await events("3")).status).toBe(204);
  });

  test("batches that overtake each other are stored in order, and a refusal goes to its own batch", async () => {
    const { studio, agent } = await setUp();
    await studio.submit("a", { ...RUN, id: "x" });
    await agent.poll();
    const piece = (seq: number) => ({ id: "x", seq, type: "append", stream: "stdout", body: `${seq}` });
    const early = [[piece(5)], [piece(3), { id: "x", seq: 4, type: "done" }], [piece(1), piece(2)]].map((batch) =>
      agent.reply(...batch),
    );
    await sleep(200);
    expect((await studio.record("a", "x")).state).toBe("running");
    expect(await agent.reply(piece(0))).toEqual([]);
    expect(await Promise.all(early)).toMatchObject([[{ seq: 5 }], [], []]);
    expect(`${(await studio.api("GET", apiRoutes.output("a", "x"))).bytes}`).toBe("0123");
  });

  test("the largest reply is kept whole, and the record stays small", async () => {
    const { studio, agent } = await setUp();
    await studio.submit("a", { ...RUN, id: "x" });
    await agent.poll();
    const [body, result] = [Buffer.alloc(8 * MiB, 0xff), "r".repeat(8 * MiB - 100)];
    expect(await agent.reply({ id: "x", seq: 0, type: "done", body, result })).toEqual([]);
    const [reply] = await studio.replies("a", "x");
    expect([body.equals(reply.payload), reply.result === result]).toEqual([true, true]);
    expect((await studio.record("a", "x")).final).toEqual({ type: "done", seq: 0 });
  });

  test("an action shows as in review until its review is done", async () => {
    const { studio, agent } = await setUp();
    await studio.submit("a", { goal: "count", id: "x" });
    await agent.poll();
    await agent.reply({ id: "x", seq: 0, type: "append", review: { proposal: "p1", code: "1" } });
    expect(await studio.record("a", "x")).toMatchObject({ action: "runcode", summary: "count", state: "review" });
    await studio.submit("a", { action: "review", id: "r", target: "x", proposal: "p1", decision: "continue" });
    await agent.poll();
    await agent.reply({ id: "r", seq: 0, type: "done" });
    expect((await studio.record("a", "x")).state).toBe("running");
  });
});

describe("one machine to a session", () => {
  test("a second journal or a clone is refused while the first is there, and let in once it has gone", async () => {
    const { studio, agent } = await setUp();
    const death = new AbortController();
    const first = (async () => {
      while (!death.signal.aborted) expect((await agent.poll({}, death.signal)).status).toBe(200);
    })().catch((error) => error.name);
    await online(studio);
    for (const other of [{ journal: "other" }, { boot: "clone" }]) {
      const refused = await agent.poll({ host: "host-2", ...other });
      expect(refused).toMatchObject({ status: 409, json: { error: expect.stringContaining("host-1") } });
    }
    expect(await studio.session("a")).toMatchObject({ machine: { host: "host-1" }, conflict: { host: "host-2" } });

    await sleep(50);
    death.abort();
    expect(await first).toBe("AbortError");
    await studio.submit("a", { ...RUN, id: "x" });
    expect((await agent.poll({ boot: "restarted" })).ids).toEqual(["x"]);
    // This one dies with no connection open that could tell.
    expect((await agent.poll({ boot: "again", draining: true })).ids).toEqual(["x"]);
    expect((await studio.session("a")).state).toBe("draining");

    await agent.poll({ boot: "restarted", take: "none" });
    expect((await studio.session("a")).state).toBe("draining");
    await agent.poll({ boot: "again", take: "none" });
    expect((await studio.session("a")).state).toBe("offline");
    expect((await studio.record("a", "x")).state).toBe("unknown");
  });
});
