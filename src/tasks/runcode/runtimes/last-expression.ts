import { type AnyNode, type Program, parse, type VariableDeclarator } from "acorn";
import { orUndefined } from "../../../system/or-undefined.ts";

/** In a script, `await` and `return` may stand outside any function. */
export function parses(code: string, sourceType: "script" | "module"): Program | undefined {
  const allowed = { allowReturnOutsideFunction: true, allowAwaitOutsideFunction: true };
  return orUndefined(() => parse(code, { ecmaVersion: "latest", sourceType, ...allowed }));
}

function parsed(code: string): Program | undefined {
  return parses(code, "module") ?? parses(code, "script");
}

/** `result.total = 5` and `result.push(5)` fill the result in, and their own value is not meant. */
function fillsResult(node: AnyNode): boolean {
  const isPart = (part: AnyNode): boolean =>
    part.type === "MemberExpression" &&
    (isPart(part.object) || (part.object.type === "Identifier" && part.object.name === "result"));
  if (node.type === "AssignmentExpression") return isPart(node.left);
  if (node.type !== "CallExpression" || node.callee.type !== "MemberExpression") return false;
  const { property } = node.callee;
  return isPart(node.callee) && property.type === "Identifier" && property.name === "push";
}

/** To JavaScript a closing `{ count, total }` is a block, but its author means an object. */
function withClosingObject(code: string): string {
  const start = `\n${code}`.lastIndexOf("\n{");
  if (start < 0 || !parsed(code.slice(0, start))) return code;
  const asObject = `${code.slice(0, start)};(${code.slice(start).replace(/\};(?=\s*(\/\/.*\s*)?$)/, "}")}\n)`;
  return parsed(asObject) ? asObject : code;
}

interface Ending {
  statement: AnyNode;
  value: AnyNode;
}

/** The statements that can be the last to run, each after those that hold it, in the order of the source. */
function closing(node: AnyNode | null | undefined): AnyNode[] {
  if (!node) return [];
  switch (node.type) {
    case "Program":
    case "BlockStatement": {
      const last = node.body.findLast(({ type }) => type !== "EmptyStatement" && type !== "FunctionDeclaration");
      return [node, ...closing(last)];
    }
    case "IfStatement":
      return [...closing(node.consequent), ...closing(node.alternate)];
    case "TryStatement":
      return [...closing(node.block), ...closing(node.handler?.body)];
    default:
      return [node];
  }
}

function endingOf(statement: AnyNode): Ending[] {
  if (statement.type === "ReturnStatement") return statement.argument ? [{ statement, value: statement.argument }] : [];
  if (statement.type !== "ExpressionStatement" || fillsResult(statement.expression)) return [];
  return [{ statement, value: statement.expression }];
}

function declaresResult(node: AnyNode): boolean {
  const isResult = ({ id }: VariableDeclarator): boolean => id.type === "Identifier" && id.name === "result";
  return node.type === "VariableDeclaration" && node.declarations.some(isResult);
}

/** `code` with `statement` at the start of each closing `if` or `try` block that has a `result` of its own. */
export function inBlocksWithResult(code: string, statement: string): string {
  return closing(parsed(code))
    .filter((node) => node.type === "BlockStatement" && node.body.some(declaresResult))
    .reduceRight((text, { start }) => text.slice(0, start + 1) + statement + text.slice(start + 1), code);
}

const lineBreaks = (text: string): string => text.replace(/[^\n]/g, "");

/**
 * `source`, changed to pass the awaited value of its last expression to the function `receiver`.
 * Every line keeps its number. What does not parse is left for Node to report on.
 */
export function keepLastExpression(source: string, receiver: string): string {
  const code = withClosingObject(source);
  return closing(parsed(code))
    .flatMap(endingOf)
    .reduceRight((text, { statement, value }) => {
      const [before, after] = [text.slice(statement.start, value.start), text.slice(value.end, statement.end)];
      const call = `{${receiver}(await (${lineBreaks(before)}${text.slice(value.start, value.end)}${lineBreaks(after)}))}`;
      return text.slice(0, statement.start) + call + text.slice(statement.end);
    }, code);
}
