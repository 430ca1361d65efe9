export const KiB = 1024;
export const MiB = 1024 * KiB;
export const DAY_MS = 86_400_000;

/** One action, as JSON. */
export const MAX_REQUEST_BYTES = 16 * MiB;
/** Session ids and action ids, in characters. */
export const MAX_ID_LENGTH = 200;
export const MAX_DEPENDENCIES = 1000;
export const MAX_PLAN_STEPS = 1000;
export const MAX_ROLLOUT_MACHINES = 10_000;
export const DEFAULT_TIMEOUT_SECONDS = 3600;
/** One review. That time does not count against the action's time-out. */
export const MAX_REVIEW_HOURS = 24;
/** Node's timers overflow at 24.8 days. */
export const MAX_TIMEOUT_SECONDS = 24 * 24 * 3600;

/** The body of a final reply on the extended protocol, and apart from it the reply's other fields as JSON. */
export const MAX_RESULT_BYTES = 8 * MiB;
/** One request of replies on the extended protocol. */
export const MAX_REPLY_BATCH_BYTES = 24 * MiB;
/** The bytes in one `upload` or one page of a `list`. The agent holds several copies of each that is in flight. */
export const TRANSFER_CHUNK_BYTES = MiB;
/** What one stream of events carries. */
export const MAX_WATCHES = 10_000;
export const MAX_ACTIONS_PER_POLL = 64;
/** How long a studio holds an idle poll. No answer is silent for over 15 s, since Application Gateway allows 20. */
export const POLL_HOLD_MS = 14_000;

/** A credential's last use is right to within this. */
export const LAST_USE_STEP_MS = 5 * 60_000;
export const MAX_SEARCH_LENGTH = 4000;
