import * as z from "zod";
import { MAX_PLAN_STEPS, MAX_ROLLOUT_MACHINES } from "./limits.ts";
import { idSchema } from "./request.ts";

/*
 * Runs whose machine, or whose time, the studio decides.
 *
 * pool           POST  PoolRequest -> ActionRecord, whose `session` is empty until a machine has the run
 * poolRun        GET   -> ActionRecord.  The id is that of the first action
 * cancelPoolRun  POST  -> ActionRecord
 * hold           POST  an action -> ActionRecord. As `submit`, but it waits for its turn in that rollout
 * rollouts       POST  RolloutRequest -> Rollout. It starts the actions that were held for it
 * rollout        GET   -> Rollout
 * cancelRollout  POST  -> Rollout
 */

export const poolRequestSchema = z.object({
  machines: z.string().trim().min(1).max(4096).describe("A selector. Machines that come to match it later count too"),
  actions: z
    .array(z.record(z.string(), z.unknown()))
    .min(1)
    .max(MAX_PLAN_STEPS)
    .describe("All go to one machine, in this order. Give each a new `id`, so that the request is safe to repeat"),
  signed: z
    .boolean()
    .optional()
    .describe("The studio only chooses. Once the record has a `session`, the sender signs and submits to that machine"),
  live: z.boolean().optional().describe("Only a machine that carries channels will do"),
  allow_empty: z.boolean().optional().describe("Wait although the selector matches no machine yet"),
});
export type PoolRequest = z.infer<typeof poolRequestSchema>;

const limit = z.int().min(1).max(MAX_ROLLOUT_MACHINES);

export const rolloutRequestSchema = z.object({
  id: idSchema,
  machines: z
    .array(z.object({ session: idSchema, ids: z.array(idSchema).min(1).max(MAX_PLAN_STEPS) }))
    .min(1)
    .max(MAX_ROLLOUT_MACHINES)
    .describe("In the order of their turns, each with the actions that were held for it"),
  parallel: limit.describe("How many machines work at once"),
  max_failures: limit.optional().describe("No further machine starts once this many have failed"),
  unsent: z
    .array(idSchema)
    .max(MAX_ROLLOUT_MACHINES)
    .optional()
    .describe("Machines that could not be sent to, which count as failed"),
});
export type RolloutRequest = z.infer<typeof rolloutRequestSchema>;

export const rolloutSchema = rolloutRequestSchema.extend({
  sender: z.string(),
  state: z.enum(["running", "done", "error"]),
  error_message: z.string().optional(),
  cancel_requested: z.boolean().optional(),
  submitted_at: z.number(),
  finished_at: z.number().optional(),
});
export type Rollout = z.infer<typeof rolloutSchema>;
