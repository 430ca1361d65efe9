import type { Client } from "../../client/client.ts";
import { InDoubtError, leftBehind, notConfirmed } from "../../client/left-behind.ts";
import { newId } from "../../client/new-id.ts";
import { messageOf } from "../../protocol/errors.ts";
import type { JsonObject } from "../../protocol/request.ts";
import { defaultReplyTo, toJsonReply } from "../../system/network/json-reply.ts";
import { findMachine } from "../operator.ts";
import { say } from "../output.ts";
import { answerReview } from "../remote/reviews.ts";
import type { Finished, TaskJob } from "./runner.ts";

export async function runOnAgent(client: Client, selector: string, job: TaskJob): Promise<Finished> {
  const { type, fields, options, interruption, print } = job;
  const { session, machine } = await findMachine(client, selector, options.wait, interruption.signal);
  interruption.signal.throwIfAborted();
  const id = newId();
  // Ctrl-C aborts none of this: it cancels the action, whose final reply says that the rollback is done.
  const { deadline } = interruption;
  let asking = new AbortController();
  const run = { session, id };
  let sent = false;
  interruption.open.add(run);
  try {
    await client.submit<JsonObject>(session, { ...fields, action: type, id }, { signal: deadline });
    sent = true;
    interruption.stopped
      .then(() => client.cancel(session, id, deadline))
      .catch((error: unknown) => deadline.aborted || say(messageOf(error)));
    for await (const reply of client.follow(session, id, { signal: deadline })) {
      const { header, payload } = reply;
      asking.abort();
      if (header.type !== "append") {
        // The agent's own words ask for --model, which would be taken for a flag of this command.
        const lacksModel = header.code === "model_error" && machine?.has_model === false;
        const advice = `${session} has no model: start its agent with --model, or leave out --session to work here.`;
        return {
          reply: {
            id,
            ...toJsonReply(reply, session, defaultReplyTo(session)),
            ...(lacksModel && { error_message: advice, body: advice }),
          },
          transcript: (format) =>
            client.call(session, { action: "transcript", target: id, format }, { signal: deadline }),
        };
      }
      if (payload.length > 0) await print(header.stream ?? "log", payload);
      if (!header.review) continue;
      asking = new AbortController();
      answerReview(client, run, header.review, AbortSignal.any([asking.signal, interruption.signal])).catch(
        (error: unknown) => say(`The review was not taken: ${messageOf(error)}`),
      );
    }
  } catch (error) {
    if (!deadline.aborted) {
      throw sent || error instanceof InDoubtError ? new Error(`${messageOf(error)} ${leftBehind(run)}`) : error;
    }
  } finally {
    interruption.open.delete(run);
  }
  throw new Error(notConfirmed(run));
}
