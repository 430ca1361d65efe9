import { duration, flag, path, text, value } from "./option.ts";

export const networkOptions = {
  caFile: value(path, { describe: "Also trust the certificate authorities in this PEM file" }),
  clientCert: value(path, { describe: "Present this PEM client certificate" }),
  clientKey: value(path, { describe: "The private key of --client-cert" }),
};

export const connectionOptions = {
  studioUrl: value(text, { describe: "The studio's root URL", env: "STUDIO_URL" }),
  azureCli: flag({ describe: "Take the token from the Azure CLI" }),
  scope: value(text, { describe: "The scope to ask for" }),
  allowManagementToken: flag({
    describe: "Let --azure-cli, with no --scope, give the studio a token with your Azure management rights",
  }),
  token: value(text, { describe: "A bearer token", only: "settings" }),
  tokenFile: value(path, { describe: "A file that holds the token" }),
  tokenCommand: value(text, { describe: "A shell command that prints the token, bare or as az's JSON" }),
  tokenUrl: value(text, { describe: "The token endpoint, for OAuth 2 client credentials" }),
  issuer: value(text, { describe: "The OpenID issuer, in place of --token-url" }),
  clientId: value(text, { describe: "The OAuth 2 client id" }),
  clientSecret: value(text, { describe: "The OAuth 2 client secret", only: "settings" }),
  joinToken: value(text, { describe: "A token with which an agent enrols itself", only: "settings" }),
  tokenRefresh: value(duration, { describe: "The longest time between token refreshes", default: "10m" }),
  ...networkOptions,
};

export const loginOptions = {
  browser: flag({ describe: "Sign in with a browser on this machine", only: "command-line" }),
  device: flag({
    describe: "Sign in with a code, in a browser on any device",
    only: "command-line",
    notWith: { options: ["browser"], fix: "keep one" },
  }),
};
