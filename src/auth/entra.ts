/* What Microsoft Entra ID does its own way. It is known by the shape of its addresses, as each cloud has other hosts. */

const GUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;
const ADDRESS = /^(https?:\/\/[^/]+)\/([^/]+)(?:\/v2\.0)?\/?$/;
/** The issuer of `common` and `organizations` has this where a tenant's id would be. */
export const ANY_TENANT = "{tenantid}";

const isGuid = (text: string): boolean => GUID.test(text);

/** The tenant's id in `https://sts.windows.net/<id>/` or `https://login.microsoftonline.com/<id>/v2.0`. */
export function tenantOf(issuer: string): string | undefined {
  const tenant = ADDRESS.exec(issuer)?.[2] ?? "";
  return isGuid(tenant) ? tenant.toLowerCase() : undefined;
}

export function isEntra(issuer: string): boolean {
  return tenantOf(issuer) !== undefined || issuer.includes(ANY_TENANT);
}

/** Whether the configuration at `address` may call itself `issuer`. A tenant answers with its id, also to its domain. */
export function mayCallItself(address: string, issuer: string): boolean {
  if (address.replace(/\/$/, "") === issuer.replace(/\/$/, "")) return true;
  const [asked, tenant] = [ADDRESS.exec(address)?.[2] ?? "", tenantOf(issuer)];
  return tenant !== undefined && (asked.toLowerCase() === tenant || asked.includes("."));
}

/** Each version of token has its own issuer and keys, and the API's registration decides which version a client gets. */
export function addressFor(address: string, version: "1.0" | "2.0"): string {
  return address.replace(ADDRESS, version === "2.0" ? "$1/$2/v2.0" : "$1/$2");
}

/** A v2.0 token names its API by the application's id, and a v1.0 token as the client spelled it. */
export function spellingsOf(audience: string): string[] {
  const id = audience.replace(/^api:\/\//, "").toLowerCase();
  return isGuid(id) ? [id, `api://${id}`] : [audience];
}
