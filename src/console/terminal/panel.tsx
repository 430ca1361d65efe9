import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { TerminalEnd } from "../../client/terminal.ts";
import { useMachine } from "../api/machines.ts";
import { actionLink } from "../lib/route.ts";
import { useStore } from "../lib/store.ts";
import { Button } from "../ui/controls.tsx";
import { Notice } from "../ui/layout.tsx";
import { viewOf } from "./tabs.ts";
import type { TerminalTab, TerminalView } from "./view.ts";

const KEYS = { Esc: "\x1b", Tab: "\t", "←": "D", "↓": "B", "↑": "A", "→": "C" };

function TouchKeys({ view }: { view: TerminalView }): JSX.Element {
  const holdsCtrl = useStore(view.holdsCtrl);
  function toggleCtrl(): void {
    view.holdsCtrl.set(!holdsCtrl);
    view.focus();
  }
  return (
    <div class="touch-keys">
      <Button label="Ctrl" pressed={holdsCtrl} onClick={toggleCtrl} />
      {Object.entries(KEYS).map(([label, key]) => (
        <Button key={label} label={label} onClick={() => view.press(key)} />
      ))}
    </div>
  );
}

function Ended({ end, tab, view }: { end: TerminalEnd; tab: TerminalTab; view: TerminalView }): JSX.Element {
  function attach(): void {
    view.connect();
    view.focus();
  }
  if (end.reason !== "ended") {
    return (
      <div class="row">
        <Notice tone="info">This terminal {end.reason === "left" ? "was left" : "is now attached elsewhere"}.</Notice>
        <Button label="Attach here" onClick={attach} />
      </div>
    );
  }
  const { code, error_message = "The terminal has ended." } = end.ending;
  const isPlain = end.ending.type === "done" || code === "exit_nonzero" || code === "not_found";
  return (
    <Notice tone={isPlain ? "info" : "bad"}>
      {error_message} {tab.owner && <a href={actionLink(tab.session, tab.owner)}>Play its recording</a>}
    </Notice>
  );
}

export function TerminalPanel({ tab }: { tab: TerminalTab }): JSX.Element {
  const view = viewOf(tab);
  const state = useStore(view.state);
  const frame = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const unmount = view.mount(frame.current as HTMLElement);
    // Someone who goes through the tabs by keyboard stays among them.
    if (!document.activeElement?.matches("[role=tab]:focus-visible")) view.focus();
    return unmount;
  }, [view]);
  const isOffline = useMachine(tab.session)?.state === "offline";

  return (
    <>
      {typeof state === "object" && <Ended end={state} tab={tab} view={view} />}
      {typeof state === "string" && isOffline && (
        <Notice tone="warn">{tab.session} is offline. What you type reaches the terminal if it returns.</Notice>
      )}
      <div class="screen live" aria-busy={state === "connecting"}>
        <div ref={frame} class="frame" />
      </div>
      <TouchKeys view={view} />
    </>
  );
}
