import { isLoopback } from "../../protocol/url.ts";
import { defaultDataDir } from "../../system/files/folders.ts";
import { byteSize, flag, integer, list, oneOf, type Parser, pairs, path, period, text, value } from "./option.ts";

const role = oneOf(["agent", "operator", "viewer"]);

const rootUrl: Parser<string> = (given) => {
  const url = URL.canParse(given) ? new URL(given) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.search || url.hash) {
    throw new Error("expected a URL such as https://studio.example.com");
  }
  if (url.protocol === "http:" && !isLoopback(url)) throw new Error("expected https, as the host is not this machine");
  return url.href.replace(/\/+$/, "");
};

const origin: Parser<string> = (given) => {
  const url = URL.canParse(given) ? new URL(given) : undefined;
  if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/` && !given.includes("*")) return url.origin;
  throw new Error("expected one origin with no path, such as https://app.example.com");
};

const roleMapping: Parser<{ value: string; role: ReturnType<typeof role>; machines?: string }> = (given, base) => {
  const [, value, name, machines] = /^(.+?)=(agent|operator|viewer)(?::\s*(\S.*))?$/i.exec(given) ?? [];
  if (value === undefined || name === undefined) {
    throw new Error("expected value=role or value=role:machines, where the role is agent, operator or viewer");
  }
  const mapping = { value, role: role(name, base), machines };
  if (mapping.role === "agent" && machines?.includes("=")) throw new Error("expected an agent's names, and no label");
  return mapping;
};

export const dataDirOptions = {
  dataDir: value(path, {
    describe: "The folder of the bundled studio's store and keys",
    default: defaultDataDir,
    defaultDescription: "the platform's data folder",
  }),
};

export const storeOptions = {
  ...dataDirOptions,
  nats: value(text, {
    describe: "Keep the studio's data in NATS JetStream, shared by its replicas: URLs, separated by commas",
  }),
  natsCreds: value(path, { describe: "The credentials file with which the studio signs in to NATS" }),
};

export const addressOptions = {
  port: value(integer(0, 65_535), { describe: "The studio's port; 0 takes a free one", default: "4780" }),
  publicUrl: value(rootUrl, { describe: "The URL at which others reach the studio, such as that of a proxy in front" }),
};

export const serverOptions = {
  host: value(text, { describe: "The address that the studio listens on", default: "127.0.0.1" }),
  agent: flag({ describe: "Also run an agent for this machine" }),
  tlsCert: value(path, { describe: "Serve HTTPS with this PEM certificate chain" }),
  tlsKey: value(path, { describe: "The private key of --tls-cert" }),
  allowOrigin: list(origin, { describe: "Let a web app at this origin call the API with a bearer token" }),
  retention: value(period, { describe: "How long the studio keeps a finished action", default: "30d" }),
  retentionSize: value(byteSize, {
    describe: "How much the studio keeps before it removes the oldest finished actions",
    default: "10GiB",
  }),
  queueExpiry: value(period, { describe: "How long an action waits for an agent before it expires", default: "1h" }),
  offlineExpiry: value(period, {
    describe: "How long a machine may be offline before the actions that it has taken end as interrupted",
    default: "7d",
  }),
  tokenLifetime: value(period, { describe: "How long the tokens of an enrolled agent live", default: "15m" }),
  skipNatsSyncCheck: flag({
    describe: "Start although NATS does not show that it syncs every write",
    onlyWith: "nats",
  }),
  oidcIssuer: value(rootUrl, { describe: "Also accept the tokens of this OpenID issuer" }),
  oidcAudience: list(text, { describe: "An audience that those tokens may have" }),
  oidcRole: list(roleMapping, {
    describe: "value=role or value=role:machines: this value of the role claim gives that role, on those machines",
  }),
  oidcRoleClaim: value(text, {
    describe: "The claim that holds roles or groups",
    default: "roles",
    onlyWith: "oidcIssuer",
  }),
  oidcSessionClaim: value(text, {
    describe: "The claim that names an agent's session",
    default: "sub",
    onlyWith: "oidcIssuer",
  }),
  oidcClientId: value(text, {
    describe: "Let people sign in to the console at that issuer, as this client",
    onlyWith: "oidcIssuer",
  }),
  oidcClientSecret: value(text, { describe: "That client's secret, if it has one", only: "settings" }),
  oidcScope: value(text, {
    describe: "The scope that the console asks for",
    defaultDescription: "openid, profile and email, and the API on Entra ID",
    onlyWith: "oidcClientId",
  }),
};

export const tokenOptions = {
  role: value(role, { describe: "The token's role: agent, operator or viewer" }),
  session: value(text, { describe: "The one session that the token is for", only: "command-line" }),
  machines: value(text, {
    describe: "The machines that it reaches: names, globs and labels that were fixed at enrolment",
    defaultDescription: "all",
    only: "command-line",
    notWith: { options: ["session"], fix: "keep one" },
  }),
  name: value(text, {
    describe: "The sender that the history shows for this token",
    defaultDescription: "your user name",
  }),
  expires: value(period, { describe: "How long the token lives", default: "30d" }),
};

export const inviteOptions = {
  role: value(oneOf(["operator", "viewer"]), { describe: "The person's role: operator or viewer" }),
  name: value(text, { describe: "The person's name, for the history and for revoking", only: "command-line" }),
  machines: tokenOptions.machines,
  expires: value(period, { describe: "How long the sign-in lasts", default: "30d" }),
};

export const enrollOptions = {
  label: pairs({ describe: "A key=value label that the agent cannot override", only: "command-line" }),
};

export const joinTokenOptions = {
  prefix: value(text, { describe: "What the names of its machines must start with", only: "command-line" }),
  ...enrollOptions,
  expires: tokenOptions.expires,
  forgetAfter: value(period, {
    describe: "Forget a machine, and its credential, once it has been offline for so long",
    default: "1d",
    only: "command-line",
  }),
};

export const studioOptionGroups = [storeOptions, addressOptions, serverOptions, tokenOptions];
