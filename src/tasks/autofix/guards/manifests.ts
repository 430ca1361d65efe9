import { posix } from "node:path";
import { parse as parseToml } from "smol-toml";
import { isJsonObject } from "../../../protocol/request.ts";
import { orUndefined } from "../../../system/or-undefined.ts";

/** A manifest, split into what it depends on and all else. Neither part changes with the layout. */
export interface ManifestParts {
  dependencies: string;
  rest: string;
}

type Splitter = (text: string) => ManifestParts;

const LOCK_FILE =
  /^(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|packages\.lock\.json|go(\.work)?\.sum|pylock\.toml|.+\.lock(b|file)?)$/;

/** What a `package.json` says about the code. With `name`, `imports` or `bin` it could stand in for a test's tools. */
const PLAIN_KEYS = new Set(["version", "type", "main", "module", "types", "exports"]);

/** `keys` matches the dotted paths that hold dependencies. */
function byKeys(parse: (text: string) => unknown, keys: RegExp): Splitter {
  return (text) => {
    const found: [string, unknown][] = [];
    const without = (value: unknown, path: string): unknown => {
      if (!isJsonObject(value)) return value;
      const entries = Object.entries(value).flatMap(([key, inner]) => {
        const at = path ? `${path}.${key}` : key;
        const isDependency = keys.test(at);
        if (isDependency) found.push([at, inner]);
        const rest = isDependency ? undefined : without(inner, at);
        // A table that holds nothing else comes and goes with its dependencies.
        return rest === undefined ? [] : [[key, rest] as const];
      });
      return entries.length > 0 || !path ? Object.fromEntries(entries) : undefined;
    };
    const rest = sorted(without(text.trim() ? parse(text) : {}, ""));
    return { dependencies: sorted(Object.fromEntries(found)), rest };
  };
}

function sorted(value: unknown): string {
  return JSON.stringify(value, (_, it: unknown) =>
    isJsonObject(it) ? Object.fromEntries(Object.entries(it).sort(([a], [b]) => (a < b ? -1 : 1))) : it,
  );
}

/** For the manifests that are programs, or have no parser here. What `pattern` does not know counts as the rest. */
function byPattern(pattern: RegExp): Splitter {
  const squeezed = (text: string): string => text.replace(/\s+/g, " ").trim();
  return (text) => ({
    dependencies: (text.match(pattern) ?? []).map(squeezed).filter(Boolean).sort().join("\n"),
    rest: squeezed(text.replace(pattern, " ")),
  });
}

const MANIFESTS: readonly [name: RegExp, split: Splitter][] = [
  [/^package\.json$/, byKeys(JSON.parse, /^(\w*[dD]ependencies(Meta)?|overrides|resolutions|pnpm\.overrides)$/)],
  [/^composer\.json$/, byKeys(JSON.parse, /^(require(-dev)?|repositories)$/)],
  [
    /^pyproject\.toml$/,
    byKeys(
      parseToml,
      /^(project|tool\.(poetry|uv|pdm|hatch)\b.*)\.([\w-]*dependencies|sources?|index)$|^(dependency-groups|build-system\.requires)$/,
    ),
  ],
  [/^cargo\.toml$/, byKeys(parseToml, /^(workspace\.|target\..+\.)?((dev|build)-)?dependencies$|^(patch|replace)$/)],
  [/^pipfile$|\.versions\.toml$/, byKeys(parseToml, /^(?!scripts$)/)],
  [
    /^(.*[-_.])?(requirements|constraints)([-_.].*)?\.(txt|in)$|^gemfile$|^environment\.ya?ml$/,
    byPattern(/^[ \t]*[^#\s].*/gm),
  ],
  [/^go\.mod$/, byPattern(/^(require|replace|exclude)\b[ \t]*(\([^)]*\)|.*)/gm)],
  [
    /^pom\.xml$/,
    byPattern(/<(dependency|repository)>[\s\S]*?(<\/\1>|$)|<\/?(dependencies|dependencyManagement|repositories)>/g),
  ],
  [
    /^build\.gradle(\.kts)?$/,
    byPattern(
      /^[ \t]*(\w*([iI]mplementation|[aA]pi|Only|[pP]rocessor)|kapt|ksp|classpath)[ (]+((platform|project|files|kotlin)\()?("[^"$\n]*(\$\{?[\w.]+\}?)?"|'[^'\n]*'|libs\.[\w.]+)\)*[ \t]*$/gm,
    ),
  ],
  [/\.csproj$/, byPattern(/<(Package|Project)Reference\b[^>]*\/>/g)],
];

export function differOnlyInPlainKeys(path: string, old: ManifestParts, fresh: ManifestParts): boolean {
  const others = ({ rest }: ManifestParts): string =>
    JSON.stringify(Object.entries(JSON.parse(rest)).filter(([key]) => !PLAIN_KEYS.has(key)));
  return posix.basename(path) === "package.json" && (orUndefined(() => others(old) === others(fresh)) ?? false);
}

export function isLockFile(path: string): boolean {
  return LOCK_FILE.test(posix.basename(path).toLowerCase());
}

/** The manifest's parts before and after. Nothing for another file. A version that does not parse is all dependencies. */
export function manifestParts(path: string, ...versions: (Buffer | undefined)[]): ManifestParts[] | undefined {
  const name = posix.basename(path).toLowerCase();
  const inFolder = /(^|\/)requirements\/[^/]+\.(txt|in)$/.test(path);
  const [, split] = MANIFESTS.find(([pattern]) => pattern.test(inFolder ? "requirements.txt" : name)) ?? [];
  const texts = versions.map((bytes) => new TextDecoder().decode(bytes));
  return split && texts.map((text) => orUndefined(() => split(text)) ?? { dependencies: text, rest: text });
}
