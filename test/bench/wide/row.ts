import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Site } from "./site.ts";

export const INTERFACES = ["cli", "client", "console"] as const;

/** Gives what `site.timed` gave for the part that counts. It throws unless the job was done. */
export type Measure = (site: Site, size: number) => Promise<number>;

export interface Row extends Partial<Record<(typeof INTERFACES)[number], Measure>> {
  name: string;
  size: number;
  unit: string;
  /** Its time depends on the store, so it runs on NATS too. */
  usesStore?: boolean;
  /** Runs before each measure. */
  prepare?(site: Site, size: number): unknown;
}

export const MB = 1_000_000;
export const range = (count: number) => [...Array(count).keys()];
export const sh = (script: string) => ({ action: "execute", command: "sh", args: ["-c", script] });

/** A script that prints so many megabytes, and then the word that `END` finds. The script itself does not hold it. */
export const prose = (megabytes: number) =>
  `yes 'Compiling module 4711 of the project, with 3 warnings' | head -c ${megabytes * MB}; echo; echo the''-end`;
export const END = "the-end";

let names = 0;
export const newName = () => `n${++names}`;

/** Makes each value once for a site and a size. */
export function remembered<T>(make: (site: Site, size: number) => Promise<T>) {
  const made = new Map<string, Promise<T>>();
  return (site: Site, size: number) => {
    const key = `${site.machine} ${size}`;
    if (!made.has(key)) made.set(key, make(site, size));
    return made.get(key)!;
  };
}

export const smallFiles = (count: number) =>
  range(count).map((index): [string, string] => [`${index % 50}/${index}`, "x".repeat(1024)]);

export function writeTree(folder: string, files: [string, string][]) {
  for (const [name, text] of files) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}
