import { MASK } from "../../protocol/mask.ts";
import { isJsonObject, type JsonObject } from "../../protocol/request.ts";
import { secretsInEnv } from "./variables.ts";

/** The request with a mask in place of each variable in its `env` that holds a secret. The same object if none does. */
export function withEnvMasked(request: JsonObject): JsonObject {
  const { env } = request;
  if (!isJsonObject(env)) return request;
  const masks = Object.entries(env).flatMap(([name, value]) =>
    typeof value === "string" && secretsInEnv({ [name]: value }, []).length > 0 ? [[name, MASK]] : [],
  );
  return masks.length > 0 ? { ...request, env: { ...env, ...Object.fromEntries(masks) } } : request;
}
