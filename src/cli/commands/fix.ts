import { SetupError } from "../../protocol/errors.ts";
import { defineCommand } from "../command.ts";
import { fixOptions } from "../options/tasks.ts";
import { taskCommandOptions } from "../task/options.ts";
import { runTaskCommand } from "../task/run.ts";

export const command = defineCommand({
  usage: "-- <command…>",
  maxArgs: 0,
  options: { ...fixOptions, ...taskCommandOptions },
  examples: [
    ["koksmat fix --model ollama/qwen2.5-coder -- npm test", "Review each patch before it is applied"],
    ["koksmat fix --yes --report fix.html -- pytest", "With no review, and with a transcript"],
    ["koksmat fix --fixer 'ruff format .' -- ruff format --check .", "Try a formatter first, with no model"],
    ["koksmat fix --session build-1 --file task.json", "On an agent, with the task from a file"],
  ],
  async run({ options, rest, typed }) {
    if (rest.length === 0 && options.file === undefined) {
      throw new SetupError('Give "--" and then the command, as in koksmat fix -- npm test, or a task with --file.');
    }
    if (rest.length === 0 && options.workingDir !== undefined) {
      throw new SetupError("--working-dir does not apply to the commands of --file: give each its workingDir there.");
    }
    return runTaskCommand(
      "AutoFix",
      { options, typed },
      {
        commands: rest.length > 0 ? [{ command: rest, workingDir: options.workingDir }] : undefined,
        editTests: options.editTests || undefined,
        editDependencies: options.editDependencies || undefined,
        fixers: options.fixer.length > 0 ? options.fixer : undefined,
        commandTimeout: options.commandTimeout && options.commandTimeout / 1000,
      },
    );
  },
});
