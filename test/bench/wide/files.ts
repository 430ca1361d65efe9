import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { openAsBlob, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { submitting } from "./commands.ts";
import { MB, type Row, range, remembered, smallFiles, writeTree } from "./row.ts";
import { library, press, type Site, shows } from "./site.ts";

/* The sources lie in the agent's root, so that they serve both directions. */

const largeFile = remembered(async ({ root }, megabytes) => {
  const [name, megabyte] = [`large-${megabytes}`, randomBytes(MB)];
  writeFileSync(join(root, name), Buffer.concat(range(megabytes).map(() => megabyte)));
  return { name, path: join(root, name) };
});

const tree = remembered(async ({ root }, count) => writeTree(join(root, `tree-${count}`), smallFiles(count)));

const flatFolder = remembered(async ({ root }, count) => {
  const files = range(count).map((index): [string, string] => [`file-${index}`, ""]);
  writeTree(join(root, `flat-${count}`), files);
  return `flat-${count}`;
});

function writeOf(site: Site, count: number) {
  const directory = site.folder().name;
  return { action: "write", files: smallFiles(count).map(([file_name, data]) => ({ directory, file_name, data })) };
}

async function uploading(site: Site, button: string, path: string) {
  const page = await site.open(`#/files?on=${site.machine}&path=${site.folder().name}`);
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press(page, button)]);
  return site.timed(() => chooser.setFiles(path).then(() => shows(page, ".transfers", "Uploaded")));
}

const copying = (site: Site, ...words: string[]) => site.timed(() => site.koksmat(["cp", ...words]));
const newTarget = (site: Site) => `${site.machine}:${site.folder().name}/`;

export const fileRows: Row[] = [
  {
    name: "`write`",
    size: 300,
    unit: "files",
    usesStore: true,
    cli: (site, count) => submitting(site, [writeOf(site, count)]),
    client: (site, count) => site.timed(() => site.run(writeOf(site, count))),
  },
  {
    name: "Upload",
    size: 10,
    unit: "MB",
    cli: async (site, size) => copying(site, (await largeFile(site, size)).path, newTarget(site)),
    async client(site, size) {
      const file = await openAsBlob((await largeFile(site, size)).path);
      return site.timed(() => library.upload(site.remote, `${site.folder().name}/copy`, file));
    },
    console: async (site, size) => uploading(site, "Upload", (await largeFile(site, size)).path),
  },
  {
    name: "Download",
    size: 10,
    unit: "MB",
    cli: async (site, size) =>
      copying(site, `${site.machine}:${(await largeFile(site, size)).name}`, site.folder().path),
    async client(site, size) {
      const { name } = await largeFile(site, size);
      return site.timed(async () => assert.equal((await library.download(site.remote, name)).size, size * MB));
    },
    async console(site, size) {
      const { name } = await largeFile(site, size);
      const page = await site.open(`#/files?on=${site.machine}`);
      await shows(page, ".entry", name);
      return site.timed(async () => {
        const [download] = await Promise.all([page.waitForEvent("download"), press(page, `Download ${name}`)]);
        site.atEnd(() => download.delete());
        assert.equal(statSync(await download.path()).size, size * MB);
      });
    },
  },
  {
    name: "Folder upload",
    size: 300,
    unit: "files",
    cli: async (site, count) => copying(site, await tree(site, count), newTarget(site)),
    client(site, count) {
      const files = new Map(smallFiles(count).map(([name, text]) => [name, new Blob([text])]));
      return site.timed(() => library.upload(site.remote, `${site.folder().name}/copy`, files));
    },
    console: async (site, count) => uploading(site, "Upload a folder", await tree(site, count)),
  },
  {
    name: "`cp --sync`, one change",
    size: 1000,
    unit: "files",
    async cli(site, count) {
      const [source, target] = [await tree(site, count), site.folder()];
      const words = ["--sync", `${source}/.`, `${site.machine}:${target.name}`];
      await site.koksmat(["cp", ...words]);
      writeFileSync(join(source, "0/0"), "changed");
      const ms = await copying(site, ...words);
      assert.equal(readFileSync(join(target.path, "0/0"), "utf8"), "changed");
      return ms;
    },
  },
  {
    name: "Folder listing",
    size: 1000,
    unit: "files",
    async client(site, count) {
      const path = await flatFolder(site, count);
      return site.timed(async () => {
        let entries = 0;
        for await (const page of library.listRemote(site.remote, { path })) entries += page.length;
        assert.equal(entries, count + 1);
      });
    },
    console: async (site, count) =>
      site.visiting(`#/files?on=${site.machine}&path=${await flatFolder(site, count)}`, ".entry", "file-0"),
  },
];
