import type { RunKey } from "../api.ts";
import { ActionError } from "../errors.ts";
import type { Frame } from "../frames.ts";
import type { Http, Socket } from "../http.ts";
import { keyText } from "../key-text.ts";
import type { ChannelFrame, LiveHeader } from "./frames.ts";
import { KeptSocket } from "./kept-socket.ts";
import { Line, type Seal } from "./line.ts";
import { RelayPolls } from "./relay-polls.ts";

/** A proxy may let an upgrade hang. The polls take over meanwhile. */
const SOCKET_WAIT_MS = 1500;

export interface LinkOptions {
  side: "client" | "agent";
  http: Http;
  /** Frames that belong to no line, and with none the end of the socket. */
  onOther?(frame?: Frame<LiveHeader>): void;
}

/** Carries all the lines of one client or agent: by one socket where that gets through, and else by polls. */
export class Link {
  private readonly lines = new Map<string, { address: RunKey; line: Line }>();
  private kept: KeptSocket | undefined;
  private polls: RelayPolls | undefined;
  /** A socket is on its way, and has not yet failed or taken long. */
  private waiting: ReturnType<typeof setTimeout> | undefined;
  private staysConnected = false;

  constructor(private readonly options: LinkOptions) {}

  get socket(): Socket | undefined {
    return this.kept?.open;
  }

  async renewToken(): Promise<void> {
    await this.kept?.renewToken();
  }

  get lineCount(): number {
    return this.lines.size;
  }

  /** The line whose other end has been silent for longest. */
  get quietestLine(): Line | undefined {
    return [...this.lines.values()].map(({ line }) => line).sort((a, b) => b.silentMs - a.silentMs)[0];
  }

  /** Opens the socket now, and keeps it while there is no line too. `false` ends that. */
  stayConnected(stay = true): void {
    this.staysConnected = stay;
    // The studio is known to be there, so a socket that waits for its next try need not.
    if (stay && !this.socket && this.waiting === undefined) this.dropSocket();
    this.adjust();
  }

  openLine(address: RunKey, seal?: Seal): Line {
    const key = keyText(address);
    const send = (frame: Uint8Array): void => (this.socket ?? this.polls)?.send(frame);
    const onClosed = (): void => {
      this.lines.delete(key);
      this.adjust();
    };
    const line = new Line({ address, side: this.options.side, seal, send, onClosed });
    this.lines.set(key, { address: { session: address.session, id: address.id }, line });
    if (this.options.side === "client") this.polls?.refresh();
    this.adjust();
    line.resume();
    return line;
  }

  private adjust(): void {
    const { http, onOther } = this.options;
    const { sockets } = http;
    const wantsSocket = this.staysConnected || this.lines.size > 0;
    if (wantsSocket && sockets && !this.kept) {
      this.waiting = setTimeout(() => this.stopWaiting(), SOCKET_WAIT_MS);
      const onDown = (): void => {
        if (this.kept && this.kept !== kept) return;
        onOther?.();
        this.stopWaiting();
      };
      const kept: KeptSocket = new KeptSocket(sockets, { onFrame: (frame) => this.receive(frame), onDown });
      this.kept = kept;
    } else if (!wantsSocket) this.dropSocket();
    if (this.lines.size > 0 && !this.socket && this.waiting === undefined) {
      this.polls ??= new RelayPolls(http, {
        runs: () => (this.options.side === "client" ? [...this.lines.values()].map(({ address }) => address) : []),
        onFrame: (frame) => this.receive(frame),
      });
    } else {
      this.polls?.stop();
      this.polls = undefined;
    }
  }

  private dropSocket(): void {
    this.kept?.stop();
    this.kept = undefined;
    clearTimeout(this.waiting);
    this.waiting = undefined;
  }

  private stopWaiting(): void {
    clearTimeout(this.waiting);
    this.waiting = undefined;
    this.adjust();
  }

  private receive(frame: Frame<LiveHeader>): void {
    const { ready, refused, session, id } = frame.header;
    if (ready) {
      this.stopWaiting();
      for (const { line } of this.lines.values()) line.resume();
    } else if (session === undefined || id === undefined) this.options.onOther?.(frame);
    else {
      const line = this.lines.get(keyText({ session, id }))?.line;
      if (refused) line?.close(new ActionError("denied", refused));
      else line?.receive(frame as ChannelFrame);
    }
  }
}
