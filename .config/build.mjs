import { chmodSync, copyFileSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { basename, resolve } from "node:path";
import { build } from "esbuild";
import { execa } from "execa";
import { importGlob } from "./import-glob.mjs";
import { noticesOf } from "./notices.mjs";

const { version } = JSON.parse(readFileSync("package.json", "utf8"));
rmSync("dist", { recursive: true, force: true });

/** Nothing chooses a language, and every start would parse them all. */
const englishZod = {
  name: "english-zod",
  setup: ({ onLoad }) =>
    onLoad({ filter: /[\\/]zod[\\/]v4[\\/]locales[\\/]index\.js$/ }, () => ({
      contents: 'export { default as en } from "./en.js";',
    })),
};

const forNode = {
  outdir: "dist",
  bundle: true,
  splitting: true,
  plugins: [importGlob, englishZod],
  format: "esm",
  platform: "node",
  target: "node20.19",
  minifyWhitespace: true,
  minifySyntax: true,
  // These two load native code or data files from their own folders. The libraries that are built in are dependencies
  // too, at exact versions, so that an audit of the installed package sees them.
  external: ["lmdb", "pdfkit"],
  define: { KOKSMAT_VERSION: JSON.stringify(version) },
  banner: {
    js: 'import{createRequire as requireFrom}from"node:module";const require=requireFrom(import.meta.url);',
  },
  metafile: true,
  logLevel: "warning",
};

const node = build({
  ...forNode,
  entryPoints: { main: "src/cli/main.ts", index: "src/index.ts" },
  chunkNames: "chunk-[name]-[hash]",
});

/**
 * Sharing code with every other command splits it into some 60 files, and each costs Node a millisecond and memory.
 * So the agent, and the commands that scripts call again and again, are built once more, by themselves.
 */
function buildAlone(commands, settings) {
  const withoutOthers = {
    name: "without-others",
    setup: ({ onResolve }) =>
      onResolve({ filter: /^\.\/(commands\/|completion|other-koksmat)/ }, ({ path, kind }) =>
        kind === "dynamic-import" && !commands.includes(basename(path, ".ts")) ? { external: true } : undefined,
      ),
  };
  return build({
    ...forNode,
    plugins: [...forNode.plugins, withoutOthers],
    ...settings,
  });
}
const QUICK = ["exec", "ssh", "cp"];
const alone = [
  buildAlone(["auto-run"], { entryPoints: { agent: "src/cli/main.ts" }, chunkNames: "agent-[name]-[hash]" }),
  // One script and no modules, so that V8's cache of it can be made here, which takes a quarter off each start.
  buildAlone(QUICK, {
    entryPoints: { quick: "src/cli/main.ts" },
    splitting: false,
    format: "cjs",
    supported: { "dynamic-import": false },
    define: { ...forNode.define, "import.meta.url": "scriptUrl" },
    banner: { js: '(function(require,scriptUrl){"use strict";' },
    footer: { js: "})" },
  }),
];
/** Programs of their own, which run beside the agent on Windows. */
const forWindows = build({
  ...forNode,
  entryPoints: {
    "windows-watchdog": "src/system/process/windows-watchdog-main.ts",
    "windows-service": "src/service/windows/keeper-main.ts",
  },
  chunkNames: "windows-[name]-[hash]",
});
/** V8 takes a cache that the same version of it has made in another build of Node, as on another system, and crashes. */
const cacheName = (stat) =>
  ["quick", process.version, process.platform, process.arch, `${stat(process.execPath).size}.cache`].join("-");
const START = `#!/usr/bin/env node
const [first, second] = process.argv.slice(2);
if (${JSON.stringify(QUICK)}.includes(first)) {
  const [fs, vm, modules] = ["fs", "vm", "module"].map((name) => process.getBuiltinModule(name));
  const url = new URL("quick.js", import.meta.url);
  const cache = new URL((${cacheName})(fs.statSync), url);
  const cachedData = fs.existsSync(cache) ? fs.readFileSync(cache) : undefined;
  const script = new vm.Script(fs.readFileSync(url, "latin1"), { filename: url.href, cachedData });
  script.runInThisContext()(modules.createRequire(url), url.href);
} else await import(first === "auto" && second === "run" ? "./agent.js" : "./main.js");
`;

const browser = build({
  entryPoints: { "console/app": "src/console/main.tsx", client: "src/client/index.ts" },
  outdir: "dist",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  define: forNode.define,
  metafile: true,
  logLevel: "warning",
});

const declarations =
  !process.argv.includes("--no-types") &&
  execa("tsc", ["--declaration", "--emitDeclarationOnly", "--noCheck", "--outDir", "dist/types"], {
    preferLocal: true,
    stdio: "inherit",
  });

const [bundles] = await Promise.all([Promise.all([node, ...alone, forWindows, browser]), declarations]);
copyFileSync("src/console/index.html", "dist/console/index.html");
writeFileSync("dist/THIRD-PARTY-NOTICES.txt", noticesOf(bundles));
// ASCII needs no decoding at each start. esbuild leaves other letters in patterns and comments.
const escaped = (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;
writeFileSync("dist/quick.js", readFileSync("dist/quick.js", "utf8").replace(/[\u0080-\uffff]/g, escaped));
// With none of this user's settings, keys or proxies.
const nobody = { HOME: resolve("dist/none"), USERPROFILE: resolve("dist/none") };
await execa(process.execPath, [".config/quick-cache.mjs", `dist/${cacheName(statSync)}`], {
  env: nobody,
  extendEnv: false,
});
writeFileSync("dist/koksmat.js", START);
chmodSync("dist/koksmat.js", 0o755);
