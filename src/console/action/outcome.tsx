import type { JSX } from "preact";
import type { AutoFixResult } from "../../protocol/actions/auto-fix.ts";
import type { RunCodeResult } from "../../protocol/actions/run-code.ts";
import type { TranscriptFormat } from "../../protocol/actions/transcript.ts";
import type { ActionRecord } from "../../protocol/api.ts";
import { client } from "../api/client.ts";
import { findMachine, useCanSend } from "../api/machines.ts";
import { count } from "../lib/format.ts";
import { useWork } from "../lib/hooks.ts";
import { saveFile } from "../lib/local-files.ts";
import { Button } from "../ui/controls.tsx";
import { Diff } from "../ui/diff.tsx";
import { WorkNotice } from "../ui/waiting.tsx";
import { FileChanges, Listed } from "./changed-files.tsx";
import { ScriptTabs } from "./script-tabs.tsx";

const FIX_OUTCOMES: Record<AutoFixResult["outcome"], string> = {
  passed: "It passed as it was",
  flaky: "Flaky: it passed on another run, unchanged",
  fixed: "Fixed",
  not_fixed: "Not fixed",
};

function FixOutcome({ outcome, diff, attempts, tokens, kept, ran, replaced }: AutoFixResult): JSX.Element {
  return (
    <>
      <div class="row">
        <h3>{FIX_OUTCOMES[outcome]}</h3>
        <span class="muted">
          {count(attempts, "attempt")} · {count(tokens, "token")}
        </span>
      </div>
      <Listed label="Edited by someone else, so not restored" items={kept} />
      <Listed label={`Taken back, with copies in ${replaced?.folder}`} items={replaced?.files} />
      <Listed label={outcome === "flaky" ? "Ran, and changed no file" : "Made with"} items={ran} />
      {diff && <Diff diff={diff} />}
    </>
  );
}

function CodeOutcome({ runtime, code, value, output, files, not_run }: RunCodeResult): JSX.Element {
  return (
    <>
      <ScriptTabs code={code} runtime={runtime} ran={not_run ? undefined : { value, output }} />
      <FileChanges {...files} />
    </>
  );
}

const FORMATS: [format: TranscriptFormat, label: string, extension: string][] = [
  ["markdown", "Markdown", "md"],
  ["html", "HTML", "html"],
  ["pdf", "PDF", "pdf"],
];

function Transcripts({ record: { session, id, action } }: { record: ActionRecord }): JSX.Element | null {
  const work = useWork();
  if (!useCanSend(session)) return null;
  const save = (format: TranscriptFormat, extension: string) => () =>
    work.start(async () => {
      if (findMachine(session)?.state === "offline")
        throw new Error(`The transcript is on ${session}, which is offline.`);
      const transcript = await client.call(session, { action: "transcript", target: id, format });
      saveFile(`${action}-${id}.${extension}`, transcript as BlobPart);
    });
  return (
    <>
      <div class="row">
        <span class="muted">Transcript</span>
        {FORMATS.map(([format, label, extension]) => (
          <Button key={format} label={label} icon="download" disabled={work.busy} onClick={save(format, extension)} />
        ))}
      </div>
      <WorkNotice work={work} waitsFor={`${session} to send the transcript`} />
    </>
  );
}

/** What an AutoFix or a RunCode came to. */
export function Outcome({ record, result }: { record: ActionRecord; result: unknown }): JSX.Element | null {
  if (record.action !== "autofix" && record.action !== "runcode") return null;
  // With neither a result nor any progress, the task never began, and there is no transcript.
  if (!result && record.replies < 2) return null;
  return (
    <section class="outcome stack" aria-label="Outcome">
      {Boolean(result) && record.action === "autofix" && <FixOutcome {...(result as AutoFixResult)} />}
      {Boolean(result) && record.action === "runcode" && <CodeOutcome {...(result as RunCodeResult)} />}
      <Transcripts record={record} />
    </section>
  );
}
