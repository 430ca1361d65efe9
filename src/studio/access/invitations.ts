import type * as z from "zod";
import { DAY_MS } from "../../protocol/limits.ts";
import type { Invitation, inviteRequestSchema } from "../../protocol/team.ts";
import { type Credentials, expiryIn, shown } from "./credentials.ts";

/** A link lies about in mail and chat, so one that nobody has used ends sooner than the sign-in would. */
const UNUSED_LIFE_MS = 7 * DAY_MS;

export async function invite(
  credentials: Credentials,
  url: string,
  { expires_in_ms: signInLife, ...person }: z.output<typeof inviteRequestSchema>,
  madeBy?: string,
): Promise<Invitation> {
  const expires_at = expiryIn(Math.min(signInLife, UNUSED_LIFE_MS));
  const credential = await credentials.create({ kind: "link", ...person, expires_at, signInLife, madeBy });
  return { credential: shown(credential), link: credentials.link(credential.id, url) };
}
