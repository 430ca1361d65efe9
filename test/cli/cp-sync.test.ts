import { chmodSync, chownSync, existsSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { writeTree } from "../support/action-context.ts";
import { missing, newUser } from "../support/sandbox.ts";
import { treeOf } from "../support/tree.ts";
import { filesIn, rig } from "./sync-rig.ts";

test.each([
  ["./app a:app", "app"],
  ["app/ a:app/", "app"],
  ["app a:app/", "app"],
  ["app a:", "app"],
  ["app a:www", "www"],
  ["app/ a:www/", "www"],
  ["app a:www/", "www/app"],
])("a sync of %s goes to %s, whether or not that exists", async (words, folder) => {
  const { synced, here, there } = await rig();
  writeTree(here, { "app/main.js": "new" });
  writeTree(there, { [`${folder}/main.js`]: "old" });
  for (const flag of ["", "--delete "]) {
    await synced(flag + words);
    expect([filesIn(there), treeOf(there)[`${folder}/main.js`]]).toEqual([[`${folder}/main.js`], "new"]);
    rmSync(join(there, folder), { recursive: true });
  }
});

test("a sync updates what a plain copy made, in every direction, and puts a file inside a folder", async () => {
  const { studio, synced, here, there } = await rig();
  const other = (await studio.startAgent("b")).root;
  writeTree(here, { "s/f": "old", "s/s/inner": "", "back/f": "old", "box/mine": "" });
  writeTree(other, { "far/f": "old" });
  await studio.user.koksmat(["cp", "s", "a:app"]);
  writeTree(here, { "s/f": "new" });
  for (const words of ["s a:app", "a:app back", "a:app b:far", "a:app/f box"]) await synced(`--delete ${words}`);
  for (const copy of [join(there, "app"), join(here, "back"), join(other, "far")])
    expect(treeOf(copy)).toEqual({ f: "new", s: "/", "s/inner": "" });
  expect(treeOf(join(here, "box"))).toEqual({ f: "new", mine: "" });
});

test("a sync that could mean two things changes nothing", async () => {
  const { studio, sync, here, there } = await rig();
  writeTree(here, { "app/f": "new" });
  writeTree(there, { "nest/app/f": "", "nest/f": "", "other/x": "", "some/f": "", "some/x": "", "some/y": "" });
  const before = treeOf(there);
  for (const [words, exitCode, reason] of [
    ["app a:nest", 1, "has a folder app"],
    ["app a:other", 1, "holds other things"],
    ["--delete app a:some", 1, "holds other things"],
    ["--delete app/ a:", 2, "could mean the folder or what it holds"],
    [`--delete a:other ${studio.user.home}`, 1, "is the home folder"],
  ] as const)
    expect(await sync(words), words).toMatchObject({ exitCode, stderr: expect.stringContaining(reason) });
  expect(treeOf(there)).toEqual(before);
});

test("a sync sets and clears a folder's sticky bit", async () => {
  const { synced, here, there } = await rig();
  mkdirSync(join(here, "s/tmp"), { recursive: true });
  for (const mode of [0o1777, 0o777, 0o1777]) {
    chmodSync(join(here, "s/tmp"), mode);
    await synced("s a:s");
    expect(statSync(join(there, "s/tmp")).mode & 0o7777).toBe(mode);
  }
  expect((await synced("--dry-run s a:s")).changes).toEqual([]);
});

test.skipIf(process.platform !== "linux")(
  "--delete names a file whose name is not UTF-8, unless it is excluded",
  async () => {
    const { sync, synced, here, there } = await rig();
    for (const [side, words] of [
      [there, "s a:t"],
      [here, "a:s t"],
    ] as const) {
      for (const it of [here, there]) writeTree(it, { "s/f": "", "t/f": "" });
      writeFileSync(Buffer.from(join(side, "t/bad\xe9"), "latin1"), "");
      const { exitCode, stdout } = await sync(`--delete --json ${words}`);
      const skipped = [{ path: join(side, "t/bad\uFFFD"), reason: "It cannot be deleted. Its name is not UTF-8." }];
      expect([exitCode, JSON.parse(stdout)[0].skipped]).toEqual([1, skipped]);
      await synced(`--delete --exclude bad* ${words}`);
    }
  },
);

describe.skipIf(process.getuid?.() !== 0 || missing("setpriv"))("an agent for which modes hold", () => {
  /** Root without its rights over files: it still owns the test's folders, and a mode holds for it as for anyone. */
  function plainRig() {
    const user = newUser();
    const drop = ["--bounding-set", "-dac_override,-dac_read_search"];
    const run = (program: string, args: string[], options: any) =>
      user.run("setpriv", [...drop, program, ...args], options);
    return rig({ user: { ...user, run } });
  }

  test("is sent a file of mode 000 again", async () => {
    const { synced, here, there } = await plainRig();
    writeTree(here, { "g/z": "z" });
    chmodSync(join(here, "g/z"), 0);
    for (const a of ["old", "new"]) {
      writeTree(here, { "g/a": a });
      expect([(await synced("g/. a:g")).bytes_sent, treeOf(join(there, "g"))]).toEqual([4, { a, z: "z" }]);
    }
    expect(statSync(join(there, "g/z")).mode & 0o777).toBe(0);
  });

  test("puts a file in the place of a read-only folder", async () => {
    const { synced, here, there } = await plainRig();
    writeTree(there, { "r/d/x": "" });
    chmodSync(join(there, "r/d"), 0o555);
    writeTree(here, { "r/d": "file" });
    chmodSync(join(here, "r/d"), 0o640);
    await synced("--delete r a:r");
    expect([treeOf(join(there, "r")), statSync(join(there, "r/d")).mode & 0o777]).toEqual([{ d: "file" }, 0o640]);
  });

  test("names a stale file in another user's folder, and does the rest", async () => {
    const { sync, here, there } = await plainRig();
    writeTree(here, { "s/new": "" });
    writeTree(there, { "s/old": "", "s/theirs/x": "" });
    chownSync(join(there, "s/theirs"), 65534, 65534);
    const skipped = [{ path: join(there, "s/theirs/x"), reason: expect.stringContaining("cannot be deleted") }];
    for (const flag of ["--dry-run ", ""]) {
      const { exitCode, stdout } = await sync(`${flag}--delete --json s a:s`);
      expect([exitCode, JSON.parse(stdout)[0]]).toMatchObject([1, { skipped, deleted: 1 }]);
    }
    writeTree(here, { "s/theirs": "a file" });
    expect(await sync("--delete s a:s")).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("must stay") });
    expect(filesIn(join(there, "s")).sort()).toEqual(["new", "theirs/x"]);
  });
});

test("--delete clears a root or a home folder only by its full path", async () => {
  const { studio, sync, synced, here, there } = await rig();
  const { home } = studio.user;
  writeTree(here, { "app/f": "" });
  writeTree(there, { "other/x": "" });
  writeTree(home, { mine: "" });
  await synced("app/. a:");
  for (const [words, path] of [
    ...["./ a:", ". a:", ". a:.", "app/. a:", "app/. a:other/.."].map((it) => [it, there]),
    [`a:other/. ${home}`, home],
  ])
    expect(await sync(`--delete ${words}`), words).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining(`write its path as ${path}/. if`),
    });
  expect([filesIn(there).sort(), existsSync(join(home, "mine"))]).toEqual([["f", "other/x"], true]);
  await synced(`--delete app/. a:${there}`);
  expect(filesIn(there)).toEqual(["f"]);
});

test.each([
  "./data",
  "x/data",
  "./x/data/",
  "/x/data",
  "$PWD/x/data",
  "./d* --exclude !./doc",
  "x/d* --exclude !x/doc",
])("--exclude %s spares data", async (pattern) => {
  const { synced, here, there } = await rig();
  writeTree(here, { "x/doc": "", "x/sub/data": "" });
  writeTree(there, { "x/data/db": "rows" });
  await synced(`--delete --exclude ${pattern.replace("$PWD", here)} x a:x`);
  expect(filesIn(join(there, "x")).sort()).toEqual(["data/db", "doc", "sub/data"]);
});

test.each([
  ["www/data", "x a:www", "/data"],
  ["./www/data/", "x a:www", "/data/"],
  ["$ROOT/www/data", "x a:www", "/data"],
  ["$ROOT/www/data", "x a:$ROOT/www", "/data"],
  ["www/data", "x a:$ROOT/www", "/data"],
  ["$ROOT/www/data", "www a:", "/www/data"],
  ["www/data", "a:x www", "/data"],
  ["$PWD/www/data", "a:x www", "/data"],
  ["all/*/data", "a*:x/. all", "/data"],
])("--exclude %s in a sync of %s is refused, with a spelling that spares it", async (pattern, places, spelling) => {
  const { sync, synced, here, there } = await rig();
  const files = { "x/doc": "", "www/doc": "", "all/a/doc": "" };
  const target = places.startsWith("a*") ? join(here, "all/a") : join(places.startsWith("a:") ? here : there, "www");
  for (const folder of [here, there]) writeTree(folder, files);
  writeTree(target, { "data/db": "rows", stale: "" });
  const words = (it: string) =>
    `--delete --exclude ${it} ${places}`.replaceAll("$PWD", here).replaceAll("$ROOT", there);
  const { exitCode, stderr } = await sync(words(pattern));
  expect([exitCode, stderr, filesIn(target).sort()]).toEqual([
    2,
    expect.stringContaining(`--exclude ${spelling} `),
    ["data/db", "doc", "stale"],
  ]);
  await synced(words(spelling));
  expect(filesIn(target).sort()).toEqual(["data/db", "doc"]);
});

test("an --exclude of the target's path is refused although the source has its first name", async () => {
  const { sync, here, there } = await rig();
  writeTree(here, { "x/doc": "", "x/var/cache": "" });
  writeTree(there, { "var/www/doc": "", "var/www/data/db": "rows" });
  const { exitCode, stderr } = await sync("--delete --exclude var/www/data x a:var/www");
  expect([exitCode, stderr]).toEqual([2, expect.stringContaining("--exclude /data ")]);
  expect(filesIn(join(there, "var/www")).sort()).toEqual(["data/db", "doc"]);
});

test("an --exclude of a machine's folder is refused where that is not spelt as the machine is", async () => {
  const { studio, sync, here } = await rig();
  writeTree((await studio.startAgent("b@c")).root, { "x/doc": "" });
  writeTree(here, { "all/b%40c/doc": "", "all/b%40c/data/db": "rows" });
  const { exitCode, stderr } = await sync("--delete --exclude all/b%40c/data b*:x/. all");
  expect([exitCode, stderr]).toEqual([2, expect.stringContaining("--exclude /data ")]);
  expect(filesIn(join(here, "all/b%40c")).sort()).toEqual(["data/db", "doc"]);
});

test.each([
  ["app/build", "x a:app"],
  ["**/app/build", "a:x app"],
])("--exclude %s in a sync of %s means the source's folder of the target's name", async (pattern, places) => {
  const { synced, here, there } = await rig();
  const [from, to] = places.startsWith("a:") ? [there, here] : [here, there];
  writeTree(from, { "x/app/build/a": "", "x/app/b": "", "x/build/c": "" });
  await synced(`--exclude ${pattern} ${places}`);
  expect(filesIn(join(to, "app")).sort()).toEqual(["app/b", "build/c"]);
});

test.each(["a:x x", "a:x* .", "a:x a:y ."])("an absolute --exclude spares data in a sync of %s", async (places) => {
  const { synced, here, there } = await rig();
  writeTree(there, { "x/doc": "", y: "" });
  writeTree(here, { "x/data/db": "rows", "x/stale": "" });
  await synced(`--delete --exclude ${there}/x/data ${places}`);
  expect(filesIn(join(here, "x")).sort()).toEqual(["data/db", "doc"]);
});

test("a relative --exclude is not read as an absolute one", async () => {
  const { synced, here, there } = await rig();
  writeTree(here, { "x/data": "" });
  await synced(`--exclude ${here.slice(1)}/x/data x a:x`);
  expect(filesIn(there)).toEqual(["x/data"]);
});

test("what only the target ignores is compared, and is not deleted", async () => {
  const { synced, here, there } = await rig();
  writeTree(here, { "d/a.js": "1", "d/out/deep/b": "2" });
  writeTree(there, { ".git/HEAD": "", ".gitignore": "*.js\nout\n", "site/old.js": "", "site/out/deep/own": "" });
  const words = "--delete --gitignore d/. a:site";
  expect([(await synced(words)).bytes_sent, (await synced(words)).bytes_sent]).toEqual([2, 0]);
  expect((await synced(`--dry-run ${words}`)).changes).toEqual([]);
  expect(filesIn(join(there, "site")).sort()).toEqual(["a.js", "old.js", "out/deep/b", "out/deep/own"]);
});

test.each(["--gitignore", "--exclude *.log"])("with %s, a dry run deletes no folder that stays", async (flag) => {
  const { synced, here, there } = await rig();
  writeTree(here, { "s/.gitignore": "*.log" });
  await synced("s a:s");
  writeTree(there, { "s/var/gone/x": "", "s/var/run/a": "", "s/var/run/z.log": "" });
  const dry = await synced(`--dry-run --delete ${flag} s a:s`);
  const paths = dry.changes.filter((it: any) => it.change === "delete").map((it: any) => it.path);
  expect([paths, dry.deleted]).toEqual([["var/gone", "var/gone/x", "var/run/a"], 3]);
  expect((await synced(`--delete ${flag} s a:s`)).deleted).toBe(3);
  const clean = await synced(`--dry-run --delete ${flag} s a:s`);
  expect([clean.changes, clean.deleted]).toEqual([[], undefined]);
});

test.each([
  ["dist a:www", "www"],
  ["dist/. a:", ""],
])("a sync of %s that has worked goes on working, and vouches for no other", async (words, folder) => {
  const { sync, synced, here, there } = await rig();
  for (const hash of ["a1", "b2"]) {
    rmSync(join(here, "dist"), { recursive: true, force: true });
    writeTree(join(here, "dist"), { "index.html": "", [`main.${hash}.css`]: "", [`main.${hash}.js`]: "" });
    await synced(`--delete ${words}`);
  }
  writeTree(here, { "docs/index.html": "" });
  expect((await sync(`--delete ${words.replace("dist", "docs")}`)).exitCode).toBe(1);
  expect(filesIn(join(there, folder)).sort()).toEqual(["index.html", "main.b2.css", "main.b2.js"]);
});
