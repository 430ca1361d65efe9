import { jsonOptions, machineOptions } from "../options/common.ts";
import { networkOptions } from "../options/connection.ts";
import { operatorOptions, waitOptions } from "../options/operator.ts";
import { limited, type Values } from "../options/option.ts";
import { dataDirOptions } from "../options/studio.ts";
import { taskOptions, taskRequestOptions } from "../options/tasks.ts";

const { model, promptTemplate, codeRuntime } = taskOptions;
/** The settings that a sender may choose for a task on an agent. */
export const travellingOptions = { model, promptTemplate, codeRuntime };

export const taskCommandOptions = {
  ...taskRequestOptions,
  ...jsonOptions,
  ...limited(
    { ...taskOptions, ...machineOptions },
    { notWith: { options: ["session"], fix: "that machine's agent has its own, so set it there" } },
  ),
  ...travellingOptions,
  ...limited({ ...waitOptions, ...operatorOptions }, { onlyWith: "session" }),
  // These also serve a task that runs here: they reach the model, and keep it out of the studio's folder.
  ...networkOptions,
  ...dataDirOptions,
};

export type TaskValues = Values<typeof taskCommandOptions> & { config: string | undefined };
