import type { Client } from "../../client/client.ts";
import type { RunKey } from "../../protocol/api.ts";
import { messageOf } from "../../protocol/errors.ts";
import type { Review } from "../../protocol/reply.ts";
import { say } from "../output.ts";
import { canAsk } from "../prompt.ts";
import type { PrintedRun } from "./printed-run.ts";

/** Asks here and sends the decision, unless `signal` aborts first because someone has answered in the console. */
export async function answerReview(client: Client, run: RunKey, review: Review, signal: AbortSignal): Promise<void> {
  const decision = await (await import("../review-prompt.ts")).promptReview(review, signal);
  if (!signal.aborted) await client.review(run, review.proposal, decision);
}

/** Puts the reviews that steps ask for before the user, one at a time. */
export class Reviews {
  /** Resolves when the terminal is free. */
  private turn: Promise<void> = Promise.resolve();

  constructor(
    private readonly client: Client,
    private readonly stop: AbortSignal,
  ) {}

  async follow(run: PrintedRun): Promise<void> {
    let asking = new AbortController();
    await run.print(async ({ review, seq }) => {
      // Any later reply means that someone has answered, perhaps in the console.
      asking.abort();
      // Other steps' output waits, so that it cannot push a proposal off the screen or draw over it.
      for (let awaited: Promise<void> | undefined; awaited !== this.turn; await awaited) awaited = this.turn;
      if (!review) return;
      asking = new AbortController();
      this.turn = this.ask(run, review, seq, AbortSignal.any([asking.signal, this.stop])).catch((error: unknown) =>
        say(`The review of ${run.target.label} was not taken: ${messageOf(error)}`),
      );
    });
    asking.abort();
  }

  private async ask({ target, existed }: PrintedRun, review: Review, seq: number, signal: AbortSignal): Promise<void> {
    const { session, id, label } = target;
    // The replies of a step that was submitted before hold reviews that are long answered.
    if (existed && (await this.client.action(session, id)).replies > seq + 1) return;
    if (!canAsk()) return say(`${label} waits for a review: answer it in the console.`);
    say(`${label} asks for a review.`);
    await answerReview(this.client, target, review, signal);
  }
}
