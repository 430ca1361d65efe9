import { inspect } from "node:util";
import { messageOf, SetupError } from "../protocol/errors.ts";
import { allowV8Tuning } from "../system/heap.ts";
import { commandTable } from "./command-table.ts";
import { watchOutput } from "./output.ts";
import { route } from "./route.ts";

allowV8Tuning();
const finishOutput = watchOutput();
const words = process.argv.slice(2);

function reportFailure(error: unknown): number {
  const detail = process.env.KOKSMAT_DEBUG && error instanceof Error ? inspect(error) : messageOf(error);
  process.stderr.write(`koksmat: ${detail}\n`);
  return commandTable.find(({ name }) => name === words[0])?.failsWith ?? (error instanceof SetupError ? 2 : 1);
}

// A command that is left with nothing to wait for has not succeeded. This is Node's own code for that.
process.once("beforeExit", () => process.exit(13));
void route(words).catch(reportFailure).then(finishOutput).then(process.exit);
