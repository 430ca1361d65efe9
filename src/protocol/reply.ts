import * as z from "zod";
import { ERROR_CODES } from "./errors.ts";
import type { Frame } from "./frames.ts";

export const changedFilesSchema = z
  .object({
    created: z.array(z.string()),
    changed: z.array(z.string()),
    deleted: z.array(z.string()),
    omitted: z.int().describe("How many more changes there were than these lists hold"),
  })
  .describe("What the task's scripts did in the working folder");
export type ChangedFiles = z.infer<typeof changedFilesSchema>;

const reviewSchema = z.object({
  proposal: z.string().describe("The name that a `review` action must give"),
  diff: z
    .string()
    .optional()
    .describe("AutoFix: the patch that waits to be applied, with git's headers if it deletes or renames a file"),
  command: z
    .string()
    .optional()
    .describe("AutoFix: without `diff`, the model's command line, which waits to run; with it, what made the patch"),
  workingDir: z.string().optional().describe("AutoFix: where the command that waits would run, from the root"),
  expires_at: z.number().optional().describe("When the task ends unanswered: ms since 1970, by the machine's clock"),
  code: z.string().optional().describe("RunCode: the script"),
  runtime: z.string().optional(),
  warning: z.string().optional().describe("Something that the reviewer must know, such as that there is no sandbox"),
  ran: z
    .object({ ok: z.boolean(), value: z.unknown().optional(), output: z.string() })
    .optional()
    .describe("RunCode: the script has run, and the review is of its result"),
  files: changedFilesSchema.optional(),
});
export type Review = z.infer<typeof reviewSchema>;

const modelWaitSchema = z.object({
  model: z.string().max(300),
  waited_ms: z.number().describe("Since the call began, its retries included"),
  status: z.int().optional().describe("The server refused the last try with this, such as 429"),
  retry_in_ms: z.number().optional().describe("The last try failed, and the next begins after this time"),
});
export type ModelWait = z.infer<typeof modelWaitSchema>;

/** A reply without its body and its address. */
export const replyHeaderSchema = z.object({
  type: z.enum(["append", "done", "error"]),
  seq: z.int().min(0),
  stream: z.enum(["stdout", "stderr", "log"]).optional(),
  review: reviewSchema.optional(),
  waiting_for_model: modelWaitSchema.optional().describe("Holds until the next reply. The body says it in words"),
  exit_code: z.int().optional(),
  signal: z.string().optional(),
  duration_ms: z.number().optional(),
  redacted: z.int().optional().describe("How many times a secret was masked"),
  redacted_stdout: z
    .array(z.string())
    .optional()
    .describe("A mask changed stdout or the body: the names of the variables, or the other sources, of those secrets"),
  redacted_binary: z.boolean().optional().describe("A secret was masked inside output that is not text"),
  result: z.unknown().optional(),
  code: z.enum(ERROR_CODES).optional(),
  error_message: z.string().optional(),
  field: z.string().max(200).optional().describe("The request's field that `error_message` names"),
});
export type ReplyHeader = z.infer<typeof replyHeaderSchema>;
export type Stream = NonNullable<ReplyHeader["stream"]>;

/** The payload is the body's exact bytes. In an `error` it is the output alone, and may be empty. */
export type Reply = Frame<ReplyHeader>;
export type UnnumberedReply = Frame<Omit<ReplyHeader, "seq">>;

export const jsonReplySchema = replyHeaderSchema.extend({
  session_id: z.string(),
  reply_to: z.string(),
  body: z.string(),
  body_base64: z.string().optional().describe("The exact bytes, where they are not UTF-8"),
});
export type JsonReply = z.infer<typeof jsonReplySchema>;
