// node .config/run.mjs test/bench/files.ts [<words of a measure's name>]
// `koksmat cp` against scp and rsync, whole processes with new connections, in turns within one run. Linux only.
// BENCH_SCALE=0.1 makes every input a tenth of its size.
import { randomBytes } from "node:crypto";
import { appendFileSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { compare, printHeading, run, shell, wanted } from "./compare.ts";
import { startBareRelay } from "./floor.ts";
import { base, KOKSMAT, slowLink, startStudio, timed } from "./rig.ts";
import { startSshd } from "./sshd.ts";

const HOST = "127.0.0.1";
const scaled = (amount: number) => Math.ceil(amount * Number(process.env.BENCH_SCALE ?? 1));
const [studio, sshd] = [await startStudio(), await startSshd()];
const { root } = await studio.startAgent("a");
const [ours, theirs] = [join(root, "ours"), join(root, "theirs")];

function smallFiles(name: string, count: number) {
  for (let index = 0; index < count; index++) {
    const folder = join(root, name, `d${index % 100}`);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `f${index}.txt`), randomBytes(512).toString("hex"));
  }
  return join(root, name);
}

/** Each copy starts with no target, and with nothing left for the disk to do. */
const afresh = (target: string, copy: () => unknown) => async () => {
  await run("sync", []);
  rmSync(target, { recursive: true, force: true });
  await run("sync", []);
  return timed(copy);
};

async function compareFloor(name: string, file: string, up: boolean, synced: boolean, scp: () => unknown) {
  if (!wanted(name)) return;
  const jobs = [
    ["send", file],
    [synced ? "receive-and-sync" : "receive", ours, `${statSync(file).size}`],
  ];
  const [near, far] = (up ? jobs : jobs.toReversed()) as [string[], string[]];
  const relay = await startBareRelay(far);
  async function copy() {
    const [program, ...args] = await relay.client(near);
    return afresh(ours, () => run(program!, args))();
  }
  await compare(name, "ms", 7, copy, afresh(theirs, scp));
  relay.stop();
}

const [many, tree] = [smallFiles("many", scaled(10_000)), smallFiles("tree", scaled(5000))];
printHeading();
for (const [where, delayMs, mebibytes] of [
  ["loopback", 0, scaled(512)],
  ["50 ms", 25, scaled(256)],
] as const) {
  // The distance lies between the user and the studio, as it lies between the user and sshd.
  const far = (port: number) => (delayMs > 0 ? slowLink(port, delayMs) : port);
  const env = { ...studio.operatorEnv, STUDIO_URL: `https://${HOST}:${await far(studio.port)}` };
  const ssh = (await sshd.clientAt(await far(sshd.port))).fresh;
  const cp = (...words: string[]) => run(process.execPath, [KOKSMAT, "cp", ...words], env);
  const scp = (...words: string[]) => run("scp", [...ssh, "-qr", ...words]);
  const large = join(root, "large");
  await shell(`head -c ${mebibytes}M /dev/urandom > "$1"`, [large]);

  // scp takes several round trips for each file, which is half an hour at 50 ms.
  const sources = [
    [`One file of ${mebibytes} MiB`, large],
    ...(delayMs ? [] : [[`${scaled(10_000)} files of 1 KiB`, many]]),
  ];
  for (const [what, source] of sources as [string, string][]) {
    const rounds = source === large && !delayMs ? 7 : 3;
    const up = [
      afresh(ours, () => cp(source, `a:${ours}`)),
      afresh(theirs, () => scp(source, `${HOST}:${theirs}`)),
    ] as const;
    await compare(`${what} up, ${where} (scp)`, "ms", rounds, ...up);
    const down = [
      afresh(ours, () => cp(`a:${source}`, ours)),
      afresh(theirs, () => scp(`${HOST}:${source}`, theirs)),
    ] as const;
    await compare(`${what} down, ${where} (scp)`, "ms", rounds, ...down);
  }

  for (const synced of delayMs ? [] : [false, true]) {
    const name = (way: string) =>
      `One file of ${mebibytes} MiB ${way}, ${where}, by a bare relay${synced ? " that syncs it to disk" : ""} (scp)`;
    await compareFloor(name("up"), large, true, synced, () => scp(large, `${HOST}:${theirs}`));
    await compareFloor(name("down"), large, false, synced, () => scp(`${HOST}:${large}`, theirs));
  }

  const afterOneChange = (sync: () => unknown) => async () => {
    await sync();
    appendFileSync(join(tree, "d0/f0.txt"), "x");
    return timed(sync);
  };
  await compare(
    `A second push of ${scaled(5000)} files with one change, ${where} (rsync)`,
    "ms",
    5,
    afterOneChange(() => cp("--sync", "--delete", `${tree}/.`, "a:synced")),
    afterOneChange(() =>
      run("rsync", ["-a", "--delete", "-e", `ssh ${ssh.join(" ")}`, `${tree}/`, `${HOST}:${base}/synced`]),
    ),
  );
}
process.exit(0);
