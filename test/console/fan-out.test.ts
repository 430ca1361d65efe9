import { describe, expect, it } from "vitest";
import { classicRoutes } from "../../src/protocol/routes.ts";
import { button, runCommand, screenOf, stateOf, useBrowser } from "../support/browser.ts";
import { missing } from "../support/sandbox.ts";
import { startStudio } from "../support/studio.ts";
import { scriptedAgent } from "./scripted-agent.ts";

describe.skipIf(missing("chromium", "sh"))("one command on many machines", () => {
  const { openConsole } = useBrowser();

  it("selects by label, and shows the results side by side", async () => {
    const studio = await startStudio();
    const start = (name: string, code: string) =>
      studio.startAgent(name, { args: ["--label", "role=web"], env: { NAME: name, CODE: code } });
    await Promise.all([start("a", "0"), start("b", "1"), scriptedAgent(studio, "other")]);
    const page = await openConsole(studio, "#/run");
    const selector = page.getByLabel("Select by name, glob or label");
    await page.getByRole("checkbox", { name: "other" }).check();
    await selector.fill("role=wbe");
    await page.getByText("No machine of this studio matches").waitFor();
    expect(await page.getByRole("checkbox", { checked: true }).count()).toBe(0);
    await selector.fill("role=web");
    await runCommand(page, "echo I am $NAME; exit $CODE", { shell: true });

    const [a, b] = ["a", "b"].map((name) => page.getByRole("article", { name, exact: true }));
    await expect.poll(() => Promise.all([a!, b!].map(stateOf))).toEqual(["Exit 0", "Exit 1"]);
    await expect.poll(() => Promise.all([a!, b!].map(screenOf))).toEqual(["I am a", "I am b"]);
    expect((await a!.boundingBox())!.y).toBe((await b!.boundingBox())!.y);
    expect(await page.getByRole("article").count()).toBe(2);
    await page.getByLabel("Failed only").check();
    await a!.waitFor({ state: "detached" });
  });

  it("shows a name that two machines claim, and talks to a classic agent in its own way", async () => {
    const studio = await startStudio();
    await scriptedAgent(studio, "twin");
    await expect.poll(async () => (await studio.session("twin")).state).toBe("online");
    await scriptedAgent(studio, "twin", { journal: "other", boot: "other", host: "clone.example" });
    const token = await studio.token("agent", "classic");
    const polled = studio.api("GET", classicRoutes.poll("classic"), { token });
    const page = await openConsole(studio);
    await page.getByText("clone.example also claimed this name").waitFor();
    await page.getByText("Classic protocol").waitFor();

    await page.getByRole("link", { name: "classic" }).click();
    const card = await runCommand(page, "echo hi");
    const { action, reply_to } = JSON.parse(`${(await polled).bytes}`);
    expect(action).toBe("execute-nostream");
    const body = { session_id: "classic", type: "done", reply_to, body: "hi\n" };
    await studio.api("POST", classicRoutes.reply, { token, body });
    await expect.poll(() => screenOf(card)).toBe("hi");
  });

  it("leaves the connections to the tab that is in use", async () => {
    const studio = await startStudio();
    const names = ["a", "b", "c"];
    for (const name of names) {
      await scriptedAgent(studio, name, {}, ({ id, target }, reply) =>
        target
          ? reply(target, { type: "error", code: "cancelled", error_message: "Cancelled." })
          : reply(id, { type: "append", stream: "stdout" }, `${name}\n`),
      );
      await studio.submit(name, { id: "one", action: "execute", command: "deploy" });
    }
    const context = (await openConsole(studio)).context();
    for (const inBackground of [true, true, false]) {
      const tab = await context.newPage();
      await tab.goto(`${studio.url}/#/action?on=a&on=b&on=c&id=one`);
      await expect.poll(() => tab.locator(".xterm-rows > :first-child").allTextContents()).toEqual(names);
      // A headless browser never hides a tab by itself.
      if (inBackground) await tab.evaluate(() => void Object.defineProperty(document, "hidden", { value: true }));
      else await tab.getByText("Cancel all").click();
    }
    for (const tab of context.pages().slice(1)) await tab.getByText("3 × Cancelled").waitFor();
  });

  it("follows 100 running machines through the browser's six connections, and cancels them all", async () => {
    const studio = await startStudio();
    let actionId = "";
    const agents = await Promise.all(
      Array.from({ length: 100 }, (_, index) =>
        scriptedAgent(studio, `m${index}`, {}, async ({ id, target }, reply) => {
          if (target) return reply(target, { type: "error", code: "cancelled", error_message: "Cancelled." });
          actionId = id;
          await reply(id, { type: "append", stream: "stdout" }, `first ${index}\n`);
        }),
      ),
    );
    const page = await openConsole(studio);
    await page.getByText("100 of 100 online").waitFor();
    await page.getByLabel("Select all").check();
    await page.getByRole("link", { name: "Run on 100 machines" }).click();
    await runCommand(page, "deploy");
    await page.getByText("100 × Running").waitFor();

    const sample = [0, 1, 2, 3, 4, 5, 6, 7, 99];
    const screen = (index: number) => screenOf(page.locator(`article[aria-label=m${index}]`));
    for (const index of sample) await expect.poll(() => screen(index)).toBe(`first ${index}`);
    await Promise.all(agents.map(({ reply }) => reply(actionId, { type: "append", stream: "stdout" }, "second\n")));
    for (const index of sample) await expect.poll(() => screen(index)).toBe(`first ${index}\nsecond`);

    await page.getByText("Cancel all").click();
    await page.getByText("100 × Cancelled").waitFor();
    await button(page, "Run again").waitFor();
  }, 180_000);
});
