import { ActionError } from "../protocol/errors.ts";
import type { Ending } from "./run.ts";

export interface Exit {
  /** Undefined when a `signal` ended the command. */
  exitCode: number | undefined;
  signal?: string;
}

/** Any exit code is a result, and every other failure is thrown. */
export function exitOf(ending: Ending | undefined): Exit {
  const { type, code = "io_error", error_message = "It failed.", exit_code, signal } = ending ?? {};
  if (type !== "done" && code !== "exit_nonzero") throw new ActionError(code, error_message);
  return { exitCode: type === "done" ? 0 : exit_code, ...(signal && { signal }) };
}
