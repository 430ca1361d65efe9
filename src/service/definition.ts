import { createHash } from "node:crypto";
import { execa } from "execa";
import { SetupError } from "../protocol/errors.ts";
import { AFTER_DRAIN_MS } from "./agent-vitals.ts";

/** One agent, as a service manager must start it. */
export interface ServiceDefinition {
  /** From `serviceName`. */
  name: string;
  /** Node and this package's program. */
  program: [node: string, script: string];
  /** The content of its `--config` file. */
  settings: Record<string, unknown>;
  environment: Record<string, string>;
  root: string;
  stateDir: string | undefined;
  drainTimeoutMs: number;
  /** Before anyone signs in. */
  atBoot: boolean;
}

export interface ServiceManager {
  /** The root of an agent for which none is named. */
  defaultRoot(name: string): string;
  /** Starts the service, now and at each boot or login. Gives what to tell the user. */
  install(service: ServiceDefinition): Promise<string[]>;
  /** Waits for the drain. Gives false if there is no such service. */
  uninstall(name: string): Promise<boolean>;
}

const PLAIN_NAME = /^[A-Za-z0-9][\w.-]{0,63}$/;

/**
 * A session id is opaque text; this name fits a unit, a launchd label and a file. systemd's own escaping would turn
 * build-1 into build\x2d1, and has no room for a long id.
 */
export function serviceName(session: string): string {
  if (PLAIN_NAME.test(session)) return session;
  const digest = createHash("sha256").update(session).digest("hex").slice(0, 16);
  // The first character keeps it apart from every plain name.
  return `_${session.replace(/[^A-Za-z0-9]+/g, "_").slice(0, 40)}-${digest}`;
}

export function settingsText({ settings }: ServiceDefinition): string {
  return `${JSON.stringify(settings, null, 2)}\n`;
}

/** The longest that a stop can take. */
export function stopSeconds({ drainTimeoutMs }: ServiceDefinition): number {
  return Math.ceil((drainTimeoutMs + AFTER_DRAIN_MS) / 1000);
}

export function notStarted(reason: string, keepsEarlier: boolean): SetupError {
  return new SetupError(
    `The service did not start${keepsEarlier ? ", so it keeps its earlier settings" : ""}. ${reason}`,
  );
}

/** Runs one of the service manager's programs, and gives its output. */
export async function runManager(program: string, args: string[], fix: string): Promise<string> {
  const { failed, stdout, stderr, shortMessage } = await execa(program, args, { stdin: "ignore", reject: false });
  if (!failed) return stdout;
  const reason = (stderr || shortMessage || "").replace(/\s+/g, " ").replace(/\.$/, "");
  throw new SetupError(`"${[program, ...args].join(" ")}" failed (${reason}): ${fix}.`);
}
