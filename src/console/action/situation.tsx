import type { JSX } from "preact";
import type { ActionRecord } from "../../protocol/api.ts";
import { wordedFor } from "../../protocol/wording.ts";
import { useIsThere, useMachine } from "../api/machines.ts";
import { stepName } from "../lib/format.ts";
import { QUOTED_LABELS } from "../run/labels.ts";
import { Notice } from "../ui/layout.tsx";
import { Elapsed, Remaining } from "../ui/waiting.tsx";
import { StepLinks } from "./plan-graph.tsx";

/** The badge and the output already say all there is to say about these. */
const PLAIN_ENDINGS = new Set(["exit_nonzero", "cancelled"]);

/** In the words of the form that makes such a request. A plan's steps are written as JSON, with the fields' own names. */
function whyFailed({ id, final, dependencies }: ActionRecord): string | undefined {
  if (!final?.code || PLAIN_ENDINGS.has(final.code)) return undefined;
  const message = wordedFor(stepName(id) === id ? QUOTED_LABELS : {}, final);
  return dependencies.reduce((text, other) => text?.split(other).join(stepName(other)), message);
}

function Absence({ session }: { session: string }): JSX.Element | null {
  const { state, last_seen } = useMachine(session) ?? {};
  if (state !== "offline" || last_seen === undefined) return null;
  return (
    <>
      {" "}
      It was last seen <Elapsed since={last_seen} /> ago.
    </>
  );
}

function ModelWait({ model, since, status, retry_at }: NonNullable<ActionRecord["waiting_for_model"]>): JSX.Element {
  return (
    <Notice tone={retry_at === undefined ? "info" : "warn"}>
      Waiting for the model {model}: <Elapsed since={since} />
      {retry_at !== undefined && (
        <>
          . Its server {status ? `answered ${status}` : "cannot be reached"}; the next try is in{" "}
          <Remaining until={retry_at} />
        </>
      )}
    </Notice>
  );
}

/** What a run waits for, or why it failed. */
export function Situation({ record }: { record: ActionRecord }): JSX.Element | null {
  const isThere = useIsThere(record.session);
  const { state, session, submitted_at, cancel_requested_at = submitted_at } = record;
  if (record.cancel_requested) {
    return (
      <Notice tone="warn">
        Waiting for {session} to confirm the cancel: <Elapsed since={cancel_requested_at} />.
        <Absence session={session} /> If the action has started, it may still be running.
      </Notice>
    );
  }
  if (record.waiting_for_turn) return null;
  if (record.waiting_for_slot) {
    return <Notice tone="info">{session} runs as many actions as it may. This starts when a slot is free.</Notice>;
  }
  if (state === "unknown") {
    return (
      <Notice tone="warn">
        {session} went offline.
        <Absence session={session} /> What became of this will show when it returns.
      </Notice>
    );
  }
  if (state === "queued" && !isThere) {
    return (
      <Notice tone="warn">
        {session} is not taking work.
        <Absence session={session} /> This starts when it does, unless you cancel it.
      </Notice>
    );
  }
  if (state === "waiting") {
    return (
      <Notice tone="info">
        Waits for <StepLinks session={session} ids={record.waiting_for} />
      </Notice>
    );
  }
  return record.waiting_for_model ? <ModelWait {...record.waiting_for_model} /> : <Notice>{whyFailed(record)}</Notice>;
}
