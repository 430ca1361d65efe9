import PQueue from "p-queue";
import { keyText } from "../../../protocol/key-text.ts";
import type { ActionChange, ActionKey, StoredAction, StoredReply } from "../records.ts";
import { endsNeedForSecrets, withoutSecrets } from "../records.ts";
import { type BlobRef, type Blobs, inlined } from "./blobs.ts";
import type { ReplicatedLog } from "./log.ts";
import { Replies } from "./replies.ts";
import type { ActionEntry, State } from "./state.ts";

/** An action is a record in the log that names its blobs. Whether the record's write counts decides the whole change. */
export class Actions {
  /** Retention removes hundreds at once, which must not crowd out live output. */
  private readonly deletions = new PQueue({ concurrency: 8 });

  constructor(
    private readonly log: ReplicatedLog,
    private readonly state: State,
    private readonly blobs: Blobs,
  ) {}

  async create(action: StoredAction, bytes: Uint8Array): Promise<StoredAction> {
    let request: BlobRef | undefined;
    const entry = (await this.log.update("action", keyText(action), async (existing) => {
      if (existing) return undefined;
      request ??= inlined(bytes) ?? (await this.blobs.write(action.position, bytes));
      return { action, request, extents: [] };
    })) as ActionEntry;
    if (entry.action.position !== action.position) await this.blobs.delete(action.position, [request]);
    return entry.action;
  }

  async update(
    key: ActionKey,
    change: (action: StoredAction) => ActionChange | undefined,
  ): Promise<StoredAction | undefined> {
    let attempt: { owner: string; written: BlobRef[]; dropped?: BlobRef } | undefined;
    const entry = await this.log.update("action", keyText(key), async (before) => {
      // Being called again means that the last attempt did not count.
      if (attempt) await this.blobs.delete(attempt.owner, attempt.written);
      attempt = undefined;
      const changed = before && change(before.action);
      if (!before || !changed) return undefined;
      const owner = before.action.position;
      const replies = new Replies(this.blobs, owner);
      const extents = await replies.add(before.extents, changed.replies ?? []);
      const written = [...replies.written];
      let request = changed.dropRequest ? undefined : before.request;
      if (request !== undefined && endsNeedForSecrets(before.action, changed)) {
        const bytes = await this.blobs.read(owner, request);
        const masked = bytes && withoutSecrets(bytes);
        request = masked && (inlined(masked) ?? (await this.blobs.write(owner, masked)));
        if (request !== undefined) written.push(request);
      }
      attempt = { owner, written, dropped: request === before.request ? undefined : before.request };
      return { action: changed.action, request, extents };
    });
    if (attempt?.dropped) await this.blobs.delete(attempt.owner, [attempt.dropped]);
    return entry?.action;
  }

  async remove(action: StoredAction): Promise<void> {
    let removed: ActionEntry | undefined;
    await this.log.update("action", keyText(action), (entry) => {
      removed = entry?.action.position === action.position ? entry : undefined;
      return removed && null;
    });
    if (removed === undefined) return;
    const [owner, { request, extents }] = [action.position, removed];
    await this.deletions.add(async () => {
      const output = await new Replies(this.blobs, owner).blobsOf(extents);
      await this.blobs.delete(owner, [request, ...output]);
    });
  }

  async request(action: StoredAction): Promise<Uint8Array | undefined> {
    const request = (await this.entryOf(action))?.request;
    return request === undefined ? undefined : this.blobs.read(action.position, request);
  }

  async replies(action: StoredAction, from: number, maxBytes: number): Promise<StoredReply[]> {
    const extents = (await this.entryOf(action))?.extents ?? [];
    return new Replies(this.blobs, action.position).read(extents, from, action.replies, maxBytes);
  }

  /** At least as new as `action`. */
  private async entryOf(action: StoredAction): Promise<ActionEntry | undefined> {
    const find = (): ActionEntry | undefined => {
      const entry = this.state.get("action", keyText(action));
      return entry?.action.position === action.position && entry.action.replies >= action.replies ? entry : undefined;
    };
    return find() ?? this.log.sync().then(find);
  }
}
