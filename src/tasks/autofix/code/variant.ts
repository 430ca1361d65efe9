import { childrenOf, descendantsOf, fieldOf, type Node } from "./syntax.ts";

const squeezed = (node: Node | undefined): string => node?.text.replace(/\s/g, "") ?? "";

/** What lets this definition stand beside another of its name. */
export function variantOf(node: Node): string {
  switch (node.type) {
    case "export_statement": {
      const inner = fieldOf(node, "declaration");
      return inner ? variantOf(inner) : "";
    }
    case "function_signature":
      return squeezed(node);
    case "method_definition":
      return node.children.find((it) => it?.type === "get" || it?.type === "set")?.type ?? "";
    case "decorated_definition":
      return childrenOf(node)
        .map((it) => /^@\w+\.(setter|deleter)$/.exec(it.text)?.[1] ?? "")
        .join("");
    case "impl_item":
      return `impl ${squeezed(fieldOf(node, "trait"))}`;
    case "function_definition":
      return squeezed(fieldOf(fieldOf(fieldOf(node, "declarator"), "declarator"), "scope"));
    case "method_declaration":
    case "constructor_declaration": {
      const receiver = fieldOf(node, "receiver");
      if (receiver) return squeezed(descendantsOf(receiver, ["type_identifier"])[0]);
      const parameters = fieldOf(node, "parameters");
      // PHP has no overloads. Elsewhere another type is more often a correction, and another number an overload.
      return node.tree.rootNode.firstChild?.type === "php_tag" ? "" : `${childrenOf(parameters).length}`;
    }
    default:
      return "";
  }
}
