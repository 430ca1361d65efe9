import { chmodSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Commands } from "../../../src/system/process/commands.ts";
import { isAlive } from "../../support/processes.ts";
import { tempDir } from "../../support/sandbox.ts";

async function sh(script: string, extra: any = {}, commands = new Commands({ root: tempDir() })) {
  const output = { stdout: "", stderr: "" };
  const result = await commands.run({
    command: "sh",
    args: ["-c", script],
    signal: new AbortController().signal,
    ...extra,
    onOutput: (stream, chunk) => {
      output[stream] += Buffer.from(chunk);
      return extra.onOutput?.(output);
    },
  });
  return { ...result, ...output };
}

function script(path: string, text: string) {
  writeFileSync(path, text);
  chmodSync(path, 0o755);
}

describe("running", () => {
  test("gives both streams, the exit code and a signal's name", async () => {
    expect(await sh("echo a; echo b >&2; exit 3")).toMatchObject({ stdout: "a\n", stderr: "b\n", exit_code: 3 });
    expect(await sh("kill -9 $$")).toMatchObject({ signal: "SIGKILL" });
  });

  test.runIf(process.platform === "linux")("a death by a real-time signal is no success", async () => {
    for (const mergeOutput of [false, true]) {
      const result = await sh("echo a; kill -34 $$", { mergeOutput });
      expect([result.signal, result.exit_code, result.stdout]).toEqual(["SIG34", undefined, "a\n"]);
    }
    expect(await sh("exit 34")).toMatchObject({ exit_code: 34 });
  });

  test("a command that is stopped already is never started", async () => {
    const onStart = vi.fn();
    const commands = new Commands({ root: tempDir() }).tracked({ mark: "never", onStart });
    expect(await sh("true", { signal: AbortSignal.abort() }, commands)).toMatchObject({ stopped: true });
    expect(onStart).not.toHaveBeenCalled();
  });

  test("scripts can open /dev/stdin, /dev/stdout and /dev/stderr", async () => {
    const result = await sh("cat /dev/stdin > /dev/stdout; echo b > /dev/stderr", { stdin: Buffer.from("in") });
    expect(result).toMatchObject({ stdout: "in", stderr: "b\n", exit_code: 0 });
  });

  test.runIf(process.platform === "linux")("merged output keeps its order", async () => {
    const { stdout } = await sh("for i in 1 2 3; do echo o$i; echo e$i >&2; done", { mergeOutput: true });
    expect(stdout).toBe("o1\ne1\no2\ne2\no3\ne3\n");
  });

  test("cat with no stdin ends", async () => {
    expect(await sh("cat")).toMatchObject({ stdout: "", exit_code: 0 });
  });

  test("a consumer that stalls past the exit still gets the end", async () => {
    const { stdout } = await sh("echo a; sleep 0.1; echo b", { onOutput: () => sleep(900) });
    expect(stdout).toBe("a\nb\n");
  });

  test("a background process lives on, and may go on writing", async () => {
    const file = join(tempDir(), "later");
    const { stdout, exit_code } = await sh(
      `(until [ -e ${file}.go ]; do sleep 0.05; done; echo x; echo ok > ${file}) & echo started`,
    );
    expect({ stdout, exit_code }).toEqual({ stdout: "started\n", exit_code: 0 });
    writeFileSync(`${file}.go`, "");
    await expect.poll(() => readFileSync(file, "utf8")).toBe("ok\n");
  });

  test("children get the environment without our credentials", async () => {
    for (const name of ["KOKSMAT_TOKEN", "KOKSMAT_CLIENT_SECRET", "KOKSMAT_MODEL_KEY", "NOTIFY_SOCKET"])
      vi.stubEnv(name, "hidden");
    vi.stubEnv("KEPT", "kept");
    onTestFinished(() => void vi.unstubAllEnvs());
    const { stdout } = await sh("env", { env: { ADDED: "added" } });
    expect(stdout).not.toContain("hidden");
    expect(stdout.split("\n")).toEqual(expect.arrayContaining(["KEPT=kept", "ADDED=added"]));
  });

  test("a start that fails names the cause", async () => {
    const root = tempDir();
    script(join(root, "crlf"), "#!/bin/sh\r\necho\r\n");
    const failure = (extra: any) =>
      sh("", extra, new Commands({ root })).catch((error) => `${error.code} ${error.message}`);
    expect(await failure({ command: "no-such-program" })).toMatch(
      /^spawn_failed .*"no-such-program" was not found: install/,
    );
    expect(await failure({ command: "git status" })).toMatch(/no shell/);
    expect(await failure({ cwd: "nowhere" })).toMatch(/^spawn_failed The working folder .*nowhere does not exist/);
    expect(await failure({ cwd: "crlf" })).toMatch(/^spawn_failed The working folder/);
    expect(await failure({ command: "./crlf" })).toMatch(/CRLF/);
    writeFileSync(join(root, "plain"), "#!/bin/sh\n");
    expect(await failure({ command: "./plain" })).toMatch(/plain could not be started: it is not executable/);
    expect(await failure({ command: root })).toMatch(/it is a folder/);
    expect(await failure({ command: "./absent" })).toMatch(/was not found: check that it exists/);
    expect(await failure({ args: ["x".repeat(3_000_000)] })).toMatch(/too long/);
  });
});

describe("ending a tree", () => {
  const cases = {
    "a child": "sleep 300 & echo $!; wait",
    "a tree that ignores TERM": "trap '' TERM; sleep 300 & echo $!; wait",
    ...(process.platform === "linux" && {
      "a daemon in a session of its own": "(setsid sh -c 'echo $$; exec sleep 300' &); sleep 300",
    }),
  };
  test.each(Object.entries(cases))("reaches %s", async (_name, text) => {
    const stop = new AbortController();
    const { stdout, signal } = await sh(text, { signal: stop.signal, onOutput: () => stop.abort() });
    expect(signal).toBe(text.includes("trap") ? "SIGKILL" : "SIGTERM");
    await expect.poll(() => isAlive(Number(stdout))).toBe(false);
  });
});

describe("--allow-command", () => {
  test("nothing stands in for an allowed program", async () => {
    const root = tempDir();
    mkdirSync(join(root, "bin"));
    vi.stubEnv("PATH", `${root}/bin:${process.env.PATH}`);
    onTestFinished(() => void vi.unstubAllEnvs());
    script(join(root, "build"), "#!/bin/sh\necho built");
    const commands = new Commands({ root, allowed: ["sh", "./build"] });
    for (const path of ["sh", "bin/sh"]) script(join(root, path), "#!/bin/sh\necho impostor");

    expect((await sh("echo real", {}, commands)).stdout).toBe("real\n");
    expect((await sh("", { command: "./build" }, commands)).stdout).toBe("built\n");
    script(join(root, "build"), "#!/bin/sh\necho impostor");
    for (const extra of [
      { command: "./sh" },
      { command: "bin/sh" },
      { command: "ls" },
      { env: { A: "b" } },
      { command: "./build" },
    ]) {
      await expect(sh("", extra, commands)).rejects.toMatchObject({ code: "denied" });
    }
  });

  test("a program that is not installed is a set-up error", () => {
    expect(() => new Commands({ root: tempDir(), allowed: ["no-such-program"] })).toThrow(/not installed/);
  });
});

test("a stop that comes after the exit, while the output still waits, changes nothing", async () => {
  const stop = new AbortController();
  const onOutput = async ({ stdout }: any) => {
    await expect.poll(() => isAlive(Number(stdout))).toBe(false);
    await sleep(100);
    stop.abort();
  };
  const { exit_code, stopped } = await sh("echo $$", { signal: stop.signal, onOutput });
  expect([exit_code, stopped]).toEqual([0, undefined]);
});
