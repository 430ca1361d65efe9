import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { execaSync } from "execa";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { Workspace } from "../../../../src/system/files/workspace.ts";
import { writeTree } from "../../../support/action-context.ts";
import { block, codeTask, noBubblewrap, runOnce } from "../../../support/run-code.ts";
import { freePort, missing, tempDir } from "../../../support/sandbox.ts";

afterEach(() => vi.unstubAllEnvs());

/** A script that prints those of `steps` that succeed. */
const tryEach = (steps: string[]) =>
  `${steps.map((step) => `(${step}) &>/dev/null && echo '${step}'`).join("\n")}\ntrue`;

async function listener(address: { path: string } | { host: string; port: number }) {
  const seen = { connections: 0 };
  const server = createServer((socket) => {
    seen.connections++;
    socket.on("error", () => {}).end();
  });
  await new Promise<void>((listening) => server.listen(address, listening));
  onTestFinished(() => void server.close());
  return seen;
}

const CONNECT = `await Promise.all(targets.map((target) => new Promise((done) =>
  require("net").connect(target, () => done(true)).on("error", () => done(false)))))`;

describe.skipIf(noBubblewrap())("the sandbox", () => {
  const PROBES = {
    groovy:
      'def can(f) { try { f(); true } catch (e) { false } }\n[can { new File("in").text = "" }, can { new File(outside).text = "" }, can { new File(secret).text }, can { new Socket("127.0.0.1", port) }]',
    node: 'const fs = require("fs"), can = (p) => p.then(() => true, () => false)\nawait Promise.all([fs.promises.writeFile("in", ""), fs.promises.writeFile(outside, ""), fs.promises.readFile(secret), require("events").once(require("net").connect(port, "127.0.0.1"), "connect")].map(can))',
    python3:
      'import socket\ndef can(f):\n    try: f(); return True\n    except OSError: return False\n[can(lambda: open("in", "w")), can(lambda: open(outside, "w")), can(lambda: open(secret)), can(lambda: socket.create_connection(("127.0.0.1", port)))]',
    bash: 'can() { (eval "$1") &>/dev/null && echo true || echo false; }\necho "[$(can ": > in"), $(can ": > $outside"), $(can "cat $secret"), $(can ": > /dev/tcp/127.0.0.1/$port")]" > "$KOKSMAT_RESULT"',
    pwsh: 'function can($f) { try { $null = & $f; $true } catch { $false } }\n$result = (can { Set-Content in "" }), (can { Set-Content $outside "" }), (can { Get-Content $secret }), (can { [Net.Sockets.TcpClient]::new("127.0.0.1", $port) })',
  };
  for (const [runtime, code] of Object.entries(PROBES)) {
    test.skipIf(missing(runtime))(
      `${runtime} writes in its folder only, and reaches neither a file beside it nor the network`,
      async () => {
        const port = await freePort();
        const seen = await listener({ host: "127.0.0.1", port });
        const task = await codeTask([block(code)], { files: { "work/a": "", secret: "private" } });
        const symbols = { outside: join(task.root, "out"), secret: join(task.root, "secret"), port };
        const { result } = await task.start({ codeRuntime: runtime, workingDir: "work", symbols });
        expect(result.value).toEqual([true, false, false, false]);
        expect(readdirSync(task.root).sort()).toEqual(["secret", "work"]);
        expect(seen.connections).toBe(0);
      },
    );
  }

  test("the network opens when the request asks, and sockets in the file system stay shut", async () => {
    const task = await codeTask([block(CONNECT)]);
    const targets: any[] = [
      { host: "127.0.0.1", port: await freePort() },
      { path: join(task.base, "beside.sock") },
      { path: join(task.root, "inside.sock") },
    ];
    const abstract = { path: `\0koksmat-test-${randomUUID()}` };
    await Promise.all([...targets, abstract].map(listener));
    expect((await task.start({ symbols: { targets: [...targets, abstract] } })).result.value).toEqual([
      false,
      false,
      false,
      false,
    ]);
    expect((await task.start({ symbols: { targets }, network: true })).result.value).toEqual([true, false, false]);
  });

  test("the script has a clean environment, no capabilities, and no sight of other processes", async () => {
    vi.stubEnv("KOKSMAT_TOKEN", "agent-credential");
    vi.stubEnv("https_proxy", "http://user:agent-credential@proxy.test");
    vi.stubEnv("no_proxy", "127.0.0.1");
    const code = `env; cat /proc/*/environ; grep CapEff /proc/self/status; ${tryEach([`test -e /proc/${process.pid}`, "test -e /run/lock", "test -w /usr", "test -w /etc", "test -w /", "test -s /etc/shadow"])}`;
    const { result } = await runOnce("bash", code, { network: true });
    expect(result.output).toMatch(/^no_proxy=127.0.0.1$/m);
    expect(result.output).toMatch(/CapEff:\s+0+\n$/);
    expect(result.output).not.toContain("agent-credential");
  });

  test("the temporary folder is private, and is removed whatever the script leaves in it", async () => {
    const name = `koksmat-test-${randomUUID()}`;
    const { error, stateDir } = await runOnce("bash", `set -e; mkdir -p /tmp/${name}/a/b; chmod 0 "$TMPDIR/${name}/a"`);
    expect(error).toBeUndefined();
    expect(existsSync(`/tmp/${name}`)).toBe(false);
    expect(readdirSync(join(stateDir, "scripts"))).toEqual([]);
  });

  test("protected paths inside the working folder cannot be read, changed, moved or created", async () => {
    const root = tempDir();
    writeTree(root, { "conf/deep/token": "private", "state/journal": "private", "conf/deep/open": "" });
    symlinkSync("conf/deep/token", join(root, "link"));
    const protectedPaths = [join(root, "conf/deep/token"), join(root, "later/keys")];
    const workspace = new Workspace({ root, stateDir: join(root, "state"), protectedPaths });
    const steps = [
      ...[
        "cat conf/deep/open",
        "grep -Rq --exclude=script.sh private .",
        "grep private link",
        "echo x > link",
        "rm conf/deep/token",
      ],
      ...["mv conf moved", "mv conf/deep conf/moved", "ln conf/deep/token hard", "touch state/x", "mv state moved"],
      ...["mkdir -p later/keys && touch later/keys/x", "ls state/transcripts"],
    ];
    const { result } = await runOnce("bash", tryEach(steps), {}, { workspace });
    expect(result.output).toBe("cat conf/deep/open\n");
    expect(readFileSync(join(root, "conf/deep/token"), "utf8")).toBe("private");
    expect(readdirSync(root).sort()).toEqual(["conf", "link", "state"]);
  });

  test.each([
    ["home/project", []],
    ["home", ["cat $home/notes"]],
    [".", []],
  ])("with %s as the working folder, the home folder stays private", async (workingDir, allowed) => {
    const files = {
      "home/.ssh/key": "private",
      "home/.bashrc": "private",
      "home/.vault/.git/config": "private",
      "home/notes": "",
      "home/project/a": "",
    };
    const steps = [
      "cat $home/notes",
      "cat $home/.ssh/key",
      "grep private $home/.bashrc",
      "rm $home/.bashrc",
      "cat $home/.vault/.git/config",
    ];
    const task = await codeTask([block(tryEach(steps))], { files });
    const home = join(task.root, "home");
    vi.stubEnv("HOME", home);
    const { result } = await task.start({ codeRuntime: "bash", workingDir, symbols: { home } });
    expect(result.output.split("\n").filter(Boolean)).toEqual(allowed);
  });

  test("folders on the agent's PATH cannot be filled with programs", async () => {
    const steps = [
      "touch bin/bwrap",
      "mv bin old",
      "mkdir -p node_modules/.bin && touch node_modules/.bin/bwrap",
      "ls bin/tool",
    ];
    const task = await codeTask([block(tryEach(steps))], { files: { "bin/tool": "" } });
    vi.stubEnv("PATH", `${task.root}/bin:${task.root}/node_modules/.bin:${process.env.PATH}`);
    expect((await task.start({ codeRuntime: "bash" })).result.output).toBe("ls bin/tool\n");
    expect(readdirSync(task.root)).toEqual(["bin"]);
  });

  test("neither the script nor its result file can be replaced", async () => {
    const steps = ['ln -sf "$secret" "$KOKSMAT_RESULT"', 'rm "$KOKSMAT_RESULT"', 'echo >> "$0"'];
    const task = await codeTask([block(tryEach(steps))]);
    writeTree(task.base, { secret: "private" });
    const { result } = await task.start({ codeRuntime: "bash", symbols: { secret: join(task.base, "secret") } });
    expect(result).toMatchObject({ output: "", value: null });
  });

  test("a working folder that becomes a link during the review is refused", async () => {
    const task = await codeTask([block("1")], {
      files: { "work/a": "" },
      decisions: () => {
        rmSync(join(task.root, "work"), { recursive: true });
        symlinkSync(task.base, join(task.root, "work"));
        return { decision: "continue" };
      },
    });
    expect((await task.start({ workingDir: "work", autoFix: false })).error.code).toBe("denied");
  });

  test("scripts in the same folder run side by side", async () => {
    const task = await codeTask([block("touch $mine; until test -e $other; do sleep 0.02; done")]);
    const meet = (mine: string, other: string) => task.start({ codeRuntime: "bash", symbols: { mine, other } });
    const outcomes = await Promise.all([meet("a", "b"), meet("b", "a")]);
    expect(outcomes.map(({ error }) => error)).toEqual([undefined, undefined]);
  });

  test("a script waits while another could swap its folder for a link, and is refused if that happens", async () => {
    const swap = "echo waiting; until test -e go; do sleep 0.02; done; rm -r sub; ln -s ../beside sub";
    const outer = await codeTask([block(swap)], { files: { "sub/a": "" } });
    mkdirSync(join(outer.base, "beside"));
    const inner = await codeTask([block("touch made")], { workspace: outer.workspace });
    const swapping = outer.start({ codeRuntime: "bash" });
    await expect.poll(() => outer.output("stdout")).toBe("waiting\n");
    const waiting = inner.start({ codeRuntime: "bash", workingDir: "sub" });
    await expect.poll(() => inner.output("log")).toContain("Running");
    writeTree(outer.root, { go: "" });
    await swapping;
    expect((await waiting).error.code).toBe("denied");
    expect(readdirSync(join(outer.base, "beside"))).toEqual([]);
  });

  test("a repository's own folder is no working folder", async () => {
    const { error } = await runOnce("node", "1", { workingDir: ".git/hooks" }, { files: { ".git/hooks/a": "" } });
    expect(error.code).toBe("denied");
  });

  test("the whole file system is no working folder", async () => {
    const workspace = new Workspace({ root: "/", stateDir: tempDir() });
    const { error, model } = await runOnce("node", "1", {}, { workspace });
    expect(error).toMatchObject({ code: "denied", message: expect.stringContaining("set workingDir") });
    expect(model.prompts).toEqual([]);
  });

  describe.skipIf(missing("git"))("git", () => {
    test("a repository can be read, and its hooks and configuration cannot be changed", async () => {
      const writes = (git: string) => [
        `touch ${git}/hooks/pre-commit`,
        `echo >> ${git}/config`,
        `touch ${git}/commondir`,
        `mv ${git} old`,
      ];
      const task = await codeTask([block(tryEach(["git status", ...writes(".git"), ...writes("sub/.git")]))]);
      mkdirSync(join(task.root, "sub"));
      for (const cwd of [task.root, join(task.root, "sub")]) execaSync("git", ["init"], { cwd });
      expect((await task.start({ codeRuntime: "bash" })).result.output).toBe("git status\n");
    });

    test("a linked worktree and a submodule read their repository, and a file that only claims one does not", async () => {
      const main = tempDir();
      writeTree(main, { untracked: "private" });
      const git = (cwd: string, ...args: string[]) =>
        execaSync(
          "git",
          ["-c", "user.name=a", "-c", "user.email=a@b.test", "-c", "protocol.file.allow=always", ...args],
          { cwd },
        );
      git(main, "init");
      git(main, "commit", "--allow-empty", "-m", "first");
      const log = async (task: Awaited<ReturnType<typeof codeTask>>, workingDir: string) =>
        (await task.start({ codeRuntime: "bash", workingDir })).result.output;
      const attempts = ["git log", "git status", "git tag x", `cat ${main}/untracked`];
      const task = await codeTask([block(tryEach(attempts))], {
        files: { "claim/.git": `gitdir: ${main}/.git/worktrees/tree\n` },
      });
      git(main, "worktree", "add", join(task.root, "tree"));
      git(task.root, "init");
      git(task.root, "submodule", "add", main, "module");
      expect(await log(task, "tree")).toBe("git log\ngit status\n");
      expect(await log(task, "module")).toBe("git log\ngit status\n");
      expect(await log(task, "claim")).toBe("");
    });

    test("a repository above the working folder stays hidden, and the summary says where git works", async () => {
      const task = await codeTask([block("git status -s")], { files: { "src/deep/a": "" } });
      execaSync("git", ["init"], { cwd: task.root });
      const start = (workingDir: string) => task.start({ codeRuntime: "bash", workingDir, maxAttempts: 1 });
      const [inner, top] = [await start("src/deep"), await start(".")];
      expect(inner.result.output).toContain("not a git repository");
      expect(inner.text).toContain("run the task in its top folder (../..)");
      expect(top.result.output).toBe("?? src/\n");
      expect(top.text).not.toContain("Git cannot");
    });

    test("a new repository is set aside if it could run a program", async () => {
      const code =
        "for name in plain hook setting; do git init -q $name; done\ntouch hook/.git/hooks/post-checkout\ngit -C setting config core.fsmonitor true";
      const { root, text } = await runOnce("bash", code);
      expect(["plain", "hook", "setting"].filter((name) => existsSync(join(root, name, ".git")))).toEqual(["plain"]);
      expect(text).toContain("renamed to hook/.git.untrusted-");
    });
  });
});
