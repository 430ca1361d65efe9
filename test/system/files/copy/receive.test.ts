import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { RecordWriter } from "../../../../src/protocol/copy/wire.ts";
import { newSha256 } from "../../../../src/system/files/copy/read.ts";
import { Source } from "../../../../src/system/files/copy/source.ts";
import { withSteadyLinks } from "../../../../src/system/files/link-gate.ts";
import * as disk from "../../../../src/system/files/transaction/disk.ts";
import { Workspace } from "../../../../src/system/files/workspace.ts";
import { actionContext, writeTree } from "../../../support/action-context.ts";
import { tempDir } from "../../../support/sandbox.ts";
import { treeOf } from "../../../support/tree.ts";
import { copy, receiving } from "./ends.ts";

const folder = (path: string) => ({ type: "folder", path, mode: 0o755, modified: 0 });
const file = (path: string) => ({ type: "file", path, mode: 0o644, modified: 0, size: 0, via: "inline" });
const link = (path: string, target: string) => ({ type: "link", path, target, modified: 0 });
const remove = (path: string) => ({ type: "remove", path });
const deleting = { sync: true, delete: true };

test.each<[string, object[], object?]>([
  ["a name that goes up", [file("../out")]],
  ["an absolute name", [file("/out")]],
  ["a name through a link that is there", [file("link/out")]],
  ["a folder in a link's place", [folder("link"), file("link/out")]],
  ["a name through its own link", [link("new", ".."), file("new/out")]],
  ["a name twice", [link("new", "../out"), file("new")]],
  ["a stage's name", [folder(".koksmat-copy-0123456789abcdef")]],
  ["a name that was not asked for", [file("other")], { names: ["asked"] }],
  ["an excluded name", [folder(".git")], { gitignore: true }],
  ["a removal without --delete", [remove("mine")], { sync: true }],
  ["a removal through a link", [remove("link/beside")], deleting],
  ["a removal of what is excluded", [remove("mine")], { ...deleting, exclude: ["mine"] }],
  ["a protected file", [folder("etc"), file("etc/token")]],
  ["a link on the way to a protected file", [link("etc", ".")]],
  ["data of no file", [{ type: "close", sha256: "" }]],
])("a sender that sends %s changes nothing", async (_, records, fields = {}) => {
  const { root, stateDir } = actionContext({ files: { "target/mine": "1", beside: "2" } });
  fs.symlinkSync("..", join(root, "target/link"));
  const before = treeOf(root);
  const workspace = new Workspace({ root, stateDir, protectedPaths: [join(root, "target/etc/token")] });
  const { line, received } = receiving(workspace, fields);
  const writer = new RecordWriter(line.main, newSha256);
  for (const record of [folder(""), ...records, { type: "walked" }]) await writer.add(record as any);
  await writer.end({ files: 0, bytes: 0 });
  await expect(received).rejects.toThrow(/cannot be trusted|own state|where a folder is needed/);
  expect(treeOf(root)).toEqual(before);
});

test("a glob passes over what leads out of the root, and a source's links are not followed", async () => {
  const { workspace, root, base } = actionContext({ files: { "in/x.log": "" } });
  writeTree(base, { "out/y.log": "" });
  fs.symlinkSync("../out", join(root, "link"));
  const rules = { sync: false, delete: false, exclude: [], gitignore: false, dry_run: false };
  const found = async (path: string) =>
    [...(await Source.open([path], rules, { workspace })).entries()].map((it) => `${it.path} ${it.type}`);
  expect(await found("*/*.log")).toEqual([" folder", "x.log file"]);
  expect(await found("l*")).toEqual([" folder", "link link"]);
  for (const path of ["link", "link/*", "../*", "../out/*.log"]) await expect(found(path)).rejects.toThrow("the root");
  await expect(found("*/../../out/*")).rejects.toThrow("Nothing matches");
});

test("a source's .gitignore still counts after --delete has asked about another source", async () => {
  const base = tempDir();
  writeTree(base, { "x/a/f": "", "y/b/.gitignore": ".env", "y/b/sub/.env": "", "y/b/sub/f": "" });
  const rules = { sync: true, delete: true, exclude: [], gitignore: true, dry_run: false };
  const source = await Source.open([join(base, "x/a"), join(base, "y/b")], rules);
  const sent: string[] = [];
  for (const { path } of source.entries()) {
    sent.push(path);
    source.excludes("a/stale", false);
  }
  expect(sent).toEqual(["", "a", "a/f", "b", "b/.gitignore", "b/sub", "b/sub/f"]);
  expect(source.excludes("b/sub/.env", false)).toBe(true);
});

test.each([10, 1_000_000])("a file of %i bytes that is damaged on the way leaves nothing", async (size) => {
  const { workspace, root } = actionContext();
  const source = tempDir();
  writeTree(source, { f: "x".repeat(size) });
  function tamper({ payload }: any) {
    if (payload.at(-1) === 120) payload[payload.length - 1] = 121;
  }
  await expect(copy(source, workspace, { tamper })).rejects.toThrow("did not arrive as it was sent");
  expect(fs.readdirSync(root)).toEqual([]);
});

test("a large file does not replace another if the disk has failed to take its start", async () => {
  const { workspace, root } = actionContext({ files: { "target/f": "old" } });
  const source = tempDir();
  writeTree(source, { f: Buffer.alloc(17 << 20) });
  const sync = vi.spyOn(disk, "syncFile").mockRejectedValueOnce(new Error("input/output error"));
  await expect(copy(source, workspace)).rejects.toThrow("input/output error");
  expect(treeOf(root)).toEqual({ target: "/", "target/f": "old" });
  await copy(source, workspace);
  // Once while it arrives, and once at its end.
  expect([sync.mock.calls.length, fs.statSync(join(root, "target/f")).size]).toEqual([3, 17 << 20]);
  sync.mockRestore();
});

test("a log that grows arrives as it was when its copy began, but a file that is rewritten fails the copy", async () => {
  const { workspace, root } = actionContext();
  const source = tempDir();
  const bytes = randomBytes(4_000_000);
  writeTree(source, { a: "", log: bytes, small: "one\n" });
  function append() {
    for (const name of ["log", "small"]) fs.appendFileSync(join(source, name), "more\n");
  }
  await copy(source, workspace, { observe: ({ type }: any) => type === "data" && append() });
  expect(fs.readFileSync(join(root, "target/log")).equals(bytes)).toBe(true);
  expect(fs.readFileSync(join(root, "target/small"), "utf8")).toMatch(/^one\n(more\n)+$/);

  const rewrite = ({ type }: any) => type === "data" && fs.writeFileSync(join(source, "log"), "new", { flag: "r+" });
  await expect(copy(source, workspace, { to: "other", observe: rewrite })).rejects.toThrow("changed while");
  expect(fs.readdirSync(root)).toEqual(["target"]);
});

test("a copy that is cut off twice leaves the target alone, and goes on from where it was", async () => {
  const { workspace, root, stateDir } = actionContext({ files: { "target/a": "old" } });
  const source = tempDir();
  const files = { a: "new", "b/1": randomBytes(2e6), "b/2": randomBytes(50_000), c: randomBytes(12e6) };
  writeTree(source, files);
  for (let cuts = 0; cuts < 2; cuts++) {
    let arrived = 0;
    let far: any;
    const observe = (_record: any, _bytes: number, line: any) => (far = line);
    function tamper({ payload }: any) {
      arrived += payload.length;
      if (arrived > 5e6) far.close();
    }
    await expect(copy(source, workspace, { observe, tamper })).rejects.toMatchObject({ code: "interrupted" });
    expect(treeOf(root)).toEqual({ target: "/", "target/a": "old" });
  }
  fs.writeFileSync(join(source, "a"), "NEW");
  expect((await copy(source, workspace)).bytes_sent).toBeLessThan(11e6);
  for (const name of Object.keys(files))
    expect(fs.readFileSync(join(root, "target", name)).equals(fs.readFileSync(join(source, name)))).toBe(true);
  expect(fs.readdirSync(join(stateDir, "copies"))).toEqual([]);
});

test("no link appears on a path that another action has confined, or under a source that waits", async () => {
  const { workspace, root, base } = actionContext({ files: { "target/old/f": "inside" } });
  const source = tempDir();
  writeTree(base, { "out/f": "outside" });
  for (const name of ["new", "old"]) fs.symlinkSync(join(base, "out"), join(source, name));
  const rules = { sync: false, delete: false, exclude: [], gitignore: false, dry_run: false };
  const waiting = await Source.open(["target/old/f"], rules, { workspace });
  const copied = copy(source, workspace, deleting);
  await withSteadyLinks(async () => {
    await Promise.race([copied, sleep(300)]);
    expect(fs.existsSync(join(root, "target/new"))).toBe(false);
  });
  await copied;
  expect(() => [...waiting.entries()]).toThrow("has become a symbolic link");
});

test("a link is seen as one although its target differs from it only in letter case", async () => {
  const { workspace, root } = actionContext({ files: { "in/f": "" } });
  const rules = { sync: false, delete: false, exclude: [], gitignore: false, dry_run: false };
  const waiting = await Source.open(["in/f"], rules, { workspace });
  fs.renameSync(join(root, "in"), join(root, "IN"));
  fs.symlinkSync("IN", join(root, "in"));
  expect(() => [...waiting.entries()]).toThrow("has become a symbolic link");
});
