import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client as McpHost } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import type { Page } from "playwright-core";
import { apiRoutes } from "../../../src/protocol/routes.ts";
import { forEachAsync } from "../../../src/system/for-each.ts";
import { base, KOKSMAT } from "../rig.ts";
import { END, MB, newName, prose, type Row, range, remembered, sh } from "./row.ts";
import { library, press, type Site, shows } from "./site.ts";

/** Times a line on the Run page, from Enter until `finished` resolves. */
export async function typing(site: Site, page: Page, line: string, finished: () => Promise<unknown>) {
  const input = page.locator("[aria-label='Command line']");
  await page.locator("label:text-is('Shell') input").first().check();
  await input.fill(line);
  return site.timed(() => input.press("Enter").then(finished));
}

/** Submits the steps as a plan's file. */
export function submitting(site: Site, steps: object[]) {
  const file = join(site.folder().path, "plan.json");
  writeFileSync(file, JSON.stringify(steps));
  return site.timed(() => site.koksmat(["submit", site.machine, file]));
}

const storedRun = remembered(async ({ studio, machine, follow }, megabytes) => {
  const { id } = await studio.api(apiRoutes.submit(machine), sh(prose(megabytes)));
  await follow(id);
  return id as string;
});

const maskingAgent = remembered(async ({ studio }, count) => {
  const [session, file] = [`masks-${count}`, join(base, `secrets-${count}`)];
  const secrets = range(count).map((index) => randomBytes(6 + (index % 30)).toString("base64"));
  writeFileSync(file, secrets.join("\n"));
  await studio.startAgent(session, studio.port, ["--mask-file", file]);
  return session;
});

function chainOf(count: number) {
  const name = newName();
  return range(count).map((index) => ({
    action: "execute",
    command: "true",
    id: `${name}-${index}`,
    task_dependencies: index ? [`${name}-${index - 1}`] : [],
  }));
}

export const commandRows: Row[] = [
  {
    name: "Commands",
    size: 20,
    unit: "runs",
    usesStore: true,
    client: ({ timed, client, machine }, count) =>
      timed(() =>
        forEachAsync(range(count), async () => assert.equal((await client.exec(machine, ["true"])).exitCode, 0), 8),
      ),
  },
  {
    name: "Output",
    size: 10,
    unit: "MB",
    usesStore: true,
    cli: (site, size) => site.printing(["exec", site.machine, "--", "sh", "-c", prose(size)], size * MB),
    client: (site, size) => site.timed(async () => assert((await site.run(sh(prose(size)))) > size * MB)),
    async console(site, size) {
      const page = await site.open(`#/run?on=${site.machine}`);
      return typing(site, page, prose(size), () => shows(page, ".xterm-rows", END));
    },
  },
  {
    name: "`logs`",
    size: 10,
    unit: "MB",
    usesStore: true,
    cli: async (site, size) => site.printing(["logs", await storedRun(site, size)], size * MB),
    async client(site, size) {
      const id = await storedRun(site, size);
      return site.timed(async () => assert((await site.follow(id)) > size * MB));
    },
    async console(site, size) {
      const page = await site.open(`#/action?on=${site.machine}&id=${await storedRun(site, size)}`);
      await shows(page, ".xterm-rows", END);
      return site.timed(async () => {
        const [download] = await Promise.all([
          page.waitForEvent("download"),
          page.locator("a[download]").press("Enter"),
        ]);
        site.atEnd(() => download.delete());
        assert(statSync(await download.path()).size > size * MB);
      });
    },
  },
  {
    name: "Masking 50 MB",
    size: 10,
    unit: "secrets",
    cli: async (site, count) =>
      site.printing(["exec", await maskingAgent(site, count), "--", "sh", "-c", prose(50)], 50 * MB),
  },
  {
    name: "MCP `run`",
    size: 10,
    unit: "MB",
    usesStore: true,
    async cli(site, size) {
      const host = new McpHost({ name: "benchmark", version: "1" });
      site.atEnd(() => host.close());
      const env = site.studio.operatorEnv as Record<string, string>;
      await host.connect(new StdioClientTransport({ command: process.execPath, args: [KOKSMAT, "mcp"], env }));
      const call = { name: "run", arguments: { machine: site.machine, command: ["sh", "-c", prose(size)] } };
      return site.timed(async () =>
        assert(JSON.stringify(await host.callTool(call, { onprogress() {} })).includes(END)),
      );
    },
  },
  {
    name: "Plan",
    size: 20,
    unit: "steps",
    usesStore: true,
    cli: (site, count) => submitting(site, chainOf(count)),
    client: ({ timed, client, machine }, count) =>
      timed(async () => {
        const steps = library
          .parsePlan(chainOf(count))
          .map(({ id, request }) => ({ run: new library.Run(client, { session: machine, id: id! }), request }));
        await library.fanOut([steps], (run) => run.follow(() => {}));
        assert(steps.every(({ run }) => run.ending?.type === "done"));
      }),
    async console(site, count) {
      const page = await site.open(`#/run?on=${site.machine}`);
      await press(page, "Plan");
      await page.getByLabel("Actions, as JSON").fill(JSON.stringify(chainOf(count)));
      return site.timed(() => press(page, "Submit the plan").then(() => shows(page, ".tally", `${count} × Exit 0`)));
    },
  },
];
