import { unescape as percentDecode } from "node:querystring";
import * as z from "zod";
import { credentialListSchema, enrollRequestSchema, enrolmentSchema } from "../../protocol/api.ts";
import { parseFields } from "../../protocol/request.ts";
import { apiRoutes } from "../../protocol/routes.ts";
import { type Credentials, shown } from "../access/credentials.ts";
import { HttpError } from "../http/error.ts";
import { type Call, json, OPERATORS, pattern, type Route, type SignedCall } from "../http/route.ts";
import { MAX_SMALL_BODY_BYTES } from "../limits.ts";
import { checkedName } from "../names.ts";

/** An operator of some machines could otherwise enrol or revoke any other, or invite themselves to all. */
export function managed({ studio, caller: { identity } }: SignedCall): Credentials {
  if (identity.session === undefined && identity.machines === undefined) return studio.credentials;
  throw new HttpError(403, "A token for some machines cannot manage credentials: use one that is for all machines.");
}

async function list(call: SignedCall): Promise<void> {
  const all = await managed(call).list();
  const { credentialId } = call.caller;
  call.exchange.json({
    credentials: all.map((it) => ({ ...shown(it), current: it.id === credentialId || undefined })),
  });
}

async function enroll(call: SignedCall): Promise<void> {
  const credentials = managed(call);
  const { session, labels } = parseFields(enrollRequestSchema, await call.exchange.jsonBody(MAX_SMALL_BODY_BYTES));
  const enrolment = await credentials.enroll(checkedName(session, "machine's name"), call.studio.url, { labels });
  call.studio.log.info({ session, by: call.caller.identity.name, credential: enrolment.credential.id }, "enrolled");
  call.exchange.json(enrolment, 201);
}

async function revoke(call: SignedCall): Promise<void> {
  if (!(await managed(call).revoke(call.id))) {
    throw new HttpError(404, `There is no credential "${call.id}": list them to see their ids.`);
  }
  call.studio.log.info({ by: call.caller.identity.name, credential: call.id }, "revoked");
  call.exchange.json({});
}

/** RFC 6749, sections 4.4 and 5.2, which also give the errors their shape. */
async function token({ studio, exchange }: Call): Promise<void> {
  const form = new URLSearchParams((await exchange.body(MAX_SMALL_BODY_BYTES)).toString());
  if (form.get("grant_type") !== "client_credentials") {
    const error = form.has("grant_type") ? "unsupported_grant_type" : "invalid_request";
    return exchange.json({ error, error_description: "Send a form with grant_type=client_credentials." }, 400);
  }
  const basic = /^basic +(\S+)$/i.exec(exchange.request.headers.authorization ?? "")?.[1];
  const [id, secret] = basic
    ? Buffer.from(basic, "base64")
        .toString()
        .split(":")
        .map((part) => percentDecode(part))
    : [form.get("client_id"), form.get("client_secret")];
  const client = await studio.credentials.client(id ?? "", secret ?? "");
  if (client === undefined) {
    const error_description = "the client id or secret is wrong, or has been revoked";
    const challenge = basic ? { "www-authenticate": 'Basic realm="koksmat"' } : {};
    return exchange.json({ error: "invalid_client", error_description }, 401, challenge);
  }
  // Awaited, so that a machine is never online before the credential that it came with counts as used.
  await studio.lastUse.note(client.id, exchange.request.headers["user-agent"]);
  const { tokenLifetime } = studio.settings;
  const access_token = await studio.credentials.token(client, "bearer", Date.now() + tokenLifetime);
  exchange.json({ access_token, token_type: "Bearer", expires_in: Math.ceil(tokenLifetime / 1000) });
}

export const credentialRoutes: Route[] = [
  {
    operationId: "createToken",
    method: "POST",
    path: apiRoutes.token,
    summary: "Trade OAuth 2 client credentials, in the form or as Basic authentication, for a token",
    roles: "anyone",
    accepts: {
      "application/x-www-form-urlencoded": z.object({
        grant_type: z.literal("client_credentials"),
        client_id: z.string().optional(),
        client_secret: z.string().optional(),
      }),
    },
    answers: json(z.object({ access_token: z.string(), token_type: z.literal("Bearer"), expires_in: z.int() })),
    handle: token,
  },
  {
    operationId: "listCredentials",
    method: "GET",
    path: apiRoutes.credentials,
    summary: "List the credentials",
    roles: OPERATORS,
    answers: json(credentialListSchema),
    handle: list,
  },
  {
    operationId: "enrollMachine",
    method: "POST",
    path: apiRoutes.credentials,
    summary: "Enrol a machine",
    roles: OPERATORS,
    accepts: json(enrollRequestSchema),
    answers: json(enrolmentSchema),
    statuses: [201],
    handle: enroll,
  },
  {
    operationId: "revokeCredential",
    method: "DELETE",
    path: pattern((_, id) => apiRoutes.credential(id)),
    summary: "Revoke a credential, and with it every token made from it",
    roles: OPERATORS,
    answers: json(z.object({})),
    handle: revoke,
  },
];
