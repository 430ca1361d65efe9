import assert from "node:assert/strict";
import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { Readable } from "node:stream";
import { freePort } from "../../support/ports.ts";
import { daemon, KOKSMAT, until } from "../rig.ts";
import { END, MB, prose, type Row, range, remembered } from "./row.ts";
import { press, type Site, shows } from "./site.ts";

/** Gives the id of the run that holds the recording. */
async function flood({ client, machine }: Site, megabytes: number) {
  let bytes = 0;
  const onOutput = (output: Uint8Array) => (bytes += output.length);
  const terminal = client.terminal(machine, { command: "sh", args: ["-c", prose(megabytes)], onOutput });
  await terminal.ended;
  assert(bytes > megabytes * MB, terminal.run.ending?.error_message);
  return terminal.run.target.id;
}
const recording = remembered(flood);

/** Gives the number of bytes that a port sends. */
async function drain(port: number) {
  let bytes = 0;
  for await (const chunk of connect(port, "127.0.0.1")) bytes += chunk.length;
  return bytes;
}

export const liveRows: Row[] = [
  {
    name: "Raw output",
    size: 20,
    unit: "MB",
    cli: (site, size) => site.printing(["exec", site.machine, "--raw", "--", "sh", "-c", prose(size)], size * MB),
    client: (site, size) =>
      site.timed(async () => {
        let bytes = 0;
        const stdout = new WritableStream({
          write: (output) => {
            bytes += output.length;
          },
        });
        await site.client.pipe(site.machine, ["sh", "-c", prose(size)], { stdout });
        assert(bytes > size * MB);
      }),
  },
  {
    name: "`forward`",
    size: 20,
    unit: "MB",
    async cli(site, size) {
      let megabytes = 1;
      const megabyte = Buffer.alloc(MB);
      const server = createServer((socket) => Readable.from(range(megabytes).map(() => megabyte)).pipe(socket));
      await once(server.listen(0, "127.0.0.1"), "listening");
      const port = await freePort();
      const words = [KOKSMAT, "forward", site.machine, `${port}:${(server.address() as AddressInfo).port}`];
      const child = daemon(process.execPath, words, { env: site.studio.operatorEnv });
      site.atEnd(() => server.close() && child.kill("SIGINT") && child);
      await until(() => drain(port));
      megabytes = size;
      return site.timed(async () => assert.equal(await drain(port), size * MB));
    },
  },
  {
    name: "Terminal",
    size: 1,
    unit: "MB",
    cli: (site, size) => site.printing(["shell", site.machine, "--", "sh", "-c", prose(size)], size * MB),
    client: (site, size) => site.timed(() => flood(site, size)),
    async console(site, size) {
      const page = await site.open(`#/terminal?on=${site.machine}`);
      await press(page, "New terminal");
      await page.locator(".live[aria-busy=false]").waitFor();
      await page.keyboard.insertText(`${prose(size)}; exit`);
      return site.timed(() => page.keyboard.press("Enter").then(() => shows(page, ".xterm-rows", END)));
    },
  },
  {
    name: "Recording",
    size: 1,
    unit: "MB",
    usesStore: true,
    cli: async (site, size) => site.printing(["logs", await recording(site, size)], size * MB),
    console: async (site, size) =>
      site.visiting(`#/action?on=${site.machine}&id=${await recording(site, size)}`, ".xterm-rows", END),
  },
];
