import { KiB } from "../../protocol/limits.ts";
import type { JsonObject } from "../../protocol/request.ts";
import type { Answer } from "../model/chat.ts";
import { fencedBlocks } from "../model/fences.ts";
import type { Runtime } from "./runtimes/runtime.ts";
import { isNameOf } from "./runtimes/table.ts";

const MAX_CODE_BYTES = 64 * KiB;
/** With these, a terminal or a browser would show the reviewer other code than runs. */
const DISGUISING = /(?![\t\n])[\p{Cc}\p{Bidi_Control}\u2028\u2029]/u;
/** An unindented line that gives a variable a number or a plain string, in any of the built-in languages. */
const SETS_CONSTANT =
  /^(?:(?:const|let|var|def) |\$)?(\w+) ?= ?(?:-?\d[\d_.]*|"[^"$\n]*"|'[^'\n]*');? *(?:(?:#|\/\/).*)?$/gm;
/** Triple quotes, a template, a here-string or a here-document, whose lines are text. */
const LONG_TEXT = /("""|'''|`).*?(?:\1|$)|@["']\n.*?(?:\n["']@|$)|<<-? ?["']?([A-Za-z_]\w*).*?(?:\n\t*\2\b|$)/gs;

/** Whether a block with no language uses a function of `script`, and so is code, and no sample of its output. */
function callsInto(script: string, block: string): boolean {
  const called = new Set(block.match(/\b\w+(?=\()/g));
  return [...script.matchAll(/\b(?:def|function|class|const) (\w+)/g)].some(([, name = ""]) => called.has(name));
}

/** A model that is not told a symbol's value may make one up, and the answer would be for that one. */
function overwrittenSymbol(code: string, symbols: JsonObject): string | undefined {
  const settings = code.replace(LONG_TEXT, "…").matchAll(SETS_CONSTANT);
  return [...settings].map(([, name = ""]) => name).find((name) => Object.hasOwn(symbols, name));
}

/** The script in an answer, or why there is none. */
export function scriptIn(
  { text, cutOff }: Answer,
  runtime: Runtime,
  symbols: JsonObject,
): { code: string } | { problem: string } {
  if (cutOff) return { problem: "The answer was cut off at the length limit, so the script must be shorter." };
  const blocks = fencedBlocks(text).filter(({ code }) => code.trim() !== "");
  const named = blocks.filter(({ language }) => isNameOf(runtime, language));
  const bare = blocks.filter(({ language }) => language === "");
  // The owner's interpreters have no aliases to know their fences by.
  const fitting = [named, bare, runtime.wrapper ? [] : blocks].find((some) => some.length > 0) ?? [];
  const [block] = fitting;
  const parts = new Set([...fitting, ...bare.filter(({ code }) => callsInto(block?.code ?? "", code))]);
  // They may be parts of one script, a draft and its correction, or a script and its call. Any guess can run the wrong thing.
  if ([...parts].some(({ code }) => code !== block?.code))
    return { problem: `The answer held ${parts.size} code blocks, and must hold the whole script in one.` };
  if (!block?.closed) return { problem: `The answer held no complete ${runtime.name} code block.` };
  if (Buffer.byteLength(block.code) > MAX_CODE_BYTES)
    return { problem: `The script is above ${MAX_CODE_BYTES / KiB} KiB.` };
  if (DISGUISING.test(block.code))
    return { problem: "The script held control characters, which must be written as escapes." };
  const overwritten = overwrittenSymbol(block.code, symbols);
  if (overwritten)
    return { problem: `The script set ${overwritten}, which already has its value and must only be read.` };
  return { code: block.code };
}
