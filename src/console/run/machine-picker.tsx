import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Session } from "../../protocol/api.ts";
import { messageOf } from "../../protocol/errors.ts";
import { selectSessions } from "../../protocol/selector.ts";
import { VERBATIM } from "../ui/controls.tsx";
import { Notice } from "../ui/layout.tsx";

interface PickerProps {
  sessions: Session[];
  chosen: string[];
  onChange(chosen: string[]): void;
}

export function toggled(names: string[], name: string): string[] {
  return names.includes(name) ? names.filter((other) => other !== name) : [...names, name];
}

export function MachinePicker({ sessions, chosen, onChange }: PickerProps): JSX.Element {
  const [selector, setSelector] = useState("");
  const [miss, setMiss] = useState("");
  const ticks = new Set(chosen);

  /** It is resolved as it is typed, so a command goes to the machines that are ticked and to no others. */
  function select(text: string): void {
    setSelector(text);
    setMiss("");
    try {
      onChange(text.trim() ? selectSessions(text, sessions).map(({ session }) => session) : []);
    } catch (error) {
      setMiss(messageOf(error));
      onChange([]);
    }
  }

  function toggle(session: string): void {
    setSelector("");
    setMiss("");
    onChange(toggled(chosen, session));
  }

  return (
    <div class="picker">
      <span class="muted">{chosen.length > 1 ? `On ${chosen.length}` : "On"}</span>
      <fieldset aria-label="Machines">
        {sessions.map(({ session, state }) => (
          <label key={session} class="pick" title={state}>
            <input type="checkbox" checked={ticks.has(session)} onChange={() => toggle(session)} />
            {session}
            {state !== "online" && <span class="muted">{state}</span>}
          </label>
        ))}
      </fieldset>
      {sessions.length > 1 && (
        <input
          {...VERBATIM}
          class="mono"
          aria-label="Select by name, glob or label"
          title="Select by name, glob or label"
          placeholder="web-*, env=prod"
          value={selector}
          onInput={(event) => select(event.currentTarget.value)}
        />
      )}
      <Notice tone="info">{miss}</Notice>
    </div>
  );
}
