import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { shellWord } from "../../protocol/command-line.ts";
import { DAY_MS } from "../../protocol/limits.ts";
import type { JoinToken } from "../../protocol/team.ts";
import { client } from "../api/client.ts";
import { useWork } from "../lib/hooks.ts";
import { parseLabels } from "../lib/labels.ts";
import { Button, Dialog, Field, Form, Select } from "../ui/controls.tsx";
import { WorkNotice } from "../ui/waiting.tsx";
import { Installing, Line, LocalOnly } from "./handover.tsx";
import { daysOf } from "./invite.tsx";

const ABSENCES: [string, string][] = [["600000", "10 minutes"], ["3600000", "1 hour"], ...daysOf([1, 30])];

function Instructions({ credential: { prefix = "" }, token }: JoinToken): JSX.Element {
  const name = `${shellWord(prefix)}"$(hostname)"`;
  return (
    <>
      <Installing />
      <h3>2. Start its agent</h3>
      <p>Have each new machine run this when it starts. The token is shown only now.</p>
      <Line text={`KOKSMAT_JOIN_TOKEN=${token} koksmat auto run ${name} ${shellWord(location.origin)}`} />
      <LocalOnly url={location.origin} />
    </>
  );
}

export function NewJoinToken({ onClose }: { onClose(): void }): JSX.Element {
  const [prefix, setPrefix] = useState("");
  const [labels, setLabels] = useState("");
  const [life, setLife] = useState(`${30 * DAY_MS}`);
  const [absence, setAbsence] = useState(`${DAY_MS}`);
  const [made, setMade] = useState<JoinToken>();
  const work = useWork();
  async function create(): Promise<void> {
    const times = { expires_in_ms: Number(life), forget_after_ms: Number(absence) };
    setMade(await client.createJoinToken({ prefix: prefix.trim(), labels: parseLabels(labels), ...times }));
  }
  return (
    <Dialog title="Let machines enrol themselves" onClose={onClose}>
      {made ? (
        <Instructions {...made} />
      ) : (
        <Form onSubmit={() => work.start(create)}>
          <Field label="Prefix of their names" placeholder="ci-" mono required value={prefix} onInput={setPrefix} />
          <Field label="Labels" placeholder="Optional: pool=ci, os=linux" mono value={labels} onInput={setLabels} />
          <div class="row">
            <Select label="The token lasts" value={life} options={daysOf([1, 7, 30, 365])} onChange={setLife} />
            <Select label="Forget when offline for" value={absence} options={ABSENCES} onChange={setAbsence} />
          </div>
          <WorkNotice work={work} />
          <div class="row submit">
            <Button kind="primary" label="Create the token" disabled={work.busy} />
          </div>
        </Form>
      )}
    </Dialog>
  );
}
