import type { RunKey } from "./api.ts";

/** No session id holds a line break. The store in NATS keeps its actions under this text, so it must not change. */
export function keyText({ session, id }: RunKey): string {
  return `${session}\n${id}`;
}
