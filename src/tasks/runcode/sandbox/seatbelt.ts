import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Confinement, Sandbox } from "./sandbox.ts";
import type { Access } from "./walls.ts";

const PROGRAM = "/usr/bin/sandbox-exec";

/** No `kern.procargs2`, which gives the environment of other processes, and no service that opens apps or keychains. */
const BASE = `(version 1)
(deny default)
(allow process-fork process-exec file-read-metadata ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name-prefix "vm.") (sysctl-name "kern.argmax" "kern.hostname" "kern.version" "kern.maxfilesperproc"
  "kern.ngroups" "kern.usrstack64" "kern.secure_kernel" "kern.boottime" "sysctl.proc_translated"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger"))
(allow file-read* (literal "/" "/dev/random" "/dev/urandom" "/dev/zero") (subpath "/System/Volumes/Preboot/Cryptexes"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null" "/dev/stdout" "/dev/stderr") (subpath "/dev/fd"))`;

const NETWORK = `(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow mach-lookup (global-name "com.apple.trustd" "com.apple.trustd.agent" "com.apple.SystemConfiguration.configd"
  "com.apple.SystemConfiguration.DNSConfiguration"))`;

const quoted = (path: string): string => `"${path.replace(/["\\]/g, "\\$&")}"`;

const RULE: Record<Access, (path: string) => string> = {
  hidden: (path) => `(deny file-read* file-write* (subpath ${path}))`,
  read: (path) => `(allow file-read* (subpath ${path}))\n(deny file-write* (subpath ${path}))`,
  write: (path) => `(allow file-read* file-write* (subpath ${path}))\n(deny file-write-unlink (literal ${path}))`,
};

/** The last rule that matches decides, and the innermost comes last. */
function profile({ rules, network }: Confinement): string {
  return [BASE, network ? NETWORK : "", ...rules.map(([path, access]) => RULE[access](quoted(path)))].join("\n");
}

export const seatbelt: Sandbox = {
  name: "sandbox-exec",
  canMount: false,
  probe: { command: PROGRAM, args: ["-p", `${BASE}\n${NETWORK}\n(allow file-read*)`, "/usr/bin/true"] },
  wrap({ command, args, env }, confinement) {
    writeFileSync(confinement.settingsFile, profile(confinement));
    // xcrun's own cache lies outside the sandbox, and tells programs out there what to run.
    const cache = env?.TMPDIR ? { xcrun_db: join(env.TMPDIR, "xcrun_db") } : undefined;
    return { command: PROGRAM, args: ["-f", confinement.settingsFile, command, ...args], env: { ...env, ...cache } };
  },
};
