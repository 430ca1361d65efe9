import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Session } from "../../protocol/api.ts";
import type { Machine } from "../../protocol/extended.ts";
import { labelsOf, takesWork } from "../../protocol/selector.ts";
import { identity } from "../api/client.ts";
import { acceptsUnsigned, isClassic, machines, managesAccess, useIsOperator } from "../api/machines.ts";
import { count, formatTime } from "../lib/format.ts";
import { useWork } from "../lib/hooks.ts";
import { labelTexts } from "../lib/labels.ts";
import { link } from "../lib/route.ts";
import { useStore } from "../lib/store.ts";
import { toggled } from "../run/machine-picker.tsx";
import { MachineControls } from "../team/machine-controls.tsx";
import { Button, Field } from "../ui/controls.tsx";
import { Icon } from "../ui/icon.tsx";
import { Age, Empty, PageHeader, Table } from "../ui/layout.tsx";
import { WorkNotice } from "../ui/waiting.tsx";
import { AddMachine } from "./add-machine.tsx";

function matches(session: Session, filter: string): boolean {
  const text = [session.session, session.state, session.machine?.host, ...labelTexts(labelsOf(session))]
    .join(" ")
    .toLowerCase();
  return filter
    .toLowerCase()
    .split(/\s+/)
    .every((word) => text.includes(word));
}

function Load({ load, running, waiting, concurrency }: Machine): JSX.Element {
  return (
    <>
      <div class="load" title="The load average of one minute, for each core">
        <meter aria-label="Load" value={load} low={0.7} high={0.95} optimum={0} />
        {Math.round(load * 100)}%
      </div>
      <div class="muted small">
        {running} of {concurrency} running{waiting > 0 && `, ${waiting} waiting`}
      </div>
    </>
  );
}

function Cells({ session, usable }: { session: Session; usable: boolean }): JSX.Element {
  const { session: name, state, machine, last_seen, conflict, paused, fixed_labels, forget_at } = session;
  return (
    <>
      <td class="main">
        <a class="name" href={link(usable ? "run" : "history", { on: name })}>
          {name}
        </a>
        <div class="muted small" title={machine?.root}>
          {machine && `${machine.host} · ${machine.platform} · ${machine.version}`}
          {isClassic(session) && "Classic protocol"}
        </div>
        {forget_at !== undefined && <div class="muted small">Will be forgotten {formatTime(forget_at)}</div>}
        {conflict && (
          <div class="warn small">
            <Icon name="warning" /> {conflict.host} also claimed this name <Age time={conflict.at} />. Give it its own.
          </div>
        )}
      </td>
      <td>
        <span class={`state ${state}`}>{state}</span>
        {state === "offline" && (
          <div class="muted small">{last_seen === undefined ? "never seen" : <Age time={last_seen} />}</div>
        )}
        {paused && (state === "offline" || state === "draining") && <div class="muted small">paused</div>}
      </td>
      <td class="labels">
        {machine?.signed_only && (
          <span class="chip" title="It runs only signed actions. Here you can watch and cancel them.">
            <Icon name="lock" /> signed only
          </span>
        )}
        {labelTexts(labelsOf(session)).map((label) =>
          labelTexts(fixed_labels).includes(label) ? (
            <span key={label} class="chip" title="Fixed at enrolment: the agent cannot change it">
              <Icon name="key" /> {label}
            </span>
          ) : (
            <span key={label} class="chip">
              {label}
            </span>
          ),
        )}
      </td>
      <td>{machine && state !== "offline" && state !== "revoked" && <Load {...machine} />}</td>
      <td class="right links">
        {usable && machine?.channels && <a href={link("terminal", { on: name })}>Terminal</a>}
        {usable && !isClassic(session) && <a href={link("files", { on: name })}>Files</a>}
        <a href={link("history", { on: name })}>History</a>
      </td>
    </>
  );
}

/** News of one machine, a tick or a key in the filter must not redraw a whole fleet. */
function KeptCells({ session, usable }: { session: Session; usable: boolean }): JSX.Element {
  return useMemo(() => <Cells session={session} usable={usable} />, [session, usable]);
}

export function MachinesPage(): JSX.Element {
  const sessions = useStore(machines);
  const operator = useIsOperator();
  const canAdd = managesAccess(useStore(identity));
  const [filter, setFilter] = useState("");
  const [ticked, setTicked] = useState<string[]>([]);
  const [adding, setAdding] = useState(false);
  const work = useWork();
  const shown = sessions?.filter((session) => matches(session, filter)) ?? [];
  const isUsable = (session: Session): boolean => operator && acceptsUnsigned(session) && session.state !== "revoked";
  const ticks = new Set(ticked);
  const chosen = shown.filter(({ session }) => ticks.has(session));
  const runOn = chosen.filter(isUsable).map(({ session }) => session);
  const online = sessions?.filter(takesWork).length;
  const all = chosen.length > 0 && chosen.length === shown.length;
  const tickAll = (
    <input
      type="checkbox"
      aria-label="Select all"
      checked={all}
      onChange={() => setTicked(all ? [] : shown.map(({ session }) => session))}
    />
  );

  return (
    <>
      <PageHeader title="Machines" lead={sessions?.length ? `${online} of ${sessions.length} online` : ""}>
        {runOn.length > 0 && (
          <a class="button primary" href={link("run", { on: runOn })}>
            <Icon name="prompt" /> Run on {count(runOn.length, "machine")}
          </a>
        )}
        <MachineControls chosen={chosen} canForget={canAdd} work={work} />
        {canAdd && <Button icon="plus" label="Add a machine" onClick={() => setAdding(true)} />}
      </PageHeader>
      <WorkNotice work={work} />
      {sessions?.length === 0 ? (
        <Empty icon="machines" title="No machines yet">
          <p>{canAdd ? "Add one, and paste one line into its terminal." : "An operator can add one."}</p>
        </Empty>
      ) : (
        <Field
          label="Filter"
          type="search"
          placeholder="Name, host, state or label"
          value={filter}
          onInput={setFilter}
        />
      )}
      {filter && shown.length === 0 && <Empty icon="machines" title="No machine matches" />}
      {shown.length > 0 && (
        <Table columns={[...(operator ? [tickAll] : []), "Machine", "State", "Labels", "Load", ""]}>
          {shown.map((session) => (
            <tr key={session.session}>
              {operator && (
                <td class="tick">
                  <input
                    type="checkbox"
                    aria-label={`Select ${session.session}`}
                    checked={ticks.has(session.session)}
                    onChange={() => setTicked(toggled(ticked, session.session))}
                  />
                </td>
              )}
              <KeptCells session={session} usable={isUsable(session)} />
            </tr>
          ))}
        </Table>
      )}
      {adding && <AddMachine onClose={() => setAdding(false)} />}
    </>
  );
}
