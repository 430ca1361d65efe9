import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname } from "node:path";
import type { Dispatcher } from "undici";
import * as z from "zod";
import { enrolmentSchema } from "../protocol/api.ts";
import { messageOf, SetupError } from "../protocol/errors.ts";
import { apiRoutes } from "../protocol/routes.ts";
import type { JoinRequest } from "../protocol/team.ts";
import { writePrivateFile } from "../system/files/atomic-file.ts";
import { readJsonFile } from "../system/files/text-file.ts";
import type { Secrets } from "../system/secrets/secrets.ts";
import { clientCredentials } from "./client-credentials.ts";
import { postToStudio } from "./studio-post.ts";
import { studioKey } from "./studio-record.ts";
import type { Token, TokenSource } from "./token.ts";

const keptSchema = z.object({
  version: z.literal(1),
  /** Shows the studio that a second request for this name comes from the same machine. */
  secret: z.string(),
  client: z.object({ id: z.string(), secret: z.string() }).optional(),
});
type Kept = z.infer<typeof keptSchema>;

export interface Joining {
  studio: URL;
  session: string;
  /** Where the machine's own credential is kept. */
  file: string;
  joinToken?: string;
  dispatcher: Dispatcher;
  secrets?: Secrets;
}

/** A machine that enrols itself. It needs the join token only at first, and again if the studio has forgotten it. */
export class Joined implements TokenSource {
  readonly name = "this machine's own credential";
  private kept: Kept | undefined;

  constructor(private readonly joining: Joining) {
    const { file } = joining;
    if (!existsSync(file)) return;
    const kept = keptSchema.safeParse(readJsonFile(file, "machine's credential")).data;
    if (!kept) throw new SetupError(`${file} is damaged, or from a newer koksmat: upgrade, or delete it to join anew.`);
    this.hold(kept);
  }

  async fetch(signal: AbortSignal): Promise<Token> {
    const { joinToken, session } = this.joining;
    try {
      if (this.kept?.client) return await this.trade(this.kept.client, signal);
    } catch (error) {
      if (!(error instanceof SetupError)) throw error;
    }
    if (joinToken) return this.trade(await this.join(joinToken, signal), signal);
    if (!this.kept?.client) throw new SetupError(`"${session}" has not joined this studio: set KOKSMAT_JOIN_TOKEN.`);
    throw new SetupError(
      `The studio has no credential for "${session}" any more: set KOKSMAT_JOIN_TOKEN to join again.`,
    );
  }

  private trade(client: NonNullable<Kept["client"]>, signal: AbortSignal): Promise<Token> {
    const { studio, dispatcher } = this.joining;
    const findTokenUrl = async (): Promise<URL> => new URL(studioKey(studio) + apiRoutes.token);
    return clientCredentials({ ...client, findTokenUrl }, dispatcher).fetch(signal);
  }

  private async join(token: string, signal: AbortSignal): Promise<NonNullable<Kept["client"]>> {
    const { studio, session, dispatcher } = this.joining;
    // Saved before it is sent: an answer that is lost must not leave the name taken by nobody.
    const kept = this.kept ?? (await this.save({ version: 1, secret: randomBytes(32).toString("base64url") }));
    const body = { token, session, secret: kept.secret } satisfies JoinRequest;
    const post = { studio, path: apiRoutes.join, body, answer: enrolmentSchema, signal };
    const { credential, env } = await postToStudio(dispatcher, post).catch((error: unknown) => {
      throw error instanceof SetupError ? new SetupError(`KOKSMAT_JOIN_TOKEN was refused. ${error.message}`) : error;
    });
    const client = { id: credential.id, secret: env.KOKSMAT_CLIENT_SECRET ?? "" };
    await this.save({ ...kept, client });
    return client;
  }

  private async save(kept: Kept): Promise<Kept> {
    const { file } = this.joining;
    try {
      await mkdir(dirname(file), { recursive: true, mode: 0o700 });
      await writePrivateFile(file, JSON.stringify(kept));
    } catch (error) {
      throw new SetupError(`The credential cannot be kept (${messageOf(error)}): choose another --state-dir.`);
    }
    return this.hold(kept);
  }

  private hold(kept: Kept): Kept {
    for (const secret of [kept.secret, kept.client?.secret ?? ""]) this.joining.secrets?.add(secret, this.name);
    this.kept = kept;
    return kept;
  }
}
