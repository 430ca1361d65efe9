// Compares `koksmat fix` with aider on HumanEvalFix (from bigcode-project/octopack), in Python and JavaScript by turns:
//   node .config/run.mjs test/bench/humanevalfix.ts --octopack <clone> --results results.jsonl \
//     --model <name> --model-url http://127.0.0.1:8080/v1
// One proxy gives both tools the same limits and counts their tokens. A task is fixed when the tool's source file passes
// a pristine copy of the test. aider is told which file to edit; `koksmat fix` gets only the command. A stopped run goes
// on from its results. It needs aider, git, python3 and timeout, and runs the model's code with no sandbox.
import { appendFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { execa } from "execa";
import PQueue from "p-queue";
import { type Call, countingProxy } from "./counting-proxy.ts";
import { loadTasks, type Task } from "./humanevalfix-tasks.ts";

const { values: options } = parseArgs({
  options: {
    octopack: { type: "string" },
    model: { type: "string" },
    "model-url": { type: "string" },
    results: { type: "string" },
    tool: { type: "string", multiple: true, default: ["koksmat", "aider"] },
    first: { type: "string", default: "0" },
    tasks: { type: "string", default: "30" },
    attempts: { type: "string", default: "1" },
    "reply-tokens": { type: "string", default: "512" },
    parallel: { type: "string", default: "2" },
  },
});
const { octopack, model, "model-url": modelUrl, results } = options;
if (!octopack || !model || !modelUrl || !results) {
  console.error("Give --octopack <clone>, --model <name>, --model-url <url> and --results <file>.");
  process.exit(2);
}
const setup = `${model}, ${options.attempts} attempts, replies of up to ${options["reply-tokens"]} tokens`;
const A_DAY = "86400";

/** The command line of each tool. `home` is an empty folder outside the project. */
const TOOLS: Record<string, (task: Task, url: string, home: string) => string[]> = {
  koksmat: (task, url) => [
    ...[process.execPath, resolve("dist/koksmat.js"), "fix", "--yes", "--model", model, "--model-url", url],
    ...["--max-attempts", options.attempts, "--timeout", A_DAY, "--model-timeout", A_DAY, "--", ...task.command],
  ],
  aider: (task, url, home) => {
    // Without this, aider asks GitHub what it knows of the model.
    const metadata = join(home, "model.json");
    const known = { max_input_tokens: 8192, litellm_provider: "openai", mode: "chat" };
    writeFileSync(metadata, JSON.stringify({ [`openai/${model}`]: known }));
    return [
      ...["aider", "--model", `openai/${model}`, "--openai-api-base", url, "--openai-api-key", "none"],
      ...["--model-metadata-file", metadata, "--timeout", A_DAY, "--no-stream", "--no-pretty", "--no-auto-commits"],
      ...["--no-analytics", "--no-check-update", "--no-show-release-notes", "--no-show-model-warnings"],
      ...["--no-detect-urls", "--no-suggest-shell-commands", "--no-gitignore"],
      ...["--test-cmd", task.command.join(" "), "-m", "/test", "--auto-test", "--yes-always", task.source],
    ];
  },
};

interface Result {
  setup: string;
  tool: string;
  task: string;
  fixed: boolean;
  exitCode: number | undefined;
  calls: Call[];
  output: string;
}

function project(folder: string, files: Record<string, string>) {
  mkdirSync(folder);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return folder;
}

/** Only the source comes from the tool: the test is a pristine one, in a folder that the tool never saw. */
async function passes(task: Task, source: string, folder: string) {
  const cwd = project(folder, { ...task.files, [task.source]: source });
  return !(await execa(task.command[0]!, task.command.slice(1), { cwd, reject: false, stdio: "ignore" })).failed;
}

async function measure(tool: string, task: Task): Promise<Result> {
  const base = mkdtempSync(join(tmpdir(), "humanevalfix-"));
  if (await passes(task, task.files[task.source]!, join(base, "before"))) throw new Error(`${task.id} does not fail.`);
  const [home, cwd] = [project(join(base, "home"), {}), project(join(base, "project"), task.files)];
  const env = { PATH: process.env.PATH, HOME: home, LANG: "C.UTF-8", LITELLM_LOCAL_MODEL_COST_MAP: "True" };
  const run = execa({ cwd, env, extendEnv: false, stdin: "ignore", all: true });
  await run`git init -q`;
  await run`git add .`;
  await run`git -c user.name=bench -c user.email=bench@localhost commit -qm start`;
  const proxy = await countingProxy(modelUrl!, Number(options.attempts), Number(options["reply-tokens"]));
  const [program, ...args] = TOOLS[tool]!(task, proxy.url, home);
  const { exitCode, all: output } = await run(program!, args, { reject: false });
  const calls = proxy.finish();
  if (calls.length === 0) throw new Error(`${tool} never called the model on ${task.id}:\n${output}`);
  const fixed = await passes(task, readFileSync(join(cwd, task.source), "utf8"), join(base, "after"));
  rmSync(base, { recursive: true });
  return { setup, tool, task: task.id, fixed, exitCode, calls, output };
}

function summary(own: Result[]) {
  const calls = own.flatMap((result) => result.calls);
  const tokens = calls.reduce((sum, call) => sum + call.promptTokens + call.replyTokens, 0);
  const fixed = own.filter((result) => result.fixed).length;
  const perFix = fixed > 0 ? Math.round(tokens / fixed) : "none fixed";
  const perCall = Math.round(tokens / calls.length);
  return { tasks: own.length, fixed, calls: calls.length, tokens, "tokens a call": perCall, "tokens a fix": perFix };
}

const tasks = loadTasks(octopack, Number(options.first), Number(options.tasks));
const lines = existsSync(results) ? readFileSync(results, "utf8").split("\n").slice(0, -1) : [];
const done = lines.map((line): Result => JSON.parse(line)).filter((result) => result.setup === setup);
const resultOf = (tool: string, task: Task) => done.find((it) => it.tool === tool && it.task === task.id);
const missing = tasks.flatMap((task) =>
  options.tool.filter((tool) => !resultOf(tool, task)).map((tool) => ({ tool, task })),
);

await new PQueue({ concurrency: Number(options.parallel) }).addAll(
  missing.map(({ tool, task }) => async () => {
    const result = await measure(tool, task);
    appendFileSync(results, `${JSON.stringify(result)}\n`);
    done.push(result);
    console.log(`${tool} ${task.id}: ${result.fixed ? "fixed" : "not fixed"} after ${result.calls.length} calls`);
  }),
);
console.log(setup);
console.table(
  Object.fromEntries(options.tool.map((tool) => [tool, summary(tasks.map((task) => resultOf(tool, task)!))])),
);
