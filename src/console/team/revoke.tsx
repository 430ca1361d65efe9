import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Credential } from "../../protocol/api.ts";
import { client } from "../api/client.ts";
import { isThere } from "../api/machines.ts";
import { count } from "../lib/format.ts";
import { Check } from "../ui/controls.tsx";
import { Confirm } from "./confirm.tsx";

function machineLoss({ id, name, own }: Credential, all: Credential[]): string {
  const others = all.filter((it) => it.role === "agent" && it.session === name && it.id !== id).length;
  if (others > 0) return `An agent that uses it is cut off. ${name} keeps ${count(others, "other credential")}.`;
  const state = isThere(name) ? "is online now. It is cut off" : "can no longer sign in";
  const back = own ? " It is the studio's own agent, and stays out until you add a machine of this name." : "";
  return `${name} ${state}, and its unfinished work ends.${back}`;
}

function tokenLoss({ id, own }: Credential, all: Credential[]): string {
  const browsers = all.filter(({ parent }) => parent === id);
  const users = own
    ? "The koksmat command on the studio's machine stops working until the studio is restarted."
    : "Whatever uses this token stops working.";
  if (browsers.length === 0) return users;
  const here = browsers.some(({ current }) => current) ? ", this browser included" : "";
  return `${users} It signs out ${count(browsers.length, "browser")}${here}.`;
}

const LOSSES: Record<Credential["kind"], (credential: Credential, all: Credential[]) => string> = {
  client: machineLoss,
  token: tokenLoss,
  terminal: tokenLoss,
  link: () => "The link no longer signs anyone in.",
  join: () => "No more machines can join with it. Those that have joined stay.",
  browser: ({ current, device = "That browser" }) =>
    current ? "This is the browser that you are using: you are signed out." : `${device} is signed out.`,
};

function personLoss(name: string, held: Credential[]): string {
  return [
    `Every token, browser, terminal and unused link of ${name} stops working, and so do the links and join tokens that they made.`,
    "Their terminals, pipes, ports and copies end, and nothing more of theirs starts. Their running commands go on.",
    held.some(({ own, kind }) => own && kind === "token") &&
      "The koksmat command on the studio's machine stops working until the studio is restarted.",
    held.some(({ current }) => current) && "You are signed out too.",
  ]
    .filter(Boolean)
    .join(" ");
}

/** Says what will break, and asks. */
export function Revoke(props: { credential: Credential; all: Credential[]; onClose(): void }): JSX.Element {
  const { credential, all, onClose } = props;
  const { id, name, kind, role } = credential;
  const [everywhere, setEverywhere] = useState(false);
  const held = all.filter((it) => it.role !== "agent" && it.name === name);
  const act = (): Promise<unknown> => (everywhere ? client.revokePerson(name) : client.revoke(id));
  const choice = role !== "agent" && (
    <Check
      label={held.length > 1 ? `Revoke the person: all ${held.length} that bear this name` : "Revoke the person"}
      checked={everywhere}
      onChange={setEverywhere}
    />
  );
  return (
    <Confirm verb="Revoke" what={name} act={act} choice={choice} onClose={onClose}>
      {everywhere ? personLoss(name, held) : LOSSES[kind](credential, all)}
    </Confirm>
  );
}
