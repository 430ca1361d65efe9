import assert from "node:assert/strict";
import { createHash, X509Certificate } from "node:crypto";
import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { execa } from "execa";
import type { Browser, BrowserContext, Page } from "playwright-core";
import { setGlobalDispatcher } from "undici";
import { launchChromium } from "../../support/browser.ts";
import { freePort } from "../../support/ports.ts";
import { base, certificates, daemon, KOKSMAT, startStudio, timed, usageOf } from "../rig.ts";
import { newDispatcher } from "../simulated-agent.ts";
import { modelOptions } from "./model.ts";
import { newName } from "./row.ts";

export const STORES = ["lmdb", "nats"] as const;

/** The built client, as a program imports it. */
export const library: typeof import("../../../src/client/index.ts") = await import(
  pathToFileURL(resolve("dist/client.js")).href
);
setGlobalDispatcher(newDispatcher());

let browser: Promise<Browser> | undefined;
export const closeBrowser = () => browser?.then((it) => it.close());

/** A context's `ignoreHTTPSErrors` does not cover downloads. */
function launchTrusting() {
  const key = new X509Certificate(certificates.tls.cert).publicKey.export({ type: "spki", format: "der" });
  return launchChromium(`--ignore-certificate-errors-spki-list=${createHash("sha256").update(key).digest("base64")}`);
}

async function startNats() {
  const port = await freePort();
  const words = ["-js", "-a", "127.0.0.1", "-p", `${port}`, "-sd", join(base, "nats")];
  const child = daemon("nats-server", words, { stdio: ["ignore", "ignore", "pipe"], buffer: false });
  await new Promise((ready, fail) => {
    child.stderr.on("data", (chunk: Buffer) => chunk.includes("Server is ready") && ready(undefined));
    child.then(({ message }: Error) => fail(new Error(message)));
  });
  return { child, url: `nats://127.0.0.1:${port}` };
}

/** Playwright's own waiting looks only twice a second after a while. */
export async function shows(page: Page, selector: string, text: string) {
  const isShown = ([selector, text]: string[]) =>
    [...document.querySelectorAll(selector!)].some((it) => it.textContent?.replaceAll("\u00a0", " ").includes(text!));
  await page.waitForFunction(isShown, [selector, text], { polling: 20 });
}

/** Finding a control by its role is slow on a long page. */
export const press = (page: Page, label: string) =>
  page.locator(`button[aria-label="${label}"], button:text-is("${label}")`).first().press("Enter");

/** A studio with one real agent, and the three ways to use it. */
export async function startSite(store: (typeof STORES)[number]) {
  const nats = store === "nats" ? await startNats() : undefined;
  const studio = await startStudio(nats ? ["--nats", nats.url] : []);
  const machine = `a-${store}`;
  const agent = await studio.startAgent(machine, studio.port, [...modelOptions, "--code-runtime", "node"]);
  const token = studio.operatorEnv.KOKSMAT_TOKEN;
  const client = library.createClient({ url: studio.url, token });
  let context: BrowserContext | undefined;
  const cleanUps: (() => unknown)[] = [];

  async function signIn() {
    browser ??= launchTrusting();
    const options = { viewport: { width: 1280, height: 900 }, bypassCSP: true };
    const made = await (await browser).newContext(options);
    made.setDefaultTimeout(60_000);
    const page = await made.newPage();
    await page.goto(`${studio.url}/#sign-in=${token}`);
    await shows(page, "h1", "Run");
    await page.close();
    return made;
  }

  async function processorTimes() {
    const system = await browser?.then((it) => it.newBrowserCDPSession());
    const inBrowser = (await system?.send("SystemInfo.getProcessInfo"))?.processInfo ?? [];
    const [user, kernel] = readFileSync("/proc/self/stat", "utf8").split(") ")[1]!.split(" ").slice(13, 15);
    return {
      studio: usageOf(studio.child.pid).cpuMs,
      nats: nats ? usageOf(nats.child.pid).cpuMs : 0,
      agent: agent.usage().cpuMs,
      command: 10 * (Number(user) + Number(kernel)),
      benchmark: usageOf(process.pid).cpuMs,
      browser: 1000 * inBrowser.reduce((sum, { cpuTime }) => sum + cpuTime, 0),
    };
  }

  const site = {
    studio,
    machine,
    root: agent.root,
    client,
    remote: { client, session: machine },
    details: "",

    async timed(work: () => unknown) {
      if (!process.env.BENCH_DETAILS) return timed(work);
      const before: Record<string, number> = await processorTimes();
      const ms = await timed(work);
      const used = Object.entries(await processorTimes()).map(([name, now]) => [name, Math.round(now - before[name]!)]);
      const peaks = `peak MB: studio ${usageOf(studio.child.pid).peak}, agent ${agent.usage().peak}`;
      site.details = `processor ms: ${used.flatMap(([name, ms]) => (Number(ms) > 0 ? `${name} ${ms}` : [])).join(", ")}; ${peaks}`;
      return ms;
    },

    /** It fails unless the command exits with 0. */
    koksmat: (args: string[], options: object = {}): any =>
      execa(process.execPath, [KOKSMAT, ...args], {
        env: studio.operatorEnv,
        extendEnv: false,
        cwd: base,
        stdin: "ignore",
        ...options,
      }),

    /** Times a command that must print at least so many bytes. */
    printing: (args: string[], bytes: number) =>
      site.timed(async () => {
        const child = site.koksmat(args, { buffer: { stdout: false } });
        let printed = 0;
        for await (const chunk of child.stdout) printed += chunk.length;
        await child;
        assert(printed >= bytes, `It printed ${printed} bytes.`);
      }),

    /** Follows a run with the client, to an end that must be `done`. Gives the number of bytes. */
    async follow(id: string, session = machine) {
      let bytes = 0;
      for await (const { header, payload } of client.follow(session, id)) {
        assert.notEqual(header.type, "error", header.error_message);
        bytes += payload.length;
      }
      return bytes;
    },

    run: async (request: any, session = machine): Promise<number> =>
      site.follow((await client.submit(session, request)).record.id, session),

    /** The console in a new tab, at `hash`. */
    async open(hash = "#/access") {
      context ??= await signIn();
      const page = await context.newPage();
      cleanUps.push(() => page.close());
      await page.goto(`${studio.url}/${hash}`);
      await shows(page, "h1", "");
      return page;
    },

    /** Times the way from another page of the console to `hash`, until `selector` shows `text`. */
    async visiting(hash: string, selector: string, text: string) {
      const page = await site.open();
      return site.timed(async () => {
        await page.evaluate((it) => location.assign(it), hash);
        await shows(page, selector, text);
      });
    },

    /** An empty folder in the agent's root, for one measure. */
    folder() {
      const name = newName();
      const path = join(agent.root, name);
      mkdirSync(path);
      cleanUps.push(() => rmSync(path, { recursive: true, force: true }));
      return { name, path };
    },

    atEnd: (cleanUp: () => unknown) => void cleanUps.push(cleanUp),

    /** Call it after each measure. */
    async tidy() {
      for (const cleanUp of cleanUps.splice(0).reverse()) await Promise.resolve().then(cleanUp).catch(console.error);
    },
  };
  return site;
}

export type Site = Awaited<ReturnType<typeof startSite>>;
