import type { Examples } from "./examples.ts";

/** For a language whose wrapper takes the last expression, or else the variable `result`. */
export const ASSIGN_RESULT = "Assign the answer to the variable result, and do not print it.";

/** The files of one run, by their full paths. */
export interface ScriptFiles {
  script: string;
  /** Holds `Runtime.wrapper`. */
  wrapper: string;
  temp: string;
  /** The working folder. */
  cwd: string;
}

/**
 * One language. Its scripts run with two more variables in the environment: `KOKSMAT_SYMBOLS` names a file with the
 * symbols as a JSON object, and `KOKSMAT_RESULT` the file that takes the result.
 */
export interface Runtime {
  readonly name: string;
  /** Other names, in lower case. They also mark its fences in a model's answer. */
  readonly aliases: readonly string[];
  /** The language of its code blocks, where that is not its name. */
  readonly fence?: string;
  /** The interpreter's names or paths, best first. */
  readonly programs: readonly string[];
  /** Of a script's file, with the dot. */
  readonly extension: string;
  /** What the model must know of the language as it runs here. */
  readonly guidance?: string;
  /** Tells the model how a script hands back its result. */
  readonly returning: string;
  readonly examples?: Examples;
  readonly symbolsAs: "variables" | "environment";
  /** Names that the language keeps for itself, or that would change how the interpreter starts. */
  readonly reservedSymbols?: RegExp;
  /** What stands before a symbol's name in a script. */
  readonly sigil?: string;
  /** The program that sets the symbols up, runs the script and writes its result. */
  readonly wrapper?: { extension: string; source: string };
  /** What stands between the interpreter and `args`. */
  readonly options?: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
  /** Makes the interpreter print its version, which shows that it starts. */
  readonly versionArgs?: readonly string[];
  /** It runs on a JVM, which has to be found too. */
  readonly needsJava?: boolean;
  /** What goes into the script's file, where that is not the code as it stands. */
  prepare?(code: string): string;
  args(files: ScriptFiles): string[];
}

export function fenceOf({ fence, name }: Runtime): string {
  return fence ?? name.toLowerCase();
}
