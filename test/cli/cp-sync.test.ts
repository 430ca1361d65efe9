import { chmodSync, existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { writeTree } from "../support/action-context.ts";
import { missing, newUser } from "../support/sandbox.ts";
import { startStudio } from "../support/studio.ts";
import { treeOf } from "../support/tree.ts";

async function rig(agentOptions = {}) {
  const studio = await startStudio();
  const agent = await studio.startAgent("a", agentOptions);
  const sync = (words: string) => studio.user.koksmat(["cp", "--sync", ...words.split(" ")]);
  const synced = async (words: string) => {
    const result = await sync(`${words} --json`);
    expect(result, words).toMatchObject({ exitCode: 0, stderr: "" });
    return JSON.parse(result.stdout)[0];
  };
  return { studio, sync, synced, here: studio.user.cwd, there: agent.root };
}

const filesIn = (folder: string) => Object.entries(treeOf(folder)).flatMap(([path, it]) => (it === "/" ? [] : path));

async function git(user: ReturnType<typeof newUser>, cwd: string, ...lines: string[]) {
  for (const line of lines) {
    const args = ["-c", "user.name=a", "-c", "user.email=a@b", ...line.split(" ")];
    expect(await user.run("git", args, { cwd }), line).toMatchObject({ exitCode: 0 });
  }
}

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

test.skipIf(process.getuid?.() !== 0 || missing("setpriv"))(
  "an agent that cannot read a file of mode 000 is sent it again",
  async () => {
    const studio = await startStudio();
    const user = newUser();
    // Root without its rights over files: it still owns the test's folders, and a mode holds for it as for anyone.
    const drop = ["--bounding-set", "-dac_override,-dac_read_search"];
    const run = (program: string, args: string[], options: any) =>
      user.run("setpriv", [...drop, program, ...args], options);
    const { root } = await studio.startAgent("a", { user: { ...user, run } });
    writeTree(studio.user.cwd, { "g/z": "z" });
    chmodSync(join(studio.user.cwd, "g/z"), 0);
    for (const a of ["old", "new"]) {
      writeTree(studio.user.cwd, { "g/a": a });
      const { exitCode, stdout } = await studio.user.koksmat(["cp", "--sync", "--json", "g/.", "a:g"]);
      expect([exitCode, JSON.parse(stdout)[0].bytes_sent, treeOf(join(root, "g"))]).toEqual([0, 4, { a, z: "z" }]);
    }
    expect(statSync(join(root, "g/z")).mode & 0o777).toBe(0);
  },
);

test.skipIf(missing("git")).each(["to", "from"])("--gitignore copies what git has, %s a machine", async (way) => {
  const agentUser = newUser();
  const { studio, synced, here, there } = await rig({
    user: agentUser,
    args: ["--allow-command", "true", "--allow-action", "read", "--allow-action", "write"],
  });
  const [user, from, to] = way === "to" ? [studio.user, here, there] : [agentUser, there, here];
  const words = (source: string) => `--delete --gitignore ${way === "to" ? `${source} a:copy` : `a:${source} copy`}`;
  const [main, tree, copy] = [join(from, "main"), join(from, "tree"), join(to, "copy")];
  writeTree(user.home, { ".config/git/ignore": ".env\n" });
  writeTree(main, { ".gitignore": "lib/\n*.log\n", "lib/deep/tracked.js": "1", "kept.log": "2" });
  await git(user, main, "init -q", "add -f .", "commit -qm first", `worktree add -q ${tree}`);
  writeTree(main, { ".git/info/exclude": "private\n" });
  writeTree(tree, { ".env": "", private: "", "new.js": "", "x.log": "", "lib/built.js": "", "lib/deep/built.js": "" });
  writeTree(tree, { "lib/.gitignore": "!built.js", "inner/rules": "*.o", "inner/a.o": "3", "inner/b.o": "" });
  await git(user, join(tree, "inner"), "init -q", "config core.excludesFile rules", "add -f a.o");
  const monitor = join(user.base, "monitor");
  writeFileSync(monitor, `#!/bin/sh\ntouch ${monitor}.ran\n`, { mode: 0o755 });
  await git(user, main, `config core.fsmonitor ${monitor}`);

  await synced(words("tree"));
  const sent = [".gitignore", "inner/a.o", "inner/rules", "kept.log", "lib/deep/tracked.js", "new.js"];
  expect(filesIn(copy).sort()).toEqual(sent);
  const spared = { ".env": "theirs", private: "theirs", "lib/own.js": "theirs", "lib/deep/own.js": "theirs" };
  writeTree(copy, { ...spared, stale: "" });
  expect(await synced(words("tree"))).toMatchObject({ bytes_sent: 0, deleted: 1 });
  expect(filesIn(copy).sort()).toEqual([...sent, ...Object.keys(spared)].sort());
  expect([readFileSync(join(copy, ".env"), "utf8"), existsSync(`${monitor}.ran`)]).toEqual(["theirs", false]);

  rmSync(copy, { recursive: true });
  await synced(words("tree/lib"));
  expect(filesIn(copy).sort()).toEqual([".gitignore", "built.js", "deep/built.js", "deep/tracked.js"]);
  if (way === "to") return;
  rmSync(copy, { recursive: true });
  await synced(words("tree/*"));
  expect(filesIn(copy).sort()).toEqual(sent.slice(1));
});

test.each(["to", "from"])("a repeat deletes nothing that the target's rules ignored, %s a machine", async (way) => {
  const { synced, here, there } = await rig();
  const [from, to] = way === "to" ? [here, there] : [there, here];
  const words = `--delete --gitignore ${way === "to" ? "s a:s" : "a:s s"}`;
  const storage = { "storage/.gitignore": "*\n!.gitignore\n", "storage/user.dat": "rows" };
  const theirs = { ".env": "key", ".gitignore": ".env\n", ...storage, "web/.gitignore": "up/", "web/up/a": "photo" };
  writeTree(join(from, "s"), { f: "", "web/.gitignore": "*.o" });
  writeTree(join(to, "s"), { ...theirs, "idle/.gitignore": "*.o", "idle/x": "" });
  const staying = [...Object.keys(theirs), "f"].sort();
  for (const deleted of [3, undefined, undefined])
    expect([(await synced(words)).deleted, filesIn(join(to, "s")).sort()]).toEqual([deleted, staying]);
  expect((await synced(`--dry-run ${words}`)).changes).toEqual([]);

  writeTree(join(from, "s"), { "web/up/b": "" });
  await synced(words);
  rmSync(join(from, "s/web/up/b"));
  rmSync(join(to, "s/.env"));
  await synced(words);
  expect(filesIn(join(to, "s")).sort()).toEqual(staying.slice(2));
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

test.each(["./data", "x/data", "./x/data/", "/x/data", "./d* --exclude !./doc", "x/d* --exclude !x/doc"])(
  "--exclude %s spares data",
  async (pattern) => {
    const { synced, here, there } = await rig();
    writeTree(here, { "x/doc": "", "x/sub/data": "" });
    writeTree(there, { "x/data/db": "rows" });
    await synced(`--delete --exclude ${pattern} x a:x`);
    expect(filesIn(join(there, "x")).sort()).toEqual(["data/db", "doc", "sub/data"]);
  },
);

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
