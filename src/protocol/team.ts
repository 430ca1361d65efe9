import * as z from "zod";
import { credentialSchema, identitySchema, labelsSchema, scopeSchema } from "./api.ts";
import { DAY_MS } from "./limits.ts";

/*
 * pause, resume  POST    -> Session
 * session        DELETE  forgets the machine, and revokes its credentials
 * invitations    POST    InviteRequest -> Invitation
 * login          POST    SignIn -> Login: uses a link up for a bearer token, where signIn gives a cookie
 * person         DELETE  -> CredentialList: revokes all that bears this name
 * joinTokens     POST    JoinTokenRequest -> JoinToken
 * join           POST    JoinRequest -> Enrolment
 */

export const SIGN_IN_LIFE_MS = 30 * DAY_MS;
/** Stands between the studio's URL and the secret of a link that signs someone in. */
export const LINK_MARK = "#sign-in=";

const periodSchema = z.int().min(1);

export const inviteRequestSchema = z.strictObject({
  name: z.string().describe("The history shows it, and revoking it ends all of this person's access"),
  role: z.enum(["operator", "viewer"]),
  machines: scopeSchema.optional(),
  expires_in_ms: periodSchema.default(SIGN_IN_LIFE_MS).describe("How long the sign-in lasts"),
});
export type InviteRequest = z.input<typeof inviteRequestSchema>;
export const invitationSchema = z.object({
  credential: credentialSchema,
  link: z.string().describe("It works once, and is shown this once"),
});
export type Invitation = z.infer<typeof invitationSchema>;

export const loginSchema = z.object({ identity: identitySchema, token: z.string(), expires_at: z.number() });
export type Login = z.infer<typeof loginSchema>;

export const joinTokenRequestSchema = z.strictObject({
  prefix: z.string(),
  labels: labelsSchema.optional(),
  expires_in_ms: periodSchema.default(30 * DAY_MS),
  forget_after_ms: periodSchema.default(DAY_MS).describe("A machine that is offline for so long is forgotten"),
});
export type JoinTokenRequest = z.input<typeof joinTokenRequestSchema>;
export const joinTokenSchema = z.object({ credential: credentialSchema, token: z.string() });
export type JoinToken = z.infer<typeof joinTokenSchema>;

export const joinRequestSchema = z.object({
  token: z.string().max(16_384),
  session: z.string(),
  secret: z
    .string()
    .min(32)
    .max(200)
    .describe("Made up by the machine. With the same one, the request may be repeated"),
});
export type JoinRequest = z.infer<typeof joinRequestSchema>;
