import { cpSync, rmSync } from "node:fs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { MiB } from "../../../src/protocol/limits.ts";
import { append } from "../../../src/studio/queue/append.ts";
import { Followers } from "../../../src/studio/queue/follow.ts";
import { applyRetention } from "../../../src/studio/queue/retention.ts";
import { natsAddress } from "../../../src/studio/store/nats/address.ts";
import { Blobs } from "../../../src/studio/store/nats/blobs.ts";
import { readCheckpoint } from "../../../src/studio/store/nats/checkpoints.ts";
import { Connection } from "../../../src/studio/store/nats/connection.ts";
import { ReplicatedLog } from "../../../src/studio/store/nats/log.ts";
import { State } from "../../../src/studio/store/nats/state.ts";
import { Stream } from "../../../src/studio/store/nats/stream.ts";
import { dropSurplus } from "../../../src/studio/store/nats/upkeep.ts";
import type { StoredAction } from "../../../src/studio/store/records.ts";
import { startNats, type TestNats } from "../../support/nats.ts";
import { missing } from "../../support/sandbox.ts";
import { addAction, addReply, idsIn, storeContract } from "./contract.ts";

async function openReplicas(size = 1) {
  const nats = await startNats({ size });
  const [store, peer] = await Promise.all([nats.open(nats.nodes[0]?.url), nats.open(nats.nodes.at(-1)?.url)]);
  async function reopen() {
    await Promise.all([store.close(), peer.close()]);
    await Promise.all(nats.nodes.map((node) => node.kill("SIGINT")));
    await Promise.all(nats.nodes.map((node) => node.start()));
    return nats.open();
  }
  return { nats, store, peer, reopen };
}

async function connectTo(nats: TestNats) {
  const connection = await Connection.open(natsAddress(nats.url));
  onTestFinished(() => connection.close());
  return connection;
}

async function openLog(nats: TestNats) {
  const [connection, state] = [await connectTo(nats), new State({})];
  return { connection, state, log: await ReplicatedLog.open(connection, state) };
}

const countUp = (value?: string) => `${Number(value ?? 0) + 1}`;

describe.skipIf(missing("nats-server"))("the NATS store", () => {
  describe("the store contract", () => storeContract(openReplicas));

  test("a single server gets one copy, and a newer format is refused", async () => {
    const { nats } = await openReplicas();
    expect((await nats.info()).config.num_replicas).toBe(1);
    await nats.manage((manager) => manager.jetstream().publish("koksmat.log.rows", '{"format":2}'));
    await expect(nats.open()).rejects.toThrow(/format 2, from a newer koksmat/);
  });

  test("on a cluster, racing writers lose nothing, and deletions survive the restart of every node", async () => {
    const { nats, store, peer, reopen } = await openReplicas(3);
    const race = Array.from({ length: 200 }, (_, n) => (n % 2 ? store : peer).updateSetting("url", countUp));
    expect(new Set(await Promise.all(race)).size).toBe(200);
    const kept = await addReply(store, await addAction(store, "a", "kept"), "done", Buffer.alloc(2 * MiB, 1));
    const { bytes } = (await nats.info("KOKSMAT_DATA")).state;
    await peer.removeAction(await addReply(store, await addAction(store, "a", "gone"), "done", Buffer.alloc(2 * MiB)));
    expect((await nats.info("KOKSMAT_DATA")).state.bytes).toBe(bytes);

    const again = await reopen();
    expect(await idsIn(again.actions("oldest"))).toEqual(["kept"]);
    expect(Buffer.alloc(2 * MiB, 1).equals((await again.replies(kept, 0, 0))[0]?.payload as Buffer)).toBe(true);
  });

  test("a write that was stored although its answer was lost counts once", async () => {
    const nats = await startNats();
    const [{ connection, log }, other] = [await openLog(nats), await openLog(nats)];
    const publish = connection.publisher.publish.bind(connection.publisher);
    const loseAnswer = (meanwhile: () => unknown) =>
      vi.spyOn(connection.publisher, "publish").mockImplementationOnce(async (...args) => {
        await publish(...args);
        await meanwhile();
        throw new Error("timeout");
      });
    loseAnswer(() => other.log.update("setting", "n", countUp));
    expect(await log.update("setting", "n", countUp)).toBe("1");
    expect(await log.update("setting", "n", () => undefined)).toBe("2");
    loseAnswer(() => other.log.update("setting", "revoked", () => null));
    await log.update("setting", "revoked", () => "secret");
    expect(await other.log.update("setting", "revoked", () => undefined)).toBeUndefined();
  });

  test("checkpoints keep the log short, and serve a new replica and one that has fallen behind", async () => {
    const nats = await startNats();
    const [{ connection, log, state }, behind] = [await openLog(nats), await openLog(nats)];
    await behind.log.update("setting", "removed", () => "soon");
    for (const subscription of (behind.connection.nats as any).protocol.subscriptions.all()) {
      if (subscription.subject.startsWith("koksmat.")) subscription.unsubscribe();
    }
    await log.update("setting", "removed", () => null);
    for (let n = 0; n < 40; n++) await log.update("setting", `key${n % 3}`, () => `${n}`.padEnd(MiB / 2));
    await Promise.all([log.checkpointIfDue(0), log.update("setting", "n", countUp)]);
    expect((await nats.info()).state.bytes).toBeLessThan(2 * MiB);

    await behind.log.sync();
    expect(behind.state.snapshot()).toEqual(state.snapshot());
    expect(await behind.log.update("setting", "n", countUp)).toBe("2");
    const stream = await Stream.open(connection, { name: "KOKSMAT_LOG" });
    const { through } = await readCheckpoint(stream);
    const overtaken = { format: 1, id: "late", checkpoint: { through: through - 1, forgotten: 0, pages: [] } };
    await stream.append("koksmat.log.checkpoint", Buffer.from(JSON.stringify(overtaken)));
    expect((await openLog(nats)).state.snapshot()).toEqual(behind.state.snapshot());
  });

  test("a replica follows a server that comes back with older data", async () => {
    const { nats, store } = await openReplicas();
    const node = nats.nodes[0] as TestNats["nodes"][0];
    const copy = async (from: string, to: string) => {
      await node.kill("SIGINT");
      rmSync(to, { recursive: true, force: true });
      cpSync(from, to, { recursive: true });
      await node.start();
    };
    await addAction(store, "a", "before");
    await copy(node.storeDir, `${node.storeDir}-copy`);
    await addAction(store, "a", "after");
    await copy(`${node.storeDir}-copy`, node.storeDir);
    await expect.poll(() => idsIn(store.actions("oldest"))).toEqual(["before"]);
  });

  test("any of many replies is found, and all are deleted with their action", async () => {
    const { nats, store, peer } = await openReplicas();
    let action = await addAction(store, "a", "x");
    for (let n = 0; n < 300; n++) action = await addReply(store, action, "append", `${n}`);
    const read = async (from: number) =>
      (await peer.replies(action, from, MiB)).map(({ payload }) => Number(Buffer.from(payload).toString()));
    for (const from of [0, 15, 16, 255, 256, 271, 299]) {
      expect(await read(from)).toEqual(Array.from({ length: Math.min(256, 300 - from) }, (_, n) => from + n));
    }
    await peer.removeAction(action);
    expect((await nats.info("KOKSMAT_DATA")).state.messages).toBe(0);
  });

  test("a reader of long output has each blob fetched once", async () => {
    const store = await (await startNats()).open();
    const printed = Array.from({ length: 100 }, (_, n) => Buffer.alloc(60_000, n));
    const replies = printed.map((payload) => ({ header: { type: "append" as const }, payload }));
    const begun = await addAction(store, "a", "x");
    const action = (await store.updateAction(begun, (it) => append(it, replies).change)) as StoredAction;
    const fetched = vi.spyOn(Blobs.prototype, "read");
    onTestFinished(() => fetched.mockRestore());

    const read: Uint8Array[] = [];
    while (read.length < action.replies)
      read.push(...(await store.replies(action, read.length, MiB)).map(({ payload }) => payload));
    expect(Buffer.concat(read).equals(Buffer.concat(printed))).toBe(true);
    const blobs = fetched.mock.calls.map(([, blob]) => `${blob}`);
    expect(blobs).toEqual([...new Set(blobs)]);
  });

  test("chunks that no action owns are swept once they are old, and are never another action's", async () => {
    const nats = await startNats();
    const blobs = await Blobs.open(await connectTo(nats));
    const [owned, orphan] = [await blobs.write("owner", Buffer.from("a")), await blobs.write("gone", Buffer.from("b"))];
    const isOwner = async (position: string) => position === "owner";
    await blobs.sweep(isOwner);
    expect(`${await blobs.read("gone", orphan)}`).toBe("b");
    await blobs.sweep(isOwner, Date.now() + 2 * 3_600_000);
    await blobs.delete("other", [owned]);
    expect([await blobs.read("gone", orphan), await blobs.read("other", owned)]).toEqual([undefined, undefined]);
    expect(`${await blobs.read("owner", owned)}`).toBe("a");
  });

  test("too many actions lose the oldest finished ones, but not one that another replica reads", async () => {
    const { store, peer } = await openReplicas();
    await addAction(store, "a", "unfinished");
    const done: StoredAction[] = [];
    for (const id of ["read", "old", "new"]) done.push(await addReply(store, await addAction(store, "a", id), "done"));
    const reader = new Followers(peer).follow(done[0] as StoredAction, 0, new AbortController().signal);
    await reader.next();
    await expect.poll(() => (store as any).readers.isReadElsewhere(done[0])).toBe(true);
    await dropSurplus(store, () => 2, Date.now() + 120_000);
    expect(await idsIn(peer.actions("oldest"))).toEqual(["unfinished", "read", "new"]);
  });

  test("two replicas that make room at once remove no more than one would", async () => {
    const { store, peer } = await openReplicas();
    for (const id of "abcde") await addReply(store, await addAction(store, "a", id), "done", Buffer.alloc(MiB));
    const settings = { retention: 86_400_000, retentionSize: 3.5 * MiB };
    const makeRoom = (it: typeof store) => applyRetention(it, settings, new Set(), Date.now() + 60_000);
    const actions = store.actions.bind(store);
    vi.spyOn(store, "actions").mockImplementationOnce(async function* (order) {
      await makeRoom(peer);
      yield* actions(order);
    });
    await makeRoom(store);
    expect(await idsIn(peer.actions("oldest"))).toEqual(["c", "d", "e"]);
  });

  test("a record that no message can hold is refused alone", async () => {
    const { store } = await openReplicas();
    const task_dependencies = Array.from({ length: 1000 }, (_, n) => `${n}`.padEnd(200, "\u0001"));
    const [huge, small] = await Promise.allSettled([
      addAction(store, "a", "huge", { task_dependencies }),
      addAction(store, "a", "small"),
    ]);
    expect([huge, small]).toMatchObject([{ reason: { status: 413 } }, { status: "fulfilled" }]);
  });
});

test("a write from before a removal stays void, also once that removal is forgotten", () => {
  const state = new State({});
  const write = { table: "setting", key: "k", seq: 0, value: "v" } as const;
  expect([state.apply(write, 1), state.apply({ ...write, seq: 1, value: undefined }, 2)]).toEqual([true, true]);
  for (let seq = 3; seq < 5000; seq++) state.apply({ table: "setting", key: `${seq}`, seq: seq - 1 }, seq);
  const restored = new State({});
  restored.restore(state.snapshot());
  expect([restored.apply(write, 5000), restored.apply({ ...write, seq: 5000 }, 5001)]).toEqual([false, true]);
});

test("only nats:// on this machine goes without TLS, and credentials are kept apart from the addresses", () => {
  const tls = { checkServerIdentity: expect.any(Function) };
  expect(natsAddress("NATS://me:p%40ss@localhost, nats://[::1]:1")).toEqual({
    servers: ["localhost:4222", "[::1]:1"],
    user: "me",
    pass: "p@ss",
    ignoreClusterUpdates: true,
  });
  expect(natsAddress("tls://secret@127.0.0.1")).toEqual({ servers: ["127.0.0.1:4222"], token: "secret", tls });
  expect(natsAddress("nats://127.0.0.1,nats://nats.test").tls).toEqual(tls);
  for (const text of ["", "localhost:4222", "http://localhost", "nats://", "nats://a:1/b@c", "nats://a:%@c"]) {
    expect(() => natsAddress(text), text).toThrow(/not a list of URLs/);
  }
});
