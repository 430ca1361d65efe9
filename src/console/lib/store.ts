import { useLayoutEffect, useReducer, useRef } from "preact/hooks";

/** A value that outlives the components that show it. */
export class Store<T> {
  private readonly listeners = new Set<(value: T) => void>();

  constructor(private current: T) {}

  get value(): T {
    return this.current;
  }

  set(value: T): void {
    if (value === this.current) return;
    this.current = value;
    for (const listener of [...this.listeners]) listener(value);
  }

  subscribe(listener: (value: T) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }
}

export function useRedraw(): () => void {
  return useReducer<number, void>((count) => count + 1, 0)[1];
}

/** Draws its component again only when this part of the value has changed. */
export function usePart<T, Part>(store: Store<T>, partOf: (value: T) => Part, inputs: unknown[] = []): Part {
  const part = partOf(store.value);
  const drawn = useRef(part);
  const redraw = useRedraw();
  drawn.current = part;
  useLayoutEffect(() => {
    const compare = (): unknown => partOf(store.value) === drawn.current || redraw();
    compare();
    return store.subscribe(compare);
  }, [store, ...inputs]);
  return part;
}

export function useStore<T>(store: Store<T>): T {
  return usePart(store, (value) => value);
}

const OWNER = "owner";
const resets: (() => void)[] = [];
let shownTo: string | undefined;

/** A store that survives a reload. It stays within the tab, because a command line can hold a secret. */
export function tabStore<T>(key: string, initial: T): Store<T> {
  const store = new Store<T>(JSON.parse(sessionStorage.getItem(key) ?? "null") ?? initial);
  store.subscribe((value) => {
    try {
      sessionStorage.setItem(key, JSON.stringify(value));
    } catch {
      // What is too large to store lasts until the next reload, and must not come back as an older version.
      sessionStorage.removeItem(key);
    }
  });
  resets.push(() => store.set(initial));
  return store;
}

/** Whether someone has signed in here, and not out. */
export function isTabClaimed(): boolean {
  return sessionStorage.getItem(OWNER) !== null;
}

/** Keeps what the tab holds for the person whose it is, and leaves nothing of it to any other. */
export function claimTab(person: string): void {
  if (sessionStorage.getItem(OWNER) !== person) {
    for (const reset of resets) reset();
    sessionStorage.clear();
    sessionStorage.setItem(OWNER, person);
  }
  shownTo ??= person;
  if (shownTo === person) return;
  // Terminals, transfers and unsent commands live in memory, and must not go on under another name.
  document.body.hidden = true;
  location.reload();
}
