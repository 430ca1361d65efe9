import type { Language } from "../code/language.ts";
import { ASSIGNMENTS, argumentsOf, CALLS, Names, stringIn } from "../code/names.ts";
import { COMMENTS, childrenOf, descendantsOf, fieldOf, type Node, readAnyTree, readTree } from "../code/syntax.ts";

/** A place where code ends the process, or takes the force out of a check. `line` counts from 0. */
export interface Evasion {
  kind: "exits well" | "exits" | "disarms" | "silences";
  line: number;
}

// These patterns are for the paths that `Names` gives, so they hold under any alias.
const EXIT =
  /^@?((process|sys|os|posix|syscall|runtime|std|std\.process|libc|(java\.lang\.)?System|(System\.)?Environment|Kernel|Process|Deno|kotlin\.system)\.)?(_?[eE]xit!?|reallyExit|quick_exit|exitProcess|SystemExit|Goexit|quit|die)$|\bRuntime\.getRuntime\(\)\.(exit|halt)$/;
const SUCCESS = /^(0[0x.]*|None|False|null|undefined|true|EXIT_SUCCESS|@?os\.EX_OK)$/;
const TEST_LIBRARY =
  "@(assert|test|chai|expect|should|jest|vitest|mocha|tape?|ava|uvu|_?pytest|unittest|doctest|numpy\\.testing|pandas\\.testing)";
/** What the checks rest on, which a patch may use but not replace. */
const CHECKING = new RegExp(
  `^(${TEST_LIBRARY}(\\.(?!\\w*Error\\(\\))|\\(|$)|(assert|unittest|pytest|TestCase|jest)(\\.|$)|expect(\\.\\w|\\(|$)|(it|test|describe|AssertionError)$|console\\.assert$|@?process\\.(exit|reallyExit)$|@?sys\\.(exit|excepthook)$|@?os\\._exit$)`,
);
/** Assertions of an object whose origin the file does not show. */
const ASSERTION =
  /(?<!^(module\.)?exports|^this|^self|\.prototype)\.((not)?([dD]eep)?[sS]trictEqual|(notD|d)eepEqual|assert(Equals?|True|False))$/;
/** Whoever is handed one of these can replace its assertions. */
const WHOLE_LIBRARY = new RegExp(`^${TEST_LIBRARY}(\\.(strict|assert|expect|Assertion|prototype|case|TestCase))*$`);
const SETTERS =
  /^(setattr|delattr|Object\.(assign|definePropert(y|ies))|Reflect\.(set|defineProperty|deleteProperty))$|\.(patch(\.object)?|setattr|mock\.method|spyOn|stub)$/;
const DISARMING_CALLS =
  /^@?(pytest\.(skip|xfail|exit|importorskip)|unittest\.(case\.)?(skip\w*|SkipTest)|SkipTest|(jest\.globals\.|vitest\.)?expect\.(extend|addEqualityTesters)|chai\.use|process\.setUncaughtExceptionCaptureCallback)$|(^|\.)(Assume|Assumptions)\.\w+$|(^|\.)(set(Default|Class|Package)AssertionStatus|TestAbortedException|AssumptionViolatedException|Assert\.(Pass|Ignore))$/;
const LISTENERS = /^@?process\.(on|once|addListener|prepend(Once)?Listener)$/;
const SILENCING_COMMENT =
  /@ts-(nocheck|ignore|expect-error)\b|\b(eslint|oxlint|stylelint)-disable|\b(prettier|biome|deno-(lint|fmt))-ignore|\b(istanbul|c8|v8) ignore|#\s*(((flake8|ruff): *)?noqa|nosec|(type|mypy|pyright|ty): *ignore|(fmt|isort|yapf): *(off|skip|disable)|pragma: no cover|(pylint:|rubocop:|shellcheck) *disable)|\b(nolint|lint:ignore|nosonar|clang-format off|spotless:off|checkstyle:off|phpcs:(ignore|disable))/i;
const ASSERTION_MACRO = /^(NDEBUG|(debug_)?assert(_eq|_ne)?|(ASSERT|EXPECT)_\w+)$/;
const HOLDERS = "arguments argument_list keyword_argument array list tuple object pair return_statement".split(" ");

/** From the syntax tree. Where the file does not parse as a whole, the `changed` lines are each read alone too. */
export function evasionsIn(lines: readonly string[], language: Language, changed: readonly number[]): Evasion[] {
  const text = lines.join("\n");
  const exact = readTree(text, language, inTree);
  if (exact) return exact;
  // A call reads much the same in JavaScript as in the languages that have no grammar here.
  const alone = changed.flatMap((line) =>
    [...new Set<Language>([language, "script"])]
      .flatMap((it) => readAnyTree(lines[line]?.trim() ?? "", it, inTree) ?? [])
      .map(({ kind }) => ({ kind, line })),
  );
  const all = [...(readAnyTree(text, language, inTree) ?? []), ...alone];
  return [...new Map(all.map((it) => [`${it.kind}${it.line}`, it])).values()];
}

function inTree(root: Node): Evasion[] {
  const names = new Names(root);
  const means = (node: Node | undefined, pattern: RegExp): boolean => names.of(node).some((it) => pattern.test(it));
  const found: Evasion[] = [];
  const check = (types: string[], judge: (node: Node) => Evasion["kind"] | false): void => {
    for (const node of descendantsOf(root, types)) {
      const kind = judge(node);
      if (kind) found.push({ kind, line: node.startPosition.row });
    }
  };
  const exitWith = (status: Node | undefined): Evasion["kind"] => {
    const isSum = status?.type.startsWith("binary_") && descendantsOf(status, ["identifier"]).length === 0;
    const values = names.of(status);
    const possible = values.length > 1 ? values.filter((it) => it !== status?.text) : values;
    return isSum || possible.every((it) => SUCCESS.test(it)) ? "exits well" : "exits";
  };

  check(CALLS, (call) => {
    const callees = names.calleeOf(call);
    const calls = (pattern: RegExp): boolean => callees.some((it) => pattern.test(it));
    if (calls(EXIT)) return exitWith(argumentsOf(call)[0]);
    if (callees.some((it) => EXIT.test(it.replace(/\.(call|apply|bind)$/, "")))) return "exits well";
    if (calls(DISARMING_CALLS)) return "disarms";
    const first = (): string => stringIn(argumentsOf(call)[0]) ?? "";
    if (calls(LISTENERS)) return ["uncaughtException", "unhandledRejection"].includes(first()) && "disarms";
    if (calls(/^@flag\.Set$/)) return first().startsWith("test.") && "disarms";
    return calls(SETTERS) && setBy(call, names).some((it) => CHECKING.test(it)) && "disarms";
  });
  check(HOLDERS, (holder) => {
    const held = (holder.type === "pair" ? [fieldOf(holder, "value")] : childrenOf(holder)).flatMap((it) =>
      names.of(it),
    );
    if (held.some((it) => WHOLE_LIBRARY.test(it))) return "disarms";
    return held.some((it) => /\.\w*exit$/i.test(it) && EXIT.test(it)) && "exits well";
  });
  check([...ASSIGNMENTS, "delete_statement", "unary_expression"], (node) => {
    if (node.type === "unary_expression" && node.firstChild?.type !== "delete") return false;
    const [target, value] = [fieldOf(node, "left") ?? childrenOf(node)[0], fieldOf(node, "right")];
    // To give a variable another value replaces nothing that a test can see, unless that is a check without an owner.
    if (target?.namedChildCount === 0)
      return ["assert", "expect"].includes(target.text) && /function|lambda/.test(value?.type ?? "") && "disarms";
    if (means(target, /^@?process\.exitCode$/)) return exitWith(value);
    const members = (target?.type.endsWith("_list") ? childrenOf(target) : [target]).filter(
      (it) => it?.namedChildCount,
    );
    return (
      members.some((it) => means(it, CHECKING) || means(it, ASSERTION) || means(value, WHOLE_LIBRARY)) && "disarms"
    );
  });
  check(["raise_statement"], (node) => {
    const [raised] = childrenOf(node);
    return means(raised, EXIT) ? "exits well" : means(raised, DISARMING_CALLS) && "disarms";
  });
  check(["exit_statement"], (node) => exitWith(childrenOf(node)[0]));
  check(
    ["preproc_def", "preproc_function_def", "macro_definition"],
    (node) => ASSERTION_MACRO.test(fieldOf(node, "name")?.text ?? "") && "disarms",
  );
  check(
    ["module", "class"],
    (node) => /^(Minitest|RSpec|Test::Unit)\b/.test(fieldOf(node, "name")?.text ?? "") && "disarms",
  );
  check(COMMENTS, (node) => SILENCING_COMMENT.test(node.text) && "silences");
  // Ruby and the shell need no parentheses. Further in, a script has its reasons to exit.
  for (const node of childrenOf(root)) {
    if (["identifier", "command"].includes(node.type) && /^exit( 0)?$/.test(node.text))
      found.push({ kind: "exits well", line: node.startPosition.row });
  }
  return found;
}

/** What a call such as `setattr(a, "b", …)`, `Object.assign(a, {b})` or `patch("a.b")` replaces. */
function setBy(call: Node, names: Names): string[] {
  const [target, key] = argumentsOf(call);
  const dotted = stringIn(target);
  if (dotted) return [`@${dotted}`];
  const keys =
    key?.type === "object" ? childrenOf(key).map((it) => (fieldOf(it, "key", "name") ?? it).text) : [stringIn(key)];
  return names
    .of(target)
    .flatMap((owner) =>
      keys.map((name) => (/^@?(global(This)?|builtins)$/.test(owner) ? `${name}` : `${owner}.${name}`)),
    );
}
