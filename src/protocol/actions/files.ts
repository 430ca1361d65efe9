import * as z from "zod";
import { ignoringNulls, isJsonObject, withoutNulls } from "../request.ts";
import { argumentSchema } from "./commands.ts";

const MAX_FILES_PER_WRITE = 10_000;

const MODE_HINT = 'give permission bits up to 777 as octal text, such as "644", or as their value, such as 420';

/** Stopping at 0o777 keeps set-user-id out, and catches the number 644, which is not the mode that it looks like. */
const modeSchema = z.lazy(() =>
  z.union(
    [
      z.int(MODE_HINT).min(0, MODE_HINT).max(0o777, MODE_HINT),
      z
        .string()
        .regex(/^(0o|0)?[0-7]{3}$/, MODE_HINT)
        .transform((octal) => Number.parseInt(octal.slice(-3), 8)),
    ],
    MODE_HINT,
  ),
);

const base64Schema = z.lazy(() => z.base64());

const fileSchema = z.lazy(() =>
  z
    .object({
      directory: argumentSchema.default(""),
      file_name: argumentSchema.min(1).refine((name) => !/(^|\/)\.{0,2}$/.test(name), "it names a folder, not a file"),
      data: z.string(),
      encoding: z.literal("base64").optional(),
      mode: modeSchema.optional(),
    })
    // The `base64` command wraps its lines.
    .refine((file) => !file.encoding || base64Schema.safeParse(file.data.replace(/\r?\n/g, "")).success, {
      path: ["data"],
      message: "it is not base64",
    }),
);

/** The Koksmat Studio's own button wraps the whole request in `files` once more. */
export function unwrap(fields: unknown): unknown {
  return isJsonObject(fields) && isJsonObject(fields.files)
    ? { ...fields, files: undefined, ...withoutNulls(fields.files) }
    : fields;
}

const writeFields = z.lazy(() =>
  z.object({
    files: z.array(ignoringNulls(fileSchema)).max(MAX_FILES_PER_WRITE),
    force: z.boolean().default(false).describe("Replace files that exist"),
    root_folder: argumentSchema.default(""),
  }),
);
export const writeSchema = z.preprocess((fields: z.input<typeof writeFields>) => unwrap(fields), writeFields);
export type WriteInput = z.infer<typeof writeSchema>;

/** The body of a `write` is a JSON list of these, in the order of the request. */
export const writeStatusSchema = z.lazy(() =>
  z.object({
    file_name: z.string(),
    status: z.enum(["written", "existing", "failed", "skipped"]),
    error: z.string().describe("Empty for a file that was written or skipped"),
  }),
);
export type WriteStatus = z.infer<typeof writeStatusSchema>;

export const readSchema = z.lazy(() =>
  z.object({
    path: argumentSchema.min(1),
    offset: z.int().min(0).default(0),
    length: z.int().min(0).optional().describe("At most this many bytes; to the end of the file when absent"),
  }),
);

/** The `result` of a `read`, so that a caller can fetch a large file in pages. */
export const readResultSchema = z.lazy(() =>
  z.object({
    size: z.int().describe("Of the whole file"),
    mode: z.int().describe("The permission bits, up to 0o777"),
  }),
);
export type ReadResult = z.infer<typeof readResultSchema>;
