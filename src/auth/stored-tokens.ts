import { SetupError } from "../protocol/errors.ts";
import { readTextFile } from "../system/files/text-file.ts";
import { localStudioAt } from "./local-studio.ts";
import { parseToken, type TokenSource, tokenOf } from "./token.ts";

export function fixedToken(text: string): TokenSource {
  const name = "KOKSMAT_TOKEN";
  return { name, fetch: async () => parseToken(text, name) };
}

/** Read anew at each refresh, so that another program can renew it. */
export function tokenFile(path: string): TokenSource {
  const name = `--token-file ${path}`;
  return { name, fetch: async () => parseToken(readTextFile(path, "--token-file"), name) };
}

/** The operator's token that the bundled studio leaves for its owner, if `studio` is that studio. */
export function localStudioToken(dataDir: string, studio: URL): TokenSource | undefined {
  const name = `the bundled studio in ${dataDir}`;
  const read = (): string | undefined => localStudioAt(dataDir, studio)?.token;
  if (read() === undefined) return undefined;
  return {
    name,
    async fetch() {
      const token = read();
      if (token === undefined) throw new SetupError(`It no longer runs at ${studio.origin}: start it there again.`);
      return tokenOf(token, name);
    },
  };
}
