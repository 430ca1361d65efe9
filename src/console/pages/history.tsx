import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { ActionRecord, HistoryQuery } from "../../protocol/api.ts";
import { keyText } from "../../protocol/key-text.ts";
import { MAX_SEARCH_LENGTH } from "../../protocol/limits.ts";
import { Description, Summary } from "../action/card-header.tsx";
import { Badge, Duration, lookOf, STATES } from "../action/status.tsx";
import { client } from "../api/client.ts";
import { machines } from "../api/machines.ts";
import { useWatched } from "../lib/hooks.ts";
import { actionLink, link, type Route, replaceRoute } from "../lib/route.ts";
import { useStore } from "../lib/store.ts";
import { Field, Select } from "../ui/controls.tsx";
import { Age, Empty, Notice, PageHeader, Table } from "../ui/layout.tsx";

const TYPING_PAUSE_MS = 200;

/** The studio's state `error` covers both what failed and what was stopped. */
const FILTERS: Record<string, [text: string, query: Partial<HistoryQuery>]> = {
  ...Object.fromEntries(Object.entries(STATES).map(([state, { text }]) => [state, [text, { state }]])),
  error: ["Failed", { outcome: "failed" }],
  stopped: ["Cancelled or skipped", { outcome: "stopped" }],
};

function Clipped({ text }: { text: string }): JSX.Element {
  return (
    <span class="clip" title={text}>
      {text}
    </span>
  );
}

function Row({ record }: { record: ActionRecord }): JSX.Element {
  const { session, id, pool } = record;
  return (
    <tr>
      <td class="main">
        <a class="mono clip" href={pool === undefined ? actionLink(session, id) : link("action", { pool: id })}>
          <Summary record={record} />
        </a>
        <Description record={record} />
      </td>
      <td>
        <Badge {...lookOf(record)} />
      </td>
      <td>
        <Clipped text={session || `Any of ${pool}`} />
      </td>
      <td class="muted">
        <Clipped text={record.sender} />
      </td>
      <td class="muted">
        <Age time={record.submitted_at} />
      </td>
      <td class="muted right">
        <Duration record={record} />
      </td>
    </tr>
  );
}

export function HistoryPage({ query }: Route): JSX.Element {
  const { q = "", on = "", state = "", before = "" } = Object.fromEntries(query);
  const filter = { q, on, state };
  const narrow = (change: Partial<typeof filter>): void => replaceRoute(link("history", { ...filter, ...change }));
  const [typed, setTyped] = useState(q);
  // An effect runs a frame late, so only a search that came from elsewhere may replace what has been typed since.
  const own = useRef(q);
  useEffect(() => {
    if (q !== own.current) setTyped(q);
    own.current = q;
  }, [q]);
  useEffect(() => {
    if (typed === q) return;
    const timer = setTimeout(() => {
      own.current = typed;
      narrow({ q: typed });
    }, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed, on, state]);

  const wanted = { q: q.slice(0, MAX_SEARCH_LENGTH), session: on, ...FILTERS[state]?.[1], before };
  const { value: page, error } = useWatched((signal) => client.watchHistory(wanted, signal), [q, on, state, before]);
  const names = (useStore(machines) ?? []).map(({ session }): [string, string] => [session, session]);
  const states = Object.entries(FILTERS).map(([name, [text]]): [string, string] => [name, text]);

  return (
    <>
      <PageHeader title="History" />
      <search class="row">
        <Field label="Search" type="search" placeholder="Command, id or sender" value={typed} onInput={setTyped} />
        <Select label="Machine" value={on} options={[["", "All"], ...names]} onChange={(on) => narrow({ on })} />
        <Select
          label="State"
          value={state}
          options={[["", "Any"], ...states]}
          onChange={(state) => narrow({ state })}
        />
      </search>
      <Notice>{error}</Notice>
      {page?.actions.length === 0 && (
        <Empty icon="clock" title={q || on || state ? "Nothing matches" : "Nothing has run yet"}>
          <p>Each action is kept here with its output, whether it came from the console, a terminal or the API.</p>
        </Empty>
      )}
      {page && page.actions.length > 0 && (
        <Table columns={["Action", "State", "Machine", "Sent by", "When", "Took"]}>
          {page.actions.map((record) => (
            <Row key={keyText(record)} record={record} />
          ))}
        </Table>
      )}
      <nav class="row" aria-label="Pages">
        {before && (
          <a class="button" href={link("history", filter)}>
            Newest
          </a>
        )}
        {page?.next && (
          <a class="button" href={link("history", { ...filter, before: page.next })} onClick={() => scrollTo(0, 0)}>
            Older
          </a>
        )}
      </nav>
    </>
  );
}
