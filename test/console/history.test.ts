import { describe, expect, it } from "vitest";
import { apiRoutes } from "../../src/protocol/routes.ts";
import { runCommand, useBrowser } from "../support/browser.ts";
import { missing } from "../support/sandbox.ts";
import { startStudio } from "../support/studio.ts";
import { scriptedAgent } from "./scripted-agent.ts";

const ENDINGS: Record<string, object> = {
  fails: { type: "error", code: "exit_nonzero", exit_code: 1 },
  hangs: { type: "error", code: "timeout" },
  stopped: { type: "error", code: "cancelled" },
};

describe.skipIf(missing("chromium"))("the console's history", () => {
  const { openConsole } = useBrowser();

  it("finds a command as it was typed, titles it whole, and keeps what failed apart from what was cancelled", async () => {
    const studio = await startStudio();
    await scriptedAgent(studio, "a", {}, ({ id, command }, reply) => reply(id, ENDINGS[command] ?? { type: "done" }));
    for (const command of Object.keys(ENDINGS)) await studio.submit("a", { action: "execute", command });
    await studio.submit("a", { action: "execute", command: "make", cwd: "web/app", env: { KEY: "hunter2" } });
    const page = await openConsole(studio, "#/run");
    const long = `echo ${"word ".repeat(70)}needle`;
    const typed: [line: string, title: string | RegExp][] = [
      ['echo -m "Fix the build"', "echo -m 'Fix the build'"],
      ['CI=1 NOTE="two words" echo', "CI=… NOTE=… echo"],
      [`echo "it's" a\\ b`, "echo 'it'\\''s' 'a b'"],
      [long, /^echo word .*…$/],
    ];
    for (const [line] of typed) await runCommand(page, line);
    await expect
      .poll(async () => (await studio.api("GET", apiRoutes.history)).json.actions.filter((it: any) => it.final).length)
      .toBe(8);

    await page.getByRole("link", { name: "History" }).click();
    const titles = async () => (await page.locator("td.main a").allTextContents()).map((it) => it.trim());
    const searches = [...typed, ["web/app KEY", "KEY=… make in web/app"], ["needle", /^echo word/]] as const;
    for (const [line, title] of searches) {
      await page.getByLabel("Search").fill(line);
      await expect.poll(titles).toEqual([typeof title === "string" ? title : expect.stringMatching(title)]);
    }
    await page.getByLabel("Search").fill("hunter2");
    await page.getByText("Nothing matches").waitFor();

    const token = await studio.token("viewer");
    const asViewer = async (q: string) =>
      (await studio.api("GET", `${apiRoutes.history}?q=${q}`, { token })).json.actions;
    expect([await asViewer("KEY"), (await asViewer("make")).map((it: any) => it.env_names)]).toEqual([[], [undefined]]);

    await page.getByLabel("Search").fill("");
    await page.getByLabel("State").selectOption("Failed");
    await expect.poll(titles).toEqual(["hangs", "fails"]);
    await page.getByLabel("State").selectOption("Cancelled or skipped");
    await expect.poll(titles).toEqual(["stopped"]);
  });

  it("keeps what is typed in the moment that the page appears, and follows its address", async () => {
    const page = await openConsole(await startStudio(), "#/run");
    await page.evaluate(`new MutationObserver((_, observer) => {
      const field = document.querySelector("input[type=search]");
      if (!field) return;
      observer.disconnect();
      field.value = "early";
      field.dispatchEvent(new Event("input", { bubbles: true }));
    }).observe(document.body, { childList: true, subtree: true })`);
    await page.getByRole("link", { name: "History" }).click();
    await expect.poll(() => page.url(), { timeout: 5000 }).toContain("q=early");
    await page.evaluate('location.hash = "#/history?q=other"');
    await expect.poll(() => page.getByLabel("Search").inputValue()).toBe("other");
  });
});
