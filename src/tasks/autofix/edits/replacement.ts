import { docstringOf, firstInBody, type Statement } from "../code/outline.ts";
import { type Code, wordsIn } from "./compare.ts";
import { mergedImport } from "./imports.ts";
import { NameList, nameOf } from "./name-list.ts";
import type { Splice } from "./splice.ts";

/* Puts a fence's statement in the place of the file's, and keeps what models tend to drop and never mean to. */

export function isExportList({ name }: Statement): boolean {
  return /^(module exports$|exports?( |$)|__all__$)/.test(name);
}

export function replacing(file: Code, target: Statement, fence: Code, statement: Statement): Splice {
  const lines = fence.alignedWith(file, target, statement);
  const { start, end } = target;
  if (target.kind === "import") return { start, end, lines: mergedImport(file.textOf(target), lines) };
  if (isExportList(target)) return { start, end, lines: withOtherExports(file, target, lines) };
  // The prompt may have left the docstring out.
  const docstring = docstringOf(target, file.lines);
  const body = firstInBody(statement, fence.lines);
  if (docstring && body && !docstringOf(statement, fence.lines))
    lines.splice(body.start - statement.start, 0, ...file.textOf(docstring));
  // It is a member of an object.
  if (file.lines[end - 1]?.endsWith("},") && lines.at(-1)?.endsWith("}")) lines.push(`${lines.pop()},`);
  return fromHead(file, target, fence, statement, { end, lines });
}

/** For a class of which the fence gives some members: its first line, if that says something new, such as a base. */
export function replacingHead(file: Code, target: Statement, fence: Code, statement: Statement): Splice[] {
  const headOf = (it: Statement): Statement => ({ ...it, end: it.head + 1 });
  const [old, lines] = [file.textOf(headOf(target)), fence.alignedWith(file, target, headOf(statement))];
  const known = wordsIn(old);
  const isWhole = [old, lines].every((it) => /[{:]\s*$/.test(it.at(-1) ?? ""));
  const isNews = [...wordsIn(lines)].some((word) => !known.has(word));
  return isWhole && isNews ? [fromHead(file, target, fence, statement, { end: target.head + 1, lines })] : [];
}

/** Decorators, `export` and the doc comment stay, unless the fence has its own. */
function fromHead(
  file: Code,
  target: Statement,
  fence: Code,
  statement: Statement,
  { end, lines }: { end: number; lines: string[] },
): Splice {
  const exported = /^export (default )?/.exec(file.lines[target.head] ?? "")?.[0];
  const head = statement.head - statement.start;
  if (exported && !lines[head]?.startsWith("export")) lines[head] = exported + lines[head];
  const takesSelf = /\bdef \w+\(self\b/.test(lines[head] ?? "");
  const decorators = (head === 0 ? file.lines.slice(target.start, target.head) : []).filter(
    (line) => !(takesSelf && /@(static|class)method\b/.test(line)),
  );
  const [oldComment, comment] = [docCommentOf(file, target), docCommentOf(fence, statement)];
  const own = oldComment && comment ? fence.alignedWith(file, target, comment) : [];
  return { start: (comment && oldComment?.start) ?? target.start, end, lines: [...own, ...decorators, ...lines] };
}

/** Not any comment, since a model's own is mostly "fixed version". */
function docCommentOf(code: Code, statement: Statement): Statement | undefined {
  const start = code.commentAbove(statement);
  const first = code.lines[start]?.trim() ?? "";
  const isDoc = /^\/(\*\*|\/\/)/.test(first) || first.startsWith(`// ${statement.name} `);
  return start < statement.start && isDoc ? { ...statement, start, end: statement.start } : undefined;
}

/** A fence exports what it shows, and the file's other definitions are still there. */
function withOtherExports(file: Code, target: Statement, lines: string[]): string[] {
  const [old, fresh] = [NameList.in(file.textOf(target)), NameList.in(lines)];
  if (!old || !fresh) return lines;
  const defined = new Set(file.statements.flatMap((it) => (it.kind === "import" ? file.importedNames(it) : it.name)));
  const others = old
    .without(fresh)
    .filter((item) => item.startsWith("...") || [...wordsIn([item])].some((it) => defined.has(it)));
  if (others.length === 0) return lines;
  const items = old.items.flatMap(
    (item) => fresh.items.find((it) => nameOf(it) === nameOf(item)) ?? (others.includes(item) ? item : []),
  );
  return old.with([...items, ...fresh.without(old)]);
}
