import type { ActionKey } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { newAction } from "./new-action.ts";

/** With an `id`, asking again changes nothing. */
export async function askAgentToCancel(store: Store, run: ActionKey, sender: string, id?: string): Promise<void> {
  const request = { action: "cancel", target: run.id, ...(id && { id }) };
  const bytes = Buffer.from(JSON.stringify(request));
  // However long the agent stays away, it must hear of this when it returns.
  const action = newAction({ session: run.session, sender, request, bytes }, Number.MAX_SAFE_INTEGER - Date.now());
  await store.createAction(action, bytes);
}
