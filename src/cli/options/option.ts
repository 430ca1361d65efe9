import { resolve } from "node:path";
import { MAX_TIMEOUT_SECONDS } from "../../protocol/limits.ts";
import { expandHome } from "../../system/files/paths.ts";

interface Details {
  describe: string;
  /** As a user would type it. */
  default?: string;
  /** The default in words, where it depends on the machine. */
  defaultDescription?: string;
  alias?: string;
  /** Its variable, where that is not KOKSMAT_<NAME>. */
  env?: string;
  /** `command-line`: no variable and no key. `settings`: no flag, as for a secret, which `ps` would show. */
  only?: "command-line" | "settings";
  /** The option without which this one has no effect. */
  onlyWith?: string;
  /** The options with which this one has no effect, and what to do instead. */
  notWith?: { options: string[]; fix: string };
}

export interface Option<T> extends Details {
  kind: "value" | "flag" | "list";
  /** `given` is empty when nothing sets the option. `base` is where relative paths start. Throws the reason. */
  parse(given: readonly string[], base: string): T;
}

/** Keyed in camel case: `stateDir` is `--state-dir`, `KOKSMAT_STATE_DIR` and the key `state-dir`. */
export type Options = Readonly<Record<string, Option<unknown>>>;
export type Values<O extends Options> = { [Name in keyof O]: O[Name] extends Option<infer T> ? T : never };

/** Turns text into a value, or throws what was expected. */
export type Parser<T> = (text: string, base: string) => T;

export function value<T>(parser: Parser<T>, details: Details & { default: string }): Option<T>;
export function value<T>(parser: Parser<T>, details: Details): Option<T | undefined>;
export function value<T>(parser: Parser<T>, details: Details): Option<T | undefined> {
  return {
    ...details,
    kind: "value",
    parse: (given, base) => {
      const [text = details.default] = given;
      return text === undefined ? undefined : parser(text, base);
    },
  };
}

export function list<T>(parser: Parser<T>, details: Details): Option<T[]> {
  return { ...details, kind: "list", parse: (given, base) => given.map((item) => parser(item, base)) };
}

export function flag(details: Details): Option<boolean> {
  return {
    ...details,
    kind: "flag",
    parse: (given) => {
      const word = given[0] ?? "false";
      if (!/^(true|1|yes|on|false|0|no|off)$/i.test(word)) throw new Error("expected true or false");
      return /^(true|1|yes|on)$/i.test(word);
    },
  };
}

export const text: Parser<string> = (given) => {
  if (given === "") throw new Error("expected a value");
  return given;
};

/** Text that may be a path, such as a program or a key. */
export const textOrPath: Parser<string> = (given, base) => expandHome(text(given, base));

export const path: Parser<string> = (given, base) => resolve(base, textOrPath(given, base));

export function integer(min: number, max: number): Parser<number> {
  return (given) => {
    const number = /^\d+$/.test(given) ? Number(given) : Number.NaN;
    if (!(number >= min && number <= max)) throw new Error(`expected a whole number from ${min} to ${max}`);
    return number;
  };
}

export function oneOf<const Word extends string>(words: readonly Word[]): Parser<Word> {
  return (given) => {
    const word = words.find((it) => it.toLowerCase() === given.toLowerCase());
    if (word === undefined) throw new Error(`expected one of ${words.join(", ")}`);
    return word;
  };
}

function quantity(units: Record<string, number>, expected: string): Parser<number> {
  return (given) => {
    const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) ?([a-z]*)$/.exec(given.toLowerCase()) ?? [];
    const total = Number(amount) * (units[unit] ?? Number.NaN);
    if (!(total >= 1)) throw new Error(`expected ${expected}`);
    return Math.round(total);
  };
}

/** Milliseconds, of any length. A bare number is seconds. */
export const period: Parser<number> = quantity(
  { ms: 1, "": 1000, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 },
  "a time such as 90s, 10m, 2h or 30d",
);

/** A `period` that a timer can hold. */
export const duration: Parser<number> = (given, base) => {
  const milliseconds = period(given, base);
  if (milliseconds > MAX_TIMEOUT_SECONDS * 1000) throw new Error("expected at most 24d");
  return milliseconds;
};

export const byteSize: Parser<number> = quantity(
  { "": 1, kb: 1e3, mb: 1e6, gb: 1e9, kib: 2 ** 10, mib: 2 ** 20, gib: 2 ** 30 },
  "a size such as 500MiB or 2GiB",
);

const pair: Parser<[string, string]> = (given) => {
  const [, key, rest] = /^([^=]+)=(.*)$/s.exec(given) ?? [];
  if (key === undefined || rest === undefined) throw new Error("expected key=value");
  return [key, rest];
};

/** A list of `key=value`, in which no key has two values. */
export function pairs(details: Details): Option<[string, string][]> {
  const option = list(pair, details);
  return {
    ...option,
    parse: (given, base) => {
      const items = option.parse(given, base);
      const last = new Map(items);
      const repeated = items.find(([key, item]) => last.get(key) !== item);
      if (repeated) throw new Error(`expected one value for ${repeated[0]}, but it has several`);
      return items;
    },
  };
}

/** The same options, for a command in which they have an effect only under a condition. */
export function limited<O extends Options>(options: O, condition: Pick<Details, "onlyWith" | "notWith">): O {
  return Object.fromEntries(Object.entries(options).map(([name, option]) => [name, { ...option, ...condition }])) as O;
}

export function flagName(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
}

export function envName(name: string, option: Option<unknown>): string {
  return option.env ?? `KOKSMAT_${flagName(name).replaceAll("-", "_").toUpperCase()}`;
}

/** The options that the command line can give, by their flags' names. */
export function flagsOf(options: Options): [string, Option<unknown>][] {
  return Object.entries(options).flatMap(([name, option]) =>
    option.only === "settings" ? [] : [[flagName(name), option]],
  );
}
