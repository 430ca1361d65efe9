import { setImmediate } from "node:timers/promises";
import { MiB } from "../../protocol/limits.ts";
import type { Secrets } from "../../system/secrets/secrets.ts";
import { type Definition, definitionsOf } from "./code/definitions.ts";
import { isCode } from "./code/language.ts";
import { linesOf, type Range } from "./code/outline.ts";
import { type EditContext, filesNamed } from "./edits/target.ts";
import type { Listing } from "./listing.ts";
import { identifiersIn } from "./locate/units.ts";
import type { SourceFile } from "./source-file.ts";

/** The model's request to see more. */
export interface Lookup {
  verb: "READ" | "SEARCH";
  subject: string;
}

export const MAX_LOOKUPS = 8;
export const LOOKUP_FORMS =
  "READ <path>, READ <path>:<first line>-<last line>, READ <name of a function or class> or SEARCH <text>";

const MAX_MATCHES = 20;
const MATCHES_EACH_FILE = 5;
const MAX_DEFINITIONS = 4;
const MAX_PARSED_BYTES = 4 * MiB;
const FILES_BETWEEN_PAUSES = 200;
const LINES_AT_ONCE = 10;
const LINES_ABOVE = 5;
const SHOWN = "shown above.";
const RANGE = /^(.+?)(?:[:#, ]+\(?(?:lines? |L)?)(\d+)(?: ?(?:-|–|:|\.\.|to) ?L?(\d+))?\)?$/;
const FILE_AND_NAME = /^(.+?\.\w+)(?:::|[:# ])([\w$.:#]+)$/;

export function lookupsIn(reply: string): Lookup[] {
  const lines = [...reply.matchAll(/^[`*\d.) -]{0,6}(READ|SEARCH)\**:? +(.{1,300})$/gm)];
  const lookups = lines.map(
    ([, verb, subject = ""]): Lookup => ({
      verb: verb === "READ" ? "READ" : "SEARCH",
      subject: subject.trim().replace(/^[`"'<]|[`"'>*]{1,3}$/g, ""),
    }),
  );
  return [...new Map(lookups.map((it) => [`${it.verb} ${it.subject}`, it])).values()]
    .filter(({ subject }) => subject !== "")
    .slice(0, MAX_LOOKUPS);
}

/** Answers look-ups: code goes into the listing, as far as a budget allows, and the rest is said in words. */
export class Lookups {
  constructor(
    private readonly editContext: EditContext,
    private readonly listing: Listing,
    private readonly secrets: Secrets,
    private readonly signal: AbortSignal,
  ) {}

  async answer({ verb, subject }: Lookup, budget: number): Promise<string> {
    const notes = verb === "READ" ? await this.#read(subject, budget) : await this.#search(subject, budget);
    return [...new Set(notes)].join("\n");
  }

  async #read(subject: string, budget: number): Promise<string[]> {
    const fileNamed = (name: string | undefined): SourceFile | undefined =>
      name === undefined ? undefined : filesNamed(name, this.editContext)[0];
    const whole = fileNamed(subject);
    if (whole) return [this.#show(whole, { start: 0, end: whole.lines.length }, budget)];

    const [, path, first, last] = RANGE.exec(subject) ?? [];
    const file = fileNamed(path);
    if (file && Number(first) > file.lines.length) return [`${file.path} has ${file.lines.length} lines.`];
    if (file) {
      const start = Math.max(0, Number(first) - 1 - (last ? 0 : LINES_ABOVE));
      const end = Math.min(file.lines.length, last ? Math.max(Number(first), Number(last)) : file.lines.length);
      return [this.#show(file, { start, end }, budget)];
    }

    const [, holder, member] = FILE_AND_NAME.exec(subject.replace(/\(\)$/, "")) ?? [];
    const within = fileNamed(holder);
    const names = identifiersIn(within ? (member ?? "") : subject.replace(/\(.*\)$/, ""));
    const isName = names.length > 0 && !subject.includes("/") && !isCode(subject);
    const files = within ? [within] : isName ? await this.#filesWith(names.at(-1) ?? "") : [];
    const found = await this.#definitions(files, names.slice(-1));
    const owned = found.filter(({ owner }) => owner === names.at(-2));
    // The same words for a secret file as for a missing one.
    if (found.length === 0) return [`${subject} is not available.`];
    return this.#showAll(names.length > 1 && owned.length > 0 ? owned : found, budget);
  }

  /** It looks at masked text, so that a secret cannot be guessed piece by piece. */
  async #search(text: string, budget: number): Promise<string[]> {
    const files = await this.#filesWith(text);
    const matches = files.flatMap((file) =>
      [...this.secrets.maskText(file.lines.join("\n")).split("\n").entries()]
        .filter(([, line]) => line.includes(text))
        .map(([at, line]) => ({ file, at, line })),
    );
    const holders = [...new Set(matches.map(({ file }) => file))];
    const defined = (await this.#definitions(holders, identifiersIn(text))).filter(({ file, head }) =>
      this.secrets.maskText(file.lines[head] ?? "").includes(text),
    );
    const paths = this.editContext.project.paths.filter((path) => path.includes(text));
    const places = matches
      .filter(({ file }, at) => matches[at - MATCHES_EACH_FILE]?.file !== file)
      .map(({ file, at, line }) => `${file.path}:${at + 1}: ${line.trim().slice(0, 160)}`);
    if (paths.length + matches.length === 0) return [`Nothing holds "${text}".`];
    const bodies = this.#showAll(defined, budget);
    const listed = [...paths.slice(0, MATCHES_EACH_FILE), ...places]
      .slice(0, MAX_MATCHES)
      .filter((line) => this.listing.charge(line, budget));
    const more = paths.length + matches.length - listed.length;
    return [...bodies, ...listed, ...(more > 0 ? [`At least ${more} more matches are left out.`] : [])];
  }

  /** Those that the model has seen come first, and code before other text. */
  async #filesWith(text: string): Promise<SourceFile[]> {
    const { project, shown } = this.editContext;
    const paths = new Set([...shown.keys(), ...project.paths.filter(isCode), ...project.paths]);
    const files: SourceFile[] = [];
    let bytes = 0;
    for (const [index, path] of [...paths].entries()) {
      if (index % FILES_BETWEEN_PAUSES === 0) await setImmediate(undefined, { signal: this.signal });
      const file = project.peek(path)?.includes(text) ? project.read(path) : undefined;
      if (file) files.push(file);
      bytes += file?.bytes?.length ?? 0;
      if (bytes > MAX_PARSED_BYTES) break;
    }
    return files;
  }

  async #definitions(files: readonly SourceFile[], names: readonly string[]): Promise<Definition[]> {
    const found: Definition[] = [];
    for (const file of files) {
      await setImmediate(undefined, { signal: this.signal });
      found.push(...definitionsOf(file, names));
    }
    return found;
  }

  #showAll(definitions: readonly Definition[], budget: number): string[] {
    return definitions.slice(0, MAX_MATCHES).map(({ file, name, parents, start, end }, at) => {
      const place = `${file.path}:${start + 1}-${end}`;
      if (at >= MAX_DEFINITIONS) return `${name} is also at ${place}.`;
      this.listing.add(file, parents, budget);
      return `${name} is at ${place}: ${this.#show(file, { start, end }, budget)}`;
    });
  }

  #show(file: SourceFile, { start, end }: Range, budget: number): string {
    for (let at = start; at < end; at += LINES_AT_ONCE) {
      if (this.listing.add(file, linesOf({ start: at, end: Math.min(end, at + LINES_AT_ONCE) }), budget)) continue;
      return at === start ? "there is no room for it." : `shown in part. For more, READ ${file.path}:${at + 1}-${end}`;
    }
    return SHOWN;
  }
}
