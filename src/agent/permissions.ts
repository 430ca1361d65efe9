import { ACTIONS, type CatalogueEntry, factsOf } from "../protocol/catalogue.ts";
import { ActionError, SetupError } from "../protocol/errors.ts";
import type { JsonObject } from "../protocol/request.ts";

const NAMES = ACTIONS.map(({ name }) => name).join(", ");

/** Which of the catalogue's actions this agent runs. */
export class Permissions {
  private readonly named: Set<string>;

  constructor(
    allowActions: readonly string[],
    private readonly limitsCommands: boolean,
  ) {
    this.named = new Set(allowActions.map((name) => name.toLowerCase()));
    const unknown = allowActions.find((name) => !factsOf(name));
    if (unknown !== undefined)
      throw new SetupError(`--allow-action names "${unknown}", which is no action: use ${NAMES}.`);
  }

  /** Throws `invalid_request`, `unknown_action` or `denied`. */
  actionFor(name: string, fields: JsonObject = {}): CatalogueEntry {
    if (name === "") throw new ActionError("invalid_request", `The field action is missing: use ${NAMES}.`);
    const action = factsOf(name);
    if (!action)
      throw new ActionError(
        "unknown_action",
        `The field action names "${name.slice(0, 100)}", which is no action: use ${NAMES}.`,
      );
    const { allowedWith = [], changesFiles, fieldNeeds = {} } = action;
    for (const [field, needed] of Object.entries(fieldNeeds)) if (fields[field]) this.actionFor(needed);
    if (allowedWith === "everything" || [name, ...allowedWith].some((it) => this.named.has(it.toLowerCase())))
      return action;
    if (this.named.size === 0 && !(changesFiles && this.limitsCommands)) return action;
    const flags = [name, ...allowedWith].map((it) => `--allow-action ${it}`).join(" or ");
    // The first action that is named turns off all that run by default.
    const usual = ACTIONS.filter((it) => !it.changesFiles && !it.allowedWith).map((it) => it.name);
    const others = this.named.size === 0 ? `, and the same for each that is to stay of ${usual.join(", ")}` : "";
    throw new ActionError("denied", `This agent does not run ${name}: its owner can start it with ${flags}${others}.`);
  }
}
