import type { Entry } from "./entry.ts";

export const FORMAT_VERSION = 2;

/** A step that is a command, and has a checkpoint. */
interface CommandStep {
  step: number;
  line: string;
  /** The files that have entries, which take them back in the checkpoint's place. */
  entered?: string[];
  /** It changed nothing, or only a cache. */
  isIdle?: boolean;
  /** All else that it did has been taken back. */
  settled?: boolean;
}

/** A ledger as it is stored. */
export interface State {
  version: number;
  root: string;
  /** In the order of their steps. */
  entries: Entry[];
  /** Those that patches created, children first. */
  folders: string[];
  commands: CommandStep[];
  /** A command is running. The time of the ledger's file then tells when this process was last alive. */
  running?: boolean;
}
