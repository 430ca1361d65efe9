import * as z from "zod";
import { machineSchema } from "./extended.ts";
import { MAX_SEARCH_LENGTH, MAX_WATCHES } from "./limits.ts";
import { replyHeaderSchema } from "./reply.ts";

/*
 * The bundled studio's API for people and their programs; routes.ts has the paths. Times are epoch milliseconds.
 *
 * me           GET     -> Identity
 * signIn       POST    SignIn -> Identity, and a cookie. The link that the studio prints is `/#sign-in=<secret>`.
 * signOut      POST
 * token        POST    OAuth 2 client credentials
 * credentials  GET     -> CredentialList;  POST EnrollRequest -> Enrolment
 * credential   DELETE  revokes it
 * sessions     GET     -> SessionList
 * history      GET     ?HistoryQuery -> HistoryPage, newest first
 * submit       POST    an action -> ActionRecord: 201, or 200 if that id exists with the same content, or else 409.
 *                      With `?transient=true`, an `upload` of chunks alone is left out of the history and dropped soon.
 * action       GET     -> ActionDetail
 * replies      GET     ?from=<seq>: the replies from there on, live until the final one. Frames (a ReplyHeader and the
 *                      body) when `Accept` is FRAMES_TYPE, where a `null` header only keeps the connection alive;
 *                      else server-sent events of JsonReply. ?tail=<bytes> starts about that far before the end.
 * output       GET     ?offset=&length=: the bytes of the output, as a download
 * cancel       POST    -> ActionRecord
 * events       POST    EventsRequest -> frames of a StudioEvent, or `null` to keep the connection alive
 *
 * team.ts has the routes for machines, invitations and join tokens, and schedule.ts those for pools and rollouts.
 * Every failure has the shape of `apiErrorSchema`.
 */

export const apiErrorSchema = z.object({ error: z.string().describe("A sentence that names the cause") });

const roleSchema = z.enum(["agent", "operator", "viewer"]);
export type Role = z.infer<typeof roleSchema>;

export const scopeSchema = z
  .string()
  .trim()
  .min(1)
  .max(4096)
  .describe("A selector. The token reaches these machines alone");
export const labelsSchema = machineSchema.shape.labels;

export const identitySchema = z.object({
  name: z.string(),
  role: roleSchema,
  session: z.string().optional(),
  machines: scopeSchema.optional(),
});
export type Identity = z.infer<typeof identitySchema>;

export const signInSchema = z.object({
  secret: z.string().max(16_384).describe("From the sign-in link, or an operator's or viewer's bearer token"),
});

export const sessionSchema = z.object({
  session: z.string(),
  state: z.enum(["online", "paused", "draining", "offline", "revoked"]),
  paused: z.boolean().optional().describe("No glob, label or pool picks it. Also set while it is offline"),
  labels: labelsSchema.optional().describe("The agent's own, with `fixed_labels` over them"),
  fixed_labels: labelsSchema.optional().describe("Set at its enrolment"),
  forget_at: z.number().optional().describe("It joined by token, and is forgotten then unless it comes back"),
  last_seen: z.number().optional(),
  machine: machineSchema.optional().describe("Absent before the first poll, and on the classic protocol"),
  conflict: z.object({ host: z.string(), at: z.number() }).optional().describe("Another machine claimed this session"),
});
export type Session = z.infer<typeof sessionSchema>;
export const sessionListSchema = z.object({
  sessions: z.array(sessionSchema),
  version: z.string().describe("The studio's"),
});
export type SessionList = z.infer<typeof sessionListSchema>;

export interface RunKey {
  session: string;
  id: string;
}

const actionStateSchema = z
  .enum(["queued", "waiting", "running", "review", "unknown", "done", "error"])
  .describe("`waiting` is for its dependencies or a slot; `unknown` was handed to an agent that is now offline");
export type ActionState = z.infer<typeof actionStateSchema>;

export const actionRecordSchema = z.object({
  session: z.string(),
  id: z.string(),
  action: z.string().describe("In lower case"),
  summary: z.string().describe("What runs, such as the command, on one line. It ends in … where it is cut"),
  description: z.string().optional().describe("The sender's `task_description`"),
  env_names: z
    .array(z.string())
    .optional()
    .describe("The first names in its `env`, without their values. Not for viewers"),
  folder: z.string().optional().describe("The working folder that it asked for"),
  sender: z.string(),
  state: actionStateSchema,
  dependencies: z.array(z.string()),
  waiting_for: z.array(z.string()).describe("The dependencies that have not ended"),
  waiting_for_slot: z.boolean().optional().describe("The agent has it, and runs as many others as it may"),
  cancel_requested: z.boolean().optional().describe("The machine has not yet confirmed a cancel with a final reply"),
  waiting_for_turn: z.boolean().optional().describe("Its rollout has not come to this machine yet"),
  waiting_for_signature: z
    .boolean()
    .optional()
    .describe("A pool has chosen its machine, and its sender must submit it"),
  waiting_for_model: z
    .object({
      model: z.string(),
      since: z.number().describe("When the call began, by the studio's clock"),
      status: z.int().optional().describe("The server refused the last try with this, such as 429"),
      retry_at: z.number().optional().describe("The last try failed, and the next begins then"),
    })
    .optional(),
  rollout: z.string().optional().describe("The id of its rollout"),
  pool: z
    .string()
    .optional()
    .describe("The selector of the pool that it was sent to. `session` is empty while it waits"),
  steps: z
    .array(z.string())
    .optional()
    .describe("From a pool's own routes: the ids of all that go to the same machine"),
  submitted_at: z.number(),
  started_at: z.number().optional().describe("When the studio heard that it had started, unless it had ended by then"),
  cancel_requested_at: z.number().optional(),
  finished_at: z.number().optional(),
  replies: z.int().describe("How many are stored, which is the next `seq`"),
  output_bytes: z.int(),
  final: replyHeaderSchema.omit({ result: true }).optional(),
});
export type ActionRecord = z.infer<typeof actionRecordSchema>;

export const actionDetailSchema = actionRecordSchema.extend({
  full_summary: z.string().optional().describe("The whole of a `summary` that is cut"),
  request: z.record(z.string(), z.unknown()).optional().describe("As submitted; absent when large, and for viewers"),
});
export type ActionDetail = z.infer<typeof actionDetailSchema>;

export const historyQuerySchema = z.object({
  session: z.string().optional(),
  q: z.string().max(MAX_SEARCH_LENGTH).optional().describe("Words that the command, id, session or sender must hold"),
  machines: z.string().max(4096).optional().describe("A selector"),
  id: z.string().max(200).optional(),
  sender: z.string().max(1000).optional(),
  state: actionStateSchema.optional(),
  outcome: z
    .enum(["failed", "stopped"])
    .optional()
    .describe("Which of those in the state `error`. `stopped` is cancelled, rejected or skipped"),
  open: z.literal("true").optional().describe("Only what has not ended"),
  since: z.coerce.number().optional().describe("Only what was submitted from this time on"),
  before: z.string().max(200).optional().describe("The `next` of the page before"),
  limit: z.coerce.number().int().min(1).max(200).default(50),
});
export type HistoryQuery = z.infer<typeof historyQuerySchema>;
export const historyPageSchema = z.object({
  actions: z.array(actionRecordSchema),
  next: z.string().optional(),
  filters: z.array(z.string()).optional().describe("The query's fields that were obeyed. An old studio knows fewer"),
});
export type HistoryPage = z.infer<typeof historyPageSchema>;

const runKey = { session: z.string(), id: z.string() };
const watchSchema = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("machines") }),
  z.object({ kind: z.literal("history"), query: historyQuerySchema }),
  z.object({ kind: z.literal("record"), ...runKey }),
  z.object({ kind: z.literal("pool"), id: z.string() }).describe("The record of a pool's run, until a machine has it"),
  z.object({
    kind: z.literal("replies"),
    ...runKey,
    from: z.int().min(0).default(0).describe("The first `seq` to send"),
    tail: z.int().min(0).optional().describe("Leave out all but about this many bytes of what is already stored"),
  }),
]);
export type Watch = z.infer<typeof watchSchema>;

/** Each of these reads all machines, or may read the whole history. */
const MAX_WATCHED_LISTS = 100;
export const eventsRequestSchema = z.object({
  watches: z
    .array(watchSchema)
    .max(MAX_WATCHES)
    .refine(
      (watches) => watches.filter((it) => !("id" in it)).length <= MAX_WATCHED_LISTS,
      `watch at most ${MAX_WATCHED_LISTS} lists of machines or of the history`,
    ),
});

export const studioEventSchema = z.object({
  watch: z.int().describe("Its place in `watches`"),
  machines: z.array(sessionSchema).optional(),
  history: historyPageSchema.optional(),
  record: actionRecordSchema.optional(),
  offline: z.boolean().optional().describe("With `record`: the run has not ended, and its machine is offline"),
  output_refused: z.int().optional().describe("With `record`: the run has not ended, and its machine reports this"),
  reply: replyHeaderSchema.optional().describe("The frame's payload is its body"),
  refused: apiErrorSchema.extend({ status: z.int() }).optional().describe("Ends this watch, and no other"),
});
export type StudioEvent = z.infer<typeof studioEventSchema>;

export const credentialSchema = z.object({
  id: z.string(),
  kind: z.enum(["client", "token", "browser", "link", "terminal", "join"]),
  name: z.string(),
  role: roleSchema,
  session: z.string().optional(),
  machines: scopeSchema.optional(),
  prefix: z.string().optional().describe("A join token enrols only machines whose names start with this"),
  labels: labelsSchema.optional().describe("A join token fixes these on its machines"),
  created_at: z.number(),
  expires_at: z.number().optional(),
  last_used_at: z.number().optional().describe("To within 5 minutes"),
  device: z.string().optional().describe("From the `User-Agent` of that use"),
  parent: z.string().optional().describe("The token with which a browser signed in. Revoking that signs it out"),
  own: z.boolean().optional().describe("The studio made it for its own machine"),
  current: z.boolean().optional().describe("In a list: the request for the list came with it"),
});
export type Credential = z.infer<typeof credentialSchema>;
export const credentialListSchema = z.object({ credentials: z.array(credentialSchema) });
export type CredentialList = z.infer<typeof credentialListSchema>;

export const enrollRequestSchema = z.object({
  session: z.string(),
  labels: labelsSchema.optional().describe("Fixed: the agent cannot override them"),
});
export const enrolmentSchema = z.object({
  credential: credentialSchema,
  env: z.record(z.string(), z.string()).describe("The variables with which the agent signs in, shown this once"),
});
export type Enrolment = z.infer<typeof enrolmentSchema>;
