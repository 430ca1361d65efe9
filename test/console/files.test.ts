import { randomBytes } from "node:crypto";
import {
  chmodSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { execaSync } from "execa";
import { describe, expect, it } from "vitest";
import { apiRoutes } from "../../src/protocol/routes.ts";
import { writeTree } from "../support/action-context.ts";
import { button, downloaded, useBrowser } from "../support/browser.ts";
import { missing, tempDir } from "../support/sandbox.ts";
import { startStudio } from "../support/studio.ts";
import { treeOf } from "../support/tree.ts";

describe.skipIf(missing("chromium"))("files in the console", () => {
  const { openConsole } = useBrowser();

  async function start(prepare?: (page: any) => Promise<void>) {
    const studio = await startStudio();
    const agent = await studio.startAgent("a", { args: ["--concurrency", "1"] });
    const folder = join(agent.root, "my files");
    mkdirSync(folder);
    writeFileSync(join(folder, "run.sh"), "old", { mode: 0o700 });
    const page = await openConsole(studio, "#/files");
    await prepare?.(page).then(() => page.reload());
    await page.getByRole("link", { name: "my files" }).click();
    await page.getByText("run.sh").waitFor();
    const choose = (name: string, buffer: Buffer) =>
      page.locator("input[type=file]").setInputFiles({ name, buffer, mimeType: "text/plain" });
    return { studio, agent, page, folder, choose, status: page.getByLabel("Transfers").getByRole("status").first() };
  }

  it("uploads and downloads the exact bytes, and asks before it replaces a file", async () => {
    const { page, folder, choose, status } = await start();
    for (const [name, bytes] of Object.entries({ "größe.bin": randomBytes(5_300_000), "empty.txt": Buffer.alloc(0) })) {
      await choose(name, bytes);
      const copy = await downloaded(button(page, `Download ${name}`));
      expect([copy.name, copy.bytes.equals(bytes)]).toEqual([name, true]);
      expect(readFileSync(join(folder, name)).equals(bytes)).toBe(true);
    }

    const script = join(folder, "run.sh");
    await choose("run.sh", Buffer.from("new"));
    await button(page, "Keep what is there").click();
    expect(readFileSync(script, "utf8")).toBe("old");
    await choose("run.sh", Buffer.from("new"));
    await button(page, "Replace").click();
    await expect.poll(() => status.innerText()).toBe("Uploaded");
    expect([readFileSync(script, "utf8"), statSync(script).mode & 0o777]).toEqual(["new", 0o700]);
  });

  it("leaves a replaced file the mode that it has on the machine, also behind a link", async () => {
    const { page, folder, choose } = await start();
    const script = join(folder, "run.sh");
    symlinkSync("run.sh", join(folder, "link"));
    await button(page, "Refresh").click();
    await page.getByText("It is a symbolic link.").waitFor();
    chmodSync(script, 0o600);
    for (const name of ["run.sh", "link"]) {
      await choose(name, Buffer.from(name));
      await button(page, "Replace").click();
      await expect.poll(() => readFileSync(script, "utf8")).toBe(name);
      expect(statSync(script).mode & 0o777).toBe(0o600);
    }
  });

  it("takes a file named ~ for that file", async () => {
    const { page, folder, choose } = await start();
    await page.getByRole("link", { name: "a:" }).click();
    await button(page, "Download my files").waitFor();
    await choose("~", Buffer.from("tilde"));
    expect(`${(await downloaded(button(page, "Download ~"))).bytes}`).toBe("tilde");
    expect(readFileSync(join(folder, "../~"), "utf8")).toBe("tilde");
  });

  it("sends a folder, asks before it replaces a file in it, and fetches it as an archive", async () => {
    const { page, folder, status } = await start();
    const here = tempDir();
    const files = { "a b/deep/größe": "1", [`a b/${"long".repeat(40)}`]: "2", large: "x".repeat(300_000), empty: "" };
    writeTree(join(here, "tree"), files);
    for (const ending of ["Uploaded", "It would replace what is there."]) {
      const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button(page, "Upload a folder").click()]);
      await chooser.setFiles(join(here, "tree"));
      await expect.poll(() => status.innerText()).toBe(ending);
      writeFileSync(join(folder, "tree/empty"), "theirs");
    }
    await button(page, "Replace").click();
    await expect.poll(() => status.innerText()).toBe("Uploaded");
    expect(treeOf(join(folder, "tree"))).toEqual(treeOf(join(here, "tree")));

    symlinkSync("../run.sh", join(folder, "tree/link"));
    mkdirSync(join(folder, "tree/none"), { mode: 0o700 });
    const { name, bytes } = await downloaded(button(page, "Download tree"));
    const unpacked = tempDir();
    execaSync("tar", ["x"], { cwd: unpacked, input: bytes });
    expect([name, treeOf(join(unpacked, "tree"))]).toEqual(["tree.tar", treeOf(join(folder, "tree"))]);
    expect(readlinkSync(join(unpacked, "tree/link"))).toBe("../run.sh");
    expect(statSync(join(unpacked, "tree/none")).mode & 0o777).toBe(0o700);
  });

  it("takes a dropped folder, with its empty folders", async () => {
    const { page, folder, status } = await start();
    const here = tempDir();
    writeTree(here, { "tree/a/b": "1", single: "2" });
    mkdirSync(join(here, "tree/none"));
    const { x, y } = (await page.getByText("run.sh").boundingBox())!;
    const data = { items: [], files: [join(here, "tree"), join(here, "single")], dragOperationsMask: 1 };
    const browser = await page.context().newCDPSession(page);
    for (const type of ["dragEnter", "dragOver", "drop"] as const)
      await browser.send("Input.dispatchDragEvent", { type, x: x + 5, y: y + 5, data });
    await expect.poll(() => status.innerText()).toBe("Uploaded");
    await expect.poll(() => treeOf(folder)).toEqual({ ...treeOf(here), "run.sh": "old" });
  });

  /** Passes each large frame of the page's socket through `change`, which can also drop it. */
  const intercept = (change: (frame: Buffer) => Buffer | undefined) => (page: any) =>
    page.context().routeWebSocket(/./, (near: any) => {
      const far = near.connectToServer();
      for (const [from, to] of [
        [near, far],
        [far, near],
      ]) {
        from.onMessage((frame: any) => {
          const passed = frame.length > 100_000 ? change(frame) : frame;
          if (passed) to.send(passed);
        });
      }
    });

  it("notices bytes that change on the way, in both directions", async () => {
    const { page, folder, choose, status } = await start(intercept((frame) => frame.fill(1, frame.length - 8)));
    await choose("new.bin", randomBytes(200_000));
    await expect.poll(() => status.innerText()).toContain("did not arrive as it was sent");
    expect(readdirSync(folder)).toEqual(["run.sh"]);

    writeFileSync(join(folder, "big"), randomBytes(200_000));
    await button(page, "Dismiss").click();
    await button(page, "Refresh").click();
    await button(page, "Download big").click();
    await expect.poll(() => status.innerText()).toContain("did not arrive as it was sent");
  });

  it("says that an upload was too quick for Stop, and what it waits for until then", async () => {
    const { studio, page, folder, choose, status } = await start();
    let release = () => {};
    const released = new Promise<void>((resolve) => (release = resolve));
    await page.route(/\/events$|\/cancel$/, (route) => released.then(() => route.continue()).catch(() => {}));
    await choose("run.sh", Buffer.from("new"));
    await button(page, "Replace").click();
    const latest = async () => (await studio.api("GET", apiRoutes.history)).json.actions[0];
    await expect.poll(latest).toMatchObject({ action: "push", state: "done" });
    expect(readFileSync(join(folder, "run.sh"), "utf8")).toBe("new");
    await button(page, "Stop").dblclick({ delay: 100 });
    await expect.poll(() => status.innerText()).toContain("Waiting for a to confirm the stop");
    release();
    await expect.poll(() => status.innerText()).toBe("Uploaded before it could be stopped");
  });

  it("works on a busy machine, says for how long a frozen one is silent, and asks about a file that is new", async () => {
    const { studio, agent, page, folder, choose, status } = await start();
    await studio.submit("a", { id: "long", action: "execute", command: "sh", args: ["-c", "echo; exec sleep 60"] });
    await expect.poll(async () => (await studio.record("a", "long")).replies).toBe(1);
    symlinkSync("run.sh", join(folder, "link"));
    agent.child.kill("SIGSTOP");
    await button(page, "Refresh").click();
    await page.getByText(/Waiting for a to list this folder: \d+ s/).waitFor();
    agent.child.kill("SIGCONT");
    await page.getByRole("row", { name: /symbolic link.*(just now|min ago)/ }).waitFor();

    writeFileSync(join(folder, "late"), "theirs");
    await choose("late", Buffer.from("mine"));
    await expect.poll(() => status.innerText()).toBe("It would replace what is there.");
    expect(readFileSync(join(folder, "late"), "utf8")).toBe("theirs");
    await button(page, "Replace").dblclick({ delay: 100 });
    await expect.poll(() => page.getByLabel("Transfers").getByRole("status").allInnerTexts()).toEqual(["Uploaded"]);
    expect(readFileSync(join(folder, "late"), "utf8")).toBe("mine");
    await studio.api("POST", apiRoutes.cancel("a", "long"));
    await studio.replies("a", "long");
  });

  it("leaves nothing of a stopped upload", async () => {
    let frames = 0;
    const { page, folder, choose, status } = await start(intercept((frame) => (frames++ === 0 ? frame : undefined)));
    await choose("half.bin", randomBytes(2_000_000));
    await expect.poll(() => readdirSync(folder).length).toBe(2);
    await button(page, "Stop").click();
    await expect.poll(() => status.innerText()).toBe("Stopped");
    expect(readdirSync(folder)).toEqual(["run.sh"]);
  });
});
