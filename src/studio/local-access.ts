import { createHash } from "node:crypto";
import { hostname, userInfo } from "node:os";
import { DAY_MS } from "../protocol/limits.ts";
import { orUndefined } from "../system/or-undefined.ts";
import type { Studio } from "./studio.ts";

const LINK_LIFE_MS = DAY_MS;

export function userName(): string {
  // A container may run under a user id that has no name.
  return orUndefined(() => userInfo())?.username ?? "owner";
}

/** The credentials that a studio makes for the user who starts it: one of each, however often it starts. */
export class LocalAccess {
  /** Keeps the credentials of replicas apart. */
  private readonly place: string;

  constructor(
    private readonly studio: Studio,
    dataDir: string,
  ) {
    this.place = studio.store.shared ? createHash("sha256").update(`${hostname()} ${dataDir}`).digest("hex") : "";
  }

  async signInLink(): Promise<string> {
    const { credentials, url } = this.studio;
    const link = await credentials.kept({
      kind: "link",
      name: userName(),
      role: "operator",
      purpose: `link${this.place}`,
      expires_at: Date.now() + LINK_LIFE_MS,
    });
    return credentials.link(link.id, url);
  }

  async operatorToken(): Promise<string> {
    const { credentials } = this.studio;
    const purpose = `terminal${this.place}`;
    return credentials.token(
      await credentials.kept({ kind: "token", name: userName(), role: "operator", purpose }),
      "bearer",
    );
  }

  /** Undefined for an agent that has been revoked. */
  async agentEnv(session: string, url: string): Promise<Record<string, string> | undefined> {
    if (await this.studio.credentials.isOwnAgentRevoked(session)) return undefined;
    return (await this.studio.credentials.enroll(session, url, { purpose: `agent${this.place}` })).env;
  }
}
