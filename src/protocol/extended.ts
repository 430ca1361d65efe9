import * as z from "zod";
import { ERROR_CODES } from "./errors.ts";
import { replyHeaderSchema } from "./reply.ts";
import { idSchema } from "./request.ts";

/*
 * The extended protocol.
 *
 * Greeting: a classic poll that carries PROTOCOL_HEADER is answered at once with that header, and hands out nothing.
 *
 * Poll: the studio records `ack`, then hands out every action of the session that is not yet acknowledged, oldest
 * first, as frames (a `Handout` and the request's JSON). With none, it holds the poll for up to POLL_HOLD_MS. An action
 * is marked as handed out, durably, before it leaves, and from then on goes to the same `journal` alone.
 * A reply counts as an acknowledgement too. The answer's HELD_HEADER says after how many milliseconds the studio last
 * looked, so the agent can tell how old the answer is without comparing clocks. On the socket a poll stays open after
 * an answer that says `more`, and hands out each further action once.
 *
 * Check: an agent that may have missed something, such as at its start, after a failed poll or after a sleep, starts
 * nothing until a poll with an `inventory` has been answered. The studio ends what the agent should have and has not,
 * and answers with a `withdrawn` frame, without a request, for each action that the agent has and should not.
 * A frame with `check`, and no request, asks for another: its action was granted to an earlier term while the last ran.
 *
 * Replies: frames (an `AgentReplyHeader` and the body), in order within each action. The studio answers once they are
 * durable. A `seq` that it already has is ignored, and a gap is refused unless another request fills it in time.
 * An `error` always ends an unfinished action and is stored under the next free `seq`, because an agent that lost
 * power may have forgotten its last appends.
 */

export const machineSchema = z.object({
  journal: z.string().max(64).describe("Names the agent's journal, and so outlives a restart"),
  boot: z.string().max(64).describe("Names this run of the agent"),
  host: z.string().max(255),
  platform: z.string().max(64),
  code_page: z.int().optional().describe("On Windows: the code page of output that is not UTF-8"),
  version: z.string().max(64),
  root: z.string().max(4096),
  labels: z.record(z.string().max(100), z.string().max(200)),
  concurrency: z.int().min(1),
  signed_only: z.boolean().describe("The agent runs with --trust-key"),
  has_model: z.boolean().optional().describe("The agent runs with --model. Absent where it is too old to say"),
  channels: z
    .boolean()
    .optional()
    .describe("It carries live input and output. Absent where the agent or the studio is too old"),
  running: z.int().min(0),
  waiting: z.int().min(0),
  slotless: z.int().min(0).optional().describe("Terminals, forwards and copies, which run beside the slots"),
  load: z.number().min(0).describe("The load average of one minute, for each core"),
  draining: z.boolean(),
  output_refused: z.int().optional().describe("A firewall refuses its replies in every form, with this status"),
});
export type Machine = z.infer<typeof machineSchema>;

const termSchema = z.string().max(64).describe("Names the time from one start, freeze or lost connection to the next");

/** Tells an agent from a copy of itself, which has the same `journal` and, in a cloned machine, the same `boot`. */
const progressSchema = z.object({
  term: termSchema,
  serial: z.int().min(0).describe("Counts the polls of this `boot`. One that is behind gets 412"),
  nonce: z.string().max(64).describe("Differs between two polls with one `serial`, unless one is a repeat"),
  accepted: z.int().min(0).describe("How many actions the journal has ever accepted"),
});
export type Progress = z.infer<typeof progressSchema>;

const inventorySchema = z.object({
  terms: z.array(termSchema).max(100).describe("The latest terms that this journal has seen"),
  waiting: z.array(idSchema).describe("Accepted, and not started"),
  started: z.array(idSchema).describe("Started or ended, and not wholly delivered"),
  away_ms: z.number().min(0).describe("For how long this run of the agent has been out of touch"),
});
export type Inventory = z.infer<typeof inventorySchema>;

export const pollRequestSchema = z.object({
  machine: machineSchema,
  ack: z.array(idSchema).max(1000).describe("Actions that are now safe in the agent's journal"),
  take: z
    .enum(["all", "urgent", "none"])
    .describe("A full or draining agent takes only `urgent` actions. `none` is its goodbye, and is answered at once"),
  hold: z.boolean().optional().describe("False asks for an answer at once, even an empty one"),
  started: z.array(idSchema).optional().describe("Actions that have started since the last answer"),
  progress: progressSchema.optional(),
  inventory: inventorySchema.optional(),
});
export type PollRequest = z.infer<typeof pollRequestSchema>;

const withdrawalSchema = z.object({
  code: z.enum(ERROR_CODES),
  error_message: z.string(),
  ended: z.boolean().optional().describe("The studio takes no more of its output, so it is stopped even if it runs"),
});
/** Why an action must not start. */
export type Withdrawal = z.infer<typeof withdrawalSchema>;

export const handoutSchema = z.object({
  id: idSchema,
  sender: z.string(),
  withdrawn: withdrawalSchema.optional(),
  check: z.boolean().optional(),
});
export type Handout = z.infer<typeof handoutSchema>;

export const agentReplyHeaderSchema = replyHeaderSchema.extend({ id: idSchema });
export type AgentReplyHeader = z.infer<typeof agentReplyHeaderSchema>;

export const repliesResponseSchema = z.object({
  refused: z
    .array(z.object({ id: z.string(), seq: z.int(), reason: z.string() }))
    .describe("For each of these actions, the first reply that will never be stored; those before it were"),
});
export type RepliesResponse = z.infer<typeof repliesResponseSchema>;
