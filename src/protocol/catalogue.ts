import * as z from "zod";
import { autoFixResultSchema, autoFixSchema } from "./actions/auto-fix.ts";
import { executeSchema, pipeSchema } from "./actions/commands.ts";
import { cancelSchema, reviewActionSchema } from "./actions/control.ts";
import { copyResultSchema, pullSchema, pushSchema } from "./actions/copy.ts";
import type { ActionFacts } from "./actions/facts.ts";
import { readResultSchema, readSchema, unwrap, writeSchema, writeStatusSchema } from "./actions/files.ts";
import { forwardSchema } from "./actions/forward.ts";
import { runCodeResultSchema, runCodeSchema } from "./actions/run-code.ts";
import { shellSchema } from "./actions/shell.ts";
import { transcriptSchema } from "./actions/transcript.ts";
import { listingSchema, listSchema, uploadSchema } from "./actions/transfer.ts";
import type { Role } from "./api.ts";
import { commandLine } from "./command-line.ts";
import type { commonFieldsSchema, JsonObject } from "./request.ts";

const pathOf = (parts: string[]): string => parts.filter(Boolean).join("/");

/** The folder is named once, so that a long one cannot multiply by the number of files. */
function filesIn(folder: string, paths: string[]): string {
  return pathOf([folder, folder && paths.length > 1 ? `{${paths.join(", ")}}` : paths.join(", ")]);
}

function copyManner(fields: JsonObject): string {
  const set = ["sync", "delete", "dry_run"].filter((name) => fields[name] === true);
  return set.length > 0 ? ` (${set.join(", ").replace("_", " ")})` : "";
}

const control = { group: "control", openToViewers: true, urgent: true } as const;
const harmless = { ...control, unsigned: true, leaseless: true, allowedWith: "everything" } as const;
const task = { group: "tasks", openToViewers: true, changesFiles: true, standalone: true } as const;
const withTasks = { allowedWith: ["AutoFix", "RunCode"] };
const command = {
  group: "commands",
  input: executeSchema,
  summary: ({ command, args }, { texts, items }) => commandLine([command, ...items(args)].flatMap((it) => texts(it))),
  openToViewers: true,
  takesArgs: true,
} satisfies ActionFacts;

/** Every action, by its name as the docs write it. A request may use any letter case. */
export const CATALOGUE = {
  ping: { ...harmless, input: z.object({}) as z.ZodType<object, object> },
  execute: command,
  "execute-nostream": command,
  write: {
    group: "files",
    input: writeSchema,
    body: z.array(writeStatusSchema),
    flatten: unwrap,
    summary(fields, { texts, objects }) {
      const { files, root_folder } = unwrap(fields) as JsonObject;
      const paths = objects(files).map((it) => pathOf(texts(it.directory, it.file_name)));
      return filesIn(pathOf(texts(root_folder)), paths);
    },
    openToViewers: true,
    changesFiles: true,
  },
  upload: {
    group: "files",
    input: uploadSchema,
    summary({ upload, to, files }, { texts, objects }) {
      const paths = objects(files).flatMap((it) => texts(it.path));
      return to === undefined ? pathOf(texts(upload)) : filesIn(pathOf(texts(to)), paths);
    },
    openToViewers: true,
    changesFiles: true,
    allowedWith: ["write"],
    prepares: ({ files }) => files === undefined,
  },
  read: {
    group: "files",
    input: readSchema,
    result: readResultSchema,
    summary: ({ path }, { texts }) => pathOf(texts(path)),
  },
  push: {
    group: "files",
    input: pushSchema,
    result: copyResultSchema,
    summary: (fields, { texts, items }) => {
      const [to, names] = [pathOf(texts(fields.to)), [fields.name, ...items(fields.names)].flatMap((it) => texts(it))];
      // Only the machine knows whether one source goes inside `to`, or becomes it.
      const isUnsure = fields.folder !== true && fields.names === undefined && Boolean(names[0]);
      return (isUnsure ? `${names[0]} to ${to}` : filesIn(to, names)) + copyManner(fields);
    },
    openToViewers: true,
    slotless: true,
    changesFiles: true,
    allowedWith: ["write"],
    // Both tell the sender what is there.
    fieldNeeds: { sync: "read", dry_run: "read" },
  },
  pull: {
    group: "files",
    input: pullSchema,
    result: copyResultSchema,
    summary: (fields, { texts, items }) =>
      items(fields.paths)
        .flatMap((it) => texts(it))
        .join(", ") + copyManner(fields),
    slotless: true,
    allowedWith: ["read"],
  },
  list: {
    group: "files",
    input: listSchema,
    body: listingSchema,
    summary: ({ path = ".", contents }, { texts }) => pathOf(texts(path)) + (contents ? " (with contents)" : ""),
    slotless: true,
    allowedWith: ["read"],
    fieldNeeds: { contents: "read" },
  },
  // Not open to viewers, since its recording holds the echo of all that was typed.
  shell: {
    group: "live",
    input: shellSchema,
    summary({ name, command, args }, { texts, items }) {
      const words = [command, ...items(args)].flatMap((it) => texts(it));
      return [...texts(name).map((it) => `[${it}]`), commandLine(words)].join(" ").trim();
    },
    takesArgs: true,
    slotless: true,
    changesFiles: true,
  },
  pipe: {
    ...command,
    group: "live",
    input: pipeSchema,
    summary: (fields, read) => (fields.command == null ? "$SHELL " : "") + command.summary(fields, read),
    changesFiles: true,
  },
  forward: {
    group: "live",
    input: forwardSchema,
    summary: ({ host = "localhost", port }, { texts }) => texts(host, typeof port === "number" && `${port}`).join(":"),
    openToViewers: true,
    slotless: true,
    changesFiles: true,
  },
  cancel: {
    ...harmless,
    input: cancelSchema,
    summary: ({ target }, { texts }) => texts(target).join(""),
    steers: true,
  },
  AutoFix: {
    ...task,
    input: autoFixSchema,
    result: autoFixResultSchema,
    summary: ({ commands, fixers }, { texts, items, objects }) => {
      const lineOf = (words: unknown[]): string => commandLine(words.flatMap((it) => texts(it)));
      const linesOf = (list: unknown): string[] =>
        objects(list).map((it) =>
          lineOf(it.command == null ? [it.executable].concat(items(it.arguments)) : items(it.command)),
        );
      const mending = items(fixers).flatMap((it) =>
        Array.isArray(it) ? lineOf(items(it)) : [...texts(it), ...linesOf([it])],
      );
      return linesOf(commands).join(" && ") + (mending.length > 0 ? ` (fixers: ${mending.join("; ")})` : "");
    },
    impliedBy: "commands",
  },
  RunCode: {
    ...task,
    input: runCodeSchema,
    result: runCodeResultSchema,
    summary: ({ goal }, { texts }) => texts(goal).join(""),
    impliedBy: "goal",
  },
  review: {
    ...control,
    ...withTasks,
    input: reviewActionSchema,
    summary: ({ decision, target }, { texts }) => texts(decision, target).join(" "),
    steers: true,
  },
  // Not open to viewers, since it quotes the files that the model was shown.
  transcript: {
    ...withTasks,
    group: "tasks",
    input: transcriptSchema,
    summary: ({ target }, { texts }) => texts(target).join(""),
  },
} satisfies Record<string, ActionFacts>;

export type ActionName = keyof typeof CATALOGUE;

type SchemaOutput<Facts, Key extends string> = Facts extends Record<Key, infer Schema> ? z.output<Schema> : undefined;

/** For each action: its `fields` as a sender writes them, its final reply's `result`, and its `body` where that is JSON. */
export type Actions = {
  [Name in ActionName]: {
    fields: z.input<(typeof CATALOGUE)[Name]["input"]>;
    result: SchemaOutput<(typeof CATALOGUE)[Name], "result">;
    body: SchemaOutput<(typeof CATALOGUE)[Name], "body">;
  };
};

/** A whole request for one of these actions. */
export type ActionRequest<Names extends ActionName = ActionName> = {
  [Name in Names]: { action: Name } & z.input<typeof commonFieldsSchema> & Actions[Name]["fields"];
}[Names];

export type CatalogueEntry = ActionFacts & { name: ActionName };

export const ACTIONS: readonly CatalogueEntry[] = Object.entries(CATALOGUE).map(([name, facts]) => ({
  ...facts,
  name: name as ActionName,
}));

const BY_NAME = new Map(ACTIONS.map((facts) => [facts.name.toLowerCase(), facts]));

/** Undefined for an action that this version does not know, which a newer agent may. */
export function factsOf(name: string): CatalogueEntry | undefined {
  return BY_NAME.get(name.toLowerCase());
}

export function isUrgent(action: string): boolean {
  return factsOf(action)?.urgent === true;
}

/** It serves a client over a line, and has no use without that client. */
export function isLive(action: string): boolean {
  const { group, slotless = false } = factsOf(action) ?? {};
  return group === "live" || slotless;
}

/** Nothing is known of an unknown action's output, so it is taken for private. */
export function mayReadOutput(role: Role, action: string): boolean {
  return role === "operator" || (role === "viewer" && factsOf(action)?.openToViewers === true);
}
