import * as z from "zod";
import type { Line } from "../channel/line.ts";
import { ActionError, ERROR_CODES } from "../errors.ts";

/* A client that cannot go on says why. That takes a channel of its own, since the main one may be full or unread. */

const MAX_REASON_LENGTH = 8192;
const messageSchema = z.lazy(() =>
  z.object({ type: z.literal("give_up"), code: z.enum(ERROR_CODES), reason: z.string().max(MAX_REASON_LENGTH) }),
);

/** The failure is the client's, so nothing is wrong with what has arrived from it. */
export class GivenUp extends ActionError {}

export async function giveUp(line: Line, error: Error): Promise<void> {
  const code = error instanceof ActionError ? error.code : "io_error";
  await line.open().send({ type: "give_up", code, reason: error.message.slice(0, MAX_REASON_LENGTH) });
}

export function closeWhenGivenUp(line: Line): void {
  line.onChannel = (channel) => {
    const hear = async (): Promise<void> => {
      for await (const { message } of channel) {
        const { data } = messageSchema.safeParse(message);
        if (data) line.close(new GivenUp(data.code, data.reason));
      }
    };
    hear().catch(() => {});
  };
}
