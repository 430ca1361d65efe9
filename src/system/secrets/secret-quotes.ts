import { readFileSync, statSync } from "node:fs";
import { KiB } from "../../protocol/limits.ts";
import { MASK } from "../../protocol/mask.ts";
import { orUndefined } from "../or-undefined.ts";

const MAX_FILE_BYTES = 64 * KiB;
const MAX_QUOTES = 5000;
const MIN_LENGTH = 6;
const KEY_BODY = /^\W*(\w+\W+)?[A-Za-z0-9+/]{60,}={0,2}\W*$/;

function linesOf(path: string): string[] {
  const stats = statSync(path);
  const text = stats.isFile() && stats.size <= MAX_FILE_BYTES ? readFileSync(path, "utf8") : "";
  return text.split("\n").map((line) => line.trim().slice(0, 1000));
}

/** All that follows the name, the same without a comment, each quoted value, and the password of a URL. */
function valuesIn(line: string): string[] {
  const rest = /[=:]\s*(.*)/.exec(line)?.[1] ?? line;
  const inner = [...line.matchAll(/[=:]\s*(["'])(.*?)\1|:\/\/[^\s/:]*:([^\s/]+)@/g)].map((it) => it[2] ?? it[3] ?? "");
  return [rest, rest.replace(/\s#.*/, ""), ...inner].map((value) => value.replace(/^["']|["',;\s]+$/g, ""));
}

/** What a program may print of a file: its lines, and of a secret file also the values alone. */
export function quotesOf(path: string, isSecret: boolean): string[] {
  return (orUndefined(() => linesOf(path)) ?? []).flatMap((line) => {
    // A plain word such as "localhost" is no secret, and masking it would garble the log.
    const isPlain = (value: string): boolean =>
      /^([a-z]+|[\d.]+)$/.test(value) && !/pass|secret|token|key|@/i.test(line);
    const values = isSecret ? valuesIn(line).filter((value) => value.length >= MIN_LENGTH && !isPlain(value)) : [];
    return line.length >= 2 * MIN_LENGTH ? [line, ...values] : values;
  });
}

/** Masks the quotes, and each line that looks like part of a key. */
export function withoutQuotes(text: string, quotes: readonly string[]): string {
  return [...new Set(quotes)]
    .sort((a, b) => b.length - a.length)
    .slice(0, MAX_QUOTES)
    .reduce((rest, quote) => rest.replaceAll(quote, MASK), text)
    .replace(/[^\n]+/g, (line) => (KEY_BODY.test(line) && /[a-z]/.test(line) && /[G-Z]/.test(line) ? MASK : line));
}
