import { statSync } from "node:fs";
import { ActionError } from "../../../protocol/errors.ts";
import { orUndefined } from "../../or-undefined.ts";

/** Ask before links are resolved: /dev/stdin and /dev/stdout can lead to a pipe, which has no path. */
export function refuseStream(path: string): void {
  const stats = orUndefined(() => statSync(path));
  if (!stats || stats.isFile() || stats.isDirectory()) return;
  throw new ActionError(
    "invalid_request",
    `${path} is a socket, pipe or device, and cp copies only files and folders: pass the bytes through "koksmat exec --raw".`,
  );
}
