// npm run build && node .config/run.mjs test/bench/live.ts [words of a measure's name]
// Terminals, pipes and ports against OpenSSH, over TLS, in turns within one run. Linux only.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort } from "../support/ports.ts";
import { compare, printHeading, repeat, shell, wanted } from "./compare.ts";
import { startBareRelay } from "./floor.ts";
import { base, daemon, KOKSMAT, slowLink, startStudio, timed, until } from "./rig.ts";
import { startSshd } from "./sshd.ts";

const [studio, sshd] = [await startStudio(), await startSshd()];
const file = `${base}/random`;
const FILE_BYTES = 2 ** 30;
await shell(`head -c ${FILE_BYTES} /dev/urandom > ${file}; sync ${file}`, []);
const env = studio.operatorEnv;
const start = ([program, ...args]: string[], stdio: any = "ignore") =>
  daemon(program!, args, { env, stdio, buffer: false });

async function sidesAt(session: string, delayMs: number) {
  const through = (port: number) => (delayMs ? slowLink(port, delayMs / 2) : port);
  await studio.startAgent(session, await through(studio.port));
  const ssh = ["ssh", ...(await sshd.clientAt(await through(sshd.port))).fresh];
  const koksmat = [process.execPath, KOKSMAT];
  const exec = (...flags: string[]) => [...koksmat, "exec", session, ...flags, "--"];
  return [
    {
      terminal: [...koksmat, "shell", session, "--", "cat"],
      raw: exec("--raw"),
      stored: exec("-n"),
      forward: (ports: string) => [...koksmat, "forward", session, ports],
    },
    {
      terminal: [...ssh, "-tt", "127.0.0.1", "cat"],
      raw: [...ssh, "127.0.0.1"],
      stored: [...ssh, "-n", "127.0.0.1"],
      forward: (ports: string) => [...ssh, "-N", "-L", ports.replace(":", ":127.0.0.1:"), "127.0.0.1"],
    },
  ];
}
type Side = Awaited<ReturnType<typeof sidesAt>>[number];
const both = (sides: Side[], sample: (side: Side) => Promise<number | number[]>) =>
  sides.map((side) => () => sample(side)) as [() => Promise<number[]>, () => Promise<number[]>];

/** The time from a key to its echo by the remote terminal. */
async function echoes({ terminal }: Pick<Side, "terminal">, flood?: string[]) {
  const child = start(terminal, ["pipe", "pipe", "ignore"]);
  const press = (key: string) => timed(() => Promise.all([once(child.stdout, "data"), child.stdin.write(key)]));
  await press("x");
  const flooding = flood && spawn("sh", ["-c", 'exec "$@" > /dev/null', "sh", ...flood], { env, stdio: "ignore" });
  await sleep(1000);
  const times = await repeat(300, () => sleep(5).then(() => press("x")));
  for (const it of [flooding, child]) if (it?.kill()) await once(it, "exit");
  return times;
}

const speed = async (bytes: number, script: string, args: string[] = []) =>
  bytes / 1000 / (await timed(() => shell(script, args, env)));

/** socat is both the server and its client, so that the ends cost little. */
async function throughForward(side: Side, bytes: number, up: boolean) {
  const [local, remote] = [await freePort(), await freePort()];
  const source = `OPEN:${file},readbytes=${bytes}`;
  const listener = `TCP-LISTEN:${remote},bind=127.0.0.1,fork`;
  const server = start(["socat", listener, `EXEC:${up ? "wc -c" : `head -c ${bytes} ${file}`},nofork`]);
  const forward = start(side.forward(`${local}:${remote}`));
  await until(() => shell(`ss -Hltn src 127.0.0.1:${local} | grep -q .`, []).then(() => true));
  await sleep(1000);
  const client = up
    ? `socat -t60 -b262144 ${source}!!STDOUT TCP:127.0.0.1:${local}`
    : `socat -u -b262144 TCP:127.0.0.1:${local} - | wc -c`;
  const megabytesPerSecond = await speed(bytes, `[ "$(${client})" = ${bytes} ]`);
  for (const it of [forward, server]) if (it.kill()) await it;
  return megabytesPerSecond;
}

async function compareFloor(
  name: string,
  unit: string,
  command: string,
  ssh: () => any,
  bare: (client: string[]) => any,
) {
  if (!wanted(name)) return;
  const relay = await startBareRelay(["run", command]);
  await compare(name, unit, 3, async () => bare(await relay.client(["stdio"])), ssh);
  relay.stop();
}

printHeading();
for (const [place, delayMs, bytes] of [
  ["Loopback", 0, FILE_BYTES],
  ["50 ms away", 50, FILE_BYTES / 4],
] as const) {
  const sides = await sidesAt(`at${delayMs}`, delayMs);
  const part = `head -c ${bytes} ${file}`;
  if (delayMs === 0) {
    await compare(`${place}: a key's echo`, "ms", 2, ...both(sides, echoes), true);
    await compare(
      `${place}: echo beside a raw flood`,
      "ms",
      2,
      ...both(sides, (it) => echoes(it, [...it.raw, "cat", "/dev/zero"])),
      true,
    );
    await compare(
      `${place}: echo beside a stored flood`,
      "ms",
      2,
      ...both(sides, (it) => echoes(it, [...it.stored, "yes"])),
      true,
    );
  }
  const down = (client: string[]) => speed(bytes, `[ "$("$@" | wc -c)" = ${bytes} ]`, client);
  const rawDown = both(sides, ({ raw }) => down([...raw, ...part.split(" ")]));
  await compare(`${place}: \`exec --raw\`, down`, "MB/s", 3, ...rawDown);
  if (delayMs === 0) {
    await compareFloor("Floor: a bare relay, down", "MB/s", part, rawDown[1], down);
    const sshEchoes = () => echoes(sides[1]!);
    await compareFloor("Floor: a bare relay's echo", "ms", "cat", sshEchoes, (terminal) => echoes({ terminal }));
  }
  await compare(
    `${place}: \`exec --raw\`, up`,
    "MB/s",
    3,
    ...both(sides, ({ raw }) => speed(bytes, `[ "$(${part} | "$@" wc -c)" = ${bytes} ]`, raw)),
  );
  for (const up of [false, true]) {
    await compare(
      `${place}: \`forward\`, ${up ? "up" : "down"}`,
      "MB/s",
      3,
      ...both(sides, (it) => throughForward(it, bytes, up)),
    );
  }
}
process.exit(0);
