import { accessSync, constants } from "node:fs";
import { dirname, extname } from "node:path";
import type { TranscriptFormat } from "../../protocol/actions/transcript.ts";
import { messageOf, SetupError } from "../../protocol/errors.ts";
import { writePrivateFile } from "../../system/files/atomic-file.ts";
import { say } from "../output.ts";
import type { Finished } from "./runner.ts";

const FORMATS: Record<string, TranscriptFormat> = {
  ".md": "markdown",
  ".markdown": "markdown",
  ".html": "html",
  ".htm": "html",
  ".pdf": "pdf",
};

/** Checks `--report` before any token is spent. The writer that it gives says whether it succeeded. */
export function reportWriter(file: string): (finished: Finished) => Promise<boolean> {
  const format = FORMATS[extname(file).toLowerCase()];
  if (format === undefined)
    throw new SetupError(`The report ${file} has no known format: end its name in .md, .html or .pdf.`);
  try {
    accessSync(dirname(file), constants.W_OK);
  } catch {
    throw new SetupError(`The folder of the report ${file} is missing or read-only: create it, or choose another.`);
  }
  return async ({ transcript }) => {
    try {
      await writePrivateFile(file, await transcript(format));
      return true;
    } catch (error) {
      say(`The report was not written: ${messageOf(error)}`);
      return false;
    }
  };
}
