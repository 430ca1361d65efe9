import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import type { ActionRecord, RunKey } from "../../protocol/api.ts";
import { useMayReadOutput } from "../api/machines.ts";
import { hasEnded } from "../api/records.ts";
import { count, formatBytes } from "../lib/format.ts";
import { type Loaded, useOnce, useSeen, useWork } from "../lib/hooks.ts";
import { AttachButton } from "../terminal/attach-button.tsx";
import { Player } from "../terminal/player.tsx";
import { Button } from "../ui/controls.tsx";
import { Notice } from "../ui/layout.tsx";
import { WorkNotice } from "../ui/waiting.tsx";
import { CardHeader } from "./card-header.tsx";
import { Outcome } from "./outcome.tsx";
import { ReviewPanel } from "./review.tsx";
import { LOSSES } from "./screen.ts";
import { Situation } from "./situation.tsx";
import { useOutput } from "./use-output.ts";

interface CardProps {
  address: RunKey;
  watched: Loaded<ActionRecord>;
  compact?: boolean;
  /** The ids of the plan that it is a step of. */
  plan?: string[] | undefined;
  onEnded?: (() => void) | undefined;
}

export function ActionCard({ address, watched, compact = false, plan, onEnded }: CardProps): JSX.Element {
  const { value: record, error } = watched;
  const card = useRef<HTMLElement>(null);
  const frame = useRef<HTMLDivElement>(null);
  const mayRead = useMayReadOutput(record?.action);
  const wanted = useSeen(card) && mayRead;
  const isTerminal = record?.action === "shell";
  const output = useOutput(address, frame, { wanted: wanted && !isTerminal, compact, action: record?.action });
  const [plain, setPlain] = useState(false);
  const work = useWork();
  const { review, final, printed } = output;
  const redacted = record?.final?.redacted;
  useOnce(record ? hasEnded(record) : error !== undefined, onEnded);

  return (
    <article ref={card} class={`card action ${compact ? "compact" : ""}`} aria-label={address.session} tabIndex={-1}>
      {record && (
        <CardHeader record={record} compact={compact} plan={plan} work={work}>
          {isTerminal && <AttachButton record={record} />}
          {printed && !compact && (
            <Button kind="tool" icon="text" label="Plain text" pressed={plain} onClick={() => setPlain(!plain)} />
          )}
        </CardHeader>
      )}
      <div class={`screen ${printed ? "" : "blank"}`}>
        <div ref={frame} class="frame" hidden={plain} />
        {plain && <pre>{output.text()}</pre>}
      </div>
      {wanted && isTerminal && <Player session={address.session} id={address.id} />}
      {record && !mayRead && <Notice tone="info">Only operators can see this output.</Notice>}
      {!printed && !error && (!record || (mayRead && record.action.startsWith("execute"))) && (
        <p class="screen muted">{final ? "No output." : record && hasEnded(record) ? "Loading…" : "No output yet."}</p>
      )}
      {record && output.loss && (
        <Notice tone="info">
          {LOSSES[output.loss]} The download has all {formatBytes(record.output_bytes)}.
        </Notice>
      )}
      {redacted ? <Notice tone="info">{count(redacted, "secret")} masked.</Notice> : null}
      {record && <Situation record={record} />}
      <Notice>{error ?? output.error}</Notice>
      <WorkNotice work={work} />
      {review && record?.state === "review" && <ReviewPanel key={review.proposal} address={address} review={review} />}
      {record && final && <Outcome record={record} result={final.header.result} />}
    </article>
  );
}
