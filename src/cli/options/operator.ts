import { MAX_ROLLOUT_MACHINES } from "../../protocol/limits.ts";
import { connectionOptions } from "./connection.ts";
import { duration, flag, integer, list, type Options, pairs, path, text, value } from "./option.ts";
import { dataDirOptions } from "./studio.ts";

/** For every command that sends actions through the bundled studio. */
export const operatorOptions = {
  signKey: value(path, {
    describe: "Sign each action with this private key, for agents that run with --trust-key",
    defaultDescription: 'the key that "koksmat keygen" made, if there is one',
  }),
  ...connectionOptions,
  ...dataDirOptions,
};

export const waitOptions = {
  wait: value(duration, { describe: "Wait this long for a machine that is offline, instead of failing at once" }),
};

export const onlineOptions = {
  online: flag({
    describe: "Leave out the machines that are offline",
    only: "command-line",
    notWith: { options: ["wait", "any"], fix: "keep one" },
  }),
};

export const execOptions = {
  cwd: value(text, { describe: "The folder to run in", defaultDescription: "the agent's root" }),
  env: pairs({ describe: "A KEY=value variable for the command" }),
  timeout: value(duration, { describe: "End the command after this time", defaultDescription: "1h, or 24d with -t" }),
  noStdin: flag({ describe: "Do not read stdin", alias: "n" }),
  stdin: flag({ describe: "Pass stdin on, as by default, and refuse an agent that is too old for that" }),
  tty: flag({ describe: "Give the command a terminal, on one machine", alias: "t", only: "command-line" }),
  raw: flag({
    describe: "Give the exact output, unmasked and to you alone; the studio stores none of it",
    only: "command-line",
  }),
  acceptMasks: flag({
    describe: "Keep the command's exit code although a secret was masked in its stdout",
    notWith: { options: ["raw", "tty", "detach"], fix: "leave it out" },
  }),
};

const machineCount = integer(1, MAX_ROLLOUT_MACHINES);

/** Where and when `exec` and `submit` run. A variable or a file that set one would change what every script does. */
export const dispatchOptions = {
  detach: flag({ describe: "Return at once, and print each run's id", alias: "d", only: "command-line" }),
  any: flag({
    describe: "Run on one of the machines that has a free slot, and wait while none has",
    only: "command-line",
  }),
  parallel: value(machineCount, {
    describe: "Work on this many machines at a time",
    defaultDescription: "all, or 1 with --max-failures",
    only: "command-line",
  }),
  maxFailures: value(machineCount, {
    describe: "Start no further machine once this many have failed",
    only: "command-line",
  }),
};

export const shellOptions = {
  name: value(text, {
    describe: "Keep the terminal under this name when you leave, or attach to yours of this name",
    only: "command-line",
  }),
  idleTimeout: value(duration, {
    describe: "End the terminal after this time with neither input nor output",
    defaultDescription: "24h",
  }),
};

export const copyOptions = {
  sync: flag({ describe: "Send only what differs, and keep modes and modification times", only: "command-line" }),
  delete: flag({
    describe: "With --sync: remove from the target what the source lacks, unless it is excluded",
    only: "command-line",
  }),
  exclude: list(text, { describe: "Leave out what this pattern matches, as in .gitignore", only: "command-line" }),
  gitignore: flag({ describe: "Leave out .git, and what git ignores", only: "command-line" }),
  dryRun: flag({ describe: "List what would change, and change nothing", only: "command-line" }),
  noClobber: flag({ describe: "Copy nothing if a file would be replaced" }),
  recursive: flag({ describe: "Accepted as by scp; folders are always copied", alias: "r", only: "command-line" }),
};

export const submitOptions = {
  again: flag({ describe: "Give the actions fresh ids, so that those which ran before run again" }),
};

export const operatorOptionGroups: Options[] = [
  operatorOptions,
  waitOptions,
  execOptions,
  shellOptions,
  copyOptions,
  submitOptions,
];
