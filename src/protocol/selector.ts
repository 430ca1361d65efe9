import type { Session } from "./api.ts";
import { SetupError } from "./errors.ts";

/*
 * A selector's terms are separated by commas. Names and globs add machines, and all machines count where there is none.
 * `key=value` narrows them, and `!name` and `key!=value` leave some out. A value may be a glob too.
 */

export type Labels = Record<string, string>;

interface Terms {
  names: string[];
  without: string[];
  labels: { key: string; glob: string; wanted: boolean }[];
}

const NAMES_SHOWN = 10;
/** Joins the selectors of a token's reach. Commas could not, since a label narrows every name beside it. */
const OR = " or ";

/** `*` is any text and `?` one character. A regular expression would backtrack without bound on many stars. */
function matchesGlob(glob: string, text: string): boolean {
  const characters = [...text];
  let reached = [true, ...characters.map(() => false)];
  for (const symbol of glob) {
    const before = reached;
    const first = before.indexOf(true);
    if (first < 0) return false;
    reached = before.map((_, end) =>
      symbol === "*" ? end >= first : before[end - 1] === true && (symbol === "?" || symbol === characters[end - 1]),
    );
  }
  return reached[characters.length] === true;
}

function termsOf(selector: string): Terms {
  const terms: Terms = { names: [], without: [], labels: [] };
  for (const term of selector.split(",").map((it) => it.trim())) {
    const [, not, key, unequal, glob] = /^(!?)([^=]*?)(!?)=(.*)$/s.exec(term) ?? [];
    if (key !== undefined && glob !== undefined) terms.labels.push({ key, glob, wanted: not === unequal });
    else if (term.startsWith("!")) terms.without.push(term.slice(1));
    else if (term !== "") terms.names.push(term);
  }
  return terms;
}

function labelIn(labels: Labels, key: string): string | undefined {
  return Object.hasOwn(labels, key) ? labels[key] : undefined;
}

function fits({ names, without, labels: rules }: Terms, name: string, labels: Labels): boolean {
  const isNamed = (globs: string[]): boolean => globs.some((glob) => matchesGlob(glob, name));
  if (isNamed(without) || !(names.length > 0 ? isNamed(names) : without.length + rules.length > 0)) return false;
  return rules.every(({ key, glob, wanted }) => {
    const value = labelIn(labels, key);
    return (value !== undefined && matchesGlob(glob, value)) === wanted;
  });
}

export function labelsOf({ labels = {} }: Session): Labels {
  return labels;
}

/** Its agent is there, and takes what is sent to it by name. */
export function takesWork({ state }: Session): boolean {
  return state === "online" || state === "paused";
}

function isPickable({ state, paused }: Session): boolean {
  return !paused && state !== "revoked";
}

function matching(selector: string, sessions: readonly Session[]): Session[] {
  const exact = sessions.filter(({ session }) => session === selector);
  const terms = termsOf(selector);
  return exact.length > 0 ? exact : sessions.filter((it) => fits(terms, it.session, labelsOf(it)));
}

/** The machines that a pool holds just now, offline ones too: never a paused or a revoked one. It may be empty. */
export function poolOf(selector: string, sessions: readonly Session[]): Session[] {
  return matching(selector, sessions).filter(isPickable);
}

/**
 * Whether a token for `selector` reaches a machine. `fixedLabels` are those of its enrolment. A machine that has no
 * fixed value for a label is out of reach even for `key!=value`, since nobody has vouched for either answer.
 */
export function scopeOf(selector: string): (name: string, fixedLabels?: Labels) => boolean {
  const sets = selector.split(OR).map(termsOf);
  return (name, fixed = {}) =>
    sets.some((it) => it.labels.every(({ key }) => labelIn(fixed, key) !== undefined) && fits(it, name, fixed));
}

/** The reach of several selectors together. Undefined stands for all machines. */
export function eitherOf(selectors: (string | undefined)[]): string | undefined {
  return selectors.includes(undefined) ? undefined : [...new Set(selectors)].sort().join(OR);
}

function noMatch(term: string, sessions: readonly Session[]): SetupError {
  const names = sessions.slice(0, NAMES_SHOWN).map(({ session }) => session);
  const more = sessions.length > NAMES_SHOWN ? `, or one of ${sessions.length - NAMES_SHOWN} more` : "";
  const fix = names.length > 0 ? `use one of ${names.join(", ")}${more}` : "start an agent first";
  return new SetupError(`No machine of this studio matches "${term}": ${fix}.`);
}

/**
 * Every machine that a selector matches, whatever its state, in the order of `sessions`. Throws a `SetupError` when a
 * name, a glob or the whole matches nothing, so that a typing mistake neither skips a machine nor fails to spare one.
 */
export function matchSessions(selector: string, sessions: readonly Session[]): Session[] {
  const matched = matching(selector, sessions);
  if (matched[0]?.session === selector) return matched;
  const { names, without, labels } = termsOf(selector);
  const needed = [...names, ...without.filter((glob) => !/[*?]/.test(glob))];
  const stray = needed.find((glob) => !sessions.some(({ session }) => matchesGlob(glob, session)));
  if (stray !== undefined || matched.length === 0) throw noMatch(stray ?? selector, sessions);
  const unknown = labels.find(({ key }) => sessions.every((it) => labelIn(labelsOf(it), key) === undefined));
  if (unknown)
    throw new SetupError(`No machine has the label "${unknown.key}", so it would spare none: check its name.`);
  return matched;
}

/** By its full name, and not only by a glob or a label. */
export function isNamedIn(selector: string, session: string): boolean {
  return selector === session || termsOf(selector).names.includes(session);
}

/** For work that needs one machine. `machines` are those that `selector` means. */
export function onlyMachine(selector: string, [machine, ...more]: readonly Session[]): Session {
  if (!machine || more.length > 0) throw new SetupError(`"${selector}" means ${more.length + 1} machines: name one.`);
  return machine;
}

/** The machines to send to: as `matchSessions`, but a paused or a revoked one only where it is named in full. */
export function selectSessions(selector: string, sessions: readonly Session[], { online = false } = {}): Session[] {
  const matched = matchSessions(selector, sessions);
  const selected = matched.filter(
    (it) => (isPickable(it) || isNamedIn(selector, it.session)) && (!online || takesWork(it)),
  );
  if (selected.length > 0) return selected;
  const states = [...new Set(matched.map(({ state, paused }) => (paused && state !== "revoked" ? "paused" : state)))];
  throw new SetupError(
    `Every machine that "${selector}" matches is ${states.join(" or ")}: bring one back, or choose others.`,
  );
}
