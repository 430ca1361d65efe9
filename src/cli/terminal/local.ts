import { spawnSync } from "node:child_process";
import { LEAVE_ALTERNATE_SCREEN, RESET_MODES, type TerminalSize } from "../../protocol/terminal.ts";
import { orUndefined } from "../../system/or-undefined.ts";

const SCREEN_SWITCHES = /\[\?(?:\d+;)*(?:1049|1047|47)(?:;\d+)*([hl])/g;
/** Enough to find a switch that lies across two writes. */
const CARRIED_BYTES = 32;

function enterRawMode(): void {
  process.stdin.setRawMode(true);
  // Node's raw mode still turns LF into CR LF, and full-screen programs use a bare LF to move down.
  if (process.platform !== "win32") spawnSync("stty", ["-opost"], { stdio: ["inherit", "ignore", "ignore"] });
}

/** The user's own terminal, while a remote one has it. Either of stdin and stdout may be none. */
export class LocalTerminal {
  private readonly window = process.stdout.isTTY ? process.stdout : process.stderr;
  private onAlternateScreen = false;
  private carried = "";
  private isTaken = false;

  constructor(private readonly takesKeys: boolean) {}

  get size(): Partial<TerminalSize> {
    return { cols: this.window.columns, rows: this.window.rows };
  }

  onResize(listener: () => void): void {
    this.window.on("resize", listener);
  }

  take(): void {
    this.isTaken = true;
    // This also covers an uncaught error.
    process.on("exit", this.restore);
    if (!this.takesKeys || !process.stdin.isTTY) return;
    enterRawMode();
    // The user's shell has set its own modes while this process was stopped, and Node believes that ours still hold.
    process.on("SIGCONT", () => this.isTaken && process.stdin.setRawMode(false) && enterRawMode());
  }

  /** Awaiting it is the back-pressure. */
  write(bytes: Uint8Array): Promise<void> | undefined {
    const { stdout } = process;
    stdout.write(bytes);
    if (stdout.isTTY) this.noteScreen(bytes);
    return stdout.writableLength > 0 ? new Promise((written) => stdout.write("", () => written())) : undefined;
  }

  readonly restore = (): void => {
    if (!this.isTaken) return;
    this.isTaken = false;
    // Leaving that screen moves the cursor also where it was never entered.
    const leave = this.onAlternateScreen ? `\x18${LEAVE_ALTERNATE_SCREEN}` : "";
    const newLine = this.carried === "" || /[\r\n]$/.test(this.carried) ? "" : "\r\n";
    if (process.stdout.isTTY && this.carried !== "") process.stdout.write(leave + RESET_MODES + (leave ? "" : newLine));
    // A terminal that has been closed takes no mode.
    if (this.takesKeys && process.stdin.isTTY) orUndefined(() => process.stdin.setRawMode(false));
  };

  private noteScreen(bytes: Uint8Array): void {
    const text = this.carried + Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("latin1");
    for (const { index, 1: final } of text.matchAll(SCREEN_SWITCHES))
      if (text[index - 1] === "\x1b") this.onAlternateScreen = final === "h";
    this.carried = text.slice(-CARRIED_BYTES);
  }
}
