import { createHash, createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import { type JWTPayload, jwtVerify, SignJWT } from "jose";
import type { Credential, Enrolment, Identity } from "../../protocol/api.ts";
import { apiRoutes } from "../../protocol/routes.ts";
import type { Labels } from "../../protocol/selector.ts";
import { LINK_MARK } from "../../protocol/team.ts";
import { noteEnrolled, noteReturn, noteRevoked } from "../machines/standing.ts";
import { withdrawWorkOf } from "../queue/abandoned.ts";
import type { StoredCredential } from "../store/records.ts";
import type { SettingName, Store } from "../store/store.ts";

export interface Caller {
  identity: Identity;
  /** Absent for an outside issuer's token, which only its expiry ends. */
  credentialId?: string;
  expiresAt: number;
  browserKey?: string;
  /** From the cookie of a sign-in at the outside issuer. It opens the refresh token. */
  sealKey?: string;
  /** Of an outside issuer's agent that has no machine yet: who it is, and the names that it may take. */
  unnamed?: { subject: string; names: string };
}

export const OWN_ISSUER = "koksmat-studio";
/** A token's audience, so that none can stand in for another kind. */
export type TokenUse = "bearer" | "cookie" | "join";
export type Grant = Omit<StoredCredential, "id" | "created_at">;

/**
 * A credential with limits has the longer id. A studio that knows nothing of those limits, such as a replica that is
 * not upgraded yet, takes only the shorter, and so refuses the credential instead of widening it.
 */
const ID_BYTES = { plain: 8, limited: 10 };
const ID_PATTERN = /^[0-9a-f]{16}([0-9a-f]{4})?$/;
const LINK_PROOF_LENGTH = 32;
const LAST_DATE = Date.UTC(9999, 0);

function isSame(given: string, expected: string): boolean {
  const [a, b] = [Buffer.from(given), Buffer.from(expected)];
  return a.length === b.length && timingSafeEqual(a, b);
}

const REVOKED = "revoked";

/** Remembers that the studio's own agent was revoked, since its next start would otherwise enrol it again. */
function ownAgentSetting(session: string): SettingName {
  return `own-agent-${createHash("sha256").update(session).digest("hex")}`;
}

export function shown(credential: StoredCredential): Credential {
  const { id, kind, name, role, session, machines, prefix, labels, created_at, expires_at } = credential;
  const { last_used_at, device, parent, purpose } = credential;
  const use = { last_used_at, device, parent, own: purpose !== undefined || undefined };
  return { id, kind, name, role, session, machines, prefix, labels, created_at, expires_at, ...use };
}

export function identityOf({ name, role, session, machines }: StoredCredential): Identity {
  return { name, role, session, machines };
}

/** A token counts in seconds. Were its credential to end first, the studio would call it revoked. */
export function expiryIn(lifeMs: number): number {
  return Math.min(Math.ceil((Date.now() + lifeMs) / 1000) * 1000, LAST_DATE);
}

/** What this studio has issued. Each token names a credential, and is worth nothing once that is gone. */
export class Credentials {
  static async open(store: Store): Promise<Credentials> {
    const fresh = randomBytes(32).toString("base64url");
    const key = await store.updateSetting("signing-key", (existing) => (existing ? undefined : fresh));
    return new Credentials(store, Buffer.from(key ?? fresh, "base64url"));
  }

  private constructor(
    private readonly store: Store,
    private readonly key: Buffer,
  ) {}

  async create(grant: Grant): Promise<StoredCredential> {
    const idBytes = ID_BYTES[(grant.machines ?? grant.prefix) === undefined ? "plain" : "limited"];
    const credential = { ...grant, id: randomBytes(idBytes).toString("hex"), created_at: Date.now() };
    if (grant.role === "agent" && grant.session !== undefined) await noteReturn(this.store, grant.session);
    await this.store.addCredential(credential);
    return credential;
  }

  /** The credential that an earlier start made for this purpose, or else a new one. */
  async kept(grant: Grant & { purpose: string }): Promise<StoredCredential> {
    const earlier = (await this.list()).find(({ purpose }) => purpose === grant.purpose);
    if (earlier && earlier.session === grant.session && grant.expires_at === undefined) return earlier;
    if (earlier) await this.store.removeCredential(earlier.id);
    return this.create(grant);
  }

  /** Undefined once it is revoked or has expired. */
  async find(id: string): Promise<StoredCredential | undefined> {
    const credential = ID_PATTERN.test(id) ? await this.store.credential(id) : undefined;
    if (credential === undefined || (credential.expires_at ?? Infinity) <= Date.now()) return undefined;
    return credential.parent === undefined || (await this.find(credential.parent)) ? credential : undefined;
  }

  async list(): Promise<StoredCredential[]> {
    const found = await Promise.all((await this.store.credentials()).map(({ id }) => this.find(id)));
    return found.filter((it) => it !== undefined).sort((a, b) => a.created_at - b.created_at);
  }

  async revoke(id: string): Promise<boolean> {
    if (!ID_PATTERN.test(id)) return false;
    const { purpose, session } = (await this.store.credential(id)) ?? {};
    if (purpose && session) await this.store.updateSetting(ownAgentSetting(session), () => REVOKED);
    const isAgents = (await this.find(id))?.role === "agent";
    if (!(await this.store.removeCredential(id))) return false;
    const isLast = isAgents && !(await this.list()).some((it) => it.role === "agent" && it.session === session);
    if (isLast && session !== undefined) await noteRevoked(this.store, session);
    return true;
  }

  /** Every token, browser, terminal and unused link that bears this name, and the links and join tokens that they made. */
  async revokePerson(name: string, by = "studio"): Promise<StoredCredential[]> {
    const revoked: StoredCredential[] = [];
    // The person may turn a link into a sign-in meanwhile.
    for (;;) {
      const held = (await this.list()).filter((it) => (it.role !== "agent" && it.name === name) || it.madeBy === name);
      if (held.length === 0) break;
      for (const { id } of held) await this.revoke(id);
      revoked.push(...held);
    }
    if (revoked.length > 0) await withdrawWorkOf(this.store, name, by);
    return revoked;
  }

  /** True from the revocation of the studio's own agent until someone enrols its session. */
  async isOwnAgentRevoked(session: string): Promise<boolean> {
    return (await this.store.updateSetting(ownAgentSetting(session), () => undefined)) === REVOKED;
  }

  async dropExpired(): Promise<void> {
    for (const { id, expires_at = Infinity, parent } of await this.store.credentials()) {
      if (expires_at <= Date.now() || (parent && !(await this.find(parent)))) await this.revoke(id);
    }
  }

  token(credential: StoredCredential, use: TokenUse, expiresAt = credential.expires_at): Promise<string> {
    const { id, name, role, session } = credential;
    // The role and the session are only for whoever looks into the token: the credential decides.
    const jwt = new SignJWT({ name, role, session }).setProtectedHeader({ alg: "HS256", typ: "JWT" });
    if (expiresAt !== undefined) jwt.setExpirationTime(Math.ceil(expiresAt / 1000));
    return jwt.setIssuer(OWN_ISSUER).setAudience(use).setSubject(id).setIssuedAt().sign(this.key);
  }

  /** Throws jose's errors. */
  async verify(token: string, use: TokenUse): Promise<JWTPayload> {
    return (await jwtVerify(token, this.key, { algorithms: ["HS256"], issuer: OWN_ISSUER, audience: use })).payload;
  }

  async client(id: string, secret: string): Promise<StoredCredential | undefined> {
    const credential = isSame(secret, this.secretOf("client", id)) ? await this.find(id) : undefined;
    return credential?.kind === "client" ? credential : undefined;
  }

  /** Shorter than a token, so that a link fits on a terminal's line. */
  link(id: string, url: string): string {
    return `${url}/${LINK_MARK}${this.linkSecret(id)}`;
  }

  /** A link stays in terminals and logs, so it works once. */
  async redeemLink(secret: string): Promise<StoredCredential | undefined> {
    const id = secret.slice(0, -LINK_PROOF_LENGTH);
    const credential = isSame(secret, this.linkSecret(id)) ? await this.find(id) : undefined;
    return credential && (await this.revoke(id)) ? credential : undefined;
  }

  async enroll(
    session: string,
    url: string,
    { purpose, labels }: { purpose?: string; labels?: Labels } = {},
  ): Promise<Enrolment> {
    const grant: Grant = { kind: "client", name: session, role: "agent", session };
    const credential = await (purpose ? this.kept({ ...grant, purpose }) : this.create(grant));
    if (!purpose) await this.store.updateSetting(ownAgentSetting(session), (was) => was && "enrolled");
    if (!purpose) await noteEnrolled(this.store, session, labels);
    return this.enrolment(credential, url);
  }

  enrolment(credential: StoredCredential, url: string): Enrolment {
    return {
      credential: shown(credential),
      env: {
        STUDIO_URL: url,
        KOKSMAT_SESSION: credential.session ?? "",
        KOKSMAT_TOKEN_URL: url + apiRoutes.token,
        KOKSMAT_CLIENT_ID: credential.id,
        KOKSMAT_CLIENT_SECRET: this.secretOf("client", credential.id),
      },
    };
  }

  private linkSecret(id: string): string {
    return id + this.secretOf("link", id).slice(0, LINK_PROOF_LENGTH);
  }

  /** The space keeps this input apart from a JWT's, which is signed with the same key. */
  private secretOf(use: "client" | "link", id: string): string {
    return createHmac("sha256", this.key).update(`${use} ${id}`).digest("hex");
  }
}
