import { actionNameOf } from "./action-fields.ts";
import type { FieldReader } from "./actions/facts.ts";
import { factsOf } from "./catalogue.ts";
import { isJsonObject, type JsonObject } from "./request.ts";

const MAX_SUMMARY_LENGTH = 300;

type Mask = (text: string) => string;

/** Longer than `limit` if and only if the whole summary is, and the same up to there. */
function summaryUpTo(limit: number, fields: JsonObject, mask: Mask): string {
  const items = (list: unknown): unknown[] => (Array.isArray(list) ? list.slice(0, limit + 1) : []);
  const read: FieldReader = {
    texts: (...values) => values.filter((it) => typeof it === "string").map((it) => mask(it).slice(0, limit + 1)),
    items,
    objects: (list) => items(list).filter(isJsonObject),
  };
  return factsOf(actionNameOf(fields))?.summary?.(fields, read) ?? "";
}

/** The text, or its start and an ellipsis. */
export function shortened(text: string): string {
  if (text.length <= MAX_SUMMARY_LENGTH) return text;
  return `${text.slice(0, MAX_SUMMARY_LENGTH - 1).replace(/\p{Cs}$/u, "")}…`;
}

/**
 * What an action does, in a line for people. `fields` come from `fieldsOf`, and need not be valid.
 * `mask` sees each text before it is cut or quoted, which would hide a secret from it.
 */
export function summaryOf(fields: JsonObject, mask: Mask = (text) => text): string {
  return shortened(summaryUpTo(MAX_SUMMARY_LENGTH, fields, mask));
}

export function isSummaryCut(fields: JsonObject): boolean {
  return summaryUpTo(MAX_SUMMARY_LENGTH, fields, (text) => text).length > MAX_SUMMARY_LENGTH;
}

export function fullSummaryOf(fields: JsonObject): string {
  return summaryUpTo(Number.POSITIVE_INFINITY, fields, (text) => text);
}
