/*
 * npm run build && node .config/run.mjs test/bench/wide.ts [words]
 * Every feature at a usual size and at ten times that, through each interface that offers it, over TLS. One run each.
 * Words choose the rows whose names hold one of them, and the columns: cli, client, console; lmdb, nats.
 * BENCH_SCALE multiplies the sizes, and BENCH_DETAILS=1 prints each process's time. Needs Linux, chromium and nats-server.
 */
import { messageOf } from "../../src/protocol/errors.ts";
import { commandRows } from "./wide/commands.ts";
import { fileRows } from "./wide/files.ts";
import { fleetRows } from "./wide/fleet.ts";
import { liveRows } from "./wide/live.ts";
import { INTERFACES, type Measure, type Row } from "./wide/row.ts";
import { closeBrowser, type Site, STORES, startSite } from "./wide/site.ts";
import { taskRows } from "./wide/tasks.ts";
import { upkeepRows } from "./wide/upkeep.ts";

const GIVE_UP_MS = 90_000;
const SCALE = Number(process.env.BENCH_SCALE ?? 1);
// The fleet comes last, since its agents and its history stay.
const ROWS = [...commandRows, ...fileRows, ...liveRows, ...taskRows, ...upkeepRows, ...fleetRows];
const HEADINGS = { cli: "Command", client: "Client", console: "Console" };

const words = process.argv.slice(2).map((word) => word.toLowerCase());
function chosenOf<Name extends string>(names: readonly Name[]) {
  const named = names.filter((name) => words.includes(name));
  return named.length > 0 ? named : names;
}
const rowWords = words.filter((word) => ![...INTERFACES, ...STORES].includes(word as any));
const rows = ROWS.filter(({ name }) => rowWords.length === 0 || rowWords.some((it) => name.toLowerCase().includes(it)));
if (rows.length === 0) throw new Error(`No row has such a name. There are: ${ROWS.map(({ name }) => name).join("; ")}`);
const columns = chosenOf(STORES).flatMap((store) => chosenOf(INTERFACES).map((through) => ({ store, through })));

const sites = new Map<string, Site>();
let hasFailed = false;

async function seconds(label: string, row: Row, measure: Measure, site: Site, size: number) {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, fail) => (timer = setTimeout(fail, GIVE_UP_MS, new Error("It took too long."))));
  const work = async () => {
    await row.prepare?.(site, size);
    return measure(site, size);
  };
  try {
    const ms = await Promise.race([work(), late]);
    if (process.env.BENCH_DETAILS) console.error(`${label}: ${Math.round(ms)} ms; ${site.details}`);
    return (ms / 1000).toFixed(ms < 995 ? 2 : 1);
  } catch (error) {
    hasFailed = true;
    console.error(`${label} failed: ${messageOf(error).slice(0, 1000)}`);
    return "failed";
  } finally {
    clearTimeout(timer);
    await site.tidy();
  }
}

const printLine = (cells: string[]) => console.log(`| ${cells.join(" | ")} |`.replaceAll("  ", " "));
const headings = columns.map(({ store, through }) => HEADINGS[through] + (store === "nats" ? ", NATS" : ""));
printLine(["Seconds", "Size → ×10", ...headings]);
printLine(Array(2 + columns.length).fill("---"));

for (const row of rows) {
  const usual = Math.round(row.size * SCALE);
  const cells = columns.map((): string[] => []);
  // Every interface sees the small size first, since a history or a fleet does not shrink again.
  for (const size of [usual, 10 * usual]) {
    for (const [index, { store, through }] of columns.entries()) {
      const measure = row[through];
      if (!measure || (store === "nats" && !row.usesStore)) continue;
      if (!sites.has(store)) sites.set(store, await startSite(store));
      const label = `${row.name}, ${size} ${row.unit}, ${through}, ${store}`;
      cells[index]!.push(await seconds(label, row, measure, sites.get(store)!, size));
    }
  }
  printLine([row.name, `${usual.toLocaleString("en")} ${row.unit}`, ...cells.map((times) => times.join("→"))]);
}

console.error(`It took ${Math.round(process.uptime())} s.`);
await closeBrowser();
process.exit(hasFailed ? 1 : 0);
