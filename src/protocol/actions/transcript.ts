import * as z from "zod";

const TRANSCRIPT_FORMATS = ["markdown", "html", "pdf"] as const;
export type TranscriptFormat = (typeof TRANSCRIPT_FORMATS)[number];

/** The final reply's body is the document's bytes. */
export const transcriptSchema = z.object({
  target: z.string().min(1).describe("The id of an AutoFix or a RunCode on this agent"),
  format: z.enum(TRANSCRIPT_FORMATS).default("markdown"),
});
