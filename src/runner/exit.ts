import { ActionError } from "../protocol/errors.ts";
import type { CommandResult } from "../system/process/spawn.ts";
import type { Outcome } from "./action.ts";

/** Of a command that nobody stopped. */
export function outcomeOfExit(command: string, result: CommandResult): Outcome {
  if (result.exit_code === 0) return result;
  const how = result.signal ? `was ended by ${result.signal}` : `exited with code ${result.exit_code}`;
  return { ...result, error: new ActionError("exit_nonzero", `${command} ${how}.`) };
}
