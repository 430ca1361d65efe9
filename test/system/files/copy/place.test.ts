import { chmodSync, mkdtempSync, readdirSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { execa } from "execa";
import { beforeAll, expect, test, vi } from "vitest";
import { Placing } from "../../../../src/system/files/copy/place.ts";
import { withSteadyLinks } from "../../../../src/system/files/link-gate.ts";
import { Staging } from "../../../../src/system/files/staging.ts";
import { recoverFiles } from "../../../../src/system/files/transaction/recover.ts";
import { actionContext, writeTree } from "../../../support/action-context.ts";
import { treeOf } from "../../../support/tree.ts";
import { copy } from "./ends.ts";

const OLD = { first: "old", "gone/f": "old", kind: "old", last: "old" };
const NEW = { first: "new", "kind/f": "new", last: "new" };
const TREES = [
  { ...OLD, gone: "/" },
  { ...NEW, kind: "/" },
];

let script: string;
let calls: number;
beforeAll(async () => {
  const folder = mkdtempSync(join("node_modules", ".koksmat-test-"));
  script = join(folder, "copy.mjs");
  const entryPoints = ["test/system/files/copy/faulty-copy.ts"];
  await build({ entryPoints, outfile: script, bundle: true, format: "esm", platform: "node", external: ["execa"] });
  return () => rmSync(folder, { recursive: true });
});

async function run(fault: string, at: number, prepare?: (base: string) => unknown, fields = {}) {
  const setUp = actionContext({ files: OLD });
  writeTree(join(setUp.base, "source"), NEW);
  await prepare?.(setUp.base);
  const inode = statSync(join(setUp.root, "first")).ino;
  const words = [script, setUp.base, fault, `${at}`, JSON.stringify(fields)];
  const { stdout, signal } = await execa(process.execPath, words, { reject: false });
  const records = join(setUp.stateDir, "copies");
  return { ...setUp, inode, signal, records, result: stdout && JSON.parse(stdout) };
}

async function countCalls() {
  calls ??= (await run("none", 0)).result.calls;
  return calls;
}

test("a kill -9 at any step leaves all of a copy or none, and what it had gathered goes after a day", async () => {
  for (let at = 1; at <= (await countCalls()); at++) {
    const { signal, workspace, root, records } = await run("kill", at);
    expect(signal).toBe("SIGKILL");
    await recoverFiles(workspace);
    expect(treeOf(root)).toEqual(TREES[at === 1 ? 0 : 1]);
    for (const name of readdirSync(records)) utimesSync(join(records, name), 1, 1);
    await recoverFiles(workspace);
    expect(readdirSync(records)).toEqual([]);
  }
}, 120_000);

test("a failure at any step leaves all of a copy or none, and says which", async () => {
  for (let at = 1; at <= (await countCalls()); at++) {
    const { result, root, records } = await run("fail", at);
    expect([treeOf(root), readdirSync(records)]).toEqual([TREES[result.code ? 0 : 1], []]);
  }
}, 120_000);

test("what someone has changed since a crash stays", async () => {
  const { workspace, root } = await run("kill", 4);
  writeTree(root, { first: "edited", last: "edited too" });
  expect((await recoverFiles(workspace)).join()).toContain("Left");
  expect(treeOf(root)).toEqual({ ...TREES[1], first: "edited", last: "edited too" });
});

test("an edit since a crash stays although a folder of the copy has gone", async () => {
  const { workspace, root } = await run("kill", 4);
  writeTree(root, { first: "edited" });
  rmSync(join(root, "gone"), { recursive: true });
  await recoverFiles(workspace);
  expect(treeOf(root)).toEqual({ ...TREES[1], first: "edited" });
});

test("an edit since a crash stays although the recovery fails, and the next one completes the copy", async () => {
  const { workspace, root } = await run("kill", 4);
  writeTree(root, { first: "edited" });
  vi.spyOn(Placing.prototype, "run").mockRejectedValueOnce(new Error("no space left on device"));
  expect((await recoverFiles(workspace)).join()).toContain("no space left");
  expect(treeOf(root).first).toBe("edited");
  await recoverFiles(workspace);
  expect(treeOf(root)).toEqual({ ...TREES[1], first: "edited" });
});

test("a copy whose gathered files are cleaned away leaves the old ones", async () => {
  const { result, root } = await run("clean", 0);
  expect([result.code, treeOf(root)]).toEqual(["io_error", TREES[0]]);
});

test("a file that cannot be replaced is written in place, and restored if the copy fails", async () => {
  const { result, root, inode } = await run("busy", 0);
  expect([result.in_place, statSync(join(root, "first")).ino]).toEqual([[join(root, "first")], inode]);
  expect(treeOf(root)).toEqual(TREES[1]);
  const failed = await run("busy", result.calls - 1);
  expect([failed.result.code, treeOf(failed.root)]).toEqual(["io_error", TREES[0]]);
});

test("a sync gets into the read-only folders of the target, and leaves them as the source has them", async () => {
  const { result, root, base } = await run("user", 0, async (base) => {
    writeTree(base, { "root/ro/f": "old", "root/ro/sub/gone": "", "source/ro/f": "new" });
    if (process.getuid?.() === 0) await execa("chown", ["-R", "65534", base]);
    await execa("chmod", ["555", "root/ro/sub", "root/ro", "source/ro"], { cwd: base });
  });
  const [tree, mode] = [treeOf(join(root, "ro")), statSync(join(root, "ro")).mode & 0o777];
  await execa("chmod", ["-R", "u+w", base]);
  expect([result.deleted, tree, mode]).toEqual([4, { f: "new" }, 0o555]);
});

test("a sync replaces a file that its owner cannot read", async () => {
  const { result, root } = await run("user", 0, async (base) => {
    chmodSync(join(base, "root/last"), 0);
    if (process.getuid?.() === 0) await execa("chown", ["-R", "65534", base]);
  });
  expect([result.code, treeOf(root)]).toEqual([undefined, TREES[1]]);
});

test.each([false, true])(
  "a copy that is killed as it makes its target is not put inside it (sync: %s)",
  async (sync) => {
    const fields = { to: "made", name: "source", sync, delete: false, ...(sync && { holds: ["first"] }) };
    const { signal, workspace, root, base } = await run("kill", 3, undefined, fields);
    expect(signal).toBe("SIGKILL");
    await recoverFiles(workspace);
    await copy(join(base, "source"), workspace, fields);
    expect(treeOf(join(root, "made"))).toEqual(TREES[1]);
    await copy(join(base, "source"), workspace, fields);
    expect(readdirSync(join(root, "made")).includes("source")).toBe(!sync);
  },
);

test("a private folder is private from the moment that it is in place", async () => {
  const { root } = await run("kill", 3, (base) => chmodSync(join(base, "source"), 0o700), { to: "made" });
  expect(statSync(join(root, "made")).mode & 0o777).toBe(0o700);
});

test("an upload does not wait for the copy of a process that has died", async () => {
  const { workspace, root } = await run("kill", 4);
  await withSteadyLinks(() => new Staging(workspace, "new", new AbortController().signal).write([]));
  await recoverFiles(workspace);
  expect(treeOf(root)).toEqual(TREES[1]);
});
