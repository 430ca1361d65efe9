import { Agent, request } from "undici";
import { Transports } from "../../src/agent/transport/transports.ts";
import { encodeFrames } from "../../src/protocol/frames.ts";
import { apiRoutes } from "../../src/protocol/routes.ts";
import { StudioHttp } from "../../src/system/network/studio-http.ts";
import { MACHINE } from "../studio/fake-agent.ts";
import { fixedToken } from "../support/failover.ts";
import { certificates, type startStudio, until } from "./rig.ts";

const EMPTY = { terms: [], waiting: [], started: [], away_ms: 0 };
export type Studio = Awaited<ReturnType<typeof startStudio>>;

export const newDispatcher = () => new Agent({ connect: { ca: certificates.tls.ca } });

/** With a credential and connections of its own. It answers everything with a pong, and keeps no journal. */
export async function simulateAgent(studio: Studio, session: string, signal: AbortSignal) {
  const dispatcher = newDispatcher();
  const { env } = await studio.api(apiRoutes.credentials, { session });
  const body = `grant_type=client_credentials&client_id=${env.KOKSMAT_CLIENT_ID}&client_secret=${env.KOKSMAT_CLIENT_SECRET}`;
  const granted: any = await (await request(env.KOKSMAT_TOKEN_URL, { method: "POST", body, dispatcher })).body.json();
  const http = new StudioHttp(new URL(studio.url), fixedToken(granted.access_token), dispatcher);
  const link = new Transports(http, session);
  async function serve() {
    // The first poll is a check, as a real agent's is, and opens the socket.
    await link.poll({ machine: MACHINE, ack: [], take: "urgent", hold: false, inventory: EMPTY }, signal);
    await until(() => link.current.link?.socket);
    signal.addEventListener("abort", () => link.current.link?.stayConnected(false));
    for (let ack: string[] = []; ; ) {
      const { incoming: handed } = await link.poll({ machine: MACHINE, ack, take: "all" }, signal);
      ack = handed.map(({ handout }) => handout?.id as string);
      const pongs = ack.map((id) => ({ header: { id, seq: 0, type: "done" }, payload: Buffer.from("pong") }));
      if (pongs.length > 0) void link.current.send(Buffer.concat(encodeFrames(pongs)), "");
    }
  }
  serve().catch((error) => signal.aborted || console.error(error));
}
