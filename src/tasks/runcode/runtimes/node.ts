import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { nodeExamples } from "./examples.ts";
import { inBlocksWithResult, keepLastExpression, parses } from "./last-expression.ts";
import { ASSIGN_RESULT, type Runtime } from "./runtime.ts";

/** Runs before the script, which finds as globals what a CommonJS module has. */
const WRAPPER = `
import { readFileSync, writeFileSync } from "node:fs";
import modules from "node:module";
import { dirname } from "node:path";
import { pathToFileURL } from "node:url";
import { inspect } from "node:util";

const { KOKSMAT_SYMBOLS, KOKSMAT_RESULT } = process.env;
const { stringify } = JSON;

function plain(_key, value) {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (typeof value === "number" && !Number.isFinite(value)) return String(value);
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  return value instanceof Error ? String(value) : value;
}

let last;
let readVariable = () => globalThis.result;
const symbols = JSON.parse(readFileSync(KOKSMAT_SYMBOLS, "utf8"));

function writeResult() {
  let value = last;
  let text;
  try {
    if (!("result" in symbols)) value ??= readVariable();
  } catch {}
  try {
    text = stringify(value ?? null, plain);
  } catch {}
  writeFileSync(KOKSMAT_RESULT, text ?? stringify(inspect(value)));
}

// A worker or a forked process runs this file too, and gives no result.
if (!process.env.KOKSMAT_SCRIPT) process.on("exit", writeResult);
const filename = (process.env.KOKSMAT_SCRIPT ??= process.argv[1]);

// The script lies elsewhere, but its imports and its own name must lead to the working folder.
const hooks = \`
  const url = \${stringify(pathToFileURL(filename).href)};
  const source = \${stringify(readFileSync(new URL("script.js", import.meta.url), "utf8"))};
  const resolve = (name, context, next) => name === url ? { url, shortCircuit: true } : next(name, context);
  const load = (name, context, next) => name === url ? { format: "module", source, shortCircuit: true } : next(name, context);
\`;
const hooksUrl = "data:text/javascript," + encodeURIComponent(hooks + "export { resolve, load }");
if (modules.registerHooks) modules.registerHooks({ ...(await import(hooksUrl)) });
else modules.register(hooksUrl);

// Node holds output for a full pipe in memory, without limit, and drops it at process.exit().
for (const stream of [process.stdout, process.stderr]) stream._handle?.setBlocking?.(true);

const module = { exports: {} };
const require = Object.assign(modules.createRequire(filename), { main: module });
const globals = { require, module, exports: module.exports, __dirname: dirname(filename), __filename: filename };
const __result = Object.assign((value) => void (last = value), { orElse: (read) => void (readVariable = read) });
for (const [name, value] of Object.entries({ ...globals, result: undefined, ...symbols, __result })) {
  Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
}
`;

/** No file has this name. The wrapper makes Node take the script for it. */
const SCRIPT_NAME = "koksmat-script.js";
const OFFER_VARIABLE = "__result.orElse(() => result);";

/** As Node does with a file, it takes what has no import and no export for CommonJS, which is not strict. */
function asModule(source: string): string {
  const code = keepLastExpression(inBlocksWithResult(source.replace(/^#!/, "//"), OFFER_VARIABLE), "__result");
  const isCommonJs = parses(code, "script") !== undefined;
  // Before the script, which may end by process.exit(), but on its first line, so that each keeps its number.
  const withVariable = code.replace(/^(\s*(["'])use strict\2)?/, `$&;${OFFER_VARIABLE}`);
  if (!isCommonJs) return parses(code, "module") ? withVariable : code;
  const asFunction = `(async function () {${withVariable}\n})\n//# sourceURL=${SCRIPT_NAME}`;
  return `const run = (0, eval)(\n${JSON.stringify(asFunction)});\nawait run.call(exports);`;
}

export const node: Runtime = {
  name: "Node",
  aliases: ["nodejs", "node.js", "javascript", "js"],
  fence: "javascript",
  programs: [process.execPath],
  extension: ".js",
  guidance: "Use JavaScript and Node's own modules; require, import and top-level await all work.",
  returning: ASSIGN_RESULT,
  examples: nodeExamples,
  symbolsAs: "variables",
  reservedSymbols: /^(__result|console|eval|globalThis|Infinity|NaN|process|require|undefined)$/,
  versionArgs: ["--version"],
  wrapper: { extension: ".mjs", source: WRAPPER },
  prepare: asModule,
  args: ({ wrapper, cwd }) => ["--import", pathToFileURL(wrapper).href, join(cwd, SCRIPT_NAME)],
};
