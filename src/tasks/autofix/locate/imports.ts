import { posix } from "node:path";
import { importedBy } from "../code/imported.ts";
import { languageOf } from "../code/language.ts";
import { isTestPath } from "../guards/read-only.ts";
import { addTo } from "../multimap.ts";
import type { Project } from "../project.ts";
import type { SourceFile } from "../source-file.ts";

const SCRIPT_ENDINGS = ["", ".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".json", "/index.ts", "/index.js"];
const JVM_ENDINGS = [".java", ".kt", ".groovy", ".scala"];
const MAX_IMPORTS = 1000;

/** Finds the project's files that a file uses. */
export class Imports {
  readonly #byFolder = new Map<string, string[]>();

  constructor(private readonly project: Project) {
    for (const path of project.paths) addTo(this.#byFolder, posix.dirname(path), path);
  }

  of(file: SourceFile): string[] {
    return [...new Set(this.#named(file.path, file.lines.join("\n")))].filter((path) => path !== file.path);
  }

  #named(from: string, text: string): string[] {
    const imported = importedBy(from, text)?.slice(0, MAX_IMPORTS) ?? [];
    const near = (tails: string[]): string[] => this.#nearest(from, tails);
    const withoutDots = (name: string): string => name.replace(/^(\.\.?\/)+/, "");
    const mentioned = (): string[] =>
      (text.match(/(?<![\w-])[\w-]+\.\w+/g) ?? []).slice(0, MAX_IMPORTS).flatMap((name) => near([name]));
    switch (languageOf(from)) {
      case "script":
        return imported.flatMap((name) => this.#script(from, name));
      case "python":
        return imported.flatMap((name) => this.#python(from, name));
      case "jvm":
        // A class of the same package needs no import, so every type's name counts as one.
        return [...new Set(text.match(/\b[A-Z]\w+/g))].flatMap((name) => near(JVM_ENDINGS.map((it) => name + it)));
      case "go":
        return [posix.dirname(from), ...imported.flatMap((name) => this.#goFolder(name))]
          .flatMap((folder) => this.#byFolder.get(folder) ?? [])
          .filter((path) => path.endsWith(".go") && !isTestPath(path));
      case "rust":
        return [...imported, "lib"].flatMap((name) => near([`${name}.rs`, `${name}/mod.rs`]));
      case "c":
        return imported.flatMap((name) => [
          ...near([withoutDots(name)]),
          ...near([".c", ".cc", ".cpp"].map((ending) => posix.basename(name).replace(/\.h\w*$/, ending))),
        ]);
      case "ruby":
        return [...imported.flatMap((name) => near([`${withoutDots(name)}.rb`])), ...mentioned()];
      default:
        // A script or a Makefile names its files anywhere.
        return mentioned();
    }
  }

  #script(from: string, name: string): string[] {
    const variants = (base: string): string[] =>
      [base, base.replace(/\.[mc]?jsx?$/, "")].flatMap((stem) =>
        SCRIPT_ENDINGS.map((it) => posix.normalize(stem + it)),
      );
    if (/^[@~#]\/?\w/.test(name) || /^\w+\//.test(name))
      return this.#nearest(from, variants(name.replace(/^[@~#]\/?/, "")));
    if (!name.startsWith(".")) return [];
    const base = posix.join(posix.dirname(from), name);
    // Tests often load the build, which is ignored; its source is what can be repaired.
    return this.#first([...variants(base), ...variants(base.replace(/(^|\/)(dist|build|lib|out)(\/|$)/, "$1src$3"))]);
  }

  #python(from: string, name: string): string[] {
    const dots = /^\.*/.exec(name)?.[0].length ?? 0;
    const module = name.slice(dots).replaceAll(".", "/");
    const variants = (base: string): string[] => [`${base}.py`, posix.join(base, "__init__.py")];
    if (dots === 0) return this.#nearest(from, variants(module));
    return this.#first(variants(posix.join(posix.dirname(from), "../".repeat(dots - 1), module)));
  }

  #goFolder(name: string): string[] {
    const parts = name.split("/");
    if (parts.length === 1) return [];
    return parts
      .map((_, at) => parts.slice(at).join("/"))
      .filter((folder) => this.#byFolder.has(folder))
      .slice(0, 1);
  }

  #first(paths: readonly string[]): string[] {
    return paths.filter((path) => this.project.endingIn(path).includes(path)).slice(0, 1);
  }

  #nearest(from: string, tails: readonly string[]): string[] {
    const matches = tails.flatMap((tail) => this.project.endingIn(tail));
    return byKinship(from, matches).slice(0, 1);
  }
}

/** Those that lie nearest to `from` come first. */
export function byKinship(from: string, paths: readonly string[]): string[] {
  const ranked = paths.map((path) => ({ path, kin: kinship(from, path) })).sort((a, b) => b.kin - a.kin);
  return ranked.map((it) => it.path);
}

/** How many folders two paths share, at their start and, as Java's packages do, at their end. The shallower wins a tie. */
function kinship(from: string, to: string): number {
  const [mine, theirs] = [from.split("/").slice(0, -1), to.split("/").slice(0, -1)];
  const shared = (one: readonly string[], other: readonly string[]): number => {
    const differs = one.findIndex((folder, at) => folder !== other[at]);
    return differs < 0 ? one.length : differs;
  };
  return shared(mine, theirs) + shared(mine.toReversed(), theirs.toReversed()) / 10 - theirs.length / 1000;
}
