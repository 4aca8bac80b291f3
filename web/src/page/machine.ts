// The page's states. A control is available exactly where its event has a transition.

export type Phase =
  | "loading" // the model is being downloaded or started
  | "broken" // it could not be, or it stopped
  | "idle"
  | "asking" // the browser is asking for the microphone
  | "recording"
  | "finishing" // the end of a dictation is being transcribed
  | "working"; // a file is being transcribed

/** What the visitor does. */
export type Action = "record" | "file" | "cancel" | "clear" | "retry";
/** What the worker and the microphone do. */
export type Outcome = "loaded" | "failed" | "finished" | "opened" | "lost";

const TRANSITIONS: Record<Phase, Partial<Record<Action | Outcome, Phase>>> = {
  loading: { loaded: "idle", failed: "broken", clear: "loading" },
  broken: { retry: "loading", clear: "broken" },
  idle: { record: "asking", file: "working", clear: "idle", failed: "broken" },
  asking: { opened: "recording", lost: "idle", record: "idle", file: "working", failed: "broken" },
  recording: { record: "finishing", lost: "finishing", failed: "broken" },
  finishing: { finished: "idle", failed: "broken" },
  working: { finished: "idle", cancel: "idle", failed: "broken" },
};

/** The phase after an event, or undefined if the event is refused in this phase. */
export function next(phase: Phase, event: Action | Outcome): Phase | undefined {
  return TRANSITIONS[phase][event];
}

/** Whether the microphone may be open. Any other phase releases it. */
export function holdsMicrophone(phase: Phase): boolean {
  return phase === "asking" || phase === "recording";
}

/** What to tell a visitor whose action is refused. */
export const REFUSALS: Record<Phase, string> = {
  loading: "Wait until the model is ready.",
  broken: "The model is not running. Press Try again first.",
  idle: "",
  asking: "Answer the browser's question about the microphone first.",
  recording: "Stop the recording first.",
  finishing: "Wait for the end of the dictation.",
  working: "Wait for the file to finish, or cancel it.",
};
