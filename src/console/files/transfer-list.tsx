import PQueue from "p-queue";
import type { JSX } from "preact";
import { newId } from "../../client/new-id.ts";
import type { Remote } from "../../client/transfer.ts";
import { ActionError, messageOf } from "../../protocol/errors.ts";
import { client } from "../api/client.ts";
import { useIsThere } from "../api/machines.ts";
import { count, formatBytes } from "../lib/format.ts";
import { Store, useStore } from "../lib/store.ts";
import { Button } from "../ui/controls.tsx";
import { Exact } from "../ui/exact.tsx";
import { Icon } from "../ui/icon.tsx";
import { Waiting } from "../ui/waiting.tsx";

interface Description {
  direction: "upload" | "download";
  session: string;
  path: string;
  /** Unknown for a folder on a machine. */
  size: number | undefined;
}

/** Gives the paths that it had to leave out, if any. `force` replaces files. */
type Move = (remote: Remote, force: boolean) => Promise<string[]>;

interface Entry extends Description {
  id: string;
  stop: AbortController;
  moved: number;
  stage: "queued" | "moving" | "stopping";
  ending?: { ok: boolean; text: string; replace?(): void };
}

const REDRAW_MS = 100;

/** They go on while the user looks at other pages. */
export const transfers = new Store<Entry[]>([]);
const atOnce = new PQueue({ concurrency: 3 });

addEventListener("beforeunload", (event) => {
  if (transfers.value.some(({ ending }) => !ending)) event.preventDefault();
});

function dismiss(stop: AbortController): void {
  transfers.set(transfers.value.filter((entry) => entry.stop !== stop));
}

export function startTransfer(description: Description, move: Move, force = false): void {
  const stop = new AbortController();
  const { signal } = stop;
  const update = (change: Partial<Entry>): void =>
    transfers.set(transfers.value.map((entry) => (entry.stop === stop ? { ...entry, ...change } : entry)));
  let [moved, drawnAt, started] = [0, 0, false];
  function onMoved(bytes: number): void {
    moved += bytes;
    if (performance.now() - drawnAt < REDRAW_MS && moved !== description.size) return;
    drawnAt = performance.now();
    update({ moved });
  }
  function succeed(skipped: string[]): void {
    const done = description.direction === "upload" ? "Uploaded" : "Downloaded";
    const text = signal.aborted ? `${done} before it could be stopped` : done;
    const without = `${text} without ${count(skipped.length, "name")} that cannot be copied, such as ${skipped[0]}`;
    update({ moved, ending: { ok: skipped.length === 0, text: skipped.length === 0 ? text : without } });
  }
  function replace(): void {
    dismiss(stop);
    startTransfer(description, move, true);
  }
  function fail(error: unknown): void {
    const code = error instanceof ActionError ? error.code : undefined;
    if (code === "exists") update({ ending: { ok: false, text: "It would replace what is there.", replace } });
    else update({ ending: { ok: false, text: signal.aborted && code === "cancelled" ? "Stopped" : messageOf(error) } });
  }
  // Once it has started, only the machine can say whether a stop came in time.
  signal.addEventListener("abort", () =>
    started ? update({ stage: "stopping" }) : fail(new ActionError("cancelled", "")),
  );
  transfers.set([{ ...description, id: newId(), stop, moved, stage: "queued" }, ...transfers.value]);
  void atOnce.add(async () => {
    started = true;
    if (signal.aborted) return;
    update({ stage: "moving" });
    await move({ client, session: description.session, signal, onMoved }, force).then(succeed, fail);
  });
}

function awaited({ direction, session, stage, size, moved }: Entry, isThere: boolean): string | undefined {
  if (stage === "queued") return "Waiting for other transfers";
  if (stage === "stopping") return `Waiting for ${session} to confirm the stop`;
  if (!isThere) return `Waiting for ${session}, which is offline`;
  return direction === "upload" && moved === size ? `Waiting for ${session} to put it in place` : undefined;
}

function Row(entry: Entry): JSX.Element {
  const { direction, session, path, size, moved, stage, ending, stop } = entry;
  const isThere = useIsThere(session);
  const waiting = !ending && awaited(entry, isThere);
  const amount =
    ending || size === undefined ? formatBytes(size ?? moved) : `${formatBytes(moved)} of ${formatBytes(size)}`;
  return (
    <li class="row">
      <Icon name={direction} />
      <span class="mono grow">
        <Exact text={`${session}:${path}`} />
      </span>
      {!ending && <progress aria-label={path} {...(size !== undefined && { value: moved, max: size || 1 })} />}
      <span class="muted">{amount}</span>
      <span role="status" class={ending?.ok ? "good" : "bad"}>
        {waiting ? <Waiting key={waiting} text={waiting} /> : ending?.text}
      </span>
      {ending?.replace && <Button kind="danger" label="Replace" onClick={ending.replace} />}
      <Button
        kind="tool"
        icon="close"
        label={ending ? "Dismiss" : "Stop"}
        disabled={!ending && stage === "stopping"}
        onClick={() => (ending ? dismiss(stop) : stop.abort())}
      />
    </li>
  );
}

export function TransferList(): JSX.Element | null {
  const entries = useStore(transfers);
  if (entries.length === 0) return null;
  return (
    <ul class="card transfers" aria-label="Transfers">
      {entries.map((entry) => (
        <Row key={entry.id} {...entry} />
      ))}
    </ul>
  );
}
