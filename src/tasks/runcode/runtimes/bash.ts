import type { Runtime } from "./runtime.ts";

/** Through these a symbol could run code that no reviewer saw, or undo the script's environment. */
const RESERVED_VARIABLES =
  /^((BASH|LD_|DYLD_|KOKSMAT_).*|ENV|IFS|PATH|HOME|PS4|SHELLOPTS|GCONV_PATH|TMPDIR|(NODE|JAVA_TOOL)_OPTIONS|(PERL5|RUBY)OPT)$/;

/** How a language with no wrapper gets its symbols and gives its result. */
export const throughEnvironment = {
  symbolsAs: "environment",
  reservedSymbols: RESERVED_VARIABLES,
  returning:
    "Print the answer. To also give a result as JSON, write it to the file that the environment variable KOKSMAT_RESULT names.",
} as const satisfies Partial<Runtime>;

export const bash: Runtime = {
  ...throughEnvironment,
  name: "Bash",
  aliases: ["sh", "shell"],
  programs: ["bash"],
  extension: ".sh",
  guidance: "Start with set -e.",
  sigil: "$",
  versionArgs: ["--version"],
  args: ({ script }) => ["--noprofile", "--norc", script],
};
