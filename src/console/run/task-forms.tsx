import type { JSX } from "preact";
import { isJsonObject, type JsonObject } from "../../protocol/request.ts";
import { isWindows } from "../api/machines.ts";
import { parseLines } from "../lib/command-line.ts";
import { tabStore } from "../lib/store.ts";
import { Button, Check, Field, Form } from "../ui/controls.tsx";
import { NoModelWarning, TimeoutField, timeoutIn, useFields, wholeNumber } from "./fields.tsx";
import { LABELS } from "./labels.ts";
import type { Draft, Sender } from "./send.ts";

const AGENT_DEFAULT = "The machine's default";
const MAX_ATTEMPTS = 100;
const SHARED = { workingDir: "", model: "", attempts: "3", timeout: "", autoFix: false };

const autoFixDraft = tabStore("autofix", {
  ...SHARED,
  ...{ commands: "", fixers: "", description: "", shell: false, editTests: false, editDependencies: false },
});
const runCodeDraft = tabStore("runcode", { ...SHARED, goal: "", symbols: "", runtime: "", network: false });

function sharedFields({ model, attempts, timeout, autoFix }: typeof SHARED): JsonObject {
  return {
    model: model.trim() || undefined,
    maxAttempts: wholeNumber(LABELS.maxAttempts, attempts, MAX_ATTEMPTS),
    timeout: timeoutIn(timeout),
    autoFix,
  };
}

function draftAutoFix(): Draft {
  const { commands, fixers, description, shell, editTests, editDependencies, ...shared } = autoFixDraft.value;
  if (!commands.trim()) throw new Error(`“${LABELS.commands}” is empty: type one, such as npm test.`);
  const commandsIn = (lines: string, session: string): JsonObject[] =>
    parseLines(lines, { shell, windows: isWindows(session) }).map((command) => ({
      command,
      workingDir: shared.workingDir || undefined,
    }));
  return {
    title: "AutoFix",
    requestsFor: (session) => [
      {
        action: "AutoFix",
        commands: commandsIn(commands, session),
        fixers: fixers.trim() ? commandsIn(fixers, session) : undefined,
        task_description: description.trim() || undefined,
        editTests,
        editDependencies,
        ...sharedFields(shared),
      },
    ],
  };
}

type SharedText = (name: "model" | "attempts" | "timeout") => { value: string; onInput(value: string): void };

function SharedFields({ text }: { text: SharedText }): JSX.Element {
  return (
    <>
      <Field label={LABELS.model} placeholder={AGENT_DEFAULT} mono {...text("model")} />
      <Field label={LABELS.maxAttempts} type="number" {...text("attempts")} />
      <TimeoutField {...text("timeout")} />
    </>
  );
}

export function AutoFixForm({ on, send, busy }: Sender): JSX.Element {
  const { text, flag } = useFields(autoFixDraft);
  return (
    <Form onSubmit={() => send(draftAutoFix)}>
      <NoModelWarning on={on} so="AutoFix can only run the commands and the fixers" />
      <Field label={`${LABELS.commands}, one a line`} placeholder="npm test" rows={2} mono {...text("commands")} />
      <Field
        label={`${LABELS.fixers} to try first, one a line`}
        placeholder="Optional, such as npm run format"
        rows={1}
        mono
        {...text("fixers")}
      />
      <Field label={LABELS.task_description} placeholder="Optional" {...text("description")} />
      <div class="row">
        <Field label={LABELS.workingDir} placeholder="The machine's root" mono {...text("workingDir")} />
        <SharedFields text={text} />
      </div>
      <div class="row submit">
        <Check label="Shell" {...flag("shell")} />
        <Check label="Apply patches without review" {...flag("autoFix")} />
        <Check label={LABELS.editTests} {...flag("editTests")} />
        <Check label={LABELS.editDependencies} {...flag("editDependencies")} />
        <Button kind="primary" label="Start AutoFix" disabled={busy} />
      </div>
    </Form>
  );
}

function parseSymbols(text: string): JsonObject | undefined {
  if (!text.trim()) return undefined;
  try {
    const symbols: unknown = JSON.parse(text);
    if (isJsonObject(symbols)) return symbols;
  } catch {
    // The example says more than the parser's position.
  }
  throw new Error(`“${LABELS.symbols}” is not a JSON object: write it like {"limit": 10}.`);
}

function draftRunCode(): Draft {
  const { goal, symbols, runtime, network, ...shared } = runCodeDraft.value;
  if (!goal.trim()) throw new Error(`“${LABELS.goal}” is empty: say what the script is to do.`);
  const request = {
    action: "RunCode",
    goal,
    symbols: parseSymbols(symbols),
    workingDir: shared.workingDir || undefined,
    codeRuntime: runtime.trim() || undefined,
    network,
    ...sharedFields(shared),
  };
  return { title: "RunCode", requestsFor: () => [request] };
}

export function RunCodeForm({ on, send, busy }: Sender): JSX.Element {
  const { text, flag } = useFields(runCodeDraft);
  return (
    <Form onSubmit={() => send(draftRunCode)}>
      <NoModelWarning on={on} so="RunCode will fail" />
      <Field
        label={LABELS.goal}
        placeholder="Find all .log files and summarize their size"
        rows={2}
        {...text("goal")}
      />
      <Field label={`${LABELS.symbols}, as JSON`} placeholder='{"limit": 10}' mono {...text("symbols")} />
      <div class="row">
        <Field label={LABELS.workingDir} placeholder="The machine's root" mono {...text("workingDir")} />
        <Field label={`${LABELS.codeRuntime}, such as Python`} placeholder={AGENT_DEFAULT} mono {...text("runtime")} />
        <SharedFields text={text} />
      </div>
      <div class="row submit">
        <Check label="Run without review" {...flag("autoFix")} />
        <Check label={LABELS.network} {...flag("network")} />
        <Button kind="primary" label="Start RunCode" disabled={busy} />
      </div>
    </Form>
  );
}
