import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { writeTree } from "../support/action-context.ts";
import { missing, newUser } from "../support/sandbox.ts";
import { filesIn, rig } from "./sync-rig.ts";

async function git(user: ReturnType<typeof newUser>, cwd: string, ...lines: string[]) {
  for (const line of lines) {
    const args = ["-c", "user.name=a", "-c", "user.email=a@b", ...line.split(" ")];
    expect(await user.run("git", args, { cwd }), line).toMatchObject({ exitCode: 0 });
  }
}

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

test.each([
  ["adds a source", ["p other a:v/"]],
  ["names a subfolder", ["p/lib a:v/p/lib"]],
  ["excludes it once", ["--exclude *.db p a:v/"]],
  ["excludes its folder once", ["--exclude lib/ p a:v/"]],
])("a file whose rule was replaced stays when a later sync %s", async (_, later) => {
  const { synced, here, there } = await rig();
  writeTree(here, { "p/.gitignore": "*.o", "p/lib/a": "", "other/b": "" });
  writeTree(there, { "v/p/.gitignore": "*.db", "v/p/lib/local.db": "rows" });
  for (const words of ["p a:v/", ...later, "p a:v/"]) await synced(`--delete --gitignore ${words}`);
  expect(filesIn(join(there, "v/p")).sort()).toEqual([".gitignore", "lib/a", "lib/local.db"]);

  // Once the source has had it, it is the source's to delete, whichever folder that sync names.
  writeTree(here, { "p/lib/local.db": "new" });
  await synced("--delete --gitignore p/lib a:v/p/lib");
  rmSync(join(here, "p/lib/local.db"));
  expect((await synced("--delete --gitignore p a:v/")).deleted).toBe(1);
});

test.each(["*.db", "lib/"])(
  "--exclude %s on the sync that replaces a rule keeps what that protected",
  async (pattern) => {
    const { synced, here, there } = await rig();
    writeTree(here, { "p/.gitignore": "*.o" });
    writeTree(there, { "p/.gitignore": "*.db", "p/lib/deep/local.db": "rows", "p/lib/stale": "" });
    for (const flag of [`--exclude ${pattern} `, ""]) await synced(`--delete --gitignore ${flag}p a:p`);
    expect(filesIn(join(there, "p")).sort()).toEqual([".gitignore", "lib/deep/local.db"]);
  },
);

test("a folder that a nearer rule takes back in arrives with its files", async () => {
  const { synced, here, there } = await rig();
  const built = { "build/x.js": "", "pkg/build/x.js": "", "pkg/build/deep/y.js": "", "pkg/build/deep/y.o": "" };
  writeTree(join(here, "g"), { ".gitignore": "build/\n*.o", "pkg/.gitignore": "!build/", ...built });
  await synced("--gitignore g a:g");
  const files = [".gitignore", "pkg/.gitignore", "pkg/build/deep/y.js", "pkg/build/x.js"];
  expect(filesIn(join(there, "g")).sort()).toEqual(files);
});

test("the rules of a repository around the agent's root hold both ways", async () => {
  const { studio, synced, here, there } = await rig();
  writeTree(there, { ".git/HEAD": "", ".gitignore": ".env", "svc/app/main.js": "", "svc/app/.env": "key" });
  await studio.startAgent("b", { args: ["--root", join(there, "svc")] });
  await synced("--delete --gitignore b:app app");
  await synced("--delete --gitignore app b:app");
  expect([filesIn(join(here, "app")), existsSync(join(there, "svc/app/.env"))]).toEqual([["main.js"], true]);
});

test.each([
  [".env\nwww/", [".env", "main.js"]],
  ["*", ["main.js"]],
  ["*\r\n.env\r\n", [".env", "main.js"]],
  ["www/\nwww/**\n.env", [".env", "main.js"]],
])("a target that its repository ignores by %j is left with %j", async (rules, files) => {
  const { synced, here, there } = await rig();
  writeTree(here, { "www/main.js": "" });
  writeTree(there, { "srv/.git/HEAD": "", "srv/.gitignore": rules, "srv/www/.env": "key", "srv/www/stale.js": "" });
  await synced("--delete --gitignore www a:srv/www");
  expect(filesIn(join(there, "srv/www")).sort()).toEqual(files);
});

test("a rule that ignores the target still protects a folder of that name inside it", async () => {
  const { synced, here, there } = await rig();
  writeTree(here, { "data/a": "" });
  writeTree(there, { ".git/HEAD": "", ".gitignore": "data/", "data/data/db": "rows", "data/stale": "" });
  await synced("--delete --gitignore data a:data");
  expect(filesIn(join(there, "data")).sort()).toEqual(["a", "data/db"]);
});

test.skipIf(process.getuid?.() !== 0 || missing("git"))(
  "a repository that git refuses as another user's is not copied without its tracked files",
  async () => {
    const { studio, sync, synced, here, there } = await rig();
    const repository = join(here, "g");
    writeTree(repository, { ".gitignore": "*.log", "keep.log": "" });
    await git(studio.user, repository, "init -q", "add -f .");
    await studio.user.run("chown", ["-R", "65534", repository]);
    const refused = await sync("--gitignore g a:g");
    expect([refused.exitCode, refused.stderr, filesIn(there)]).toEqual([
      2,
      expect.stringContaining("safe.directory"),
      [],
    ]);
    await git(studio.user, here, `config --global safe.directory ${repository}`);
    await synced("--gitignore g a:g");
    expect(filesIn(there).sort()).toEqual(["g/.gitignore", "g/keep.log"]);
  },
);
