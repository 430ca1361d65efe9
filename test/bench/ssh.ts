// npm run bench [-- <words of a measure's name>]
// The built package, with default settings, against OpenSSH, in turns within one run. Linux only.
import { randomBytes } from "node:crypto";
import { fdatasyncSync, mkdirSync, openSync, statSync, writeFileSync, writeSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";
import { compare, each, printHeading, printRow, run, shell, wanted } from "./compare.ts";
import { startBareStore } from "./floor.ts";
import { base, env, KOKSMAT, slowLink, startStudio, timed } from "./rig.ts";
import { startSshd } from "./sshd.ts";

const HOST = "127.0.0.1";
const [studio, sshd] = [await startStudio(), await startSshd()];
const agent = await studio.startAgent("a");
const ssh = await sshd.clientAt(sshd.port);
console.log(`${cpus().length} cores of ${cpus()[0]?.model}; Node ${process.version}; ${sshd.version}\n`);

printHeading();
const rate = (total: number, work: () => unknown) => async () =>
  (total * 1000) / (await timed(() => Promise.all(Array.from({ length: 8 }, each(total / 8, work)))));

await sleep(wanted("memory") ? 30_000 : 0);
const idle = agent.usage();

const ourTrue = (session: string) => () => studio.exec(session, "true");
const theirTrue = (options: string[]) => () => run("ssh", [...options, HOST, "true"]);
const exec = (session: string) => [process.execPath, KOKSMAT, "exec", session, "--"];

/** What no agent that keeps our promises can leave out, on one thread and with no network. */
async function compareFloor() {
  const [store, journal] = [openSync(join(base, "floor-store"), "w"), openSync(join(base, "floor-journal"), "w")];
  const commit = (file: number, at?: number) => writeSync(file, "x".repeat(300), at) && fdatasyncSync(file);
  async function bare() {
    commit(store, 0);
    commit(journal);
    await execa("true", { stdio: "ignore" });
    commit(store, 0);
  }
  await compare("Floor: three syncs and execa", "ms", 2, each(300, bare), each(300, theirTrue(ssh.shared)));
}

await compare(
  "`true` by the API (ControlMaster)",
  "ms",
  5,
  each(300, ourTrue("a")),
  each(300, theirTrue(ssh.shared)),
  true,
);
await compare("Commands, 8 at a time", "per s", 5, rate(1200, ourTrue("a")), rate(600, theirTrue(ssh.shared)));
await compareFloor();
const wholeProcess = (session: string) =>
  each(6, () => run(process.execPath, [...exec(session).slice(1), "true"], studio.operatorEnv));
await compare("`koksmat exec a -- true` (new connection)", "ms", 4, wholeProcess("a"), each(6, theirTrue(ssh.fresh)));

const handshake = `tls.connect(${studio.port}, "${HOST}", { ca: fs.readFileSync(process.env.KOKSMAT_CA_FILE) }, process.exit)`;
await compare(
  "Floor: Node starts and makes one TLS connection",
  "ms",
  2,
  each(6, () => run(process.execPath, ["-e", handshake])),
  each(6, theirTrue(ssh.fresh)),
);

const files = Array.from({ length: 1000 }, (_, index) => ({
  file_name: `f${index}`,
  data: randomBytes(512).toString("hex"),
}));
mkdirSync(join(base, "files"));
for (const { file_name, data } of files) writeFileSync(join(base, "files", file_name), data);
let copies = 0;
const ourWrite = (session: string) =>
  each(1, () => studio.run(session, { action: "write", files, root_folder: `copy${copies++}` }));
const sftp = (options: string[]) =>
  each(1, () => shell(`echo put -r ${base}/files ${base}/copy${copies++} | sftp -q -b - "$@"`, [...options, HOST]));
const tar = each(1, () =>
  shell(`tar cC ${base}/files . | ssh "$@" 'mkdir ${base}/copy${++copies} && tar xC ${base}/copy${copies}'`, [
    ...ssh.shared,
    HOST,
  ]),
);
await compare("1,000 files of 1 KiB (sftp)", "ms", 5, ourWrite("a"), sftp(ssh.shared));
await compare("1,000 files of 1 KiB (tar)", "ms", 5, ourWrite("a"), tar);

const text = join(base, "text");
await shell(`head -c ${192 * 2 ** 20} /dev/urandom | base64 | head -c ${256 * 2 ** 20} > ${text} || true`, []);
/** Both clients write into a pipe whose reader counts the bytes. */
const stream = (client: string[], command: string[], bytes: number) => async () =>
  bytes /
  1000 /
  (await timed(() => shell(`[ "$("$@" | wc -c)" = ${bytes} ]`, [...client, ...command], studio.operatorEnv)));
const byApi =
  (command: string[], session = "a") =>
  async () => {
    const start = performance.now();
    return (
      (await studio.run(session, { action: "execute", command: command[0], args: command.slice(1) })) /
      1000 /
      (performance.now() - start)
    );
  };
for (const [name, command, bytes] of [
  ["256 MiB of text", ["cat", text], statSync(text).size],
  ["`seq 1 5000000`", ["seq", "1", "5000000"], 38_888_896],
] as [string, string[], number][]) {
  const theirs = stream(["ssh", ...ssh.shared, HOST], command, bytes);
  await compare(`${name} by the API (ControlMaster)`, "MB/s", 5, byApi(command), theirs);
  await compare(
    `${name} by \`koksmat exec\` (new connection)`,
    "MB/s",
    3,
    stream(exec("a"), command, bytes),
    stream(["ssh", ...ssh.fresh, HOST], command, bytes),
  );
}

if (wanted("Floor: 256 MiB through a bare store")) {
  const bare = await startBareStore(["cat", text]);
  async function ours() {
    const start = performance.now();
    return (await bare.run()) / 1000 / (performance.now() - start);
  }
  const theirs = stream(["ssh", ...ssh.shared, HOST], ["cat", text], statSync(text).size);
  await compare("Floor: 256 MiB through a bare store", "MB/s", 5, ours, theirs);
  bare.stop();
}

const ticker = join(base, "ticker.js");
writeFileSync(
  ticker,
  "let n = 0; setInterval(() => (n++ < 100 ? console.log(String(process.hrtime.bigint())) : process.exit()), 20)",
);
const lateness = (watch: (onOutput: (chunk: Uint8Array) => void) => Promise<unknown>) => async () => {
  const values: number[] = [];
  await watch((chunk) => {
    const now = process.hrtime.bigint();
    for (const line of Buffer.from(chunk).toString().trim().split("\n")) values.push(Number(now - BigInt(line)) / 1e6);
  });
  return values;
};
await compare(
  "From a printed line to the operator",
  "ms",
  2,
  lateness((onOutput) => studio.run("a", { action: "execute", command: process.execPath, args: [ticker] }, onOutput)),
  lateness((onOutput) => run("ssh", [...ssh.shared, HOST, process.execPath, ticker], env, onOutput)),
);

const floodSpeeds: number[][] = [[], []];
const during = (side: number, flood: () => Promise<number>, ping: () => unknown) => async () => {
  const values: number[] = [];
  let flooding = true;
  const flooded = flood().finally(() => {
    flooding = false;
  });
  for (; flooding; await sleep(5)) values.push(await timed(ping));
  floodSpeeds[side]!.push(await flooded);
  return values;
};
await compare(
  "A ping during a flood (`true`)",
  "ms",
  3,
  during(0, stream(exec("a"), ["head", "-c", "100000000", text], 1e8), () => studio.run("a", { action: "ping" })),
  during(1, stream(["ssh", ...ssh.shared, HOST], ["cat", text], statSync(text).size), theirTrue(ssh.shared)),
  true,
);
if (floodSpeeds[0]!.length > 0) printRow("The flood meanwhile", "MB/s", floodSpeeds);

await studio.startAgent("far", await slowLink(studio.port, 25));
const farSsh = await sshd.clientAt(await slowLink(sshd.port, 25));
await compare("50 ms: `true`", "ms", 2, each(10, ourTrue("far")), each(10, theirTrue(farSsh.shared)));
await compare(
  "50 ms: commands, 8 at a time",
  "per s",
  2,
  rate(400, ourTrue("far")),
  rate(160, theirTrue(farSsh.shared)),
);
if (wanted("Floor: 8 at a time through a bare store, 50 ms")) {
  const bare = await startBareStore(["true"], 25);
  const theirs = rate(160, theirTrue(farSsh.shared));
  await compare("Floor: 8 at a time through a bare store, 50 ms", "per s", 2, rate(400, bare.run), theirs);
  bare.stop();
}
await compare(
  "50 ms: `koksmat exec a -- true` (new connection)",
  "ms",
  2,
  wholeProcess("far"),
  each(3, theirTrue(farSsh.fresh)),
);
await compare(
  "50 ms: 256 MiB of text by the API",
  "MB/s",
  2,
  byApi(["cat", text], "far"),
  stream(["ssh", ...farSsh.shared, HOST], ["cat", text], statSync(text).size),
);

if (wanted("memory")) {
  const crowd = (action: object) => Promise.allSettled(Array.from({ length: 8 }, () => studio.run("a", action)));
  const afterTable = agent.usage().peak;
  await crowd({ action: "execute", command: "head", args: ["-c", "50000000", text] });
  await crowd({ action: "execute-nostream", command: "head", args: ["-c", "50000000", text] });
  await crowd({ action: "write", force: true, files: [{ file_name: "large", data: "x".repeat(15_000_000) }] });
  await crowd({ action: "read", path: "large", length: 8_000_000 });
  console.log(
    `\nAgent memory: ${idle.rss} MB idle; at most ${afterTable} MB through the table, and ${agent.usage().peak} MB with eight of the largest actions at once.`,
  );
}
for (const { child } of [agent, studio]) await (child.kill() && child);
process.exit(0);
