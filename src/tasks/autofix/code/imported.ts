import { type Language, languageOf } from "./language.ts";
import { CALLS, stringIn } from "./names.ts";
import { childrenOf, descendantsOf, fieldOf, type Node, readAnyTree } from "./syntax.ts";

interface Reader {
  types: string[];
  namesIn(node: Node): (string | undefined)[];
}

/** The strings among a call's arguments, if the last name of what it calls is one of `loaders`. */
function loadedBy(call: Node, loaders: RegExp): (string | undefined)[] {
  const [callee, given] = [fieldOf(call, "function", "method"), fieldOf(call, "arguments")];
  const name = fieldOf(callee, "property", "attribute") ?? callee;
  if (!given || name?.namedChildCount !== 0 || !loaders.test(name.text)) return [];
  return descendantsOf(given, ["string", "template_string"]).map(stringIn);
}

/** What follows `from a import` may be a module too, so that gives `a` and `a.b`. */
function pythonModules(statement: Node): string[] {
  const from = fieldOf(statement, "module_name")?.text;
  const names = childrenOf(statement)
    .filter(({ type }) => type !== "wildcard_import")
    .map((it) => (fieldOf(it, "name") ?? it).text);
  return from ? [from, ...names.slice(1).map((name) => from.replace(/(?<!\.)$/, ".") + name)] : names;
}

const READERS: Partial<Record<Language, Reader>> = {
  script: {
    types: ["import_statement", "import_require_clause", "export_statement", "call_expression"],
    namesIn: (node) =>
      CALLS.includes(node.type)
        ? loadedBy(node, /^(import|require|resolve|mock)$/)
        : [stringIn(fieldOf(node, "source"))],
  },
  python: {
    types: ["import_statement", "import_from_statement", "call"],
    namesIn: (node) =>
      CALLS.includes(node.type) ? loadedBy(node, /^(import_module|__import__|importorskip)$/) : pythonModules(node),
  },
  go: { types: ["import_spec"], namesIn: (node) => [stringIn(fieldOf(node, "path"))] },
  rust: {
    types: ["use_declaration", "mod_item"],
    namesIn: (node) => (fieldOf(node, "body") ? [] : descendantsOf(node, ["identifier"]).map(({ text }) => text)),
  },
  c: { types: ["preproc_include"], namesIn: (node) => [fieldOf(node, "path")?.text.slice(1, -1)] },
  ruby: { types: ["call"], namesIn: (node) => loadedBy(node, /^require(_relative)?$/) },
};

/**
 * The modules that a file imports, as it spells them and in its order; for Rust, each name on their paths.
 * Nothing for a language that has no reader here, or a file too large to parse. One with errors is read as far as it can be.
 */
export function importedBy(path: string, text: string): string[] | undefined {
  const language = languageOf(path);
  const reader = READERS[language];
  if (!reader) return undefined;
  // A component is a page, and only its scripts are code.
  const code = /\.(vue|svelte)$/.test(path)
    ? (text.match(/(?<=<script[^>]*>)[\s\S]*?(?=<\/script>)/g) ?? []).join("\n")
    : text;
  return readAnyTree(code, language, (root) =>
    descendantsOf(root, reader.types).flatMap((node) => reader.namesIn(node).filter((it): it is string => !!it)),
  );
}
