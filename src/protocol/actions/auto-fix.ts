import * as z from "zod";
import { MAX_TIMEOUT_SECONDS } from "../limits.ts";
import { commonFieldsSchema, ignoringNulls } from "../request.ts";
import { argumentSchema } from "./commands.ts";

const commandFields = z.lazy(() =>
  z
    .object({
      command: z.array(argumentSchema).optional().describe("The program and its arguments"),
      workingDir: argumentSchema.optional().describe("Relative to the root, which is the default"),
      executable: argumentSchema.optional().describe("With `arguments`, another way to give `command`"),
      arguments: z.array(argumentSchema).optional(),
      working_dir: argumentSchema.optional().describe("Another name for `workingDir`"),
    })
    .refine((fields) => (fields.command === undefined) !== (fields.executable === undefined), {
      message: 'give either command, such as ["npm", "test"], or executable',
    })
    .refine((fields) => Boolean(fields.command?.[0] ?? fields.executable), { message: "it names no program" })
    .transform((fields) => ({
      command: fields.command ?? [fields.executable ?? "", ...(fields.arguments ?? [])],
      workingDir: fields.workingDir || fields.working_dir || ".",
    })),
);

export type FixCommand = z.output<typeof commandFields>;

const fixerSchema = z.lazy(() =>
  z.union([argumentSchema.regex(/\S/, "it is empty"), z.array(argumentSchema).min(1), ignoringNulls(commandFields)], {
    error: 'give a command line, such as "ruff format .", its words as a list, or {command, workingDir}',
  }),
);

export const autoFixSchema = z.lazy(() =>
  z.object({
    commands: z.array(ignoringNulls(commandFields)).min(1).max(100).describe("Run in order; all of them must pass"),
    autoFix: z.boolean().default(false).describe("Apply each patch without waiting for a `review`"),
    maxAttempts: z.int().min(1).max(100).default(3),
    editTests: z.boolean().default(false).describe("Let a patch change tests and the test runner's configuration"),
    editDependencies: z
      .boolean()
      .default(false)
      .describe("Let a patch that nobody reviews change a manifest's dependencies. A reviewed one always may"),
    fixers: z
      .array(fixerSchema)
      .max(20)
      .default([])
      .describe(
        "Mending commands, such as a formatter, which are tried first and with no model. A command line or a list of words runs in the first command's folder",
      ),
    model: z.string().min(1).optional().describe("The name of a model at the server that the machine's owner has set"),
    promptTemplate: z.string().optional().describe("More instructions for the model"),
    timeout: commonFieldsSchema.shape.timeout,
    commandTimeout: z
      .number()
      .positive()
      .max(MAX_TIMEOUT_SECONDS)
      .optional()
      .describe(
        "Seconds after which a command counts as hanging; by default a third of `timeout`, or a sixth with no output",
      ),
  }),
);
export type AutoFixInput = z.output<typeof autoFixSchema>;

export const autoFixResultSchema = z.lazy(() =>
  z.object({
    outcome: z.enum(["passed", "flaky", "fixed", "not_fixed"]),
    diff: z
      .string()
      .describe(
        "What has changed, as a unified diff, with git's headers if a file is deleted or renamed; empty unless the outcome is `fixed`",
      ),
    ran: z
      .array(z.string())
      .optional()
      .describe(
        "The command lines, of fixers or of the model, whose changes are part of the fix. With `flaky`, the fixers that changed nothing",
      ),
    attempts: z.int().min(0),
    tokens: z.int().min(0).describe("Sent to the model and received from it"),
    kept: z
      .array(z.string())
      .optional()
      .describe("Patched files that were not restored, since someone has edited them"),
    replaced: z
      .object({ folder: z.string(), files: z.array(z.string()) })
      .optional()
      .describe("Files (up to 1,000) that changed while a command ran and were taken back, and the folder with copies"),
  }),
);
export type AutoFixResult = z.infer<typeof autoFixResultSchema>;
