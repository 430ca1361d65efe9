import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../protocol/errors.ts";
import { studioNow } from "./clock.ts";
import { Store, useRedraw, useStore } from "./store.ts";

export interface Work {
  busy: boolean;
  /** When it began, while it is busy. */
  since?: number;
  error: string | undefined;
  start(work: () => Promise<unknown>): void;
}

/** What a button starts. A second click is ignored until it ends, so nothing is sent twice. */
export function useWork(): Work {
  const running = useRef(false);
  const [state, setState] = useState<Omit<Work, "start">>({ busy: false, error: undefined });
  async function start(work: () => Promise<unknown>): Promise<void> {
    if (running.current) return;
    running.current = true;
    setState({ busy: true, since: studioNow(), error: undefined });
    const error = await work().then(() => undefined, messageOf);
    running.current = false;
    setState({ busy: false, error });
  }
  return { ...state, start };
}

export interface Loaded<T> {
  value?: T;
  error?: string;
}

/** Runs `load` whenever `inputs` change. A value stays until the next is there. */
export function useLoaded<T>(load: (signal: AbortSignal) => Promise<T>, inputs: unknown[]): Loaded<T> {
  const [state, setState] = useState<Loaded<T>>({});
  useEffect(() => {
    const stop = new AbortController();
    load(stop.signal).then(
      (value) => stop.signal.aborted || setState({ value }),
      (error) => stop.signal.aborted || setState({ error: messageOf(error) }),
    );
    return () => stop.abort();
  }, inputs);
  return state;
}

const visible = new Store(!document.hidden);
document.addEventListener("visibilitychange", () => visible.set(!document.hidden));

/** All tabs share a browser's six connections to the studio, so a hidden one lets go of its stream. Gives the failure. */
export function useWhileVisible(
  watch: (signal: AbortSignal) => Promise<unknown>,
  inputs: unknown[],
): string | undefined {
  const shown = useStore(visible);
  return useLoaded(async (signal) => shown && watch(signal), [shown, ...inputs]).error;
}

/** The latest value that `watch` has given. */
export function useWatched<T>(watch: (signal: AbortSignal) => AsyncIterable<T>, inputs: unknown[]): Loaded<T> {
  const [value, setValue] = useState<T>();
  const error = useWhileVisible(async (signal) => {
    for await (const next of watch(signal)) setValue(next);
  }, inputs);
  return { value, error };
}

/** The studio's time. */
export function useNow(everyMs: number): number {
  const redraw = useRedraw();
  useEffect(() => {
    const timer = setInterval(redraw, everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return studioNow();
}

/** True from the moment that the element first comes near the screen. */
export function useSeen(element: RefObject<Element | null>): boolean {
  const [seen, setSeen] = useState(false);
  useEffect(() => {
    if (seen || !element.current) return;
    const observer = new IntersectionObserver((entries) => setSeen(entries.some((it) => it.isIntersecting)), {
      rootMargin: "300px",
    });
    observer.observe(element.current);
    return () => observer.disconnect();
  }, [seen]);
  return seen;
}

/** When the element goes while it has the focus, the nearest card, dialog or page around it takes over. */
export function useFocusHandover(element: RefObject<Element | null>): void {
  useLayoutEffect(() => {
    const leaving = element.current;
    return () => {
      if (!leaving?.contains(document.activeElement)) return;
      const around: HTMLElement[] = [];
      for (let it = leaving.parentElement; it; it = it.parentElement) around.push(it);
      queueMicrotask(() => {
        if (document.activeElement !== document.body) return;
        around.find((it) => it.isConnected && it.matches('[tabindex="-1"], dialog'))?.focus({ preventScroll: true });
      });
    };
  }, []);
}

/** Calls `then` when `condition` has become true. */
export function useOnce(condition: boolean, then: (() => void) | undefined): void {
  useEffect(() => (condition ? then?.() : undefined), [condition]);
}
