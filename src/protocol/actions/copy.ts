import * as z from "zod";
import { KiB } from "../limits.ts";
import { argumentSchema } from "./commands.ts";

/* `push` and `pull` move files on their main channel, in the records of ../copy/records.ts. */

/** Sources, or matches of a glob, in one copy. What they hold has no limit. */
export const MAX_SOURCES = 100_000;
/** Enough of a folder's names to know its copy by. */
export const MAX_HELD_NAMES = 1000;
/** With more paths than this has room for, a receiver reads more of what it ignores. */
export const MAX_SKETCH_BYTES = 192 * KiB;

const nameSchema = argumentSchema.refine(
  (name) => !name.includes("/") && name !== "." && name !== "..",
  'expected one name, and neither "." nor ".."',
);

const outline = () => ({
  names: z
    .array(nameSchema.min(1))
    .max(MAX_SOURCES)
    .optional()
    .describe("For several sources: their names inside the folder `to`"),
  holds: z
    .array(nameSchema.min(1))
    .max(MAX_HELD_NAMES)
    .optional()
    .describe("For a sync of one folder: the names at its top. It then becomes `to`, unless that is unlike it"),
  origin: argumentSchema.optional().describe("With `holds`: that folder's real name, to know a repeat by"),
  sketch: z
    .base64()
    .max((MAX_SKETCH_BYTES / 3) * 4)
    .optional()
    .describe(
      "For a sync with `gitignore`: a Bloom filter of the paths, which are compared although a rule ignores them",
    ),
});
export const outlineSchema = z.lazy(() => z.object(outline()));
/** What a receiver must know of the source before it says what it has. */
export type Outline = z.infer<typeof outlineSchema>;

const rules = () => ({
  sync: z.boolean().default(false).describe("Send only what differs, and keep modes and modification times"),
  delete: z.boolean().default(false).describe("With `sync`: remove what the source lacks, unless it is excluded"),
  exclude: z.array(z.string().max(1024)).max(1000).default([]).describe("Patterns as in .gitignore"),
  gitignore: z.boolean().default(false).describe("Leave out .git, and what git ignores"),
  dry_run: z.boolean().default(false).describe("Send no file's data, and change nothing"),
});
/** What both ends of a copy go by. */
export type CopyRules = z.infer<z.ZodObject<ReturnType<typeof rules>>>;

const deletesInSync = (it: CopyRules): boolean => it.sync || !it.delete;
const NEEDS_SYNC = { path: ["delete"], message: "it needs `sync`" };

export const pushSchema = z.lazy(() =>
  z
    .object({
      to: argumentSchema.min(1).describe("Relative to the agent's root, or absolute and inside it"),
      name: nameSchema.default("").describe("What the one source is called inside `to`, if that is a folder"),
      ...outline(),
      folder: z.boolean().default(false).describe("`to` is a folder, even if it does not exist yet"),
      whole: z.boolean().default(false).describe("`delete` may clear `to` even if that is the root or the home folder"),
      force: z.boolean().default(false).describe("Replace files that exist"),
      resume: z.string().max(128).optional().describe("The same text finds what an interrupted copy had sent"),
      command_id: z
        .string()
        .min(1)
        .max(128)
        .optional()
        .describe("For a day, a copy with the same text does not go inside the folder that this one makes"),
      ...rules(),
    })
    .refine(deletesInSync, NEEDS_SYNC),
);
export type PushInput = z.infer<typeof pushSchema>;
/** Where a copy goes. */
export type CopyTarget = Omit<PushInput, keyof CopyRules>;

export const pullSchema = z.lazy(() =>
  z
    .object({
      paths: z.array(argumentSchema.min(1)).min(1).max(MAX_SOURCES).describe("One that does not exist may be a glob"),
      listing: z.boolean().default(false).describe("Wait for what the receiver has. `sync` always does"),
      ...rules(),
    })
    .refine(deletesInSync, NEEDS_SYNC),
);
export type PullInput = z.infer<typeof pullSchema>;

export const copyResultSchema = z.lazy(() =>
  z.object({
    files: z.int().describe("In the source, whether or not they had to be sent"),
    bytes: z.int().describe("Of those files"),
    bytes_sent: z.int().describe("The bytes of file data that crossed the wire"),
    deleted: z.int().optional(),
    skipped: z
      .array(z.object({ path: z.string(), reason: z.string() }))
      .optional()
      .describe("Entries that could not be removed, or whose mode or time could not be set"),
    in_place: z.array(z.string()).optional().describe("Files that could not be replaced, and were written over"),
  }),
);
export type CopyResult = z.infer<typeof copyResultSchema>;
