import type { Options, Part } from "./whisperlite";

export interface Job {
  samples: Float32Array;
  options: Options;
}

export type Report =
  | { kind: "downloading"; done: number }
  | { kind: "ready" }
  | ({ kind: "part" } & Part)
  | { kind: "finished"; seconds: number }
  | { kind: "failed"; reason: string };
