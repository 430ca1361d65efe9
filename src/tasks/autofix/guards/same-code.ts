import { orUndefined } from "../../../system/or-undefined.ts";
import { languageOf } from "../code/language.ts";
import { COMMENTS, type Node, readTree } from "../code/syntax.ts";
import { differOnlyInLayout } from "../source-file.ts";

const IMPORT = /^(import_(from_)?statement|import_declaration|use_declaration)$/;
const STRING = /^(string|(raw_|interpreted_)?string_literal)$/;
/** Where these begin and end decides what runs, as `f(x)` and `f; x` show. Formatters reshape other nodes. */
const STRUCTURE = /call|invocation|block$|_statement$|binary|operator$|^(tuple|command|subshell)$/;
const PUNCTUATION = /^[;,()]?$/;
const JSX_SPACE = /^\{["'] ["']\}$/;

/** `1.50`, `.5`, `1.` and `1E+3`, as formatters write them. */
function plainNumber(text: string): string {
  const lower = text.toLowerCase();
  if (lower.startsWith("0x")) return lower;
  return lower
    .replace(/^\./, "0.")
    .replace(/(\.\d*?)0*(?=e|$)/, "$1")
    .replace(/\.(?=e|$)/, "")
    .replace("e+", "e");
}

/** Python's `u` means nothing, nor does `f` with no field to fill. */
function withPlainPrefix(text: string): string {
  return text.replace(/^[a-z]{1,2}(?=["'])/i, (prefix) =>
    prefix.toLowerCase().replace(/[{}]/.test(text) ? /u/ : /[uf]/, ""),
  );
}

/** What a formatter leaves of a file's code. */
interface Gist {
  code: string;
  imports: string;
}

function gistOf(root: Node): Gist {
  const [code, imports, comments]: [string[], string[], string[]] = [[], [], []];
  const visit = (node: Node, parent: string, into: string[]): void => {
    const { type, childCount } = node;
    if (COMMENTS.includes(type)) comments.push(node.text.replace(/\s/g, ""));
    else if (STRING.test(type)) {
      const text = withPlainPrefix(node.text).replace(/\\?["']/g, "");
      // A docstring is indented anew, and a key may lose its quotes.
      into.push(parent === "expression_statement" ? text.replace(/\s/g, "") : parent === "key" ? text : `"${text}`);
    } else if (type === "jsx_text" || (type === "jsx_expression" && JSX_SPACE.test(node.text)))
      into.push(...(type === "jsx_text" ? node.text.split(/\s+/) : []));
    else if (childCount === 0) {
      // A long union of types gains a bar before its first member.
      if (!/^(union|intersection)_type$/.test(parent) || node.isNamed)
        into.push(/number|integer|float|^int_literal$/.test(type) ? type + plainNumber(node.text) : node.text.trim());
    } else {
      const target = IMPORT.test(type) ? imports : into;
      const isStructure = target === code && STRUCTURE.test(type) && type !== "empty_statement";
      if (isStructure) target.push(`<${type}`);
      const hasKey = type === "pair" && root.type === "program";
      for (const [at, child] of node.children.entries())
        if (child) visit(child, hasKey && at === 0 ? "key" : type, target);
      if (isStructure) target.push("/>");
    }
  };
  visit(root, "", code);
  const words = (tokens: readonly string[]): string[] => tokens.filter((it) => !PUNCTUATION.test(it));
  return { code: [...words(code), ...comments].join("\0"), imports: words(imports).sort().join("\0") };
}

function gistsOf(path: string, ...versions: Buffer[]): (Gist | undefined)[] {
  return versions.map((bytes) =>
    orUndefined(() =>
      path.endsWith(".json")
        ? { code: JSON.stringify(JSON.parse(bytes.toString())), imports: "" }
        : readTree(bytes.toString(), languageOf(path), gistOf),
    ),
  );
}

/** A line that is joined to a comment or to an `echo` no longer runs, so line ends count. */
function squeezedLines(bytes: Buffer): string {
  return bytes
    .toString("latin1")
    .replace(/[ \t\r]/g, "")
    .replaceAll("'", '"')
    .replace(/\n+/g, "\n")
    .trim();
}

/** Whether a file has only been formatted. Without a grammar for it, its lines decide. */
export function isOnlyFormatted(path: string, before: Buffer, after: Buffer): boolean {
  const [old, fresh] = gistsOf(path, before, after);
  return old
    ? old.code === fresh?.code && old.imports === fresh.imports
    : squeezedLines(before) === squeezedLines(after);
}

const wordsOf = (bytes: Buffer): string => bytes.toString().replace(/^[ \t]*\d+[.)]|[^\p{L}\p{N}]/gmu, "");

/** The sender's own fixer may also sort, drop or correct imports, and choose Markdown's marks. */
export function isOnlyTidied(path: string, before: Buffer, after: Buffer): boolean {
  if (/\.(md|markdown)$/i.test(path)) return wordsOf(before) === wordsOf(after);
  if (differOnlyInLayout(before, after)) return true;
  const [old, fresh] = gistsOf(path, before, after);
  return old !== undefined && old.code === fresh?.code;
}
