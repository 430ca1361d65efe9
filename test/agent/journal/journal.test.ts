import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Journal } from "../../../src/agent/journal/journal.ts";
import { DUPLICATE_WINDOW, RecentActions } from "../../../src/agent/journal/memory.ts";
import { Segments } from "../../../src/agent/journal/segments.ts";
import { decodeFrame } from "../../../src/protocol/frames.ts";
import { tempDir } from "../../support/sandbox.ts";

const log: any = { warn() {}, info() {}, error() {} };
const read = (folder: string, segmentBytes?: number) => new Journal({ folder, log, spoolLimit: 1e9, segmentBytes });
const ticket = (id: string): any => ({ wire: "extended", id, remembered: { name: id, fingerprint: `print-${id}` } });
const logsIn = (folder: string) =>
  readdirSync(folder)
    .filter((name) => name.endsWith(".log"))
    .map((name) => join(folder, name));

function contents(journal: Journal) {
  return [...journal.ledger.entries.values()].map((entry) => ({
    id: entry.ticket.id,
    request: entry.request && Buffer.from(journal.read(entry.request)).toString(),
    ended: entry.ended,
    delivered: entry.delivered,
    replies: Array.from({ length: entry.next - entry.delivered }, (_, index) =>
      Buffer.from(decodeFrame(journal.read(entry.extentOf(entry.delivered + index))).payload).toString(),
    ),
  }));
}

const steps = fc.array(
  fc.tuple(
    fc.constantFrom("accept", "append", "append", "append", "end", "deliver", "deliver", "refuse", "sync", "crash"),
    fc.nat(),
    fc.nat(400),
  ),
  { minLength: 30, maxLength: 90 },
);

test("after a crash at any moment, the journal holds exactly what was written and not delivered", async () => {
  await fc.assert(
    fc.asyncProperty(steps, fc.constantFrom(1, 600, 3000), async (script, segmentBytes) => {
      const folder = tempDir();
      let journal = await read(folder, segmentBytes).open();
      let model: ReturnType<typeof contents> = [];
      const finished: string[] = [];
      for (const [index, [step, pick, size]] of [...script, ["crash", 0, 0] as const].entries()) {
        const expected = model[pick % model.length];
        const entry = [...journal.ledger.entries.values()][pick % model.length];
        const text = `${index}:`.padEnd(size, "x");
        if (step === "accept") {
          journal.accept(ticket(`a${index}`), Buffer.from(text));
          model.push({ id: `a${index}`, request: text, ended: false, delivered: 0, replies: [] });
        } else if (step === "sync") await journal.sync();
        else if (step === "crash") {
          const [before, copy] = [journal, tempDir()];
          // A spent segment may vanish during the copy.
          for (const file of logsIn(folder))
            try {
              cpSync(file, file.replace(folder, copy));
            } catch {}
          await before.close();
          // Back in place, since another folder would count as a copy of the journal.
          for (const file of logsIn(folder)) rmSync(file, { force: true });
          cpSync(copy, folder, { recursive: true });
          journal = await read(folder, segmentBytes).open();
          expect(journal.ledger.journalId).toBe(before.ledger.journalId);
          expect(contents(journal)).toEqual(model);
          expect(finished.filter((id) => !journal.ledger.memory.has(`print-${id}`))).toEqual([]);
        } else if (!entry || !expected) continue;
        else if (step === "deliver") {
          const count = size % (expected.replies.length + 1);
          expected.replies.splice(0, count);
          expected.delivered += count;
          journal.delivered(entry, expected.delivered);
          model = model.filter(({ ended, replies }) => !ended || replies.length > 0);
        } else if (step === "refuse") {
          journal.refused(entry);
          Object.assign(expected, { replies: [], ended: false, request: undefined });
        } else if (!expected.ended) {
          if (!entry.started) await journal.start(entry);
          journal.append(entry, { type: step === "end" ? "done" : "append" }, Buffer.from(text));
          Object.assign(expected, { request: undefined, ended: step === "end", replies: [...expected.replies, text] });
          if (step === "end") finished.push(expected.id!);
        }
      }
      await journal.close();
    }),
    { seed: 4, numRuns: 25 },
  );
});

test("a torn or damaged end loses nothing before it, and lets nothing start that may have started", async () => {
  const folder = tempDir();
  const journal = await read(folder).open();
  const [file] = logsIn(folder) as [string];
  const waiting = journal.accept(ticket("waiting"), Buffer.from("{}")).entry;
  const { entry } = journal.accept(ticket("running"), Buffer.from("{}"));
  await journal.start(entry);
  const ends = [statSync(file).size];
  for (let seq = 0; seq < 5; seq++) {
    journal.append(entry, { type: "append" }, Buffer.from(`line ${seq}`));
    ends.push(statSync(file).size);
  }
  await journal.start(waiting);
  await journal.close();
  const whole = readFileSync(file);

  const spoil = {
    cut: (at: number) => whole.subarray(0, at),
    zeroed: (at: number) => Buffer.concat([whole.subarray(0, at), Buffer.alloc(4096)]),
    flipped: (at: number) => Buffer.from(whole.map((byte, index) => (index === at ? byte ^ 0x80 : byte))),
  };
  for (let at = ends[0]! + 1; at < whole.length; at += 3) {
    for (const [how, spoiled] of Object.entries(spoil)) {
      if (how === "cut" && ends.includes(at)) continue;
      writeFileSync(file, spoiled(at));
      const recovered = read(folder);
      const lines = ends.slice(1).flatMap((end, seq) => (end <= at ? [`line ${seq}`] : []));
      expect(contents(recovered)).toMatchObject([{ request: undefined }, { replies: lines }]);
      await recovered.close();
    }
  }
});

test("replies behind a damaged one are not passed off as whole", async () => {
  const folder = tempDir();
  const journal = await read(folder, 1).open();
  const { entry } = journal.accept(ticket("a"));
  for (const text of ["first", "second", "third"])
    journal.append(entry, { type: text === "third" ? "done" : "append" }, Buffer.from(text));
  await journal.close();
  for (const file of logsIn(folder))
    try {
      writeFileSync(file, readFileSync(file, "latin1").replace("second", "sec0nd"), "latin1");
    } catch {}
  const recovered = read(folder);
  expect(contents(recovered)).toMatchObject([{ replies: ["first"], ended: false }]);
  await recovered.close();
});

test("a newer format is refused and left as it is", () => {
  const folder = tempDir();
  const segments = new Segments(folder);
  segments.start({ kind: "snapshot", format: 2 }, new Uint8Array());
  segments.close();
  const before = logsIn(folder).map((file) => readFileSync(file));
  expect(() => read(folder)).toThrow(/has format 2.*upgrade koksmat/);
  expect(logsIn(folder).map((file) => readFileSync(file))).toEqual(before);
});

test("the duplicate window is bounded, but no flood makes it forget a signature that still holds", () => {
  const memory = new RecentActions();
  memory.ended({ name: "signed", fingerprint: "signed", until: Date.now() + 60_000 }, "done");
  for (let index = 0; index < DUPLICATE_WINDOW * 2; index++)
    memory.ended({ name: `n${index}`, fingerprint: `f${index}` }, "done");
  const restored = new RecentActions(memory.snapshot());
  expect(["signed", "f0", `f${DUPLICATE_WINDOW}`].map((it) => restored.has(it))).toEqual([true, false, true]);
});

test("a folder that was deleted and made anew is still told from a copy of it", async () => {
  const [folder, copy] = [tempDir(), tempDir()];
  const journal = await new Journal({ folder, log, spoolLimit: 1e9, onDeleted: () => mkdirSync(folder) }).open();
  rmSync(folder, { recursive: true });
  journal.accept(ticket("a"), Buffer.from("{}"));
  await journal.close();
  cpSync(folder, copy, { recursive: true });
  expect([read(folder).isCopy, read(copy).isCopy]).toEqual([false, true]);
});
