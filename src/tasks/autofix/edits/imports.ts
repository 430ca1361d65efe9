import { isDefinition, type Statement } from "../code/outline.ts";
import { areNamesakes, type Code, loosely, wordsIn } from "./compare.ts";
import { NameList } from "./name-list.ts";
import { inserting, type Splice } from "./splice.ts";

/** The file's import that one of the fence takes the place of: it has no other names, or lists one of the same. */
export function importReplacedBy(statement: Statement, fence: Code, file: Code): Statement | undefined {
  const imports = file.statements.filter((it) => it.kind === "import");
  const names = fence.importedNames(statement);
  const list = NameList.in(fence.textOf(statement));
  const isCovered = (old: Statement): boolean =>
    areNamesakes(old, statement) && names.length > 0 && file.importedNames(old).every((name) => names.includes(name));
  const overlaps = (old: Statement): boolean => {
    const oldList = NameList.in(file.textOf(old));
    return list !== undefined && oldList !== undefined && list.without(oldList).length < list.items.length;
  };
  return imports.find(isCovered) ?? imports.find(overlaps);
}

/** The fence's import, with the names that only the old one had. */
export function mergedImport(old: readonly string[], fresh: readonly string[]): readonly string[] {
  const [oldList, list] = [NameList.in(old), NameList.in(fresh)];
  if (!oldList || !list) return fresh;
  if (oldList.frame === list.frame) return oldList.with([...oldList.items, ...list.without(oldList)]);
  const rest = oldList.without(list);
  return [...(rest.length > 0 ? oldList.with(rest) : []), ...fresh];
}

/** The fence's imports that the `splices` need and the file lacks. */
export function newImports(path: string, file: Code, fence: Code, splices: readonly Splice[]): Splice {
  const known = new Set([...file.lines, ...splices.flatMap((it) => it.lines)].map(loosely));
  const definedHere = new Set(file.statements.filter(isDefinition).map((it) => it.name));
  const used = wordsIn(splices.flatMap((it) => it.lines));
  const lines = path.endsWith(".go")
    ? newGoImports(file, fence, used)
    : fence.statements
        .filter((it) => it.kind === "import" && !importReplacedBy(it, fence, file))
        .filter((it) => !fence.importedNames(it).some((name) => definedHere.has(name)))
        .filter(
          (it) => fence.importedNames(it).some((name) => used.has(name)) || /\*|include/.test(fence.textOf(it).join()),
        )
        .map((it) => fence.textOf(it))
        .filter((text) => !text.every((line) => known.has(loosely(line))));
  const preamble = file.statements.findLast(
    (it, at) => it.kind === "import" || (at === 0 && /^(package |$)/.test(it.name)),
  );
  return inserting(
    preamble?.end ?? Math.min(file.statements[0]?.start ?? 0, ...splices.map(({ start }) => start)),
    lines.flat(),
  );
}

/** Go names an import by the end of its path, and refuses one that stands twice or is not used. */
function newGoImports(file: Code, fence: Code, used: ReadonlySet<string>): string[][] {
  const specsOf = (code: Code): string[] =>
    code.statements
      .filter((it) => it.kind === "import")
      .flatMap((it) =>
        code.textOf(it).flatMap((line) => line.replace(/^\s*import/, "").match(/(\w+ +)?"[^"]+"/)?.[0] ?? []),
      );
  const known = specsOf(file);
  const nameOf = (spec: string): string => /^\w+|\w+(?=([./]v\d+)?"$)/.exec(spec)?.[0] ?? "";
  const fresh = specsOf(fence).filter((spec) => !known.includes(spec) && used.has(nameOf(spec)));
  return fresh.length > 0 && known.length === 0
    ? [["", ...fresh.map((it) => `import ${it}`)]]
    : fresh.map((it) => [`import ${it}`]);
}
