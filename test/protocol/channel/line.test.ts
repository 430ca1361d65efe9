import { createHash, randomBytes } from "node:crypto";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import type { Channel } from "../../../src/protocol/channel/channel.ts";
import { MAX_MESSAGE_BYTES, MIN_WINDOW_BYTES, packFrame } from "../../../src/protocol/channel/frames.ts";
import { Line } from "../../../src/protocol/channel/line.ts";
import { decodeFrame } from "../../../src/protocol/frames.ts";
import { newSeal } from "../../../src/system/signing/seal.ts";
import { seeded } from "../../support/faulty-proxy.ts";

beforeEach(
  () =>
    void vi.useFakeTimers({ toFake: ["setTimeout", "setInterval", "clearTimeout", "clearInterval", "performance"] }),
);
afterEach(() => void vi.useRealTimers());

/** Two ends, with `path` in the studio's place. It gives the delay of each copy of a frame that it lets through. */
function pair(path: (frame: any, to: string) => { frame?: any; delay: number }[], sealed = false) {
  const [clientSeal, agentSeal] = sealed ? [newSeal(), newSeal()] : [];
  agentSeal?.agree(clientSeal!.publicKey);
  const ends: any = {};
  for (const [side, to, seal] of [
    ["client", "agent", clientSeal],
    ["agent", "client", agentSeal],
  ] as const) {
    const send = (bytes: Uint8Array) => {
      for (const { frame = decodeFrame(bytes), delay } of path(decodeFrame(bytes), to))
        setTimeout(() => ends[to].receive(decodeFrame(packFrame(frame.header, frame.payload))), delay);
    };
    ends[side] = new Line({ address: { session: "a", id: "x" }, side, seal, send, onClosed() {} });
  }
  ends.agent.resume();
  return ends as { client: Line; agent: Line };
}

async function readAll(channel: Channel) {
  const pieces = [];
  for await (const { bytes } of channel) pieces.push(bytes);
  return Buffer.concat(pieces);
}

async function finish<T>(work: Promise<T>): Promise<T> {
  let over = false;
  work.catch(() => {}).finally(() => (over = true));
  for (let step = 0; step < 20_000 && !over; step++) await vi.advanceTimersByTimeAsync(50);
  expect(over).toBe(true);
  return work;
}

const digest = (bytes: Uint8Array) => createHash("sha256").update(bytes).digest("hex");

test.each([1, 2, 3, 4, 5, 6])(
  "every byte arrives once and in order, whatever is lost, repeated or overtaken (seed %i)",
  async (seed) => {
    const random = seeded(seed);
    const { client, agent } = pair(
      () => {
        const luck = random();
        return luck < 0.1
          ? []
          : luck < 0.15
            ? [{ delay: 5 }, { delay: random() * 2000 }]
            : [{ delay: luck < 0.2 ? 40 : 5 }];
      },
      seed % 2 === 0,
    );
    const echo = async (channel: Channel) => {
      for await (const { bytes } of channel) await channel.write(bytes);
      await channel.end();
    };
    const echoes = [echo(agent.main)];
    agent.onChannel = (channel) => echoes.push(echo(channel));
    const uses = [client.main, client.open(), client.open()].map(async (channel) => {
      const pieces = Array.from({ length: 40 }, () => randomBytes(Math.floor(random() ** 6 * 400_000)));
      const back = readAll(channel);
      for (const piece of pieces) await channel.write(piece);
      await channel.end();
      return digest(await back) === digest(Buffer.concat(pieces));
    });
    expect(await finish(Promise.all(uses))).toEqual([true, true, true]);
    expect(await finish(Promise.all(echoes))).toHaveLength(3);
  },
);

test("a channel that nobody reads stops its sender at one window, and holds up no other", async () => {
  const { client, agent } = pair(() => [{ delay: 1 }]);
  agent.onChannel = () => {};
  const stalled = client.open();
  let written = 0;
  void (async () => {
    for (; ; written += 1000) await stalled.write(new Uint8Array(1000));
  })().catch(() => {});
  const reading = readAll(agent.main);
  await finish(client.main.write(new Uint8Array(5_000_000)).then(() => client.main.end()));
  expect([(await reading).length, written > 0, written <= MIN_WINDOW_BYTES + MAX_MESSAGE_BYTES]).toEqual([
    5_000_000,
    true,
    true,
  ]);
  client.close();
});

test.each([
  ["that crosses a window of data has none of it sent again", 0],
  ["after a lost window has it sent again, once", 10],
])("a hello %s", async (_name, lostUntilMs) => {
  let crossed = 0;
  const began = performance.now();
  const { client, agent } = pair(({ payload }) => {
    if (performance.now() - began < lostUntilMs) return [];
    crossed += payload.length;
    return [{ delay: 25 }];
  });
  void agent.main.write(new Uint8Array(400_000)).then(() => agent.main.end());
  await vi.advanceTimersByTimeAsync(lostUntilMs);
  client.resume();
  client.resume();
  expect([(await finish(readAll(client.main))).length, crossed]).toEqual([400_000, 400_000]);
  expect(performance.now() - began).toBeLessThan(500);
});

test("the window grows with the distance", async () => {
  const { client, agent } = pair(() => [{ delay: 25 }]);
  const piece = new Uint8Array(256 * 1024);
  void (async () => {
    for await (const _ of agent.main);
  })();
  const began = performance.now();
  await finish(
    (async () => {
      for (let n = 0; n < 400; n++) await client.main.write(piece);
      await client.main.end();
    })(),
  );
  // A fixed window of 2 MiB would need 2.5 s of this clock.
  expect(performance.now() - began).toBeLessThan(1000);
});

test("a channel that is broken off is an error at the other end, after what had arrived", async () => {
  const { client, agent } = pair(() => [{ delay: 1 }]);
  const got: string[] = [];
  const reading = (async () => {
    for await (const { bytes } of agent.main) got.push(`${Buffer.from(bytes)}`);
  })();
  await client.main.write(Buffer.from("half"));
  client.main.destroy();
  await expect(finish(reading)).rejects.toMatchObject({ code: "interrupted" });
  expect(got).toEqual(["half"]);
});

describe("with a seal, a studio cannot", () => {
  const edit = (frame: any, header: object, payload = frame.payload) => [
    { frame: { header: { ...frame.header, ...header }, payload }, delay: 1 },
  ];
  test.each<[string, (frame: any) => any]>([
    ["change a byte", (it) => it.header.seq === 1 && edit(it, {}, Buffer.from("X"))],
    ["add a byte", (it) => it.header.seq === 1 && edit(it, {}, Buffer.from("bb"))],
    ["drop a message", (it) => (it.header.seq === 1 ? [] : it.header.seq > 1 && edit(it, { seq: it.header.seq - 1 }))],
    ["swap two", (it) => [1, 2].includes(it.header.seq) && edit(it, { seq: 3 - it.header.seq })],
    ["end the input early", (it) => it.header.seq === 1 && edit(it, { message: { type: "end" } }, Buffer.alloc(0))],
    ["move a message to another channel", (it) => it.header.seq === 0 && edit(it, { channel: 7 })],
  ])("%s", async (_name, tamper) => {
    const { client, agent } = pair(
      (frame, to) => (to === "agent" && frame.header.tag && tamper(frame)) || [{ delay: 1 }],
      true,
    );
    agent.onChannel = () => {};
    let got = "";
    const reading = (async () => {
      for await (const { bytes } of agent.main) got += Buffer.from(bytes);
    })();
    for (const letter of "abc") await client.main.write(Buffer.from(letter));
    client.main.end().catch(() => {});
    await expect(finish(reading)).rejects.toMatchObject({ code: "denied" });
    expect("a".startsWith(got)).toBe(true);
  });

  test("play a channel again", async () => {
    const seen: any[] = [];
    const { client, agent } = pair(
      (frame, to) => (to === "agent" && seen.push(frame) ? [{ delay: 1 }] : [{ delay: 1 }]),
      true,
    );
    const opened: Channel[] = [];
    agent.onChannel = (channel) => opened.push(channel);
    const channel = client.open();
    await channel.write(Buffer.from("once"));
    await vi.advanceTimersByTimeAsync(3000);
    channel.destroy();
    await vi.advanceTimersByTimeAsync(100);
    for (const frame of [...seen]) agent.receive(frame);
    expect(opened).toHaveLength(1);
  });
});

test("a line carries 1,024 channels beside its main one, and no more", async () => {
  const { client, agent } = pair(() => [{ delay: 1 }]);
  const heard: Channel[] = [];
  agent.onChannel = (channel) => heard.push(channel);
  for (let n = 0; n < 1024; n++) await client.open().send({ type: "connect" });
  expect(() => client.open()).toThrow("1024 channels");
  await vi.advanceTimersByTimeAsync(10);
  expect(heard).toHaveLength(1024);
  for (const line of [client, agent]) line.close();
});

test("a line closes after the silence that it was told of, and not while its other end is there", async () => {
  let isCut = false;
  const { client, agent } = pair(() => (isCut ? [] : [{ delay: 1 }]));
  agent.closeAfterSilence(60_000, "a minute");
  await vi.advanceTimersByTimeAsync(120_000);
  expect(agent.signal.aborted).toBe(false);
  isCut = true;
  client.close();
  await vi.advanceTimersByTimeAsync(62_000);
  expect(agent.signal.reason).toMatchObject({ code: "interrupted", message: expect.stringContaining("for a minute") });
});
