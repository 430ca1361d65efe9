import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { ActionRecord } from "../../protocol/api.ts";
import { stepName } from "../lib/format.ts";
import { actionLink } from "../lib/route.ts";
import { Badge, lookOf } from "./status.tsx";

/** Each step stands one stage after the last step that it needs. `records` has dependencies first. */
function stagesOf(records: ActionRecord[]): ActionRecord[][] {
  const stageOf = new Map<string, number>();
  const stages: ActionRecord[][] = [];
  for (const record of records) {
    const stage = 1 + Math.max(-1, ...record.dependencies.map((id) => stageOf.get(id) ?? -1));
    stageOf.set(record.id, stage);
    stages[stage] ??= [];
    stages[stage].push(record);
  }
  return stages;
}

function needsOf({ state, dependencies, waiting_for, waiting_for_slot }: ActionRecord): string {
  if (waiting_for_slot) return "waits for a slot";
  if (state === "waiting") return `waits for ${waiting_for.map(stepName).join(", ")}`;
  return dependencies.length > 0 ? `after ${dependencies.map(stepName).join(", ")}` : "needs nothing";
}

function Step({ record }: { record: ActionRecord }): JSX.Element {
  return useMemo(
    () => (
      <a class="card step" href={actionLink(record.session, record.id)}>
        <strong class="mono">{stepName(record.id)}</strong>
        <Badge {...lookOf(record)} />
        <span class="muted">{needsOf(record)}</span>
      </a>
    ),
    [record],
  );
}

export function PlanGraph({ records }: { records: ActionRecord[] }): JSX.Element {
  return (
    <ol class="plan-graph" aria-label="What waits for what">
      {stagesOf(records).map((stage) => (
        <li>
          {stage.map((record) => (
            <Step key={record.id} record={record} />
          ))}
        </li>
      ))}
    </ol>
  );
}

export function StepLinks({ session, ids }: { session: string; ids: string[] }): JSX.Element {
  return <>{ids.map((id, index) => [index > 0 && ", ", <a href={actionLink(session, id)}>{stepName(id)}</a>])}</>;
}
