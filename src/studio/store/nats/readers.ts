import type { NatsConnection } from "@nats-io/transport-node";
import { keyText } from "../../../protocol/key-text.ts";
import type { ActionKey } from "../records.ts";

const SUBJECT = "koksmat.reading";
/** A replica that has not renewed its word for this long is gone. */
const VALID_MS = 5000;
const MAX_KEYS_PER_MESSAGE = 256;

/** Which actions are being read on other replicas, so that retention here does not remove one under its reader. */
export class Readers {
  private readonly here = new Set<ActionKey>();
  private readonly elsewhereUntil = new Map<string, number>();

  constructor(private readonly nats: NatsConnection) {
    nats.subscribe(SUBJECT, {
      callback: (error, message) => {
        for (const key of error ? [] : message.json<string[]>()) {
          this.elsewhereUntil.set(key, performance.now() + VALID_MS);
        }
      },
    });
  }

  /** Gives the function that ends it. */
  add({ session, id }: ActionKey): () => void {
    const reader = { session, id };
    this.here.add(reader);
    return () => this.here.delete(reader);
  }

  isReadElsewhere(key: ActionKey): boolean {
    return (this.elsewhereUntil.get(keyText(key)) ?? 0) > performance.now();
  }

  /** Call it every second. A reader that is quicker than that is never announced. */
  announce(): void {
    const keys = [...new Set(Array.from(this.here, keyText))];
    while (keys.length > 0) this.nats.publish(SUBJECT, JSON.stringify(keys.splice(0, MAX_KEYS_PER_MESSAGE)));
    for (const [key, until] of this.elsewhereUntil) if (until <= performance.now()) this.elsewhereUntil.delete(key);
  }
}
