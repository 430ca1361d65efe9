/** How a model is told to write a patch. `parse.ts` reads all of these, and the other forms that models are used to. */
const PATCH_FORMS = {
  edit: "To change or create a file: its path on a line, then a code block with each changed function in full, or a unified diff.",
  files: "To delete or move a file, a line: DELETE <path> or RENAME <path> -> <new path>",
  command:
    "To have a formatter, generator or codemod make the change, a line: RUN <command>. It runs in the failing command's folder, with no network and no git.",
  allowed: "That command has no shell, and may start only:",
  fixer: "To run one of the project's own mending commands after your edits, its line:",
} as const;

/** What a task offers beyond edits. */
export interface Offers {
  /** There is a sandbox for the model's command, or a person who reviews it. */
  commands: boolean;
  /** The programs of `--allow-command`; all of them when empty. */
  allowed: readonly string[];
  /** The command lines of the request's fixers. */
  fixers: readonly string[];
}

/** The allowed forms of a patch, for the prompt. */
export function patchForms({ commands, allowed, fixers }: Offers): string {
  return [
    PATCH_FORMS.edit,
    PATCH_FORMS.files,
    ...(commands ? [PATCH_FORMS.command] : []),
    ...(commands && allowed.length > 0 ? [`${PATCH_FORMS.allowed} ${allowed.join(", ")}`] : []),
    ...(fixers.length > 0 ? [PATCH_FORMS.fixer, ...fixers.map((line, at) => `FIXER ${at + 1} (${line})`)] : []),
  ].join("\n");
}
