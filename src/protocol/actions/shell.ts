import * as z from "zod";
import { MAX_TERMINAL_SIDE, TERMINAL_IDLE_SECONDS } from "../terminal.ts";
import { pipeSchema } from "./commands.ts";

const side = z.int().min(1).max(MAX_TERMINAL_SIDE);
export const terminalSizeSchema = z.object({ cols: side, rows: side });

/*
 * On the main channel the agent sends `ready` with the id of the `owner`, which is the run that started the terminal,
 * then `data`, and `replaced` if another client takes over. The client sends `data`, `resize` with `cols` and `rows`,
 * and `end` to leave.
 */
export const shellSchema = z.object({
  ...pipeSchema.shape,
  cols: side.default(80),
  rows: side.default(24),
  name: z
    .string()
    .regex(/^[\p{L}\p{N}_.-]{1,64}$/u, "use up to 64 letters, digits, dots, dashes and underscores")
    .optional()
    .describe("It lasts when its client leaves, and the same sender attaches to it again by this name"),
  attach_only: z.boolean().optional().describe("Fail with `not_found` rather than start a terminal"),
  idle_timeout: z
    .number()
    .positive()
    .default(TERMINAL_IDLE_SECONDS)
    .describe("It ends after so many seconds with neither input nor output"),
});
export type ShellInput = z.infer<typeof shellSchema>;
