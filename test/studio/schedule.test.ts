import { expect, test } from "vitest";
import { apiRoutes } from "../../src/protocol/routes.ts";
import { startStudio, type TestStudio } from "../support/studio.ts";
import { fakeAgent, online } from "./fake-agent.ts";

const command = (id: string, fields = {}) => ({ action: "execute", command: "ls", id, ...fields });
const toPool = (studio: TestStudio, machines: string, id: string, { token, ...fields }: any = {}) =>
  studio.api("POST", apiRoutes.pool, { body: { machines, actions: [command(id)], ...fields }, token });
const poolRun = async (studio: TestStudio, id: string) => (await studio.api("GET", apiRoutes.poolRun(id))).json;

/** It polls all the time, takes what `state.take` says, and ends an action only when it is told to. */
async function machine(studio: TestStudio, session: string, facts = {}) {
  const agent = await fakeAgent(studio, session);
  const state = { got: [] as string[], take: "all", isUp: true };
  async function serve() {
    for (let ack: string[] = []; state.isUp; ) {
      ack = (await agent.poll({ concurrency: 1, ack, take: state.take, ...facts })).ids;
      state.got.push(...ack);
    }
  }
  const start = () => void serve().catch(() => {});
  start();
  await online(studio, session);
  const end = (id: string, code?: string) => agent.reply({ id, seq: 0, type: code ? "error" : "done", code });
  return Object.assign(state, { start, end });
}

test("a pool counts direct runs, passes over a machine that has gone silent, and keeps the order", async () => {
  const studio = await startStudio();
  const [a, b] = [await machine(studio, "a"), await machine(studio, "b")];
  a.isUp = false;
  await expect.poll(async () => Date.now() - (await studio.session("a")).last_seen).toBeGreaterThan(200);
  await studio.submit("b", command("direct"));
  await studio.submit("b", { action: "forward", port: 1, id: "slotless" });
  for (const id of ["p1", "p2"]) expect((await toPool(studio, "*", id)).json).toMatchObject({ id, steps: [id] });
  expect((await toPool(studio, "*", "p1")).status).toBe(200);
  expect((await toPool(studio, "b", "p1")).status).toBe(409);
  expect((await toPool(studio, "typo", "p3")).status).toBe(404);
  expect(await poolRun(studio, "p1")).toMatchObject({ session: "", state: "queued", pool: "*" });
  await b.end("direct");
  await expect.poll(() => b.got).toEqual(["direct", "slotless", "p1"]);
  a.isUp = true;
  a.start();
  await expect.poll(() => a.got).toEqual(["p2"]);
});

test("a pool's run moves on from a machine that never took it, may come back, and is listed once", async () => {
  const studio = await startStudio();
  const a = await machine(studio, "a");
  a.take = "urgent";
  await studio.submit("a", { action: "ping", id: "ping" });
  await expect.poll(() => a.got).toEqual(["ping"]);
  const secret = { env: { API_TOKEN: "hush-hush-hush-hush" } };
  await toPool(studio, "*", "", { actions: [command("x", secret), command("y", { task_dependencies: ["x"] })] });
  await expect.poll(async () => (await studio.record("a", "x")).id).toBe("x");
  const b = await machine(studio, "b");
  await expect.poll(() => b.got).toEqual(["x", "y"]);
  await expect.poll(() => poolRun(studio, "x")).toMatchObject({ session: "b", steps: ["x", "y"] });
  await expect.poll(async () => (await studio.record("a", "x")).final?.code).toBe("skipped");
  expect(JSON.stringify(await studio.record("a", "x"))).not.toContain("hush");
  const { actions } = (await studio.api("GET", `${apiRoutes.history}?q=ls`)).json;
  expect(actions.map(({ session, id }: any) => `${session} ${id}`)).toEqual(["b y", "b x"]);

  await toPool(studio, "a", "z");
  await expect.poll(async () => (await studio.record("a", "z")).state).toBe("queued");
  const firstTry = Date.now();
  await expect.poll(() => Date.now() - firstTry).toBeGreaterThan(2500);
  a.take = "all";
  await studio.submit("a", { action: "ping", id: "again" });
  await expect.poll(() => a.got.toSorted()).toEqual(["again", "ping", "z"]);
});

test("a pool's run moves on from a machine that is forgotten before it takes it", async () => {
  const studio = await startStudio();
  const a = await machine(studio, "a");
  a.take = "urgent";
  await studio.submit("a", { action: "ping", id: "ping" });
  await expect.poll(() => a.got).toEqual(["ping"]);
  await toPool(studio, "*", "x");
  await expect.poll(async () => (await studio.record("a", "x")).state).toBe("queued");
  await studio.api("DELETE", apiRoutes.session("a"));
  const b = await machine(studio, "b");
  await expect.poll(() => b.got).toEqual(["x"]);
});

test("a run that a machine was handed stays there, and a signed one that comes after its cancel starts nothing", async () => {
  const studio = await startStudio();
  const a = await machine(studio, "a");
  await toPool(studio, "*", "x");
  await expect.poll(() => a.got).toEqual(["x"]);
  a.isUp = false;
  const b = await machine(studio, "b");
  await toPool(studio, "*", "signed", { signed: true });
  await expect.poll(() => poolRun(studio, "signed")).toMatchObject({ session: "b", waiting_for_signature: true });
  await toPool(studio, "*", "next");
  expect((await studio.api("POST", apiRoutes.cancelPoolRun("signed"))).json.final.code).toBe("cancelled");
  expect((await studio.submit("b", command("signed", { signature: "late" }))).state).toBe("error");
  await expect.poll(() => b.got).toEqual(["next"]);
  expect((await poolRun(studio, "x")).session).toBe("a");
});

test("a rollout keeps its bound, stops at its failures, and outlasts --queue-expiry, which ends what nobody started", async () => {
  const studio = await startStudio({ args: ["--queue-expiry", "3s"] });
  const names = ["a", "b", "c", "d", "e"];
  const all = await Promise.all(names.map((name) => machine(studio, name)));
  const got = () => names.filter((_, index) => all[index]!.got.includes("x"));
  for (const name of names) await studio.api("POST", apiRoutes.hold(name, "r"), { body: command("x") });
  const machines = names.map((session) => ({ session, ids: ["x"] }));
  await studio.api("POST", apiRoutes.rollouts, { body: { id: "r", machines, parallel: 2, max_failures: 2 } });
  await studio.api("POST", apiRoutes.hold("a", "never"), { body: command("forsaken") });
  await expect.poll(async () => (await studio.record("a", "forsaken")).final?.code).toBe("skipped");
  expect(got()).toEqual(["a", "b"]);
  await all[1]!.end("x", "exit_nonzero");
  await expect.poll(got).toEqual(["a", "b", "c"]);
  await all[2]!.end("x", "timeout");
  await expect.poll(async () => (await studio.record("e", "x")).final?.code).toBe("skipped");
  await all[0]!.end("x");
  await expect
    .poll(async () => (await studio.api("GET", apiRoutes.rollout("r"))).json)
    .toMatchObject({ state: "error", error_message: "2 machines failed, and 2 never started." });
  expect(got()).toEqual(["a", "b", "c"]);
});

test("a token for some machines pools and rolls out to its own, and learns nothing of the others", async () => {
  const studio = await startStudio();
  const [mine, other] = [await machine(studio, "mine"), await machine(studio, "other")];
  const token = (await studio.cli("token", "--role", "operator", "--machines", "mine")).stdout.trim();
  for (const id of ["m1", "m2"]) await toPool(studio, "*", id, { token });
  await expect.poll(() => mine.got).toEqual(["m1"]);
  await toPool(studio, "other", "placed");
  await toPool(studio, "other", "waits");
  await toPool(studio, "mine,other", "both");
  await expect.poll(() => other.got).toEqual(["placed"]);
  const machines = ["mine", "other"].map((session) => ({ session, ids: ["x"] }));
  for (const { session } of machines) await studio.api("POST", apiRoutes.hold(session, "r"), { body: command("x") });
  const rollout = { id: "r", machines: machines.toReversed(), parallel: 1 };
  const ask = (method: string, path: string, body?: object) => studio.api(method, path, { token, body });
  expect((await ask("POST", apiRoutes.rollouts, rollout)).status).toBe(404);
  await studio.api("POST", apiRoutes.rollouts, { body: rollout });

  const hidden = await Promise.all([
    ...["placed", "waits", "both"].flatMap((id) => [
      ask("GET", apiRoutes.poolRun(id)),
      ask("POST", apiRoutes.cancelPoolRun(id)),
    ]),
    ask("GET", apiRoutes.rollout("r")),
    ask("POST", apiRoutes.cancelRollout("r")),
  ]);
  expect(hidden.map(({ status }) => status)).toEqual(hidden.map(() => 404));
  for (const id of ["m1", "m2"]) {
    await expect.poll(() => mine.got).toContain(id);
    await mine.end(id);
  }
  await expect.poll(async () => (await ask("GET", apiRoutes.poolRun("both"))).json.session).toBe("mine");
  const watches = ["placed", "waits", "both"].map((id) => ({ kind: "pool", id }));
  const shown = await Promise.all([
    ...["", "?id=placed", "?id=waits", "?machines=*", "?machines=other"].map((query) =>
      ask("GET", apiRoutes.history + query),
    ),
    ask("GET", apiRoutes.poolRun("both")),
    ask("POST", apiRoutes.events, { watches }),
    toPool(studio, "typo", "t", { token }),
  ]);
  for (const { bytes } of [...hidden, ...shown]) expect(`${bytes}`).not.toContain("other");
  expect(other.got).toEqual(["placed", "x"]);
});

test("revoking a person ends the links and join tokens that they made, and what the studio has yet to start for them", async () => {
  const studio = await startStudio();
  const [a, b] = [await machine(studio, "a"), await machine(studio, "b")];
  const token = (await studio.cli("token", "--role", "operator", "--name", "leaver")).stdout.trim();
  const post = async (path: string, body: object) => (await studio.api("POST", path, { token, body })).json;
  await post(apiRoutes.invitations, { name: "alias", role: "operator" });
  await post(apiRoutes.joinTokens, { prefix: "alias-" });
  const machines = ["a", "b"].map((session) => ({ session, ids: ["x"] }));
  for (const { session } of machines) await post(apiRoutes.hold(session, "r"), command("x"));
  await post(apiRoutes.rollouts, { id: "r", machines, parallel: 1 });
  await expect.poll(() => a.got).toEqual(["x"]);
  await toPool(studio, "a", "theirs", { token });
  await toPool(studio, "a", "ours");

  expect((await studio.cli("revoke", "leaver")).stdout).toMatch(/leaver.*alias\).*alias-\*/s);
  await expect.poll(async () => (await studio.record("b", "x")).final?.error_message).toContain("sender was revoked");
  await a.end("x");
  await expect.poll(() => a.got).toEqual(["x", "ours"]);
  expect([(await poolRun(studio, "theirs")).final.code, b.got]).toEqual(["skipped", []]);
  expect(`${(await studio.api("GET", apiRoutes.credentials)).bytes}`).not.toContain("alias");
});
