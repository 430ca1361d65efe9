import type { JSX } from "preact";
import { DEFAULT_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS } from "../../protocol/limits.ts";
import { someOf } from "../../protocol/wording.ts";
import { findMachine, machines } from "../api/machines.ts";
import { type Store, useStore } from "../lib/store.ts";
import { Field } from "../ui/controls.tsx";
import { Notice } from "../ui/layout.tsx";
import { LABELS } from "./labels.ts";

type NamesOf<Values, Kind> = { [Name in keyof Values]: Values[Name] extends Kind ? Name : never }[keyof Values];

/** The props that tie a control to one of a form's values. */
export function useFields<Values extends Record<string, string | boolean>>(store: Store<Values>) {
  const values = useStore(store);
  const setter = (name: keyof Values) => (value: unknown) => store.set({ ...store.value, [name]: value });
  return {
    text: (name: NamesOf<Values, string>) => ({ value: String(values[name] ?? ""), onInput: setter(name) }),
    flag: (name: NamesOf<Values, boolean>) => ({ checked: values[name] === true, onChange: setter(name) }),
  };
}

export function wholeNumber(label: string, text: string, most: number): number {
  const number = Number(text);
  if (Number.isInteger(number) && number >= 1 && number <= most) return number;
  throw new Error(`“${label}” must be a whole number from 1 to ${most}.`);
}

export function timeoutIn(text: string): number | undefined {
  return text ? wholeNumber(LABELS.timeout, text, MAX_TIMEOUT_SECONDS) : undefined;
}

export function TimeoutField(props: { value: string; onInput(value: string): void }): JSX.Element {
  return <Field label={LABELS.timeout} type="number" placeholder={String(DEFAULT_TIMEOUT_SECONDS)} {...props} />;
}

const NAMES_SHOWN = 5;

export function NoModelWarning({ on, so }: { on: string[]; so: string }): JSX.Element | null {
  useStore(machines);
  const names = on.filter((name) => findMachine(name)?.machine?.has_model === false);
  if (names.length === 0) return null;
  return (
    <Notice tone="warn">
      {someOf(names, NAMES_SHOWN)} {names.length === 1 ? "has" : "have"} no model, so {so}. Start the agent with{" "}
      <code>--model</code>, as in <code>koksmat auto run --model ollama/NAME</code> or{" "}
      <code>npm start -- --model ollama/NAME</code>.
    </Notice>
  );
}
