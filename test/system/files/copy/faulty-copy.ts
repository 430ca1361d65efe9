// Runs one sync, and meets a fault at the nth call that changes the disk: <base> <kill|fail|busy|clean|user> <n> [fields]
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { join } from "node:path";
import { Workspace } from "../../../../src/system/files/workspace.ts";
import { copy } from "./ends.ts";

const [base, fault, at, fields = "{}"] = process.argv.slice(2) as [string, string, string, string?];
let calls = 0;
// Root may write into any folder.
if (fault === "user" && process.getuid?.() === 0) process.setuid?.(65_534);

function emptyStages(folder: string) {
  for (const stage of fs.readdirSync(folder).filter((name) => name.startsWith(".koksmat-copy-")))
    for (const slot of fs.readdirSync(join(folder, stage))) fs.rmSync(join(folder, stage, slot), { recursive: true });
}

for (const name of ["linkSync", "renameSync"] as const) {
  const real = fs[name];
  fs[name] = (from: any, to: any) => {
    // So it is with a file that is mounted into a container.
    if (fault === "busy" && [from, to].some((path) => path.endsWith("/first")))
      throw Object.assign(new Error("busy"), { code: name === "linkSync" ? "EXDEV" : "EBUSY" });
    if (fault === "clean" && to.endsWith(".placing")) emptyStages(join(base, "root"));
    if (++calls === Number(at) && fault === "kill") process.kill(process.pid, "SIGKILL");
    if (calls === Number(at)) throw Object.assign(new Error("no space left on device"), { code: "ENOSPC" });
    real(from, to);
  };
}
syncBuiltinESMExports();

const workspace = new Workspace({ root: join(base, "root"), stateDir: join(base, "state") });
const options = { to: ".", sync: true, delete: true, whole: true, ...JSON.parse(fields) };
const result = await copy(join(base, "source"), workspace, options).catch(({ code }) => ({ code }));
fs.writeSync(1, JSON.stringify({ ...result, calls }));
