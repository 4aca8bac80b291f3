// What the page and its worker say to each other.

import type { Options, Part } from "./whisperlite";

/** A download that gives no byte for this long counts as stalled. */
export const STALL_SECONDS = 15;

/** One job runs at a time. Its number tells its reports from those of a cancelled job. */
export type Command =
  | { kind: "file"; job: number; options: Options; file: File }
  | { kind: "dictation"; job: number; options: Options; rate: number }
  | { kind: "audio"; samples: Float32Array }
  | { kind: "stop" }
  | { kind: "cancel" };

export type Report =
  | { kind: "started" }
  | { kind: "downloading"; bytes: number; total: number }
  | { kind: "ready"; threads: number; takesLocales: boolean; warnings: string[] }
  /** `duration` is the length of a file in seconds. */
  | { kind: "part"; job: number; part: Part; duration?: number }
  /** `problem` says why some or all of a file could not be read. */
  | { kind: "finished"; job: number; problem?: string }
  /** The worker cannot go on. */
  | { kind: "failed"; reason: string };
