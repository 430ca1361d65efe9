import type { Line } from "../../../protocol/channel/line.ts";
import type { Screen } from "../../../system/terminal/screen.ts";

/** A client that is there is heard every 15 s. */
const AWAY_MS = 45_000;
const CHECK_MS = 1000;

/** The way from a terminal to the client that is attached to it. */
export class Attachment {
  private markClosed = (): void => {};
  readonly closed = new Promise<void>((resolve) => {
    this.markClosed = resolve;
  });
  /** The client is away, and is sent nothing until it gets the whole screen again. */
  isSkipped = false;
  private isClosed = false;
  private painting: Promise<void> | undefined;
  /** Ends the wait for the client, while there is one. */
  private release: (() => void) | undefined;
  private readonly timer: NodeJS.Timeout | undefined;

  /** A terminal with no `screen` waits for its client however long that is away, since it could not catch up. */
  constructor(
    readonly line: Line,
    private readonly screen: Screen | undefined,
  ) {
    if (screen) this.timer = setInterval(() => this.check(), CHECK_MS);
  }

  /** One call at a time. It never rejects. */
  show(bytes: Uint8Array): Promise<void> | undefined {
    if (this.isSkipped || this.isClosed) return undefined;
    if (this.painting) return this.painting.then(() => this.show(bytes));
    const waiting = this.line.main.offer(bytes);
    return waiting && this.waitFor(waiting);
  }

  /** Sends the present screen, ahead of all later output. */
  paint(): void {
    this.isSkipped = false;
    this.painting = this.screen?.snapshot().then((bytes) => {
      this.painting = undefined;
      this.line.main.write(bytes).catch(() => {});
    });
  }

  /** Waits until the client has all the output. */
  async finish(): Promise<void> {
    await this.painting;
    if (!this.isClosed && !this.isSkipped) await this.waitFor(this.line.main.end());
  }

  close(): void {
    this.isClosed = true;
    clearInterval(this.timer);
    this.release?.();
    this.markClosed();
  }

  private waitFor(sending: Promise<void>): Promise<void> {
    return new Promise((resume) => {
      const release = (): void => {
        if (this.release === release) this.release = undefined;
        resume();
      };
      this.release = release;
      sending.then(release, release);
    });
  }

  /** A build in a named terminal must not stand still because a laptop was shut. */
  private check(): void {
    const isAway = this.line.silentMs > AWAY_MS;
    if (isAway && this.release) {
      this.isSkipped = true;
      this.release();
    } else if (!isAway && this.isSkipped) this.paint();
  }
}
