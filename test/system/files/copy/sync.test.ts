import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { execaSync } from "execa";
import { expect, test } from "vitest";
import { actionContext, writeTree } from "../../../support/action-context.ts";
import { seeded } from "../../../support/faulty-proxy.ts";
import { missing, tempDir } from "../../../support/sandbox.ts";
import { treeOf } from "../../../support/tree.ts";
import { copy } from "./ends.ts";

const NAMES = ["a", "a.b", "a-b", "a b", "B", "é", "😀", "ｚ", "x.log", "tmp", ".h", "n\nl", "\\", "..."];
const EXCLUDES = [[], [], ["*.log"], ["tmp/", "/B"]];

const noise = (length: number, seed: unknown) =>
  createHash("shake256", { outputLength: length }).update(`${seed}`).digest();

function pathsIn(root: string, below = ""): string[] {
  const names = fs.lstatSync(join(root, below)).isDirectory() ? fs.readdirSync(join(root, below)).sort() : [];
  return [below, ...names.flatMap((name) => pathsIn(root, join(below, name)))];
}

function snapshot(root: string) {
  return pathsIn(root).map((path) => {
    const full = join(root, path);
    const stats = fs.lstatSync(full);
    const content = stats.isFile() ? createHash("sha1").update(fs.readFileSync(full)).digest("hex") : "";
    // A copy keeps times to the microsecond.
    const mtime = Math.floor(stats.mtimeMs * 1000);
    return [path, stats.mode.toString(8), stats.isSymbolicLink() ? fs.readlinkSync(full) : content, mtime];
  });
}

/** Makes or changes one entry. Names are few, so that files, folders and links take each other's places. */
function edit(root: string, random: () => number, names: string[]) {
  const pick = <T>(items: T[]) => items[Math.floor(random() * items.length)]!;
  const folders = pathsIn(root).filter((path) => fs.lstatSync(join(root, path)).isDirectory());
  const files = pathsIn(root).filter((path) => fs.lstatSync(join(root, path)).isFile());
  const kind = pick(["file", "file", "file", "large", "folder", "folder", "link", "remove", "flip", "insert", "mode"]);
  if (["flip", "insert", "mode"].includes(kind)) {
    if (files.length === 0) return;
    const path = join(root, pick(files));
    const bytes = fs.readFileSync(path);
    const at = Math.floor(random() * bytes.length);
    if (kind === "mode") return fs.chmodSync(path, pick([0o600, 0o755, 0o664]));
    const put = noise(kind === "flip" ? Math.min(1, bytes.length) : 77, random());
    return fs.writeFileSync(path, Buffer.concat([bytes.subarray(0, at), put, bytes.subarray(at + +(kind === "flip"))]));
  }
  const path = join(root, pick(folders), pick(names));
  fs.rmSync(path, { recursive: true, force: true });
  if (kind === "folder") fs.mkdirSync(path, { mode: pick([0o700, 0o755]) });
  else if (kind === "link") fs.symlinkSync(pick(["..", "a", "/nowhere", "../../outside"]), path);
  else if (kind !== "remove")
    fs.writeFileSync(path, noise(Math.floor(random() * (kind === "large" ? 4e5 : 30)), random()));
}

test.skipIf(missing("rsync")).each(Array.from({ length: 12 }, (_, seed) => seed + 1))(
  "after random edits, a sync makes what rsync makes (seed %i)",
  async (seed) => {
    const random = seeded(seed * 7919);
    const { workspace, root, stateDir } = actionContext({ files: { "outside/file": "mine" } });
    const [source, ours, theirs] = [tempDir(), join(root, "target"), join(tempDir(), "target")];
    const exclude = EXCLUDES[seed % EXCLUDES.length]!;
    for (let round = 0; round < 4; round++) {
      for (let n = round === 0 ? 40 : 12; n > 0; n--) edit(source, random, NAMES);
      fs.writeFileSync(join(source, "always"), "");
      // Few times, so that most edits keep a file's time as well as its size.
      for (const path of pathsIn(source)) {
        const time = random() < 0.9 ? 1_000_000_000 : 1_500_000_000.25;
        fs.lutimesSync(join(source, path), time, time);
      }
      // rsync, too, fails where a folder with something excluded has to make room, so those stay at the top.
      const names = exclude.length > 0 ? NAMES.slice(0, 4) : NAMES;
      for (const target of round > 0 ? [ours, theirs] : []) {
        const same = seeded(seed * 104_729 + round);
        for (let n = 0; n < 5; n++) edit(target, same, names);
        writeTree(target, { "old.log": "" });
        for (const path of pathsIn(target)) if (same() < 0.5) fs.lutimesSync(join(target, path), 5, 5);
      }
      const options = ["-a", "--checksum", "--delete", "--modify-window=-1", ...exclude.map((it) => `--exclude=${it}`)];
      execaSync("rsync", [...options, `${source}/`, theirs]);
      await copy(source, workspace, { sync: true, delete: true, exclude });
      const inSource = (rows: any[][]) => rows.map((row) => (row[0] === "old.log" ? row.slice(0, 3) : row));
      expect(inSource(snapshot(ours))).toEqual(inSource(snapshot(theirs)));
      expect(await copy(source, workspace, { sync: true, delete: true, exclude })).toMatchObject({ bytes_sent: 0 });
    }
    expect([treeOf(join(root, "outside")), fs.readdirSync(root)]).toEqual([{ file: "mine" }, ["outside", "target"]]);
    expect(fs.readdirSync(join(stateDir, "copies"))).toEqual([]);
  },
);

test.each([
  ["an insertion", (bytes: Buffer) => [bytes.subarray(0, 1e6), Buffer.from("new"), bytes.subarray(1e6)]],
  ["a cut", (bytes: Buffer) => [bytes.subarray(0, 1e6), bytes.subarray(1e6 + 12_345)]],
  ["a swap of its halves", (bytes: Buffer) => [bytes.subarray(1.5e6), bytes.subarray(0, 1.5e6)]],
  ["zeros put in", (bytes: Buffer) => [bytes.subarray(0, 5e5), Buffer.alloc(9e5), bytes.subarray(5e5)]],
])("after %s, little of a large file is sent", async (_, change) => {
  const old = Buffer.concat([noise(3e6, 1), Buffer.alloc(1e5)]);
  const { workspace, root } = actionContext({ files: { target: old } });
  const file = join(tempDir(), "file");
  fs.writeFileSync(file, Buffer.concat(change(old)));
  expect((await copy(file, workspace, { sync: true })).bytes_sent).toBeLessThan(10_000);
  expect(fs.readFileSync(join(root, "target")).equals(fs.readFileSync(file))).toBe(true);
});

test("--gitignore leaves out what git does, and --delete spares it", async () => {
  const { workspace, root } = actionContext({
    files: { "target/gone/x.o": "built", "target/gone/x.c": "", "target/.git/HEAD": "theirs" },
  });
  const repository = tempDir();
  writeTree(repository, { ".git/info/exclude": "secret\n", ".gitignore": "*.o\n/app/dist\n" });
  const files = ["a.o", "A.O", "secret", "dist/x", "lib/dist/x", "lib/keep.o", "lib/b.o"];
  writeTree(join(repository, "app"), {
    ...Object.fromEntries(files.map((it) => [it, ""])),
    "lib/.gitignore": "!keep.o",
  });
  await copy(join(repository, "app"), workspace, { sync: true, delete: true, gitignore: true });
  expect(pathsIn(join(root, "target")).join(" ")).toBe(
    " .git .git/HEAD A.O gone gone/x.o lib lib/.gitignore lib/dist lib/dist/x lib/keep.o",
  );
  await copy(join(repository, "app/dist"), workspace, { to: "named", gitignore: true });
  expect(treeOf(join(root, "named"))).toEqual({ x: "" });
});

test("--delete keeps koksmat's own files, and a folder in the way that holds something excluded", async () => {
  const files = { "target/etc/token": "secret", "target/etc/other": "", "target/d/x.log": "" };
  const { workspace, root } = actionContext({ files, protectedPaths: [] });
  const guarded = new (workspace.constructor as any)({
    ...workspace,
    protectedPaths: [join(root, "target/etc/token")],
  });
  const source = tempDir();
  writeTree(source, { f: "" });
  const options = { sync: true, delete: true, exclude: ["*.log"] };
  await copy(source, guarded, options);
  const after = { d: "/", "d/x.log": "", etc: "/", "etc/token": "secret", f: "" };
  expect(treeOf(join(root, "target"))).toEqual(after);
  for (const name of ["d", "etc"]) {
    fs.symlinkSync("f", join(source, name));
    await expect(copy(source, guarded, options)).rejects.toThrow(/must stay|own state/);
    fs.rmSync(join(source, name));
  }
  expect(treeOf(join(root, "target"))).toEqual(after);
});
