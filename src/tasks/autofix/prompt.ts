import type { FixCommand } from "../../protocol/actions/auto-fix.ts";
import { commandLine } from "../../protocol/command-line.ts";
import type { ActionContext } from "../../runner/action.ts";
import { fenced } from "../markdown.ts";
import type { Prompt } from "../model/chat.ts";
import { mostTokens } from "../model/tokens.ts";
import type { Failure } from "./checks.ts";
import type { EditContext } from "./edits/target.ts";
import { Git } from "./git.ts";
import { ReadOnlyFiles } from "./guards/read-only.ts";
import { type PatchRules, rulesFor } from "./guards/rules.ts";
import { Listing } from "./listing.ts";
import { locate } from "./locate/locate.ts";
import { cleanLog, condense, withoutNoise, withoutQuotedCode } from "./log/condense.ts";
import { withoutHiddenText } from "./log/hidden-text.ts";
import { LOOKUP_FORMS, type Lookup, Lookups, MAX_LOOKUPS } from "./lookups.ts";
import { Project } from "./project.ts";
import type { PromptSize } from "./prompt-size.ts";

const ROLE = "You are a programmer who repairs a failing build.";
const WHEN_PARTIAL = `To see more code before you change any, reply only with up to ${MAX_LOOKUPS} lines, each one of: ${LOOKUP_FORMS}.`;
/** The request comes last: a small model that ends on the log copies the whole prompt back. */
const REQUEST = "Fix the cause of the failure, and reply with only the change.";
const LOG_SHARE = 1 / 8;
/** What one reply's look-ups may add, so that the first does not take the room of all the later ones. */
const LOOKUP_SHARE = 1 / 3;
/** In tokens. With less room than this, a look-up is not worth a call. */
const SMALLEST_LOOKUP = 100;

/** What one call may answer with, and what is left to the model with that call. */
export interface Turn {
  /** The allowed forms of a patch. */
  forms: string;
  lookups: number;
  attempts: number;
}

type Machine = Pick<ActionContext, "workspace" | "commands" | "secrets" | "signal">;

/** What the model is told about one failure, and the rules that its answer is held to. */
export class RepairPrompt {
  readonly #answers: string[] = [];

  private constructor(
    private readonly context: Machine,
    readonly editContext: EditContext,
    readonly rules: PatchRules,
    private readonly listing: Listing,
    private readonly report: string,
    private readonly size: PromptSize,
  ) {}

  static async gather(
    context: Machine,
    request: { commands: readonly FixCommand[]; editTests: boolean },
    failure: Failure,
    size: PromptSize,
  ): Promise<RepairPrompt> {
    const { workspace, secrets, signal } = context;
    const { command, workingDir: folder } = failure;
    const git = new Git(context.commands, signal);
    const [project, recent] = await Promise.all([
      Project.scan(workspace, [workspace.confine(folder)], signal, git),
      git.recentChanges(),
    ]);
    const readOnly = new ReadOnlyFiles(project, request.commands);
    const log = withoutNoise(withoutHiddenText(cleanLog(failure.output, workspace.root), project, folder));
    const listing = new Listing(secrets, (path) => !request.editTests && readOnly.roleOf(path) !== undefined);
    const findings = await locate({ project, readOnly, command, folder, log, recent });
    listing.addFindings(findings, size.first * (1 - LOG_SHARE));
    const failing = [...findings.tests, ...findings.code].flatMap(
      ({ unit, line }) => unit.file.lines[line ?? -1] ?? [],
    );
    const listed = listing.files.flatMap((file) => file.lines);
    const output = condense(withoutQuotedCode(log, listed, failing), size.first * LOG_SHARE, mostTokens);
    listing.charge(output, size.most);
    const ending = failure.exitCode === 1 && output ? "fails" : failure.ending;
    const report = `\`${commandLine(failure.command).slice(0, 300)}\` ${ending}${output ? `:\n${fenced(output)}` : "."}`;
    const rules = rulesFor(request, readOnly, failure.output);
    return new RepairPrompt(context, { project, folder, shown: listing.shown }, rules, listing, report, size);
  }

  async lookUp(lookups: readonly Lookup[]): Promise<void> {
    const { listing, size } = this;
    const answerer = new Lookups(this.editContext, listing, this.context.secrets, this.context.signal);
    const budget = Math.min(size.most, listing.spent + size.most * LOOKUP_SHARE);
    for (const [at, lookup] of lookups.entries()) {
      // Each gets an equal share of what those before it have left.
      const share = listing.spent + (budget - listing.spent) / (lookups.length - at);
      this.#answers.push(`${lookup.verb} ${lookup.subject}:\n${await answerer.answer(lookup, share)}`);
    }
  }

  /** `notes` are the task, and what became of the previous answer. */
  build(template: string | undefined, notes: readonly string[], turn: Turn): Prompt {
    const { listing } = this;
    const isPartial = this.editContext.project.paths.some((path) => !listing.hasWhole(path));
    const lookups = isPartial && this.size.most - listing.spent >= SMALLEST_LOOKUP ? turn.lookups : 0;
    const left = `Replies left: ${turn.attempts} with a change${lookups > 0 ? `, and before this change ${lookups} with look-ups` : ", none with look-ups"}.`;
    const parts = [listing.print(), this.report, ...this.#answers, ...notes, left, REQUEST];
    return {
      system: [ROLE, turn.forms, lookups > 0 && WHEN_PARTIAL, template].filter(Boolean).join("\n"),
      messages: [{ role: "user", content: parts.filter(Boolean).join("\n") }],
    };
  }
}
