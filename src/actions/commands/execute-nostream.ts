import { mkdirSync } from "node:fs";
import { ActionError, messageOf } from "../../protocol/errors.ts";
import { MiB } from "../../protocol/limits.ts";
import { defineAction } from "../../runner/action.ts";
import { NamelessFile } from "../../system/files/nameless-file.ts";
import { runCommand } from "./execute.ts";

/** More waits on the disk, so that an agent stays small with a large answer in each slot. */
const MEMORY_BYTES = MiB;

/** The first `limit` bytes of a command's output. */
class KeptOutput {
  seen = 0;
  private readonly chunks: Uint8Array[] = [];
  private file: NamelessFile | undefined;

  constructor(
    private readonly limit: number,
    private readonly folder: string,
  ) {}

  add(chunk: Uint8Array): void {
    const wanted = chunk.subarray(0, Math.max(0, this.limit - this.seen));
    this.seen += chunk.length;
    if (wanted.length === 0) return;
    if (this.seen <= MEMORY_BYTES) return void this.chunks.push(Buffer.from(wanted));
    try {
      if (!this.file) mkdirSync(this.folder, { recursive: true, mode: 0o700 });
      this.file ??= new NamelessFile(this.folder);
      for (const bytes of [...this.chunks.splice(0), wanted]) this.file.append(bytes);
    } catch (error) {
      throw new ActionError(
        "io_error",
        `The command ran, but its output cannot be kept in ${this.folder} (${messageOf(error)}): free some space there.`,
      );
    }
  }

  bytes(): Uint8Array {
    return this.file?.read() ?? Buffer.concat(this.chunks);
  }

  close(): void {
    this.file?.close();
  }
}

export default defineAction("execute-nostream", async (input, context) => {
  const kept = new KeptOutput(context.maxBodyBytes, context.workspace.stateDir);
  try {
    // Past the limit the command is left to finish, since stopping it halfway could do harm.
    const onOutput = (_stream: string, chunk: Uint8Array): void => kept.add(chunk);
    const outcome = await runCommand(input, context, { onOutput, mergeOutput: true });
    return { ...outcome, body: kept.bytes(), truncated: kept.seen > context.maxBodyBytes };
  } finally {
    kept.close();
  }
});
