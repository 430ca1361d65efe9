// Writes V8's cache of dist/quick.js to the given file. V8 caches only the functions that have run, so an `exec` runs
// first, as far as it gets with no studio.
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import v8 from "node:v8";
import { Script } from "node:vm";

const url = pathToFileURL("dist/quick.js");
const [cache] = process.argv.splice(2, 1, "exec", "machine", "--", "true");
// Nothing can listen on port 0.
Object.assign(process.env, { STUDIO_URL: "https://127.0.0.1:0", KOKSMAT_TOKEN: "none" });
// A cache counts only under the flags that it was made with.
v8.setFlagsFromString = () => {};

const script = new Script(readFileSync(url, "latin1"), { filename: "quick.js" });
process.on("exit", () => {
  writeFileSync(cache, script.createCachedData());
  process.exitCode = 0;
});
script.runInThisContext()(createRequire(url), url.href);
