import { SetupError } from "../protocol/errors.ts";
import { VERSION } from "../protocol/version.ts";
import { beforeSending } from "./before-sending.ts";
import type { Command, CommandEntry, Invocation } from "./command.ts";
import { commandTable } from "./command-table.ts";
import { checkArguments } from "./encoding.ts";
import { nearest } from "./nearest.ts";
import type { Options } from "./options/option.ts";
import { parseInvocation } from "./parse.ts";

/** The Go CLI's commands, which are never taken for a slip. */
const GO_WORDS = ["add", "connector", "context", "kitchen", "sail", "serve", "ship", "sign", "sync", "trace"];

/** What people guess, and what it is called here. */
const GUESSES = new Map([
  ["agent", "auto run"],
  ["copy", "cp"],
  ["status", "machines"],
  ["sync", "cp --sync"],
  ["version", "--version"],
]);

const EXAMPLES = `Examples:
  koksmat studio --agent                                   A studio, with this machine signed in to it
  koksmat auto run laptop https://studio.example --azure-cli --allow-management-token
                                                           An agent for a Koksmat Studio
  koksmat exec build-1 -- git status                       One command on one machine`;

function overview(entries: readonly CommandEntry[]): string {
  const rows = entries.map(({ name, describe }) => `  koksmat ${name.padEnd(20)}${describe}`);
  return `Commands:\n${rows.join("\n")}\n\n${EXAMPLES}\n\nEach command takes --help. Any other first word goes to the next koksmat on PATH.\n`;
}

/** Runs the command that `words` name, and gives its exit code. */
export async function route(words: string[]): Promise<number> {
  checkArguments(words);
  const [first = "--help", second] = words;
  const family = commandTable.filter(({ name }) => name.split(" ")[0] === first);
  const entry = family.find(({ name }) => name === `${first} ${second}`) ?? family.find(({ name }) => name === first);
  const meant = second && nearest(second, wordsOf(family, 1));
  // In `koksmat studio enrol x`, the second word is a mistyped command and not an argument.
  const isMistyped = family.length > 1 && entry?.name === first && (await hasStrayWord(entry, words, Boolean(meant)));
  if (entry && !isMistyped) {
    const { command, invocation } = await prepare(entry, words).catch((error: unknown) => {
      throw beforeSending(error);
    });
    return typeof invocation === "string" ? print(invocation) : command.run(invocation);
  }
  if (["--version", "-v"].includes(first) && second === undefined) return print(`${VERSION}\n`);
  if (["--help", "-h", "help"].includes(first)) {
    return second === undefined || second.startsWith("-")
      ? print(overview(commandTable))
      : route([...words.slice(1), "--help"]);
  }
  if (family.length > 0 && (second === "--help" || second === "-h")) return print(overview(family));
  if (meant) throw didYouMean(`${first} ${second}`, `${first} ${meant}`);
  if (family.length > 0) throw new SetupError(`Use one of: ${family.map(({ name }) => `koksmat ${name}`).join(", ")}.`);
  if (first.startsWith("-")) throw new SetupError(`Put the command before ${first}: see "koksmat --help".`);
  if (first === "run") throw didYouMean(first, "exec", "auto run", "runs");
  const near = GO_WORDS.includes(first) ? undefined : nearest(first, wordsOf(commandTable, 0));
  if (near) throw didYouMean(first, near);
  const other = GUESSES.get(first) ?? commandTable.find(({ name }) => name.endsWith(` ${first}`))?.name;
  return (await import("./other-koksmat.ts")).forward(words, other ? didYouMean(first, other) : undefined);
}

function wordsOf(entries: readonly CommandEntry[], place: number): string[] {
  return entries.flatMap(({ name }) => name.split(" ")[place] ?? []);
}

function didYouMean(typed: string, ...names: string[]): SetupError {
  const choices = names.map((name) => `"koksmat ${name}"`).join(" or ");
  return new SetupError(`"${typed}" is no command: did you mean ${choices}?`);
}

/** `koksmat machines puase` may name a machine, but `koksmat machines puase web-1` cannot. */
async function hasStrayWord(
  entry: CommandEntry,
  [, second, third]: string[],
  isNearCommand: boolean,
): Promise<boolean> {
  if (second?.startsWith("-") !== false) return false;
  return (isNearCommand && third?.startsWith("-") === false) || (await entry.load()).command.maxArgs === 0;
}

async function prepare(
  entry: CommandEntry,
  words: string[],
): Promise<{ command: Command; invocation: Invocation<Options> | string }> {
  const { command } = await entry.load();
  return { command, invocation: await parseInvocation(entry, command, words.slice(entry.name.split(" ").length)) };
}

function print(text: string): number {
  process.stdout.write(text);
  return 0;
}
