import { randomBytes } from "node:crypto";
import {
  chmodSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { execaSync } from "execa";
import { expect, test } from "vitest";
import { nameOf, parsePlace } from "../../src/cli/copy/places.ts";
import { apiRoutes } from "../../src/protocol/routes.ts";
import { writeTree } from "../support/action-context.ts";
import { KOKSMAT, newUser } from "../support/sandbox.ts";
import { startStudio } from "../support/studio.ts";
import { treeOf } from "../support/tree.ts";

async function rig(agentOptions = {}) {
  const studio = await startStudio();
  const agent = await studio.startAgent("a", agentOptions);
  const cp = (...words: string[]) => studio.user.koksmat(["cp", ...words]);
  return { studio, cp, here: studio.user.cwd, there: agent.root };
}

test("a folder goes there and back with its bytes, modes and empty folders, unmasked", async () => {
  const { cp, here, there } = await rig({ env: { DEPLOY_TOKEN: "hunter2-hunter2" } });
  const large = randomBytes(5_000_001);
  const many = Object.fromEntries(Array.from({ length: 40 }, (_, n) => [`many/${n}`, `${n}`]));
  writeTree(join(here, "src"), { large, empty: "", "private/hunter2-hunter2 é\n": "hunter2-hunter2", ...many });
  mkdirSync(join(here, "src/none"));
  chmodSync(join(here, "src/large"), 0o751);
  chmodSync(join(here, "src/private"), 0o700);

  expect(await cp("-r", "src", "a:")).toMatchObject({ exitCode: 0, stdout: "", stderr: "" });
  const back = await cp("a:src", "back", "--json");
  expect(JSON.parse(back.stdout)).toMatchObject([{ session: "a", type: "done", files: 43, skipped: [] }]);
  for (const copy of [join(there, "src"), join(here, "back")]) {
    expect(readFileSync(join(copy, "large")).equals(large)).toBe(true);
    expect({ ...treeOf(copy), large: "" }).toEqual({ ...treeOf(join(here, "src")), large: "" });
    expect(["large", "private"].map((name) => statSync(join(copy, name)).mode & 0o777)).toEqual([0o751, 0o700]);
  }
});

test("targets mean what they mean to cp", async () => {
  const { cp, here, there } = await rig();
  writeTree(here, { one: "1", two: "2", "d/three": "3" });
  for (const words of [
    "one a:renamed",
    "one a:new/",
    "two d a:new",
    "d/. a:flat",
    "two a:renamed",
    "a:renamed a:flat got",
  ]) {
    expect(await cp(...words.split(" "))).toMatchObject({ exitCode: 0, stderr: "" });
  }
  const flat = { flat: "/", "flat/three": "3" };
  const inNew = { new: "/", "new/one": "1", "new/two": "2", "new/d": "/", "new/d/three": "3" };
  expect(treeOf(there)).toEqual({ renamed: "2", ...flat, ...inNew });
  expect(treeOf(join(here, "got"))).toEqual({ renamed: "2", ...flat });
});

test("~ is the home folder on either side, and is refused outside the root", async () => {
  const user = newUser();
  const { studio, cp, here } = await rig({ user, args: ["--root", user.base] });
  const confined = await studio.startAgent("b");
  writeTree(here, { f: "1" });
  expect(await cp("f", "a:~/inbox/")).toMatchObject({ exitCode: 0 });
  expect(await cp("a:~/inbox", "~/back")).toMatchObject({ exitCode: 0 });
  expect([join(user.home, "inbox"), join(studio.user.home, "back")].map((it) => treeOf(it))).toEqual([
    { f: "1" },
    { f: "1" },
  ]);
  expect(await cp("f", "b:~/inbox/")).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("outside the root"),
  });
  expect([readdirSync(confined.root), readdirSync(here)]).toEqual([[], ["f"]]);
});

test("a replaced file keeps its mode, both ways", async () => {
  const { cp, here, there } = await rig();
  const modes = (folder: string) => ["key", "run", "new"].map((name) => statSync(join(folder, name)).mode & 0o777);
  writeTree(here, { "d/key": "k", "d/run": "r", "d/new": "n", "back/key": "", "back/run": "" });
  writeTree(there, { "d/key": "", "d/run": "" });
  for (const name of ["key", "run", "new"]) chmodSync(join(here, "d", name), 0o644);
  chmodSync(join(there, "d/key"), 0o600);
  chmodSync(join(there, "d/run"), 0o755);
  chmodSync(join(here, "back/key"), 0o640);
  chmodSync(join(here, "back/run"), 0o700);
  await cp("d", "a:");
  await cp("a:d/.", "back");
  expect([modes(join(there, "d")), modes(join(here, "back"))]).toEqual([
    [0o600, 0o755, 0o644],
    [0o640, 0o700, 0o644],
  ]);
  expect(treeOf(join(here, "back"))).toEqual({ key: "k", run: "r", new: "n" });
});

test("outside Windows, a backslash or a colon is part of a name", async () => {
  const { cp, here, there } = await rig();
  writeTree(there, { "a\\b.txt": "1", "c\\b.txt": "2", "c:": "3" });
  writeTree(here, { "d/b.txt": "mine" });
  expect(await cp("a:a\\b.txt", "a:c\\b.txt", "a:c:", "d/")).toMatchObject({ exitCode: 0 });
  expect(treeOf(join(here, "d"))).toEqual({ "b.txt": "mine", "a\\b.txt": "1", "c\\b.txt": "2", "c:": "3" });
  await cp("d/b.txt", "a:end\\");
  expect(treeOf(there)["end\\"]).toBe("mine");
});

test("what cannot be copied is named, and nothing is half done", async () => {
  const { cp, here, there } = await rig();
  writeTree(here, { "d/new": "new", "d/old": "mine", "e/old": "" });
  writeTree(there, { "d/old": "theirs" });
  execaSync("mkfifo", [join(here, "e/pipe")]);
  mkdirSync(join(here, "none"));
  const failures: [string, number, string][] = [
    ["--no-clobber d a:", 1, "leave out --no-clobber"],
    ["d a:../out", 1, "outside the root"],
    ["a:gone .", 1, "does not exist"],
    ["gone a:", 2, "does not exist"],
    ["d a", 2, "No path names a machine"],
    ["d a:d e", 2, "all be in one place"],
    ["d/old e/old a:", 2, "both become"],
    ["e a:", 1, "Skipped e/pipe"],
    ["--delete d a:", 2, "only with --sync"],
    ["--sync --delete none/. a:d", 2, "is empty"],
    ["a:*.txt .", 1, "Nothing matches"],
    ["e/pipe a:", 2, "is a socket, pipe or device"],
    ["--sync a:d/old e/pipe", 1, "is a socket, pipe or device"],
  ];
  for (const [words, exitCode, text] of failures) {
    expect(await cp(...words.split(" "))).toMatchObject({ exitCode, stderr: expect.stringContaining(text) });
  }
  expect(treeOf(there)).toEqual({ d: "/", "d/old": "theirs", e: "/", "e/old": "" });
});

test("a colon names a machine, except in a path or after a Windows drive", () => {
  expect(parsePlace("c:\\x", "win32")).toEqual({ path: "c:\\x" });
  expect(parsePlace("c:x", "linux")).toEqual({ sessions: "c", path: "x" });
  expect(parsePlace("./a:b")).toEqual({ path: "./a:b" });
  expect(nameOf({ ...parsePlace("win:C:\\logs\\a.txt"), windows: true })).toBe("a.txt");
});

test("an agent that only takes files gets them in a folder, and gives none away", async () => {
  const { cp, here, there } = await rig({ args: ["--allow-action", "write"] });
  writeTree(here, { note: "hello" });
  expect(await cp("note", "a:inbox/")).toMatchObject({ exitCode: 0, stderr: "" });
  expect(readFileSync(join(there, "inbox/note"), "utf8")).toBe("hello");
  for (const words of ["a:inbox/note back", "--sync note a:inbox", "--dry-run note a:inbox"]) {
    expect(await cp(...words.split(" "))).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining("--allow-action read"),
    });
  }
});

test("a sync sends what differs, lists it in a dry run, and is one row of the history", async () => {
  const { studio, cp, here, there } = await rig();
  const large = randomBytes(2_000_000);
  writeTree(here, { "src/.gitignore": "out\n", "src/.git/HEAD": "", "src/.env": "", "src/a": "1", "src/b": "2" });
  writeTree(here, { "src/large": large });
  symlinkSync("/etc/hosts", join(here, "src/link"));
  const words = ["--sync", "--delete", "--gitignore", "--exclude", ".env", "src", "a:app"];
  const sync = async () => JSON.parse((await cp(...words, "--json")).stdout)[0];
  expect(await sync()).toMatchObject({ type: "done", files: 4, bytes_sent: 2_000_006 });
  expect(readlinkSync(join(there, "app/link"))).toBe("/etc/hosts");
  expect(await sync()).toMatchObject({ files: 4, bytes: 2_000_006, bytes_sent: 0 });

  writeTree(there, { "app/out/built": "", "app/.env": "theirs", "app/stale": "" });
  writeFileSync(join(here, "src/large"), Buffer.concat([Buffer.from("in front"), large]));
  expect((await cp(...words, "--dry-run")).stdout).toBe("update ./\ncopy   large\ndelete stale\n");
  const { bytes_sent, deleted } = await sync();
  expect([bytes_sent < 10_000, deleted]).toEqual([true, 1]);
  expect(readdirSync(join(there, "app"))).toEqual([".env", ".gitignore", "a", "b", "large", "link", "out"]);
  expect(readFileSync(join(there, "app/large")).equals(readFileSync(join(here, "src/large")))).toBe(true);

  expect(await cp("--sync", "a:app/.", "back")).toMatchObject({ exitCode: 0, stderr: "" });
  expect(JSON.parse((await cp("--sync", "a:app/.", "back", "--json")).stdout)[0].bytes_sent).toBe(0);
  const { actions } = (await studio.api("GET", apiRoutes.history)).json;
  expect(actions.map((it: any) => `${it.action} ${it.final.type}`)).toEqual([
    ...Array(2).fill("pull done"),
    ...Array(4).fill("push done"),
  ]);
});

test("a source that is written out is copied although .gitignore names it", async () => {
  const { cp, here, there } = await rig();
  writeTree(here, { ".git/HEAD": "", ".gitignore": "dist\n*.log\n", "dist/a": "1", "src/b": "2", "src/c.log": "" });
  for (const flags of [[], ["--sync", "--delete"]]) {
    expect(await cp("--gitignore", ...flags, "dist", "src", "a:app")).toMatchObject({ exitCode: 0 });
    expect(treeOf(join(there, "app"))).toEqual({ dist: "/", "dist/a": "1", src: "/", "src/b": "2" });
  }
});

test("a dry run lists what goes with a folder whose place a file takes", async () => {
  const { cp, here, there } = await rig();
  writeTree(here, { "d/data": "" });
  writeTree(there, { "d/data/db": "rows" });
  expect((await cp("--sync", "--delete", "--dry-run", "d", "a:")).stdout).toContain("copy   data\ndelete data/db\n");
  expect((await cp("--sync", "--delete", "--no-clobber", "d", "a:")).stderr).toContain("contradict");
  expect(treeOf(join(there, "d"))).toEqual({ data: "/", "data/db": "rows" });
});

test("globs, several machines, and one machine to another", async () => {
  const { studio, cp, here, there } = await rig();
  const other = (await studio.startAgent("b")).root;
  writeTree(here, { "logs/1.log": "1", "logs/2.log": "2", "logs/.3.log": "3", "logs/4.txt": "4" });
  for (const words of ["logs *:", "*:l*/*.log got", "a:logs/4.txt b:moved/", "--sync --delete b:moved/. a:logs"])
    expect(await cp(...words.split(" "))).toMatchObject({ exitCode: 0, stderr: "" });
  const fetched = { a: "/", "a/1.log": "1", "a/2.log": "2", b: "/", "b/1.log": "1", "b/2.log": "2" };
  expect(treeOf(join(here, "got"))).toEqual(fetched);
  expect(await cp("--sync", "--delete", "b*:moved/.", "got")).toMatchObject({ exitCode: 0 });
  expect(treeOf(join(here, "got"))).toEqual({ a: "/", "a/1.log": "1", "a/2.log": "2", b: "/", "b/4.txt": "4" });
  expect([treeOf(join(other, "moved")), treeOf(join(there, "logs"))]).toEqual([{ "4.txt": "4" }, { "4.txt": "4" }]);
  expect(await cp("a:logs", "b:../out")).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("outside") });
});

test("a copy that is run again goes inside the folder that it made only if it had succeeded", async () => {
  const { studio, cp, here, there } = await rig();
  const other = await studio.startAgent("b");
  writeTree(here, { "src/f": "1" });
  writeTree(other.root, { dst: "in the way" });
  expect((await cp("src", "a,b:dst")).exitCode).toBe(1);
  expect(treeOf(join(there, "dst"))).toEqual({ f: "1" });
  rmSync(join(other.root, "dst"));
  for (const tree of [{ f: "1" }, { f: "1", src: "/", "src/f": "1" }]) {
    expect((await cp("src", "a,b:dst")).exitCode).toBe(0);
    expect([there, other.root].map((root) => treeOf(join(root, "dst")))).toEqual([tree, tree]);
  }
});

test("a glob or a label makes a folder for its machine although only one matches", async () => {
  const { cp, here, there } = await rig({ args: ["--label", "role=web"] });
  writeTree(there, { "app.log": "1", "a/f": "2" });
  for (const words of ["a*:app.log glob", "role=web:app.log label", "a:app.log named", "--sync a*:a same"])
    expect(await cp(...words.split(" "))).toMatchObject({ exitCode: 0, stderr: "" });
  for (const name of ["glob", "label"]) expect(treeOf(join(here, name))).toEqual({ a: "/", "a/app.log": "1" });
  expect(readFileSync(join(here, "named"), "utf8")).toBe("1");
  expect(treeOf(join(here, "same/a"))).toEqual({ a: "/", "a/f": "2" });
});

test.skipIf(process.platform !== "linux")("a pipe or a file of /proc gets a true reason", async () => {
  const { studio, here, there } = await rig();
  writeTree(there, { m: "1" });
  for (const [line, reason] of [
    ["cp /proc/version a:x", "does not have the size that it states"],
    ["cp /sys/devices/system/cpu/online a:x", "does not have the size that it states"],
    ["cp /dev/stdin a:x", "/dev/stdin is a socket, pipe or device"],
    ["cp a:m /dev/stdout", "/dev/stdout is a socket, pipe or device"],
  ]) {
    const { stderr } = await studio.user.run("sh", [
      "-c",
      `echo hi | "$0" "$1" ${line} | cat`,
      process.execPath,
      KOKSMAT,
    ]);
    expect(stderr).toMatch(new RegExp(`${reason}.*exec --raw`));
  }
  expect([treeOf(there), treeOf(here)]).toEqual([{ m: "1" }, {}]);
});

test("a copy that fails on this side is recorded with its reason", async () => {
  const { studio, cp, here, there } = await rig();
  writeTree((await studio.startAgent("b")).root, { f: "" });
  writeTree(here, { f: "mine", "s/.gitignore": "*.log", "s/var": "" });
  writeTree(there, { f: randomBytes(3_000_000), "s/var/a.log": "" });
  for (const [words, runs, code, reason] of [
    ["--no-clobber a:f f", 1, "exists", "may not be replaced"],
    ["--no-clobber a:f b:f", 2, "exists", "may not be replaced"],
    ["--sync --delete --gitignore s a:s", 1, "io_error", "what it holds must stay"],
  ] as const) {
    expect(await cp(...words.split(" "))).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(reason) });
    const { actions } = (await studio.api("GET", apiRoutes.history)).json;
    for (const { final } of actions.slice(0, runs))
      expect(final).toMatchObject({ type: "error", code, error_message: expect.stringContaining(reason) });
  }
});
