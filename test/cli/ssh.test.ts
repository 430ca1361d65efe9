import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { operatorOptions } from "../../src/cli/options/operator.ts";
import { parseSshWords, separateSshWords } from "../../src/cli/remote/ssh-options.ts";
import { KOKSMAT, missing, unavailable } from "../support/sandbox.ts";
import { startStudio } from "../support/studio.ts";

const SSH = `${process.execPath} ${KOKSMAT} ssh`;

async function setUp() {
  const studio = await startStudio();
  const { root } = await studio.startAgent("a");
  const { cwd, run, koksmat } = studio.user;
  async function succeed(program: string, args: string[], options = {}) {
    const result = await run(program, args, options);
    expect(result.exitCode, result.stderr).toBe(0);
    return result;
  }
  return {
    root,
    cwd,
    succeed,
    koksmat,
    ssh: (words: string[], options?: object) => koksmat(["ssh", ...words], options),
  };
}

test("ssh's options are read as tools pass them", () => {
  const parse = (...words: string[]) => {
    const separated = separateSshWords(words, operatorOptions);
    const end = separated.indexOf("--");
    return { own: separated.slice(0, end), ...parseSshWords(separated.slice(end + 1)) };
  };
  expect(parse("-4xqTl", "me", "-p22", "--sign-key", "k", "git@a", "-n", "ls", "-t", "--help", "--")).toMatchObject({
    own: ["--sign-key", "k"],
    session: "a",
    line: "ls -t --help --",
    terminal: false,
    noStdin: true,
  });
  expect(parse("-oForwardX11 no", "-oRemoteCommand=none", "-s", "--", "a", "sftp")).toMatchObject({
    isSubsystem: true,
  });
  expect(parse("a", "--", "-x").line).toBe("-x");
  expect(parse("-tt", "a")).toMatchObject({ terminal: true, line: "" });
  vi.stubEnv("SENT_ONE", "1");
  expect(parse("-o", "SendEnv=SENT_* UNSET", "-o", 'setenv A="b c" D=', "a").env).toEqual({
    SENT_ONE: "1",
    A: "b c",
    D: "",
  });
  vi.unstubAllEnvs();
  expect(() => parse("-L", "1:b:2", "a")).toThrow("koksmat forward");
  expect(() => parse("-o", "ProxyJump=b", "a")).toThrow("cannot do -o ProxyJump");
  expect(() => parse("-Z", "a")).toThrow("no option -Z");
  expect(() => parse("a", "-p")).toThrow("needs a value");
  expect(() => parse("-v")).toThrow("Name a machine");
});

test("the machine's shell runs the words, and exit codes are ssh's", async () => {
  const { ssh } = await setUp();
  expect(await ssh(["me@a", "echo", "$((1", "+", "2));", "cat", ">&2;", "exit 7"], { input: "in" })).toMatchObject({
    stdout: "3\n",
    stderr: "in",
    exitCode: 7,
  });
  expect(await ssh(["a"], { input: "echo script; exit 4" })).toMatchObject({ stdout: "script\n", exitCode: 4 });
  expect(await ssh(["-t", "a", "test -t 0 && echo terminal"])).toMatchObject({ stdout: "terminal\r\n", exitCode: 0 });
  for (const words of [
    ["b", "true"],
    ["-Z", "a"],
    ["a", "kill -9 $$"],
  ])
    expect(await ssh(words)).toMatchObject({ exitCode: 255, stderr: expect.stringMatching(/^koksmat: .*\n$/) });
});

test("it waits for a background process that holds the output, until a time-out, and for no other", async () => {
  const { ssh, koksmat } = await setUp();
  const late = await ssh(["a", "(sleep 1; echo late) & sleep 20 >/dev/null 2>&1 & echo early"]);
  expect(late).toMatchObject({ stdout: "early\nlate\n", exitCode: 0 });
  expect(late.durationMs).toBeLessThan(15_000);
  const held = await koksmat(["exec", "a", "--raw", "--timeout", "1s", "--", "sh", "-c", "sleep 20 &"]);
  expect(held).toMatchObject({ exitCode: 255, stderr: expect.stringContaining("time-out") });
});

describe.skipIf(missing("rsync", "git", "scp"))("unchanged tools", () => {
  const bytes = randomBytes(3_000_000);

  test("rsync copies both ways", async () => {
    const { root, cwd, succeed } = await setUp();
    mkdirSync(join(cwd, "site"));
    writeFileSync(join(cwd, "site/a file"), bytes);
    await succeed("rsync", ["-a", "-e", SSH, "site/", "me@a:the site"]);
    await succeed("rsync", ["-az", "-e", SSH, "a:the site/", "back"]);
    for (const folder of [join(root, "the site"), join(cwd, "back")])
      expect(readFileSync(join(folder, "a file")).equals(bytes)).toBe(true);
  });

  test("git pushes, clones and fetches, in its newest protocol", async () => {
    const { root, cwd, succeed } = await setUp();
    const env = { GIT_SSH_COMMAND: SSH, GIT_TRACE_PACKET: "1" };
    const git = (...args: string[]) =>
      succeed("git", ["-c", "user.name=A", "-c", "user.email=a@a.test", ...args], { env });
    await git("init", "--bare", "-b", "main", join(root, "app.git"));
    await git("init", "-b", "main", "one");
    writeFileSync(join(cwd, "one/data"), bytes);
    await git("-C", "one", "add", ".");
    await git("-C", "one", "commit", "-m", "first");
    await git("-C", "one", "push", `ssh://git@a:22${root}/app.git`, "main");
    expect((await git("clone", "a:app.git", "two")).stderr).toContain("< version 2");
    expect(readFileSync(join(cwd, "two/data")).equals(bytes)).toBe(true);
    await git("-C", "one", "commit", "--allow-empty", "-m", "second");
    await git("-C", "one", "push", join(root, "app.git"), "main");
    await git("-C", "two", "fetch");
    expect((await git("-C", "two", "log", "--format=%s", "origin/main")).stdout).toBe("second\nfirst\n");
  });

  const hasServer = ["/usr/lib/openssh", "/usr/libexec"].some((folder) => existsSync(`${folder}/sftp-server`));
  test.skipIf(!hasServer && unavailable("this test needs sftp-server."))("scp and sftp copy", async () => {
    const { root, cwd, succeed } = await setUp();
    writeFileSync(join(cwd, "kssh"), `#!/bin/sh\nexec ${SSH} "$@"\n`, { mode: 0o755 });
    writeFileSync(join(cwd, "sent"), bytes);
    await succeed("scp", ["-S", "./kssh", "sent", "a:there"]);
    await succeed("sftp", ["-S", "./kssh", "-b", "-", "a"], { input: "get there back\n" });
    for (const copy of [join(root, "there"), join(cwd, "back")]) expect(readFileSync(copy).equals(bytes)).toBe(true);
  });
});
