import { hash } from "node:crypto";
import { hostname } from "node:os";
import { join, parse, resolve } from "node:path";
import { CopyRun, type Remote } from "../../client/copy-run.ts";
import { whyNotLive } from "../../client/run.ts";
import type { CopyResult, CopyRules, CopyTarget, Outline } from "../../protocol/actions/copy.ts";
import type { Channel, Piece } from "../../protocol/channel/channel.ts";
import { mayBeGlob } from "../../protocol/copy/names.ts";
import { untrusted } from "../../protocol/copy/records.ts";
import { type Observer, readOutline, readRecords } from "../../protocol/copy/wire.ts";
import { messageOf, SetupError } from "../../protocol/errors.ts";
import { newSha256 } from "../../system/files/copy/read.ts";
import { ReadAhead } from "../../system/files/copy/read-ahead.ts";
import { Sender } from "../../system/files/copy/send.ts";
import { globMatcher, Source } from "../../system/files/copy/source.ts";
import { refuseStream } from "../../system/files/copy/streams.ts";
import { Workspace } from "../../system/files/workspace.ts";
import type { Commands } from "../../system/process/commands.ts";
import { whyUnavailable } from "../operator.ts";
import { say } from "../output.ts";
import { landingOf } from "./landing.ts";
import type { Leg, Way } from "./legs.ts";
import { isSpeltOut, nameOf, onMachine, type Place, refuseSameNames } from "./places.ts";

/** One copy between two machines, of which one may be this one. */
export interface Copy {
  sources: readonly Place[];
  target: Place;
  rules: CopyRules;
  force: boolean;
  stateDir: string;
  commandId?: string;
  observe: Observer;
  /** Of the local sources. */
  ahead?: ReadAhead;
}

function targetOf({ sources, target, force, commandId }: Copy, outline: Outline, from = hostname()): CopyTarget {
  const paths = sources.map(({ sessions, path }) => (sessions === undefined ? resolve(path) : path));
  const resume = hash("sha256", JSON.stringify([from, paths]));
  const landing = landingOf(sources, target, outline);
  return { to: target.path, ...outline, ...landing, whole: isSpeltOut(target), force, resume, command_id: commandId };
}

/** What arrives is called what the user asked for, whatever the machine says. */
async function outlineFrom(channel: Channel, { sources, rules }: Copy): Promise<Outline> {
  const outline = await readOutline(channel);
  const { names } = outline;
  const asked = new Set(sources.map(nameOf));
  const globs = [...asked].filter(mayBeGlob).map(globMatcher);
  const stranger = names?.find((name) => !asked.has(name) && !globs.some((matches) => matches(name)));
  if (stranger !== undefined && !asked.has("")) throw untrusted(`${stranger}, which was not asked for`);
  if (!names && sources.length > 1) throw untrusted("one source for several");
  // Only a sync lets a folder become an existing target.
  return rules.sync ? outline : { names };
}

function startPull(from: Remote, { sources, rules }: Copy, listing: boolean): CopyRun {
  return new CopyRun(from, { action: "pull", paths: sources.map(({ path }) => path), listing, ...rules });
}

/** Starts to read the local sources. */
export async function readAhead(copy: Pick<Copy, "sources" | "rules">): Promise<ReadAhead> {
  return new ReadAhead(await localSource(copy));
}

async function localSource({ sources, rules }: Pick<Copy, "sources" | "rules">): Promise<Source> {
  const paths = sources.map(({ path }) => path);
  const commands = rules.gitignore ? await localCommands() : undefined;
  return Source.open(paths, rules, { commands }).catch((error: unknown) => {
    throw new SetupError(messageOf(error));
  });
}

async function localCommands(): Promise<Commands> {
  const { Commands } = await import("../../system/process/commands.ts");
  return new Commands({ root: process.cwd() });
}

async function copyTo(remote: Remote, copy: Copy): Promise<CopyResult> {
  const { rules, observe, ahead } = copy;
  const source = ahead?.source ?? (await localSource(copy));
  const run = new CopyRun(remote, { action: "push", ...targetOf(copy, source.outline()), ...rules });
  const { channel, signal } = run;
  return run.push(() => new Sender({ source, ahead, rules, channel, listing: true, signal, observe }).run());
}

async function copyFrom(remote: Remote, copy: Copy): Promise<CopyResult> {
  const { Receiver, resumeKey } = await import("../../system/files/copy/receive.ts");
  const { attemptsIn, recoverCopies } = await import("../../system/files/copy/settle.ts");
  const { rules, observe, stateDir } = copy;
  const to = resolve(copy.target.path);
  const targetFor = (outline: Outline): CopyTarget => ({ ...targetOf(copy, outline, remote.session), to });
  const workspace = new Workspace({ root: parse(to).root, stateDir });
  refuseStream(to);
  workspace.confine(to);
  for (const line of await recoverCopies(workspace.stateDir)) say(line);
  const key = resumeKey(targetFor({}));
  // With nothing here to compare, the machine can start at once.
  const listing = rules.sync || attemptsIn(workspace.stateDir).some((attempt) => attempt.key === key);
  const run = startPull(remote, copy, listing);
  const { channel, signal } = run;
  return run.pull(async () => {
    const target = targetFor(await outlineFrom(channel, copy));
    return new Receiver({ workspace, target, rules, channel, listing, signal, observe }).run();
  });
}

async function* passedOn(from: Channel, to: Channel): AsyncGenerator<Piece, void> {
  for await (const piece of from) {
    await to.send(piece.message, piece.bytes);
    yield piece;
  }
}

/** The two machines talk to each other through this one, which stores nothing. */
function copyBetween(from: Remote, to: Remote, copy: Copy): Promise<CopyResult> {
  const pull = startPull(from, copy, true);
  return pull.pull(async () => {
    const target = targetOf(copy, await outlineFrom(pull.channel, copy), from.session);
    const push = new CopyRun(to, { action: "push", ...target, ...copy.rules });
    const answers = async (): Promise<void> => {
      for await (const _ of passedOn(push.channel, pull.channel));
    };
    const files = async (): Promise<void> => {
      for await (const batch of readRecords(passedOn(pull.channel, push.channel), newSha256))
        for (const { record, bytes } of batch) copy.observe(record, bytes.length);
    };
    // The answers end only with the push, and then the sender must not be waited for.
    return push.push(() => Promise.race([files(), answers()]));
  });
}

export function copyLeg({ from, to, ownFolder }: Leg, given: Copy, remote: Way): Promise<CopyResult> {
  const reason = [from, to].map((it) => it && (whyUnavailable(it) ?? whyNotLive(it))).find(Boolean);
  if (reason) throw new Error(reason);
  const sources = given.sources.map((source) => onMachine(source, from));
  const copy = { ...given, sources, target: onMachine(given.target, to) };
  refuseSameNames(copy.sources);
  if (ownFolder) {
    copy.target.path = `${to ? `${copy.target.path}/${ownFolder}` : join(copy.target.path, ownFolder)}/`;
    copy.target.isMachineFolder = true;
  }
  const [source, target] = [from, to].map((machine) => machine && { ...remote, session: machine.session });
  if (source && target) return copyBetween(source, target, copy);
  return source ? copyFrom(source, copy) : copyTo(target as Remote, copy);
}
