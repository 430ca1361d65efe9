import { existsSync } from "node:fs";

// The first `npx koksmat` in a clone links it, and so runs this. A build would take the files from under a running studio.
const isOnlyRun = process.env.npm_command === "exec" && existsSync("dist/koksmat.js");
if (!isOnlyRun) await import("./build.mjs");
