import { existsSync, statSync, writeFileSync } from "node:fs";
import { isWithin } from "../../../system/files/paths.ts";
import type { Confinement, Launch, Sandbox } from "./sandbox.ts";

/** Root keeps its capabilities unless they are dropped, and could take the walls down with them. */
const ISOLATION = ["--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session"];

function mounts({ rules, links, cover, temp }: Confinement): string[] {
  // A writable /tmp above the working folder would make a write to `..` seem to succeed, and then vanish.
  const belowTmp = rules.flatMap(([path]) => /^\/tmp\/[^/]+(?=\/)/.exec(path) ?? []);
  const empty = [...new Set(belowTmp)].filter((top) => !rules.some(([path]) => isWithin(path, top)));
  const args = ["--bind", temp, "/tmp", ...empty.flatMap((path) => ["--tmpfs", path])];
  for (const [path, access] of rules) {
    if (!existsSync(path)) continue;
    if (path === cover?.path) args.push("--bind", cover.folder, path);
    else if (access !== "hidden") args.push(access === "write" ? "--bind" : "--ro-bind", path, path);
    else if (!statSync(path).isDirectory()) args.push("--ro-bind", "/dev/null", path);
    else {
      args.push("--tmpfs", path);
      empty.push(path);
    }
  }
  return [
    ...args,
    ...links.flatMap(([link, target]) => ["--symlink", target, link]),
    ...[...empty, "/"].flatMap((path) => ["--remount-ro", path]),
  ];
}

function candidate(program: string, name: string, kernelFolders: readonly string[]): Sandbox {
  return {
    name,
    canMount: true,
    probe: { command: program, args: [...ISOLATION, "--ro-bind", "/", "/", ...kernelFolders, "/bin/sh", "-c", ":"] },
    wrap({ command, args, cwd, env }: Launch, confinement: Confinement) {
      const settings = [
        ...ISOLATION,
        ...(confinement.network ? ["--share-net"] : []),
        ...kernelFolders,
        ...mounts(confinement),
        ...["--chdir", cwd],
        ...Object.entries(env).flatMap((variable) => ["--setenv", ...variable]),
      ];
      if (settings.some((word) => word.includes("\0"))) throw new Error("A setting of the sandbox holds a NUL.");
      // In a file, the script's environment neither acts on bubblewrap itself nor shows in the process list.
      writeFileSync(confinement.settingsFile, `${settings.join("\0")}\0`);
      return {
        command: "/bin/sh",
        args: ["-c", 'exec "$@" 3<"$0"', confinement.settingsFile, program, "--args", "3", "--", command, ...args],
        env: {},
      };
    },
  };
}

/** Best first. The kernel mounts no new /proc where parts of the old one are covered, as containers and systemd do. */
export function bubblewrap(program: string): Sandbox[] {
  return [
    candidate(program, "bubblewrap", ["--dev", "/dev", "--proc", "/proc"]),
    candidate(program, "bubblewrap without /proc", ["--dev", "/dev"]),
  ];
}
