import { existsSync } from "node:fs";
import { open } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { KiB, MAX_RESULT_BYTES } from "../../protocol/limits.ts";
import { quotesOf } from "../../system/secrets/secret-quotes.ts";
import { listOf } from "../list-of.ts";
import type { TaskRun } from "../task-run.ts";
import { excerptOf } from "../transcript/excerpt.ts";
import type { Effects } from "./effects.ts";
import { prepareLaunch } from "./runtimes/launch.ts";
import { readResult } from "./runtimes/result.ts";
import { runConfined } from "./sandbox/run-confined.ts";
import { withRunFolder } from "./sandbox/run-folder.ts";
import { type Setup, workingFolder } from "./setup.ts";

const STREAMED_BYTES = 256 * KiB;
const LINE_FEED = 10;
const QUOTED_FILES = 200;

export interface ScriptRun {
  /** How it ended, if it failed, such as "exit code 1". */
  failure: string | undefined;
  value: unknown;
  /** The result was above `resultLimit`, and `value` is null. */
  tooLarge: boolean;
  output: string;
  /** Says what the sandbox kept from it that it may have needed. */
  hidden: string | undefined;
  /** What it could have printed of secret files. */
  secretQuotes: string[];
}

/** For the value and for the output, each as JSON. With the code and the summary they fit into one reply. */
export function resultLimit({ context }: Setup): number {
  return Math.floor(Math.min(context.maxBodyBytes, MAX_RESULT_BYTES) / 4);
}

/** Lets the start of the output through, since the agent stores all that is streamed. It stops at a line's end if it can. */
function streamLimit(): (chunk: Uint8Array) => boolean {
  let left = 2 * STREAMED_BYTES;
  return (chunk) => {
    if (left <= 0) return false;
    left -= chunk.length;
    if (left < STREAMED_BYTES && chunk.at(-1) === LINE_FEED) left = 0;
    return true;
  };
}

/** As JSON, a control character takes six bytes. */
function fitted(output: string, maxBytes: number): string {
  let kept = output;
  for (let size = maxBytes - KiB; Buffer.byteLength(JSON.stringify(kept)) > maxBytes && size > KiB; size /= 2) {
    kept = excerptOf(output, size);
  }
  return kept;
}

function describeSecretFiles(folder: string, paths: readonly string[]): string | undefined {
  if (paths.length === 0) return undefined;
  return `Secret files cannot be opened unless readSecrets is set: ${listOf(paths.map((path) => relative(folder, path)))}.`;
}

/**
 * A repository above the working folder stays hidden: its history holds the files beside that folder, and git,
 * not seeing those, would report them as deleted.
 */
function describeOuterRepository(folder: string): string | undefined {
  let top = folder;
  while (!existsSync(join(top, ".git"))) {
    if (top === dirname(top)) return undefined;
    top = dirname(top);
  }
  if (top === folder) return undefined;
  return `Git cannot see the repository above the working folder: run the task in its top folder (${relative(folder, top)}).`;
}

function describeHidden(code: string, folder: string, secretFiles: readonly string[]): string | undefined {
  const notes = [describeSecretFiles(folder, secretFiles), /\bgit\b/.test(code) && describeOuterRepository(folder)];
  return notes.filter(Boolean).join(" ") || undefined;
}

export function runScript(code: string, setup: Setup, task: TaskRun, effects: Effects): Promise<ScriptRun> {
  const { input, context, interpreter, sandbox } = setup;
  const { stateDir, protectedPaths } = context.workspace;
  const { network, readSecrets } = input;
  return withRunFolder(stateDir, async (files) => {
    const cwd = workingFolder(input, context.workspace);
    const launch = prepareLaunch(interpreter, input, code, cwd, files);
    const resultFile = await open(files.resultFile, "r");
    const needs = { files, network, readSecrets, installed: interpreter.installed, protectedPaths };
    const run = { ...needs, launch, sandbox, effects, signal: context.signal };
    try {
      const { ran, ...secrecy } = await runConfined(run, async (command, secretFiles) => ({
        secretQuotes: secretFiles.slice(0, QUOTED_FILES).flatMap((path) => quotesOf(path, true)),
        hidden: sandbox && describeHidden(code, cwd, readSecrets ? [] : secretFiles),
        ran: await task.run({ ...command, caption: "Output", onOutput: streamLimit() }),
      }));
      return {
        ...secrecy,
        failure: ran.exit_code === 0 ? undefined : (ran.signal ?? `exit code ${ran.exit_code}`),
        ...(await readResult(resultFile, resultLimit(setup))),
        // Interpreters name the script by a path that means nothing to the reader.
        output: fitted(ran.output.replaceAll(join(files.input, "script"), "script"), resultLimit(setup)),
      };
    } finally {
      await resultFile.close();
    }
  });
}
