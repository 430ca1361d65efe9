/** How runtimes, compilers and bundlers say that an import leads nowhere. */
export const MISSING_MODULE =
  /No module named|cannot import name|(Cannot|Could not|Failed to) (find|resolve|load)|Can't resolve|ERR_MODULE_NOT_FOUND/i;

/** The narrower words for a module that is not installed. A flaky test too "cannot find" an element or "resolve" a host. */
export const NOT_INSTALLED =
  /No module named|MODULE_NOT_FOUND|(Cannot|Can't|Could not|Failed to) (find|resolve) (module|package|import|gem)\b/i;

/** As sh, bash, zsh, env, make and cmd.exe say it. They exit with 126, 127 or 9009, or tell the caller so. */
const NOT_FOUND =
  /^.*(: (command )?not found|command not found: |No such file or directory|: Permission denied|is not recognized as an internal or external command).*$/m;
const RELAYED_STATUS = /\b(Error|exit (code|status)|exited with code) 12[67]\b|is not recognized as an internal/;
const NO_RUNNER =
  /^(\S*python[\d.]*(\.exe)?: No module named \S+|error: no such (sub)?command: .*|npm (error|ERR!) (Missing script: .*|could not determine executable to run|npx canceled due to missing packages.*)|ERROR: JAVA_HOME is (not set|set to an invalid).*|make: \*\*\* No targets specified and no makefile found.*)\r?$/m;

/** The line which says that a wrapper could not start the real program. */
export function missingProgram(exitCode: number | undefined, output: string): string | undefined {
  const ending = output.slice(-4000);
  const couldNotStart = [126, 127, 9009].includes(exitCode ?? 0) || RELAYED_STATUS.test(ending);
  const line = NO_RUNNER.exec(ending)?.[0] ?? (couldNotStart ? NOT_FOUND.exec(ending)?.[0] : undefined);
  return line?.trim().slice(0, 300) ?? (exitCode === 127 ? "exit code 127" : undefined);
}
