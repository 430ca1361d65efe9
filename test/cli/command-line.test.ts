import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { agentOptions } from "../../src/cli/options/agent.ts";
import { machineOptions } from "../../src/cli/options/common.ts";
import { ConfigFile } from "../../src/cli/options/config-file.ts";
import { resolveOptions } from "../../src/cli/options/resolve.ts";
import { classicStudio, fakeJwt } from "../support/classic-studio.ts";
import { KOKSMAT, newUser, tempDir } from "../support/sandbox.ts";

function settings(text: string | Buffer, flags = {}) {
  const folder = tempDir();
  writeFileSync(join(folder, "config"), text);
  return {
    folder,
    ...resolveOptions({ ...agentOptions, ...machineOptions }, flags, new ConfigFile(join(folder, "config"))),
  };
}

test.each([
  '{"concurrency": 3, "allow-command": ["git", "make"], "label": {"os": "linux"}, "root": "work", "drain-timeout": "90s"}',
  '\ufeff{\r\n"Concurrency": "3", "allowCommand": "git,make", "LABEL": ["os=linux"], "root": "work", "drain_timeout": 90, "model": null}\r\n',
  "\ufeff# a comment\r\nKOKSMAT_CONCURRENCY=3\r\n\r\nexport koksmat_allow_command='git, make'\r\nlabel = os=linux\r\nroot=work\r\ndrain-timeout=1.5m",
])("a configuration file as people save it: %j", (text) => {
  const { folder, ...values } = settings(text);
  expect(values).toMatchObject({
    concurrency: 3,
    allowCommand: ["git", "make"],
    label: [["os", "linux"]],
    root: join(folder, "work"),
    drainTimeout: 90_000,
  });
});

test.each([
  ['{"alow-command": "git"}', /key "alow-command", which is no setting/],
  ['{"yes": true}', /no setting/],
  ['{"state-dir": "a", "stateDir": "b"}', /twice/],
  ["allow-command=git\nallow-command=make", /twice/],
  ['{"concurrency": 0}', /"concurrency" in .* expected a whole number/],
  ['{"token": secret-value}', /^(?!.*secret-value).*not valid JSON/],
  ["\r\n", /is empty/],
  ["allow-command: git", /Line 1 /],
  [Buffer.from("\ufeff{}", "utf16le"), /save it as UTF-8/],
])("a configuration file that cannot be trusted: %s", (text, message) => {
  expect(() => settings(text)).toThrow(message);
});

test("the command line wins over the environment, and that over the file", () => {
  vi.stubEnv("KOKSMAT_CONCURRENCY", "2");
  onTestFinished(() => void vi.unstubAllEnvs());
  expect([settings("concurrency=1").concurrency, settings("concurrency=1", { concurrency: "3" }).concurrency]).toEqual([
    2, 3,
  ]);
});

test.each([
  [["auto", "run"], /KOKSMAT_SESSION/],
  [["auto", "run", "a"], /STUDIO_URL/],
  [["auto", "run", "a", "http://127.0.0.1:1", "--concurency", "2"], /concurency.*--concurrency/],
  [["auto", "run", "a", "http://127.0.0.1:1", "--drain-timeout", "soon"], /--drain-timeout.*such as 90s/],
  [["auto", "run", "a", "http://127.0.0.1:1", "--allow-action", "dance"], /"dance", which is no action/],
  [["auto", "run", "a", "http://127.0.0.1:1", "--root", "nowhere"], /nowhere/],
  [["auto", "run", "a", "b", "c"], /"c" is one too many/],
  [["exec", "a", "--", "ls"], /--studio-url or STUDIO_URL/],
  [["studio", "enrol", "a"], /did you mean "koksmat studio enroll"/],
  [["run", "a", "--", "ls"], /did you mean "koksmat exec" or "koksmat auto run"/],
  [["exec", "a", "--parallel", "--", "ls"], /--parallel needs a value/],
  [["runs", "--search", "-la"], /--search needs a value.*after "="/],
  [["exec", "a", "--any", "--online", "--", "ls"], /--online has no effect with --any/],
  [["exec", "a", "-d", "--accept-masks", "--", "ls"], /--accept-masks has no effect with --detach/],
  [["logs", "a", "--accept-masks"], /--accept-masks has no effect without --follow/],
  [["login", "http://127.0.0.1:1/#sign-in=00", "--browser"], /--browser has no effect with an invitation's link/],
  [["exec", "a", "ls", "-la"], /put "--" before the command/],
  [["exec", "a", "git", "log", "--oneline"], /"git" is one too many: put "--" before the command/],
  [["exec", "a", "df", "-h"], /put "--" before the command/],
  [["fix", "node", "--version"], /put "--" before the command/],
  [["exec", "a", "b", "--", "ls"], /"b" is one too many: join machines with commas and quote a glob/],
  [["auto", "run", "https://studio.example"], /name comes before the studio's URL/],
  [["auto", "run", "build-1.env"], /"koksmat studio enroll" as --config/],
  [["machines"], /koksmat login <link>/],
  [["auto", "rum"], /koksmat auto run/],
])("%j exits 2 with one message", async (args, message) => {
  const { exitCode, stdout, stderr } = await newUser().koksmat(args);
  expect({ exitCode, stdout, lines: stderr.trimEnd().split("\n") }).toEqual({
    exitCode: 2,
    stdout: "",
    lines: [expect.stringMatching(message)],
  });
});

test("a guess at a command is told the real one, where no other koksmat takes it", async () => {
  const { exitCode, stderr } = await newUser({ PATH: "" }).koksmat(["sync", "app", "a:app"]);
  expect([exitCode, stderr]).toEqual([2, expect.stringContaining('did you mean "koksmat cp --sync"?')]);
});

test("--help shows examples", async () => {
  const { exitCode, stdout } = await newUser().koksmat(["auto", "run", "--help"]);
  expect([exitCode, stdout]).toEqual([0, expect.stringMatching(/--token-refresh.*Examples:\s+koksmat auto run /s)]);
});

test.each(["007", "1e3", "help", "a/b c?d#é"])("the session id %j is opaque text", async (session) => {
  const studio = await classicStudio();
  const paths = new Set();
  studio.intercept = ({ url }) => void paths.add(url);
  newUser({ KOKSMAT_TOKEN: fakeJwt() }).koksmat(["auto", "run", session, `${studio.url}/base/`]);
  expect(await studio.run({ action: "ping", session_id: session })).toMatchObject({
    type: "done",
    session_id: session,
  });
  expect(paths).toEqual(new Set([`/base/api/autopilot/session/${encodeURIComponent(session)}`, "/base/api/autopilot"]));
});

test("another first word goes to the next koksmat on PATH, past our own links and shims", async () => {
  const user = newUser();
  const [link, shim, go] = ["link", "shim", "go"].map((name) => join(user.base, name)) as [string, string, string];
  for (const folder of [link, shim, go]) mkdirSync(folder);
  symlinkSync(KOKSMAT, join(link, "koksmat"));
  writeFileSync(join(shim, "koksmat"), `#!/bin/sh\nexec ${process.execPath} ${KOKSMAT} "$@"`, { mode: 0o755 });
  writeFileSync(join(go, "koksmat"), '#!/bin/sh\necho "go: $*"; exit 7', { mode: 0o755 });
  const words = ["kitchen", "list", "--help"];
  expect(await user.koksmat(words, { env: { PATH: [link, shim, go].join(":") } })).toMatchObject({
    exitCode: 7,
    stdout: "go: kitchen list --help\n",
  });
  expect(await user.koksmat(words, { env: { PATH: [link, shim].join(":") } })).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("no other koksmat"),
  });
});

test("the .env that named the studio is the agent's configuration, which no action may change", async () => {
  const studio = await classicStudio();
  const user = newUser({ KOKSMAT_TOKEN: fakeJwt() });
  writeFileSync(join(user.cwd, ".env"), `STUDIO_URL=${studio.url}\n`);
  user.koksmat(["auto", "run", "s1"]);
  expect((await studio.run({ action: "write", force: true, files: [{ file_name: ".env", data: "" }] })).code).toBe(
    "denied",
  );
});
