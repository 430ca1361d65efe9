import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { DAY_MS } from "../../protocol/limits.ts";
import { scopeOf } from "../../protocol/selector.ts";
import type { Invitation } from "../../protocol/team.ts";
import { someOf } from "../../protocol/wording.ts";
import { client } from "../api/client.ts";
import { machines } from "../api/machines.ts";
import { count, formatDate } from "../lib/format.ts";
import { useWork } from "../lib/hooks.ts";
import { useStore } from "../lib/store.ts";
import { Button, Dialog, Field, Form, Select } from "../ui/controls.tsx";
import { WorkNotice } from "../ui/waiting.tsx";
import { Line, LocalOnly } from "./handover.tsx";

const NAMES_SHOWN = 8;
const ROLES: [string, string][] = [
  ["viewer", "Viewer"],
  ["operator", "Operator"],
];

export const daysOf = (days: number[]): [string, string][] => days.map((it) => [`${it * DAY_MS}`, count(it, "day")]);

function Reach({ selector }: { selector: string }): JSX.Element {
  const reaches = scopeOf(selector);
  const names = (useStore(machines) ?? []).flatMap((it) => (reaches(it.session, it.fixed_labels) ? it.session : []));
  return (
    <p class="muted small" role="status">
      {names.length > 0 ? `Reaches ${someOf(names, NAMES_SHOWN)}.` : "Reaches no machine yet."}
      {selector.includes("=") && " Only labels that were fixed at enrolment count."}
    </p>
  );
}

function Link({ credential: { name, expires_at = 0 }, link }: Invitation): JSX.Element {
  return (
    <>
      <p>
        Send this to {name}, to open in a browser or give to <code>koksmat login</code>. It works once, until{" "}
        {formatDate(expires_at)}, and is shown only now.
      </p>
      <Line text={link} />
      <LocalOnly url={link} />
    </>
  );
}

export function Invite({ onClose }: { onClose(): void }): JSX.Element {
  const [name, setName] = useState("");
  const [role, setRole] = useState("viewer");
  const [selector, setSelector] = useState("");
  const [life, setLife] = useState(`${30 * DAY_MS}`);
  const [invitation, setInvitation] = useState<Invitation>();
  const work = useWork();
  const scope = selector.trim() || undefined;
  async function invite(): Promise<void> {
    const person = { name: name.trim(), role: role === "operator" ? role : "viewer", machines: scope } as const;
    setInvitation(await client.invite({ ...person, expires_in_ms: Number(life) }));
  }
  return (
    <Dialog title="Invite a person" onClose={onClose}>
      {invitation ? (
        <Link {...invitation} />
      ) : (
        <Form onSubmit={() => work.start(invite)}>
          <Field label="Name" required value={name} onInput={setName} />
          <div class="row">
            <Select label="Role" value={role} options={ROLES} onChange={setRole} />
            <Select label="Signed in for" value={life} options={daysOf([1, 7, 30, 365])} onChange={setLife} />
          </div>
          <Field label="Machines" placeholder="All, or web-*, env=test" mono value={selector} onInput={setSelector} />
          {scope && <Reach selector={scope} />}
          <WorkNotice work={work} />
          <div class="row submit">
            <Button kind="primary" label="Create the link" disabled={work.busy} />
          </div>
        </Form>
      )}
    </Dialog>
  );
}
