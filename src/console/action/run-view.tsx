import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { cancelRollout } from "../../client/rollout.ts";
import type { ActionRecord, RunKey } from "../../protocol/api.ts";
import { outcomeOf } from "../../protocol/outcome.ts";
import type { Rollout } from "../../protocol/schedule.ts";
import { client } from "../api/client.ts";
import { acceptsUnsigned, findMachine, useIsOperator } from "../api/machines.ts";
import { hasEnded, useRecord, useRecords } from "../api/records.ts";
import { count } from "../lib/format.ts";
import { type Loaded, useOnce, useWork } from "../lib/hooks.ts";
import { actionLink, link } from "../lib/route.ts";
import { REPEATABLE, resume, runAgain } from "../run/again.ts";
import type { Batch } from "../run/runs.ts";
import { Button, Check } from "../ui/controls.tsx";
import { WorkNotice } from "../ui/waiting.tsx";
import { ActionCard } from "./card.tsx";
import { Summary } from "./card-header.tsx";
import { PlanGraph } from "./plan-graph.tsx";
import { Badge, lookOf } from "./status.tsx";

/** Of more cards than this, the browser lays out only those near the screen. */
const LONG_LIST = 50;

function Tally({ records }: { records: ActionRecord[] }): JSX.Element {
  const looks = records.map(lookOf);
  const kinds = [...new Map(looks.map((look) => [look.text, look])).values()];
  return (
    <span class="row tally">
      {kinds.map((look) => (
        <Badge {...look} text={`${looks.filter(({ text }) => text === look.text).length} × ${look.text}`} />
      ))}
    </span>
  );
}

/** News of one run must not redraw the cards of all the others. */
function Card({
  session,
  id,
  watched,
  plan,
}: RunKey & { watched: Loaded<ActionRecord>; plan?: string[] }): JSX.Element {
  return useMemo(
    () => <ActionCard address={{ session, id }} watched={watched} compact={!plan} plan={plan} />,
    [session, id, watched],
  );
}

/** For each machine, its runs. */
type Members = Rollout["machines"];

function Named({ heading, records }: { heading: string; records: ActionRecord[] }): JSX.Element | null {
  const names = [...new Set(records.map(({ session }) => session))];
  return names.length > 0 ? <p class="muted">{`${heading}: ${names.join(", ")}`}</p> : null;
}

interface Watched {
  onEnded?: (() => void) | undefined;
}

export function ManyActions({ members, onEnded }: Watched & { members: Members }): JSX.Element {
  const on = members.map(({ session }) => session);
  const ids = members[0]?.ids ?? [];
  const addresses = members.flatMap(({ session, ids }) => ids.map((id) => ({ session, id })));
  const watchedOf = useRecords(addresses);
  const records = addresses.flatMap((address) => watchedOf(address).value ?? []);
  const [wantsFailed, setFailedOnly] = useState(false);
  const work = useWork();
  const operator = useIsOperator();
  const [first] = records;
  const isPlan = ids.length > 1;
  const open = records.filter((record) => !hasEnded(record));
  const skipped = records.filter(({ final }) => final?.code === "skipped");
  const failed = records.filter((record) => outcomeOf(record) === "failed");
  const failedOnly = wantsFailed && failed.length > 0;
  const shown = failedOnly ? failed : addresses;
  const allEnded = records.length === addresses.length && open.length === 0;
  useOnce(allEnded, onEnded);
  const rollout = records.find((record) => record.rollout)?.rollout;
  // A rollout that was repeated from here would reach all its machines at once.
  const canRepeat = operator && allEnded && !rollout && on.map(findMachine).every(acceptsUnsigned);
  const unfinished = records.filter(({ state }) => state === "error");

  const repeatShown = (id: string): Promise<void> =>
    runAgain(
      shown.map(({ session }) => session),
      id,
    );

  async function resumeAll(): Promise<void> {
    for (const { session, ids } of members) {
      const wanted = unfinished.filter((record) => record.session === session).map(({ id }) => id);
      if (wanted.length > 0) await resume(session, wanted, ids);
    }
  }

  const cancelAll = (): Promise<unknown> =>
    rollout ? cancelRollout(client, rollout) : Promise.all(open.map(({ session, id }) => client.cancel(session, id)));

  return (
    <section
      class={`stack many ${addresses.length > LONG_LIST ? "long" : ""}`}
      aria-label={isPlan ? "Plan" : "Results"}
      tabIndex={-1}
    >
      <header class="row">
        <a class="title mono" href={rollout ? link("action", { rollout }) : actionLink(on, ids)}>
          {isPlan ? `Plan of ${count(ids.length, "step")}` : first && <Summary record={first} />}
        </a>
        <span class="muted grow">on {on.length === 1 ? on[0] : count(on.length, "machine")}</span>
        {!isPlan && failed.length > 0 && <Check label="Failed only" checked={failedOnly} onChange={setFailedOnly} />}
        {canRepeat && first && !isPlan && REPEATABLE.has(first.action) && (
          <Button icon="again" label="Run again" onClick={() => work.start(() => repeatShown(first.id))} />
        )}
        {canRepeat && isPlan && unfinished.length > 0 && (
          <Button icon="again" label="Resume" onClick={() => work.start(resumeAll)} />
        )}
        {/* As on a card, the badges take the place of the button that cancels. */}
        <Tally records={records} />
        {operator && open.length > 0 && (
          <Button kind="danger" icon="stop" label="Cancel all" onClick={() => work.start(cancelAll)} />
        )}
      </header>
      <WorkNotice work={work} />
      {rollout && <Named heading="Failed" records={failed} />}
      <Named heading="Never started" records={skipped} />
      {isPlan ? (
        members.map(({ session, ids }) => (
          <div key={session} class="stack">
            {on.length > 1 && <h3>{session}</h3>}
            <PlanGraph records={ids.flatMap((id) => watchedOf({ session, id }).value ?? [])} />
            {ids.map((id) => (
              <Card key={id} session={session} id={id} watched={watchedOf({ session, id })} plan={ids} />
            ))}
          </div>
        ))
      ) : (
        <div class="side-by-side">
          {shown.map(({ session, id }) => (
            <Card key={session} session={session} id={id} watched={watchedOf({ session, id })} />
          ))}
        </div>
      )}
    </section>
  );
}

function OneAction({ session, id, onEnded }: RunKey & Watched): JSX.Element {
  return <ActionCard address={{ session, id }} watched={useRecord({ session, id })} onEnded={onEnded} />;
}

export function RunView({ on, ids, onEnded }: Batch & Watched): JSX.Element {
  const [session = "", id = ""] = [on[0], ids[0]];
  if (on.length * ids.length === 1) return <OneAction session={session} id={id} onEnded={onEnded} />;
  return <ManyActions members={on.map((name) => ({ session: name, ids }))} onEnded={onEnded} />;
}
