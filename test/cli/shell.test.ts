import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { holdingProxy } from "../support/holding-proxy.ts";
import { isAlive } from "../support/processes.ts";
import { missing, newUser } from "../support/sandbox.ts";
import { startStudio } from "../support/studio.ts";
import { openTmux } from "../support/tmux.ts";

/** The alternate screen, the cursor, the mouse and the cursor keys. */
const MODES = "#{alternate_on} #{cursor_flag} #{mouse_any_flag} #{keypad_cursor_flag}";

async function setUp({ byPolls = false } = {}) {
  const studio = await startStudio();
  const STUDIO_URL = byPolls ? (await holdingProxy(studio.url)).url : studio.url;
  const user = newUser({ SHELL: "/bin/bash" });
  writeFileSync(join(user.home, ".bashrc"), "PS1='there> '");
  const agent = await studio.startAgent("a", { user, env: { STUDIO_URL } });
  const open = () => openTmux(studio.user, { STUDIO_URL, KOKSMAT_TOKEN: studio.operatorToken });
  const file = (name: string) => readFileSync(join(agent.root, name), "utf8");
  return { studio, agent, open, file, window: await open() };
}

describe.skipIf(missing("tmux", "vim", "top", "python3", "pwsh"))("in tmux", () => {
  test.each([
    ["a socket", false],
    ["polls", true],
  ])("through %s: colours, resize, Ctrl-C, a large paste and a restart of the studio", async (_name, byPolls) => {
    const { studio, window, file } = await setUp({ byPolls });
    await window.enter("k shell a; echo status=$?");
    await window.shows("there>");
    await window.enter(String.raw`kept=grüß; printf '\e[31m%s\e[m\n' "red-$kept"; stty size`);
    await window.shows(/red-grüß\s+30 100/);
    expect(await window.tmux("capture-pane", "-p", "-e")).toContain("\x1b[31mred-grüß");

    await window.enter(`sh -c 'trap "stty size" WINCH; echo wait$((1+1)); while :; do sleep 0.1; done'`);
    await window.shows("wait2");
    await window.tmux("resize-window", "-x", "120", "-y", "40");
    await window.shows("40 120");
    await window.press("C-c");

    // It is echoed, so both directions are full at once. Its lines would be escapes if they were typed.
    const text = `${randomBytes(750_000)
      .toString("base64")
      .replace(/.{100}/g, "$&\n~.\n~~")}\n`;
    await window.enter("echo paste$((1+1)); cat > pasted; echo $kept-again");
    await window.shows("paste2");
    await window.paste(text);
    await studio.restart();
    await window.press("C-d");
    await expect.poll(() => file("pasted").length, { timeout: 25_000 }).toBe(text.length);
    expect(file("pasted") === text).toBe(true);
    await window.enter("clear; echo $kept-still; exit 7");
    await window.shows(/grüß-still[\s\S]*status=7/);
  });

  test("vim in a named terminal is found as it was left, and the local terminal too", async () => {
    const { window, open, file } = await setUp();
    const start = "k shell a --name edit -- vim -u NONE -N -c 'set mouse=a' note; echo status=$?";
    await window.enter("stty -g > before");
    await window.enter(start);
    await window.shows('"note" [New]');
    await window.type("ifirst words");
    await window.shows(/^first words/);
    expect(await window.format(MODES)).toBe("1 1 1 1");
    await window.type("\r~.");
    await window.shows(/To return: koksmat shell a --name edit\s+status=0/);
    expect(await window.format(MODES)).toBe("0 1 0 0");
    await window.enter("stty -g | cmp - before && echo same-$?");
    await window.shows("same-0");

    await window.enter(start);
    await window.shows(/^first words[\s\S]*-- INSERT --/);
    expect(await window.format(`${MODES} #{cursor_x},#{cursor_y}`)).toBe("1 1 1 1 0,1");
    const second = await open();
    await second.enter(start);
    await second.shows(/^first words/);
    await window.shows(/taken over[\s\S]*status=255/);
    await second.type("~~more");
    await second.press("Escape", ":wq", "Enter");
    await second.shows("status=0");
    expect(file("note")).toBe("first words\n~more\n");
  });

  test("top, getpass and pwsh work, and a password is in no recording", async () => {
    const { studio, window } = await setUp();
    await window.enter("k exec a -t -- top; echo top=$?");
    await window.shows(/PID +USER/);
    await window.type("q");
    await window.shows("top=0");

    await window.enter(`clear; k shell a -- python3 -c 'import getpass; print("got", len(getpass.getpass()))'`);
    await window.shows("Password:");
    await window.enter("hunter2-hunter2");
    await window.shows(/got 15\s+here>/);
    expect(await window.screen()).not.toContain("hunter2");
    const { actions } = (await studio.api("GET", "/api/v1/actions?q=getpass")).json;
    const stored = (await studio.replies("a", actions[0].id)).map(({ body }) => body).join("");
    expect([stored.includes("got 15"), stored.includes("hunter2")]).toEqual([true, false]);

    await window.enter("clear; k shell a -- pwsh -NoLogo -NoProfile; echo pwsh=$?");
    await window.shows(/PS .*>/);
    await window.enter("$kept = 6 * 7");
    await window.enter("exit $kept");
    await window.shows("pwsh=42");
  }, 90_000);

  test("after a stop and fg, keys go to the machine again one by one", async () => {
    const { window } = await setUp();
    await window.enter("stty -g > before; k shell a");
    await window.shows("there>");
    const shell = await window.format("#{pane_pid}");
    process.kill(Number((await newUser().run("pgrep", ["-P", shell])).stdout), "SIGSTOP");
    await window.shows(/Stopped[\s\S]*here>/);
    await window.enter("fg; stty -g | cmp - before && echo same-$?");
    const tty = await window.format("#{pane_tty}");
    await expect.poll(async () => (await newUser().run("stty", ["-F", tty])).stdout).toContain("-opost");
    await window.enter("echo once$((1+1)); exit");
    await window.shows("same-0");
    expect((await window.screen()).match(/echo once/g)).toHaveLength(1);
  });

  test("leaving works with the studio gone, and claims no end that it has not seen", async () => {
    const { studio, window } = await setUp();
    await window.enter("k shell a; echo status=$?");
    await window.shows("there>");
    await studio.kill();
    await window.type("\r~.");
    await window.shows(/not confirm[\s\S]*status=255/);
  });

  test("closing the window ends a terminal, and a named one goes on with nobody to read it", async () => {
    const { agent, window, file } = await setUp();
    const job = "echo $$ > pid; echo up$?; until [ -e go ]; do sleep 0.05; done; seq 200000; echo whole > out";
    const runAndClose = async (options: string) => {
      await window.enter(`k shell a ${options} -- sh -c '${job}'`);
      await window.shows("up0");
      const closing = await window.format("#{window_id}");
      await window.tmux("new-window", "bash", "--rcfile", window.rc, ";", "kill-window", "-t", closing);
      return Number(file("pid"));
    };
    const plain = await runAndClose("");
    await expect.poll(() => isAlive(plain)).toBe(false);
    await runAndClose("--name build");
    writeFileSync(join(agent.root, "go"), "");
    await expect.poll(() => file("out")).toBe("whole\n");
  });

  test("the local terminal is restored after a signal, and after a crash of the agent, whose processes end", async () => {
    const { agent, window, file } = await setUp();
    const modes = String.raw`printf '\e[?1049h\e[?25l\e[?1000h\e[?1h'`;
    writeFileSync(join(agent.root, "app"), `${modes}; trap '' HUP; sleep 600 & echo $! > pid; echo drawn; wait`);
    const run = async () => {
      await window.enter(
        "clear; stty -g > before; k shell a -- bash app; s=$?; stty -g | cmp - before && echo status=$s",
      );
      await window.shows("drawn");
      expect(await window.format(MODES)).toBe("1 0 1 1");
      return Number(file("pid"));
    };
    const first = await run();
    const shell = await window.format("#{pane_pid}");
    process.kill(Number((await newUser().run("pgrep", ["-P", shell])).stdout), "SIGTERM");
    await window.shows("status=143");
    expect(await window.format(MODES)).toBe("0 1 0 0");

    const second = await run();
    await agent.restart();
    await window.shows(/The agent stopped[\s\S]*status=255/);
    expect(await window.format(MODES)).toBe("0 1 0 0");
    expect([isAlive(first), isAlive(second)]).toEqual([false, false]);
  });
});

test("with no terminal here it still gives the program one, and a mistake is a sentence", async () => {
  const studio = await startStudio();
  await studio.startAgent("a");
  const shell = (...words: string[]) => studio.user.koksmat(["shell", ...words], { input: "one\n" });
  expect(await shell("a", "--", "sh", "-c", "read x; test -t 0 && echo $x $TERM; exit 3")).toMatchObject({
    exitCode: 3,
    stdout: "one\r\none xterm-256color\r\n",
    stderr: "",
  });
  expect(await shell("a", "--", "nosuch")).toMatchObject({
    exitCode: 127,
    stderr: expect.stringContaining("was not found"),
  });
  expect(await studio.user.koksmat(["exec", "a", "-t", "--raw", "--", "tty"])).toMatchObject({ exitCode: 2 });
  expect(await shell("a", "top")).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('put "--" before') });
  expect(await shell("a", "--name", "a b")).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("letters") });
});
