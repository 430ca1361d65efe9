import { type ShellInput, terminalSizeSchema } from "../../../protocol/actions/shell.ts";
import type { Line } from "../../../protocol/channel/line.ts";
import { ActionError } from "../../../protocol/errors.ts";
import type { TerminalSize } from "../../../protocol/terminal.ts";
import type { ActionContext, Outcome } from "../../../runner/action.ts";
import { outcomeOfExit } from "../../../runner/exit.ts";
import { expandHome } from "../../../system/files/paths.ts";
import { defaultShell } from "../../../system/process/default-shell.ts";
import { giveWayTo } from "../../../system/process/rests.ts";
import { startInTerminal, type TerminalProgram } from "../../../system/terminal/program.ts";
import { Recording } from "../../../system/terminal/recording.ts";
import { Screen } from "../../../system/terminal/screen.ts";
import { Attachment } from "./attachment.ts";

const IDLE_CHECK_MS = 1000;

/** A program in a terminal, with its recording and at most one client. It lives as long as the run that started it. */
export class Terminal {
  /** Its program has ended or is being stopped, though the client may not have all the output yet. */
  isOver = false;
  readonly outcome: Promise<Outcome>;
  private readonly program: TerminalProgram;
  private readonly recording: Recording;
  /** Only a named terminal can be attached to again. */
  private readonly screen: Screen | undefined;
  private attached: Attachment | undefined;
  private size: TerminalSize;
  private usedAt = performance.now();
  private hungUp: ActionError | undefined;

  constructor(
    private readonly input: ShellInput,
    private readonly owner: ActionContext,
  ) {
    const { command = defaultShell(), args, cwd, env, cols, rows, name } = input;
    const { commands, secrets, signal, emit } = owner;
    this.size = { cols, rows };
    const request = { command, args, cwd: cwd && expandHome(cwd), env, signal, size: this.size };
    this.program = startInTerminal(commands, { ...request, onOutput: (bytes) => this.show(bytes) });
    this.recording = new Recording(this.size, secrets.stream(), (lines) => emit("stdout", lines));
    if (name) this.screen = new Screen(this.size, (answer) => this.program.write(Buffer.from(answer)));
    this.outcome = this.run(command);
  }

  /** Of the run that started it. */
  get id(): string {
    return this.owner.id;
  }

  /** Serves a client, in place of any other, until it leaves or is replaced, `signal` aborts, or the terminal ends. */
  async attach(line: Line, { id, signal }: ActionContext, size: TerminalSize): Promise<void> {
    const former = this.attached;
    const attachment = new Attachment(line, this.screen);
    this.attached = attachment;
    former?.close();
    former?.line.main.send({ type: "replaced" }).catch(() => {});
    signal.addEventListener("abort", () => attachment.close());
    line.main.send({ type: "ready", owner: this.id }).catch(() => {});
    void this.resize(size);
    if (id !== this.id) attachment.paint();
    void this.listen(attachment);
    await attachment.closed;
    if (this.attached === attachment) this.attached = undefined;
  }

  private async listen(attachment: Attachment): Promise<void> {
    let why = new ActionError("cancelled", "Its client left, so the terminal was hung up.");
    try {
      for await (const { message, bytes } of attachment.line.main) {
        if (this.attached !== attachment) continue;
        this.usedAt = performance.now();
        giveWayTo("key");
        if (message.type === "data") await this.program.write(bytes);
        else if (message.type === "resize") await this.resize(terminalSizeSchema.safeParse(message).data);
      }
    } catch (error) {
      why = error as ActionError;
    }
    if (!this.screen) this.hangUp(why);
    attachment.close();
    attachment.line.close();
  }

  private show(bytes: Uint8Array): Promise<unknown> | undefined {
    const { attached } = this;
    const shown = attached?.show(bytes);
    this.usedAt = performance.now();
    const waits = [shown, this.screen?.write(bytes, attached?.isSkipped === false), this.recording.add(bytes)];
    return waits.some(Boolean) ? Promise.all(waits) : undefined;
  }

  private async resize(size = this.size): Promise<void> {
    const { cols, rows } = size;
    if (this.isOver || (cols === this.size.cols && rows === this.size.rows)) return;
    this.size = { cols, rows };
    this.screen?.resize(this.size);
    this.program.resize(this.size);
    await this.recording.add(this.size);
  }

  private hangUp(why: ActionError): void {
    this.hungUp ??= why;
    this.program.hangUp();
  }

  private endIfIdle(): void {
    const seconds = this.input.idle_timeout;
    if (performance.now() - this.usedAt < seconds * 1000) return;
    const time = seconds % 3600 === 0 ? `${seconds / 3600} h` : `${seconds} s`;
    this.hangUp(new ActionError("timeout", `The terminal was closed after ${time} with no input or output.`));
    // Its client may be gone. A named terminal stops waiting for such a one by itself.
    if (!this.screen) this.attached?.close();
  }

  private async run(command: string): Promise<Outcome> {
    const { signal } = this.owner;
    const idle = setInterval(() => this.endIfIdle(), IDLE_CHECK_MS);
    // A client that takes no output must not hold up a stop.
    signal.addEventListener("abort", () => {
      this.isOver = true;
      this.attached?.close();
    });
    const result = await this.program.result;
    const { hungUp } = this;
    this.isOver = true;
    clearInterval(idle);
    await Promise.all([this.recording.flush(true), this.attached?.finish()]);
    this.attached?.close();
    this.screen?.dispose();
    // Also where the program was first, since its client may then lack the last output.
    if (signal.aborted) return { ...result, error: signal.reason as ActionError };
    if (hungUp) return { ...result, error: hungUp };
    return outcomeOfExit(command, result);
  }
}
