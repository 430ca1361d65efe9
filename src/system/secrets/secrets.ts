import { ActionError } from "../../protocol/errors.ts";
import { KiB } from "../../protocol/limits.ts";
import { isLongEnough, type Secret } from "./forms.ts";
import { StreamMasker } from "./masker.ts";
import { compile, type Patterns } from "./search.ts";
import { secretsInEnv } from "./variables.ts";

export type { StreamMasker };

/** A command that is still running may print a token that has been replaced since it started. */
const ROTATED_VALUES_KEPT = 4;
/** The tables grow with the secrets, so one request must not bring any amount of them. */
const MAX_REQUEST_SECRETS = 500;
const MAX_REQUEST_SECRET_LENGTH = 64 * KiB;

/** Without the space around them, which is no part of a secret and which a command may or may not print. */
function usable(secrets: readonly Secret[]): Secret[] {
  return secrets.map((it) => ({ ...it, value: it.value.trim() })).filter(({ value }) => isLongEnough(value));
}

function keyOf(secret: Secret): string {
  return JSON.stringify(secret);
}

/** The values that must not leave this machine. */
export class Secrets {
  readonly #lasting = new Map<string, Secret>();
  readonly #rotated = new Map<string, Secret[]>();
  #parent: Secrets | undefined;
  #changes = 0;
  #compiled: { version: number; patterns: Patterns } | undefined;

  /** Adds a value for good. It reaches streams that are already open. `source` is what a reply says in its place. */
  add(value: string, source = "the agent's credentials"): void {
    this.#keep(usable([{ value, source }]));
  }

  /** Adds the newest value of something that is renewed for months on end; only the last few of each `kind` are kept. */
  rotate(kind: string, value: string): void {
    const [secret] = usable([{ value, source: `the agent's ${kind}` }]);
    const kept = this.#rotated.get(kind) ?? [];
    if (secret === undefined || kept.at(-1)?.value === secret.value) return;
    this.#rotated.set(
      kind,
      [...kept.filter((older) => older.value !== secret.value), secret].slice(-ROTATED_VALUES_KEPT),
    );
    this.#changes++;
  }

  /** Adds the values of the variables that are named like secrets, and of those in `alsoNamed`. */
  addFromEnv(env: Readonly<Record<string, string | undefined>>, alsoNamed: readonly string[] = []): void {
    this.#keep(usable(secretsInEnv(env, alsoNamed)));
  }

  /** These secrets, and for one action those of its request's `env` too. Throws `invalid_request` for too many. */
  withEnv(env: Readonly<Record<string, string>>): Secrets {
    const added = usable(secretsInEnv(env, [])).filter((secret) => !this.#lasting.has(keyOf(secret)));
    const values = [...new Set(added.map(({ value }) => value))];
    if (values.length === 0) return this;
    if (values.length > MAX_REQUEST_SECRETS || values.join("").length > MAX_REQUEST_SECRET_LENGTH) {
      throw new ActionError(
        "invalid_request",
        `The field env holds more than ${MAX_REQUEST_SECRETS} secrets or ${MAX_REQUEST_SECRET_LENGTH} characters of them: pass some through stdin.`,
      );
    }
    const secrets = new Secrets();
    secrets.#parent = this;
    secrets.#keep(added);
    return secrets;
  }

  stream(): StreamMasker {
    return new StreamMasker(() => this.#patterns());
  }

  maskText(text: string): string {
    return this.#maskCounting(text).value;
  }

  /** Masks every string in a JSON value, keys included. */
  maskJson<T>(value: T): { value: T; count: number } {
    let count = 0;
    const walk = (item: unknown): unknown => {
      if (typeof item === "string") {
        const masked = this.#maskCounting(item);
        count += masked.count;
        return masked.value;
      }
      if (typeof item !== "object" || item === null) return item;
      if (Array.isArray(item)) return item.map(walk);
      return Object.fromEntries(Object.entries(item).map(([key, inner]) => [walk(key), walk(inner)]));
    };
    const masked = walk(value) as T;
    return { value: masked, count };
  }

  #keep(secrets: readonly Secret[]): void {
    const known = this.#lasting.size;
    for (const secret of secrets) this.#lasting.set(keyOf(secret), secret);
    this.#changes += this.#lasting.size - known;
  }

  #maskCounting(text: string): { value: string; count: number } {
    if (!isLongEnough(text)) return { value: text, count: 0 };
    const masker = this.stream();
    const pieces = [masker.push(Buffer.from(text)), masker.end()];
    return { value: masker.count === 0 ? text : Buffer.concat(pieces).toString(), count: masker.count };
  }

  #version(): number {
    return this.#changes + (this.#parent ? this.#parent.#version() : 0);
  }

  #values(): Secret[] {
    const own = [...this.#lasting.values(), ...[...this.#rotated.values()].flat()];
    return this.#parent ? [...this.#parent.#values(), ...own] : own;
  }

  #patterns(): Patterns {
    const version = this.#version();
    if (this.#compiled?.version !== version) this.#compiled = { version, patterns: compile(this.#values()) };
    return this.#compiled.patterns;
  }
}
