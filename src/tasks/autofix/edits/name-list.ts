const IN_BRACKETS = /^([^{[]*[{[])([^{}[\]()#/]*)([}\]][^{[]*)$/;
const PYTHON_IMPORT = /^(\s*from \S+ import (?:\(|(?!\()))([^()#*\\]+)(\)?\s*)$/;

/** A statement that lists names, such as `export { a, b }` or `from x import a, b`. */
export class NameList {
  static in(lines: readonly string[]): NameList | undefined {
    const text = lines.join("\n");
    const [, before, list, after] = PYTHON_IMPORT.exec(text) ?? IN_BRACKETS.exec(text) ?? [];
    return before === undefined || list === undefined ? undefined : new NameList(before, list, after ?? "");
  }

  readonly items: string[];

  private constructor(
    private readonly before: string,
    private readonly list: string,
    private readonly after: string,
  ) {
    this.items = list.split(",").flatMap((item) => item.trim() || []);
  }

  /** What stands around the list, such as the module of an import. */
  get frame(): string {
    return (this.before + this.after).replace(/[\s;"'()]/g, "");
  }

  /** Those of the items whose name the other list lacks. */
  without(other: NameList): string[] {
    const names = new Set(other.items.map(nameOf));
    return this.items.filter((item) => !names.has(nameOf(item)));
  }

  /** The statement's lines with these items, laid out as before. */
  with(items: readonly string[]): string[] {
    const [lead = "", trail = ""] = [/^\s*/, /,?\s*$/].map((edge) => edge.exec(this.list)?.[0]);
    return (this.before + lead + items.join(lead.includes("\n") ? `,${lead}` : ", ") + trail + this.after).split("\n");
  }
}

/** The last word: `b`, in `a as b` and `a: b`. */
export function nameOf(item: string): string {
  return item.match(/[\w$]+/g)?.at(-1) ?? item;
}
