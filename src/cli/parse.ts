import yargsParser from "yargs-parser";
import { SetupError } from "../protocol/errors.ts";
import { VERSION } from "../protocol/version.ts";
import type { Command, CommandEntry, Invocation } from "./command.ts";
import { nearest } from "./nearest.ts";
import { configOptions } from "./options/common.ts";
import { envName, flagName, flagsOf, type Options } from "./options/option.ts";
import { resolveOptions } from "./options/resolve.ts";

/** yargs would read `--yes=1`, like every value but "true", as false. */
function withPlainSwitches(options: Options, words: string[]): string[] {
  const end = words.includes("--") ? words.indexOf("--") : words.length;
  return words.map((word, index) => {
    const [, written, value] = (index < end && /^--?([^=]+)=(.*)$/s.exec(word)) || [];
    const [name, option] =
      flagsOf(options).find(([name, { alias }]) => written && [name, alias].includes(written)) ?? [];
    if (option?.kind !== "flag") return word;
    return `--${name}=${resolveOptions({ [`${name}`]: option }, { [`${name}`]: value })[`${name}`]}`;
  });
}

/** A variable or a file may serve other commands too, but what is typed here must have an effect here. */
function refuseIdle(options: Options, typed: ReadonlySet<string>, values: Record<string, unknown>): void {
  const isSet = (name: string): boolean => values[name] !== undefined && values[name] !== false;
  for (const name of typed) {
    const { onlyWith, notWith } = options[name] ?? {};
    if (onlyWith && !isSet(onlyWith)) {
      throw new SetupError(`--${flagName(name)} has no effect without --${flagName(onlyWith)}: give both, or neither.`);
    }
    const other = notWith?.options.find(isSet);
    if (notWith && other) {
      throw new SetupError(`--${flagName(name)} has no effect with --${flagName(other)}: ${notWith.fix}.`);
    }
  }
}

/** yargs' parser alone: the rest of yargs would add a quarter to the start-up time, so it loads only to print help. */
function parseFlags(
  options: Options,
  words: string[],
  seeHelp: string,
  checkArguments: (args: string[]) => void,
): yargsParser.Arguments {
  const flags = flagsOf(options);
  const valued = flags.filter(([, { kind }]) => kind !== "flag").map(([name]) => name);
  const switches = [...flags.filter(([, { kind }]) => kind === "flag").map(([name]) => name), "help", "version"];
  const alias = Object.fromEntries([
    ["h", "help"],
    ...flags.flatMap(([name, it]) => (it.alias ? [[it.alias, name]] : [])),
  ]);
  const { argv, error } = yargsParser.detailed(withPlainSwitches(options, words), {
    string: valued,
    narg: Object.fromEntries(valued.map((name) => [name, 1])),
    boolean: switches,
    alias,
    configuration: {
      "populate--": true,
      "boolean-negation": false,
      "camel-case-expansion": false,
      "dot-notation": false,
      // Session ids such as 007 or 1e3 are text.
      "parse-numbers": false,
      "parse-positional-numbers": false,
    },
  });
  checkArguments(argv._.map(String));
  const bare = valued.find((name) => error?.message.endsWith(`: ${name}`));
  if (bare) throw new SetupError(`--${bare} needs a value: put it next, or after "=" if it starts with "-".`);
  const known = new Set(["_", "--", ...valued, ...switches, ...Object.keys(alias)]);
  const unknown = Object.keys(argv).find((name) => !known.has(name));
  const secret = Object.entries(options).find(([name]) => flagName(name) === unknown);
  if (secret) throw new SetupError(`There is no --${unknown}: set ${envName(...secret)} instead.`);
  const meant = unknown && nearest(unknown, [...valued, ...switches]);
  if (meant) throw new SetupError(`There is no option --${unknown} here: did you mean --${meant}?`);
  if (unknown)
    throw new SetupError(`There is no option ${unknown.length > 1 ? "--" : "-"}${unknown} here: ${seeHelp}.`);
  if (error) throw new SetupError(`${error.message}: ${seeHelp}.`);
  return argv;
}

function oneTooMany(args: string[], { maxArgs }: Command, fix: string): SetupError {
  return new SetupError(`The argument "${args[maxArgs]}" is one too many: ${fix}.`);
}

/** Gives text instead where the words ask for the help or the version. */
export async function parseInvocation(
  entry: CommandEntry,
  command: Command,
  words: string[],
): Promise<Invocation<Options> | string> {
  const options = { ...command.options, ...configOptions };
  const seeHelp = `see "koksmat ${entry.name} --help"`;
  const takesRest = command.usage.includes("-- <");
  const dashes = takesRest && !words.includes("--") ? 'put "--" before the command, or ' : "";
  const separated = command.separateWords?.(words, options) ?? words;
  // Before any flag is read: in `koksmat exec a df -h`, the -h is df's and asks for no help of ours.
  const given = parseFlags(options, separated, dashes + seeHelp, (args) => {
    if (dashes && args.length > command.maxArgs) throw oneTooMany(args, command, dashes + seeHelp);
  });
  if (given.help) return (await import("./help.ts")).helpText(entry, command, options);
  if (given.version) return `${VERSION}\n`;
  const rest = (given["--"] ?? []) as string[];
  const args = [...given._.map(String), ...(takesRest ? [] : rest.splice(0))];
  if (args.length > command.maxArgs) {
    const commas = /^[<[]sessions/.test(command.usage) ? "join machines with commas and quote a glob, or " : "";
    throw oneTooMany(args, command, commas + seeHelp);
  }
  const typed = new Set(Object.keys(options).filter((name) => given[flagName(name)] !== undefined));
  if (typed.has("studioUrl") && command.usage.includes("[rooturl]") && args.length === command.maxArgs) {
    throw new SetupError("The studio is named twice, by an argument and by --studio-url: keep one.");
  }

  const { config } = resolveOptions(configOptions, given);
  const configFile =
    config === undefined ? undefined : new (await import("./options/config-file.ts")).ConfigFile(config);
  const values = resolveOptions(command.options, given, configFile);
  refuseIdle(options, typed, values);
  return { options: { ...values, config }, args, rest, typed };
}
