import { credentialListSchema } from "../../protocol/api.ts";
import { parseFields } from "../../protocol/request.ts";
import { apiRoutes } from "../../protocol/routes.ts";
import { invitationSchema, inviteRequestSchema } from "../../protocol/team.ts";
import { shown } from "../access/credentials.ts";
import { invite } from "../access/invitations.ts";
import { HttpError } from "../http/error.ts";
import { json, OPERATORS, pattern, type Route, type SignedCall } from "../http/route.ts";
import { MAX_SMALL_BODY_BYTES } from "../limits.ts";
import { checkedName } from "../names.ts";
import { managed } from "./credentials.ts";

async function invitePerson(call: SignedCall): Promise<void> {
  const credentials = managed(call);
  const request = parseFields(inviteRequestSchema, await call.exchange.jsonBody(MAX_SMALL_BODY_BYTES));
  const person = checkedName(request.name, "name");
  const invitation = await invite(credentials, call.studio.url, request, call.caller.identity.name);
  call.studio.log.info({ person, by: call.caller.identity.name, credential: invitation.credential.id }, "invited");
  call.exchange.json(invitation, 201);
}

async function revokePerson(call: SignedCall): Promise<void> {
  const revoked = await managed(call).revokePerson(call.id, call.caller.identity.name);
  if (revoked.length === 0) throw new HttpError(404, `Nobody called "${call.id}" has access: check the name.`);
  call.studio.log.info({ person: call.id, by: call.caller.identity.name }, "revoked");
  call.exchange.json({ credentials: revoked.map(shown) });
}

export const peopleRoutes: Route[] = [
  {
    operationId: "invitePerson",
    method: "POST",
    path: apiRoutes.invitations,
    summary: "Make a link that signs one person in",
    roles: OPERATORS,
    accepts: json(inviteRequestSchema),
    answers: json(invitationSchema),
    statuses: [201],
    handle: invitePerson,
  },
  {
    operationId: "revokePerson",
    method: "DELETE",
    path: pattern((_, id) => apiRoutes.person(id)),
    summary: "Revoke a person's tokens and sign-ins, and the unused links and join tokens that they made",
    roles: OPERATORS,
    answers: json(credentialListSchema),
    handle: revokePerson,
  },
];
