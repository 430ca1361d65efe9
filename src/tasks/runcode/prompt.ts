import { KiB } from "../../protocol/limits.ts";
import { isJsonObject, type JsonObject } from "../../protocol/request.ts";
import { withoutQuotes } from "../../system/secrets/secret-quotes.ts";
import type { Secrets } from "../../system/secrets/secrets.ts";
import { fenced } from "../markdown.ts";
import type { Answer, Prompt } from "../model/chat.ts";
import { excerptOf } from "../transcript/excerpt.ts";
import { type FolderShape, folderShape } from "./folder-shape.ts";
import type { ScriptRun } from "./run-script.ts";
import { EXAMPLES } from "./runtimes/examples.ts";
import { fenceOf, type Runtime } from "./runtimes/runtime.ts";
import { privateHomePaths } from "./sandbox/walls.ts";
import { type Setup, workingFolder } from "./setup.ts";

/** A line of a stack trace that lies in Node itself, and tells the model nothing. */
const NODE_FRAME = /^ {4}at (?:[^\n(]*\()?node:[^\n]*\n/gm;
/** Marks a place in the line above it. */
const POINTER = /^\s*[~^]+$/;

/** The script before, and why there is to be another. */
export interface Retry {
  code: string | undefined;
  reason: string;
  /** A person wished for it, which costs no attempt. */
  revised?: boolean;
  /** The model has already given the next script. */
  answer?: Answer;
}

function paragraphs(parts: readonly (string | undefined)[]): string {
  return parts.filter(Boolean).join("\n\n");
}

/** The model needs a symbol's form, and its value may be private. */
function shapeOf(value: unknown, depth = 0): string {
  if (Array.isArray(value)) return value.length > 0 && depth < 3 ? `list of ${shapeOf(value[0], depth + 1)}` : "list";
  if (!isJsonObject(value)) return value === null ? "null" : typeof value;
  const fields = depth < 3 ? Object.entries(value).slice(0, 20) : [];
  return `map {${fields.map(([key, item]) => `${key}: ${shapeOf(item, depth + 1)}`).join(", ")}}`;
}

function describeSymbols(symbols: JsonObject, runtime: Runtime): string {
  const lines = Object.entries(symbols).map(([name, value]) => `- ${runtime.sigil ?? ""}${name}: ${shapeOf(value)}`);
  if (lines.length === 0) return "";
  const kind = runtime.symbolsAs === "variables" ? "variables" : "environment variables (lists and maps as JSON)";
  return `These ${kind} are already set. Use them, and do not declare them:\n${excerptOf(lines.join("\n"), 4 * KiB)}`;
}

function describeFolder({ lines, isWhole }: FolderShape): string {
  if (lines.length === 0) return "The current folder is empty.";
  const what = lines.some((line) => line.includes("/")) ? "folder and its subfolders" : "folder";
  return `${isWhole ? "The" : "Some of the"} files in the current ${what}:\n${fenced(lines.join("\n"))}`;
}

function shapeOfWorkingFolder({ input, context: { workspace } }: Setup): FolderShape {
  const folder = workingFolder(input, workspace);
  return folderShape(folder, new Set([...workspace.protectedPaths, ...privateHomePaths(folder)]));
}

/** They come last in a request, where a small model heeds them. */
function mainRules({ examples, returning }: Runtime): string {
  const how = examples ? `, with ${examples.listing}` : "";
  return `Open a file that the goal names by its path. Unless the goal says where other files are, find them in all subfolders${how}. ${returning}`;
}

function describeJob(goal: string, folder: FolderShape, symbols: JsonObject, runtime: Runtime): string {
  return paragraphs([describeFolder(folder), `Goal: ${goal}`, describeSymbols(symbols, runtime)]);
}

/** As turns of the chat, they also show that an answer is one block with no talk around it. */
function exampleTurns(runtime: Runtime): Prompt["messages"] {
  const { examples } = runtime;
  if (!examples) return [];
  return EXAMPLES.flatMap(({ name, goal, files, symbols }) => [
    {
      role: "user",
      content: paragraphs([describeJob(goal, { lines: files, isWhole: true }, symbols, runtime), mainRules(runtime)]),
    },
    { role: "assistant", content: fenced(examples.scripts[name], fenceOf(runtime)) },
  ]);
}

/** Only the latest failure is kept, so a prompt does not grow with the attempts. What the user has asked for stays. */
export function promptFor(
  setup: Setup,
  background: string,
  wishes: readonly string[],
  failed: Retry | undefined,
): Prompt {
  const { input, interpreter } = setup;
  const { runtime, version } = interpreter;
  const language = fenceOf(runtime);
  const system = [
    `Write a short ${`${runtime.name} ${version}`.trim()} script that reaches the user's goal.`,
    `Answer with the whole script in one \`\`\`${language} code block and nothing else.`,
    'It runs in the folder that the goal is about, which is "."; use relative paths.',
    "Change no file unless the goal asks for that.",
    `It gets no arguments and no input${input.network ? "" : ", and has no network"}. Let errors end it.`,
    runtime.guidance,
    "Give what the goal asks for in its plainest form, such as a number, a string or a list of strings.",
    runtime.examples && "Each goal is about a folder of its own.",
  ];
  const content = paragraphs([
    background,
    describeJob(input.goal, shapeOfWorkingFolder(setup), input.symbols, runtime),
    ...wishes.map((wish) => `The user adds: ${wish}`),
    failed?.code && `Your last script:\n${fenced(failed.code, language)}`,
    failed && `${failed.reason}\n\nWrite the whole script again, corrected.`,
    mainRules(runtime),
  ]);
  return { system: system.filter(Boolean).join("\n"), messages: [...exampleTurns(runtime), { role: "user", content }] };
}

/** A run, as the model is told of it. `files` lists what the task's scripts have changed. */
export function describeRun(
  { failure, value, hidden, secretQuotes, ...run }: ScriptRun,
  secrets: Secrets,
  files: string,
): string {
  const output = withoutQuotes(run.output, secretQuotes).replace(NODE_FRAME, "");
  const json = withoutQuotes(JSON.stringify(secrets.maskJson(value).value), secretQuotes);
  const result = value === null ? "It gave no result." : `Its result:\n${fenced(excerptOf(json, KiB), "json")}`;
  const printed = output.trim() ? `It printed:\n${fenced(excerptOf(output, 3 * KiB))}` : "";
  const changes = files && `These changes to files have not been undone:\n${fenced(excerptOf(files, KiB))}`;
  return [failure ? `It failed with ${failure}.` : result, printed, changes, hidden].filter(Boolean).join("\n");
}

/** A model that has copied its failed script would do so again, even from a stack trace, so it sees only the error. */
export function withoutScript(code: string, reason: string): Retry {
  const own = new Set(code.split("\n").map((line) => line.trim()));
  const rest = reason.split("\n").filter((line) => !own.has(line.trim()) && !POINTER.test(line));
  return { code: undefined, reason: rest.join("\n") };
}

export function askForCheck({ input }: Setup): string {
  return (
    `The goal was: ${input.goal}\nDoes the result answer it, in the form that it asks for? ` +
    "If not, write the whole script again, corrected. If so, answer with the one word OK."
  );
}

/** For a script that has neither given a result nor changed anything. */
export function askForResult({ interpreter: { runtime } }: Setup): string {
  return `Write the whole script again, so that it gives one. ${runtime.returning}`;
}

/** Goes on from the prompt that gave the script, which a server can then take from its cache. */
export function followUp(asked: Prompt, code: string, told: string, runtime: Runtime): Prompt {
  const messages = [
    { role: "assistant", content: fenced(code, fenceOf(runtime)) },
    { role: "user", content: `The script ran. ${told}` },
  ] as const;
  return { ...asked, messages: [...asked.messages, ...messages] };
}
