import { readFile } from "node:fs/promises";
import { type Browser, type BrowserContextOptions, chromium, type Locator, type Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import which from "which";
import type { TestStudio } from "./studio.ts";

const QUIET = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

export const launchChromium = (...args: string[]) =>
  chromium.launch({ executablePath: which.sync("chromium"), args: [...QUIET, ...args] });

/** Call it within a `describe`: one Chromium for the suite, and a profile of its own for each page. */
export function useBrowser() {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser?.close());

  /** The test fails if the page throws, breaks its Content-Security-Policy, or opens a dialog or a window. */
  async function open(url: string, options: BrowserContextOptions = {}) {
    // A deployment's certificate comes from an authority that its test has made.
    const usual = { viewport: { width: 1280, height: 900 }, ignoreHTTPSErrors: true };
    const context = await browser.newContext({ ...usual, ...options });
    context.setDefaultTimeout(30_000);
    const page = await context.newPage();
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
    page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
    page.on("popup", (popup) => faults.push(`It opened ${popup.url()}`));
    page.on("dialog", (dialog) => {
      faults.push(`It showed a dialog: ${dialog.message()}`);
      return dialog.dismiss();
    });
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
    });
    await page.goto(url);
    return page;
  }

  /** Signs in with `token`, and goes to the page at `hash`. */
  async function openConsole(studio: TestStudio, hash = "#/", { token = studio.operatorToken, ...options }: any = {}) {
    const page = await open(`${studio.url}/#sign-in=${token}`, options);
    await page.getByRole("heading", { name: /^(Machines|Run)$/ }).waitFor();
    await page.goto(`${studio.url}/${hash}`);
    return page;
  }

  return { open, openConsole };
}

export function button(within: Page | Locator, name: string | RegExp) {
  return within.getByRole("button", { name, exact: true });
}

/** Types a command on the Run page, and gives its card. */
export async function runCommand(page: Page, line: string, { shell = false } = {}) {
  const input = page.getByLabel("Command line");
  await page.getByRole("checkbox", { name: "Shell" }).setChecked(shell);
  await input.fill(line);
  await input.press("Enter");
  await expect.poll(() => input.inputValue()).toBe("");
  await page.locator(".outbox").waitFor({ state: "detached" });
  return page.getByRole("article").first();
}

/** The lines that a card's terminal shows now. */
export async function screenOf(card: Locator) {
  await card.scrollIntoViewIfNeeded();
  const rows = await card.locator(".xterm-rows > div").allTextContents();
  return rows
    .map((row) => row.replaceAll("\u00a0", " ").trimEnd())
    .join("\n")
    .trimEnd();
}

export function stateOf(card: Locator) {
  return card.locator(".card-header .badge").innerText();
}

export async function downloaded(control: Locator) {
  const [download] = await Promise.all([control.page().waitForEvent("download"), control.click()]);
  return { name: download.suggestedFilename(), bytes: await readFile(await download.path()) };
}

/** A headless browser never hides a tab by itself. */
export function setHidden(hidden: boolean) {
  Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}
