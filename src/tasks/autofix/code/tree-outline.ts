import { firstWords, type Label, MAX_NESTING, type Range, type Statement } from "./statement.ts";
import { childrenOf, descendantsOf, fieldOf, type Node } from "./syntax.ts";
import { variantOf } from "./variant.ts";

// The node types of all the grammars together. Where two use one name, they mean the same by it.
const types = (list: string): Set<string> => new Set(list.split(/\s+/));
const BODIES = types(`statement_block class_body interface_body object switch_body block statement_list constructor_body
  enum_body_declarations declaration_list compound_statement field_declaration_list body_statement preproc_ifdef preproc_if`);
const IMPORTS = types(`import_statement import_from_statement future_import_statement import_declaration use_declaration
  preproc_include using_directive namespace_use_declaration`);
const CLASSES =
  types(`class_declaration abstract_class_declaration interface_declaration enum_declaration class_definition
  record_declaration annotation_type_declaration struct_declaration trait_declaration namespace_declaration internal_module
  type_spec struct_item enum_item trait_item mod_item class_specifier struct_specifier namespace_definition class module`);
const FUNCTIONS = types(`function_declaration generator_function_declaration function_signature method_definition
  function_definition method_declaration constructor_declaration local_function_statement function_item method singleton_method`);
const FUNCTION_VALUES = types("arrow_function function_expression generator_function");
const BINDINGS =
  types(`variable_declarator public_field_definition pair assignment assignment_expression variable_assignment
  var_spec const_spec const_item static_item init_declarator type_alias_declaration property_declaration preproc_def`);
/** These only wrap what they declare. */
const WRAPPERS =
  types(`export_statement decorated_definition expression_statement lexical_declaration variable_declaration
  field_declaration local_variable_declaration declaration type_declaration var_declaration const_declaration
  template_declaration global_statement`);
const DECORATORS = types(
  "decorator attribute_item annotation marker_annotation attribute_list template_parameter_list",
);

/** The statements under `root`, of which at most one starts on a line. */
export function statementsOf(root: Node, lines: readonly string[]): Statement[] {
  const found = [root, ...descendantsOf(root, [...BODIES]).filter((it) => it.id !== root.id)]
    .flatMap((body) => membersOf(body, lines))
    .sort((a, b) => a.from - b.from);
  const top: Statement[] = [];
  const open: { statement: Statement; to: number }[] = [];
  for (const { statement, from, to } of found) {
    while ((open.at(-1)?.to ?? Number.POSITIVE_INFINITY) <= from) open.pop();
    const parent = open.at(-1)?.statement;
    if (open.length > MAX_NESTING || (parent && statement.start <= parent.head)) continue;
    const siblings = parent?.children ?? top;
    const previous = siblings.at(-1);
    const sharesLine = previous !== undefined && statement.start < previous.end;
    if (sharesLine) previous.end = statement.end;
    else siblings.push(statement);
    open.push({ statement: sharesLine ? previous : statement, to });
  }
  return top;
}

function membersOf(body: Node, lines: readonly string[]): { statement: Statement; from: number; to: number }[] {
  let decorated: number | undefined;
  return childrenOf(body).flatMap((node) => {
    const { type } = node;
    if (type === "statement_list" || type === "hash_bang_line" || type === "php_tag") return [];
    // Some grammars put a decorator beside what it decorates.
    if (DECORATORS.has(type)) {
      decorated ??= node.startPosition.row;
      return [];
    }
    const { start, end } = rangeOf(node, lines);
    if (start >= end) return [];
    const head = end - start > 1 ? Math.min(headOf(node), end - 1) : start;
    const label = labelOf(node) ?? { kind: "other", name: firstWords(lines[head] ?? "") };
    if (label.kind === "import") label.name = firstWords(lines[head] ?? "");
    const statement = { ...label, variant: variantOf(node), start: decorated ?? start, head, end, children: [] };
    decorated = undefined;
    return [{ statement, from: node.startIndex, to: node.endIndex }];
  });
}

export function rangeOf(node: Node, lines: readonly string[]): Range {
  const { row, column } = node.endPosition;
  return { start: node.startPosition.row, end: Math.min(lines.length, column === 0 ? row : row + 1) };
}

function headOf(node: Node): number {
  const first = node.firstChild;
  if (!first || (first.type !== "modifiers" && first.type !== "template" && !DECORATORS.has(first.type)))
    return node.startPosition.row;
  const parts = node.children.flatMap((it) => (it?.type === "modifiers" ? it.children : [it]));
  const head = parts.find((it) => it && !it.isExtra && it.type !== "template" && !DECORATORS.has(it.type));
  return (head ?? node).startPosition.row;
}

function labelOf(node: Node | undefined): Label | undefined {
  const type = node?.type ?? "";
  if (IMPORTS.has(type)) return { kind: "import", name: "" };
  if (WRAPPERS.has(type)) {
    const inner = fieldOf(node, "declaration", "definition", "declarator");
    return labelOf(inner ?? childrenOf(node).find((it) => !DECORATORS.has(it.type)));
  }
  if (type === "impl_item") {
    const parts = [fieldOf(node, "trait"), fieldOf(node, "type")].flatMap((it) => nameIn(it) ?? []);
    return { kind: "class", name: parts.join(" for ") };
  }
  if (BINDINGS.has(type)) return bindingLabel(node);
  if (!CLASSES.has(type) && !FUNCTIONS.has(type)) return undefined;
  const name = nameIn(fieldOf(node, "name", "declarator"));
  return name ? { kind: CLASSES.has(type) ? "class" : "function", name } : undefined;
}

function bindingLabel(node: Node | undefined): Label | undefined {
  const [target, value] = [fieldOf(node, "name", "left", "key", "declarator"), fieldOf(node, "value", "right")];
  if (value?.text.startsWith("require(") && node?.type === "variable_declarator") return { kind: "import", name: "" };
  if (FUNCTION_VALUES.has(value?.type ?? "")) {
    const name = nameIn(target);
    return name ? { kind: "function", name } : undefined;
  }
  // To assign to a member, or to a key of an object, defines no name.
  const isName = target?.namedChildCount === 0 && node?.type !== "pair";
  return isName ? { kind: "variable", name: target.text } : undefined;
}

/** `f`, in `a.b.f`, `*A::f(int)` and `f<T>`. */
function nameIn(node: Node | undefined): string | undefined {
  if (!node || node.namedChildCount === 0) return node?.text.replace("#", "");
  return nameIn(fieldOf(node, "declarator", "property", "name", "type") ?? childrenOf(node)[0]);
}
