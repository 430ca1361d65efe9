// Loaded into an agent. Appends the bytes that it holds to a file, without the garbage, whose amount is a matter of timing.
import { appendFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc");

setInterval(() => {
  collect();
  appendFileSync(process.env.HELD_MEMORY_FILE, `${process.memoryUsage().heapUsed}\n`);
}, 100).unref();
