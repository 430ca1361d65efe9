import { spawn } from "node:child_process";
import { once } from "node:events";
import { env, quantile, timed } from "./rig.ts";

/** A bare spawn, so that the peer pays as little as possible for having a client process. */
export async function run(program: string, args: string[], childEnv: any = env, onOutput?: (chunk: Buffer) => void) {
  const child = spawn(program, args, { env: childEnv, stdio: ["ignore", onOutput ? "pipe" : "ignore", "inherit"] });
  if (onOutput) child.stdout!.on("data", onOutput);
  const [code] = await once(child, "close");
  if (code !== 0) throw new Error(`${program} ${args.join(" ")} exited with ${code}`);
}
export const shell = (script: string, args: string[], childEnv?: any) =>
  run("bash", ["-o", "pipefail", "-c", script, "bash", ...args], childEnv);

export async function repeat(times: number, sample: () => Promise<number | number[]>) {
  const values: number[] = [];
  for (let turn = 0; turn < times; turn++) values.push(...[await sample()].flat());
  return values;
}

const figure = (value: number) => (value >= 100 ? value.toFixed(0) : value.toPrecision(3));
const describe = (values: number[]) =>
  `${figure(quantile(values, 0.5))} (${figure(quantile(values, 0.1))}–${figure(quantile(values, 0.9))})`;
export const wanted = (name: string) => new RegExp(process.argv.slice(2).join(" ")).test(name);
export const printHeading = () =>
  console.log("| Measure | koksmat: median (p10–p90) | OpenSSH | We are faster by |\n| --- | --- | --- | --- |");

type Sample = () => Promise<number | number[]>;
/** Both sides warm up with one round, then take turns. */
export async function compare(name: string, unit: string, rounds: number, ours: Sample, theirs: Sample, p99 = false) {
  if (!wanted(name)) return;
  const sides: [number[], number[]] = [[], []];
  for (let round = 0; round <= rounds; round++) {
    for (const [side, sample] of [ours, theirs].entries()) {
      const values = await repeat(1, sample);
      if (round > 0) sides[side]!.push(...values);
    }
  }
  printRow(name, unit, sides);
  if (p99) printRow("the same, p99", unit, sides, 0.99);
}

export function printRow(name: string, unit: string, sides: number[][], share = 0.5) {
  const ratio = quantile(sides[1]!, share) / quantile(sides[0]!, share);
  const cells = sides.map((values) => (share === 0.5 ? describe(values) : figure(quantile(values, share))));
  console.log(`| ${name}, ${unit} | ${cells.join(" | ")} | ${(unit === "ms" ? ratio : 1 / ratio).toFixed(2)}× |`);
}

export const each = (times: number, work: () => unknown) => () => repeat(times, () => timed(work));
