import { keyText } from "../../protocol/key-text.ts";
import type { ActionKey, StoredAction } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { type Claimant, journalOf } from "./presence.ts";

const DELAY_MS = 200;

/** What an agent has said of an action: that it is safe in this journal, and perhaps that it has started. */
type Acknowledgement = ActionKey & { journal: string; term: string | undefined; started: boolean; at: number };

/**
 * Acknowledgements wait a moment, since a quick action's reply makes writing them needless. Only a crash loses one, and
 * the agent's inventory then makes up for it.
 */
export class Acknowledgements {
  private readonly unwritten = new Map<string, Acknowledgement>();
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly store: Store) {}

  async add(poll: Claimant, ids: string[], startedIds: string[] = []): Promise<void> {
    const from = { session: poll.session, journal: journalOf(poll), term: poll.progress?.term, at: Date.now() };
    const started = new Set(startedIds);
    const acks = [...new Set([...ids, ...started])].map((id) => ({ ...from, id, started: started.has(id) }));
    if (this.store.shared) await Promise.all(acks.map((ack) => this.write(ack)));
    else if (acks.length > 0) {
      for (const ack of acks) if (ack.started || !this.has(ack)) this.unwritten.set(keyText(ack), ack);
      this.timer ??= setTimeout(() => void this.flush(), DELAY_MS);
    }
  }

  has(key: ActionKey): boolean {
    return this.unwritten.has(keyText(key));
  }

  async flush(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    const writes = [...this.unwritten].map(([text, ack]) =>
      this.write(ack).finally(() => this.unwritten.get(text) === ack && this.unwritten.delete(text)),
    );
    await Promise.allSettled(writes);
  }

  private async write({ journal, term, started, at, ...key }: Acknowledgement): Promise<void> {
    const isNews = (it?: StoredAction): boolean =>
      it?.journal === journal &&
      (!term || (it.grant?.term ?? term) === term) &&
      !it.final &&
      (!it.acknowledged || (started && !it.started && it.replies === 0));
    if (!isNews(await this.store.action(key))) return;
    const news = { acknowledged: true, ...(started && { started, startedAt: at }) };
    await this.store.updateAction(key, (action) => (isNews(action) ? { action: { ...action, ...news } } : undefined));
  }
}
