import * as z from "zod";
import { idSchema } from "../request.ts";
import { argumentSchema } from "./commands.ts";

/*
 * Moving files by plain requests, for a program without channels. TRANSFER_CHUNK_BYTES is a good size for a chunk.
 *
 * `upload` gathers numbered files in the agent's state folder, under a name that the sender makes up. Its parts take
 * effect in this order, so a small copy is one action:
 *   chunks   are written at their offsets. They may come in any order, and side by side in several actions.
 *   files    ends the upload, so send it once every chunk is `done`. Item n describes file n, which is checked against
 *            its `sha256`. Without one, every byte of it must have come in a chunk.
 *     with `to`     the files and `folders` appear below that path, all or none. A `path` of "" is `to` itself.
 *                   Without `force`, one existing file stops it with `exists`.
 *     without `to`  the only file is kept for the `stdin_upload` of one command.
 *   discard  drops the upload. One that is abandoned is dropped after a day.
 *
 * `list` answers with a Listing as JSON. The first entry, whose `path` is "", is the named file or folder itself, and a
 * folder comes before what it holds. To download, `list` and then `read` by `offset` and `length`.
 */

const modeSchema = z.int().min(0).max(0o777).describe("Permission bits, as a number");
const belowSchema = argumentSchema.refine(
  (path) => path === "" || path.split("/").every((name) => !["", ".", ".."].includes(name)),
  'expected names joined by "/", and neither "." nor ".."',
);
const sha256Schema = z.hash("sha256").describe("In hexadecimal");

export const uploadSchema = z.lazy(() =>
  z
    .object({
      upload: idSchema.describe("Names the upload"),
      chunks: z
        .array(z.object({ file: z.int().min(0).default(0), offset: z.int().min(0).default(0), data: z.base64() }))
        .default([]),
      files: z
        .array(
          z.object({
            path: belowSchema.default(""),
            size: z.int().min(0),
            sha256: sha256Schema.optional(),
            mode: modeSchema.optional(),
          }),
        )
        .optional(),
      folders: z.array(z.object({ path: belowSchema, mode: modeSchema.optional() })).default([]),
      to: argumentSchema.min(1).optional().describe("Relative to the agent's root, or absolute and inside it"),
      force: z.boolean().default(false),
      keep_modes: z
        .boolean()
        .default(false)
        .describe("A replaced file keeps its mode, so `mode` is for new files alone"),
      discard: z.boolean().default(false),
    })
    .refine(({ files, to }) => (to === undefined ? files === undefined || files.length === 1 : files !== undefined), {
      path: ["files"],
      message: "give the list of files with `to`, and exactly one file without it",
    }),
);
export type UploadInput = z.infer<typeof uploadSchema>;

export const listSchema = z.lazy(() =>
  z.object({
    path: argumentSchema.default("."),
    depth: z.int().min(0).default(1).describe("How many levels of folders to enter; 0 is the path alone"),
    after: z.string().optional().describe("The `next` of the page before"),
    sha256: z.boolean().default(false).describe("Add each file's digest"),
    contents: z
      .boolean()
      .default(false)
      .describe("Add the bytes and digests of small files, which saves a `read` for each"),
  }),
);
export type ListInput = z.infer<typeof listSchema>;

const listEntrySchema = z.lazy(() =>
  z.object({
    path: belowSchema.describe("Below the listed path"),
    type: z.enum(["file", "folder", "other"]),
    size: z.int().min(0),
    mode: modeSchema,
    modified: z.number().describe("Epoch milliseconds"),
    reason: z.string().optional().describe("Why an `other` cannot be copied, such as that it is a symbolic link"),
    sha256: sha256Schema.optional(),
    data: z.base64().optional(),
  }),
);
export type ListEntry = z.infer<typeof listEntrySchema>;

export const listingSchema = z.lazy(() => z.object({ entries: z.array(listEntrySchema), next: z.string().optional() }));
export type Listing = z.infer<typeof listingSchema>;
