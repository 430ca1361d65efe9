import { pushSchema } from "../../../../src/protocol/actions/copy.ts";
import { Line } from "../../../../src/protocol/channel/line.ts";
import { decodeFrame } from "../../../../src/protocol/frames.ts";
import { Receiver } from "../../../../src/system/files/copy/receive.ts";
import { Sender } from "../../../../src/system/files/copy/send.ts";
import { Source } from "../../../../src/system/files/copy/source.ts";
import type { Workspace } from "../../../../src/system/files/workspace.ts";

/** A real receiver, and the line to it. `tamper` sees each frame on its way there. */
export function receiving(workspace: Workspace, fields: object, tamper = (_frame: any) => {}) {
  const open = (side: "client" | "agent", pass: (frame: any) => void) =>
    new Line({
      address: { session: "a", id: "x" },
      side,
      send: (frame) => void setImmediate(() => pass(decodeFrame(frame.slice()))),
      onClosed() {},
    });
  const near: Line = open("client", (frame) => {
    tamper(frame);
    far.receive(frame);
  });
  const far: Line = open("agent", (frame) => near.receive(frame));
  const input = pushSchema.parse({ to: "target", force: true, resume: "same", ...fields });
  const ends = { workspace, target: input, rules: input, channel: far.main, listing: true, signal: far.signal };
  const received = (async () => new Receiver(ends).run())().finally(() => {
    near.close();
    far.close();
  });
  received.catch(() => {});
  return { line: near, far, rules: input, received };
}

/** Copies with the real sender too. */
export async function copy(from: string, workspace: Workspace, { observe, tamper, ...fields }: any = {}) {
  const { line, far, rules, received } = receiving(workspace, fields, tamper);
  const sending = { rules, channel: line.main, listing: true, signal: line.signal };
  try {
    const source = await Source.open([from], rules);
    await new Sender({ ...sending, source, observe: (record, bytes) => observe?.(record, bytes, far) }).run();
  } catch (error) {
    far.close(error as Error);
  }
  return received;
}
