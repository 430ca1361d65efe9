import type { ReplyHeader } from "./reply.ts";

/** What a sender calls the fields of a request: flags on the command line, and labels on the screen. */
export type FieldNames = Readonly<Record<string, string>>;

/** An error's message, with the field that the reply points at under the name by which the user gave it. */
export function wordedFor(names: FieldNames, reply: Pick<ReplyHeader, "error_message" | "field">): string | undefined {
  const { error_message: message, field = "" } = reply;
  if (message === undefined || !Object.hasOwn(names, field)) return message;
  // The advice comes last, after any path or command of the user's, which may hold the same word.
  const mentions = [
    ...message.matchAll(new RegExp(`([Tt]he field )?(?<![\\w-])${field}\\b(\\[\\d+\\][\\w.[\\]]*)?`, "g")),
  ];
  const mention = mentions.find(([, introduced]) => introduced) ?? mentions.at(-1);
  if (!mention) return message;
  return message.slice(0, mention.index) + names[field] + message.slice(mention.index + mention[0].length);
}

/** The first `most` names, and how many more there are. */
export function someOf(names: readonly string[], most: number): string {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
}
