import { join } from "node:path";
import { entryAt } from "../../system/files/transaction/disk.ts";
import { orUndefined } from "../../system/or-undefined.ts";
import type { Change } from "./change.ts";
import { wordsIn } from "./edits/compare.ts";
import { type Edit, isCommand, isTextEdit, type TextEdit } from "./edits/edit.ts";
import { applyFence, repeatsExcerpt } from "./edits/fence.ts";
import { applyReplacement } from "./edits/replace.ts";
import { type EditContext, filesNamed, nameOf, newPathOf, type Placing, targetOf } from "./edits/target.ts";
import { refuseDamage, refuseElision } from "./guards/content.ts";
import { type PatchRules, readOnlyError, refuseForbidden } from "./guards/rules.ts";
import { isMissed } from "./guards/shadows.ts";
import { PatchError, type SourceFile } from "./source-file.ts";

const MAX_EDITS = 200;

/** Works out what all the edits together do, and touches no file. One that fails is a `PatchError` of them all. */
export function buildPatch(edits: readonly Edit[], editContext: EditContext, rules: PatchRules): Change[] {
  if (edits.length > MAX_EDITS) throw new PatchError(`A patch may have ${MAX_EDITS} edits at most.`);
  const draft = new Draft(edits, editContext, rules);
  // Beside precise edits, plain code is an illustration, unless it is named as another file.
  for (const edit of edits.filter(isTextEdit).toSorted((a, b) => Number("code" in a) - Number("code" in b)))
    draft.apply(edit);
  const changes = draft.changes();
  if (changes.length === 0 && !edits.some(isCommand)) throw draft.whyEmpty();
  refuseForbidden(changes, editContext, rules, "model");
  draft.refuseDamage();
  return changes;
}

class Draft implements Placing {
  readonly #texts = new Map<SourceFile, readonly string[]>();
  /** Where each file goes that leaves its place; nowhere for a deleted one. */
  readonly #leaving = new Map<SourceFile, string | undefined>();
  readonly #quoted = new Set<string>();
  readonly #names: string[];
  readonly #logWords: Set<string>;
  #unplaced = false;

  constructor(
    private readonly edits: readonly Edit[],
    private readonly editContext: EditContext,
    private readonly rules: PatchRules,
  ) {
    this.#logWords = wordsIn([rules.log]);
    this.#names = edits.flatMap((edit) =>
      isTextEdit(edit)
        ? (nameOf(edit, editContext) ?? [])
        : "move" in edit
          ? edit.move
          : "remove" in edit
            ? edit.remove
            : [],
    );
    for (const edit of edits) {
      if ("remove" in edit) this.#leaving.set(this.#existing(edit.remove), undefined);
      if ("move" in edit) this.#leaving.set(this.#existing(edit.move), this.newPath(edit.to));
    }
  }

  newPath(name: string): string {
    return newPathOf(name, this.#names, this.editContext);
  }

  isWanted(path: string): boolean {
    return this.#leaving.size > 0 || isMissed(path, this.rules.log);
  }

  #existing(name: string): SourceFile {
    const [file, another] = filesNamed(name, this.editContext);
    if (another) throw new PatchError(`Several files are called ${name}: give the whole path.`);
    // A link's name leads to its target, which is not what was asked to go.
    if (file && `/${file.path}`.endsWith(`/${name.split("/").at(-1)}`)) return file;
    throw new PatchError(`${name} is no file that a patch can delete or rename: name each text file by its path.`);
  }

  /** An edit may name a renamed file by either name, and may add to a new one. */
  #targetOf(edit: TextEdit): ReturnType<typeof targetOf> {
    const name = nameOf(edit, this.editContext);
    const path = name && orUndefined(() => this.newPath(name));
    const [moved] = [...this.#leaving].find(([, to]) => path && to === path) ?? [];
    const target = moved ? { file: moved, named: true } : targetOf(edit, this.editContext, this);
    const known = [...this.#texts.keys()].find((it) => it.path === target?.file.path);
    return target && { ...target, file: known ?? target.file };
  }

  apply(edit: TextEdit): void {
    const target = this.#targetOf(edit);
    if (!target && "replacement" in edit)
      throw new PatchError("The text to replace is in no file shown: put the file's path above the edit.");
    if (!target) return;
    const { file, named } = target;
    const { editContext, rules } = this;
    // Deleting a file and adding it anew is how some models rewrite it.
    if (named && this.#leaving.has(file) && !this.#leaving.get(file)) {
      this.#leaving.delete(file);
      this.#texts.set(file, []);
    }
    const lines = this.#texts.get(file) ?? file.lines;
    if ("replacement" in edit) {
      const [search, replace] = [file.respelt(edit.replacement.search), file.respelt(edit.replacement.replace)];
      refuseElision(file, replace);
      this.#texts.set(file, applyReplacement(file.path, lines, { ...edit.replacement, search, replace }));
      this.#quoted.add(file.path);
    } else if (this.#quoted.size === 0 || (named && !this.#quoted.has(file.path))) {
      const isReadOnly = rules.readOnly?.roleOf(file.path) !== undefined;
      // Models like to repeat the test, to show that it now passes.
      if (isReadOnly && (!named || repeatsExcerpt(file, edit.code, editContext))) return;
      const rewritten = applyFence(file, lines, file.respelt(edit.code), editContext, {
        named,
        wanted: this.#wantedBeside(edit),
      });
      if (rewritten) this.#texts.set(file, rewritten);
      else if (named) throw isReadOnly ? readOnlyError(file.path, rules) : unplaceable(file.path);
      else this.#unplaced = true;
    }
  }

  #wantedBeside(edit: TextEdit): Set<string> {
    const others = this.edits.filter(isTextEdit).filter((it) => it !== edit);
    return new Set([
      ...this.#logWords,
      ...wordsIn(others.flatMap((it) => ("code" in it ? it.code : it.replacement.replace))),
    ]);
  }

  changes(): Change[] {
    const changes = [...new Set([...this.#texts.keys(), ...this.#leaving.keys()])].flatMap((file): Change[] => {
      const { path, bytes: before } = file;
      const lines = this.#texts.get(file) ?? file.lines;
      const after = file.withLines(lines);
      const isSame = before && lines.join("\n") === file.lines.join("\n");
      if (!this.#leaving.has(file)) return isSame ? [] : [{ path, before, after }];
      const mode = (entryAt(join(this.editContext.project.workspace.root, path))?.mode ?? 0o644) & 0o777;
      const deletion = { path, before, after: undefined, modes: { before: mode } };
      const to = this.#leaving.get(file);
      return to ? [deletion, { path: to, before: undefined, after, modes: { after: mode }, from: path }] : [deletion];
    });
    const twice = changes.find(({ path }, at) => changes.findIndex((it) => it.path === path) !== at);
    if (twice) throw new PatchError(`Two files would become ${twice.path}.`);
    return changes;
  }

  refuseDamage(): void {
    for (const [file, lines] of this.#texts) if (lines.join("\n") !== file.lines.join("\n")) refuseDamage(file, lines);
  }

  whyEmpty(): PatchError {
    const languages = this.edits.flatMap((it) => ("code" in it ? it.language : []));
    if (this.#texts.size > 0) {
      const hint = languages.length > 0 ? " What a code block leaves out stays: to remove code, send a diff." : "";
      return new PatchError(`That leaves the code as it already is, and it fails.${hint}`);
    }
    if (this.#unplaced) return unplaceable("the file");
    const hint = languages.some((it) => /^((ba)?sh|shell|console)$/.test(it))
      ? " A command runs only from a line RUN <command>."
      : languages.length > 0
        ? " To add lines to a file, send a diff with its path."
        : "";
    return new PatchError(`The reply holds no change to a source file.${hint}`);
  }
}

function unplaceable(path: string): PatchError {
  return new PatchError(`It is not clear which part of ${path} the code replaces: write the whole function.`);
}
