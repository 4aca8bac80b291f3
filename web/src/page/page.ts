// Connects the controls, the microphone and the worker to the state machine.

import { clock } from "../clock";
import type { Report } from "../messages";
import { element, onPress, say, setAvailable, setShown } from "./dom";
import { type Entry, newEntry } from "./entries";
import { type Action, holdsMicrophone, next, type Outcome, type Phase, REFUSALS } from "./machine";
import { record } from "./microphone";
import { Recognizer } from "./recognizer";
import { Settings } from "./settings";
import { Transcript } from "./transcript";

const fileInput = element<HTMLInputElement>("file");
const level = element<HTMLMeterElement>("level");
const [loaded, progress] = ["loaded", "progress"].map(element<HTMLProgressElement>);
const [recordButton, choose, cancel, clear, retry] = (
  ["record", "choose", "cancel", "clear", "retry"] as const
).map(element);
const [modelMessage, recordMessage, fileMessage, textMessage] = (
  ["status", "record-message", "file-message", "text-message"] as const
).map(element);

/** A file or dictation that is being transcribed. */
interface Job {
  number: number;
  entry: Entry;
  /** The place for its messages. */
  message: HTMLElement;
  /** Why the microphone stopped, if the visitor did not stop it. */
  lost?: string;
}

let phase: Phase = "loading";
let job: Job | undefined;
let jobCount = 0;
let microphone = new AbortController();
/** The place that says why an action was refused, which holds only until the phase changes. */
let refusal: HTMLElement | undefined;

const settings = new Settings();
const transcript = new Transcript();
const recognizer = new Recognizer(receive);

/** Applies an event to the state machine, and returns whether this phase takes it. */
function dispatch(event: Action | Outcome): boolean {
  const after = next(phase, event);
  if (!after) return false;
  phase = after;
  if (!holdsMicrophone(phase)) microphone.abort();
  withdrawRefusal();
  render();
  return true;
}

/** Returns whether an action is available. If not, it says why in `place`. */
function allow(action: Action, place: HTMLElement): boolean {
  if (next(phase, action)) return true;
  withdrawRefusal();
  refusal = place;
  say(place, REFUSALS[phase]);
  return false;
}

function withdrawRefusal() {
  if (refusal && Object.values(REFUSALS).includes(refusal.textContent ?? "")) say(refusal, "");
  refusal = undefined;
}

function render() {
  const can = (action: Action) => next(phase, action) !== undefined;
  document.body.dataset.phase = phase;
  recordButton.textContent = holdsMicrophone(phase) ? "Stop" : "Record";
  setAvailable(recordButton, can("record"));
  setAvailable(choose, can("file"));
  transcript.allowClear(can("clear"));
  setShown(cancel, can("cancel"), choose);
  setShown(retry, can("retry"), recordButton);
  settings.lock(["recording", "finishing", "working"].includes(phase));
  loaded.hidden = phase !== "loading";
  progress.hidden = phase !== "working";
  level.hidden = phase !== "recording";
  // A screen reader speaks dictated sentences, but not hours of a file or the visitor's own edits.
  element("transcript").ariaLive = ["recording", "finishing"].includes(phase) ? "polite" : "off";
}

function load() {
  say(modelMessage, "Starting the model…");
  loaded.removeAttribute("value");
  recognizer.start();
}

function receive(report: Report) {
  switch (report.kind) {
    case "downloading": {
      if (phase !== "loading") break;
      const doing = report.bytes < report.total ? "Downloading" : "Starting";
      say(modelMessage, `${doing} the model (${Math.round(report.total / 1e6)} MB)…`);
      loaded.value = report.bytes / report.total;
      break;
    }
    case "ready": {
      dispatch("loaded");
      if (!report.takesLocales) settings.dropLocales();
      const threads = report.threads > 1 ? `${report.threads} threads` : "one thread";
      say(modelMessage, [`Ready, on ${threads}.`, ...report.warnings].join(" "));
      break;
    }
    case "part":
      if (report.job !== job?.number) break;
      transcript.add(job.entry, report.part);
      if (report.duration) {
        progress.value = report.part.seconds / report.duration;
        progress.title = `${clock(report.part.seconds)} of ${clock(report.duration)}`;
      }
      break;
    case "finished":
      if (report.job === job?.number && dispatch("finished")) endJob({ damage: report.problem });
      break;
    case "failed":
      if (phase === "asking") say(recordMessage, "");
      if (!dispatch("failed")) break;
      say(modelMessage, report.reason, true);
      endJob({ partial: "The model stopped." });
  }
}

function beginJob(message: HTMLElement, file?: File) {
  const { options } = settings;
  job = { number: ++jobCount, entry: newEntry(file?.name, options.translate), message };
  return { job: job.number, options };
}

/** Closes the running job, and says how it went. */
function endJob({ partial, damage }: Pick<Entry, "partial" | "damage">, isError = true) {
  if (!job) return;
  const { entry, message, lost } = job;
  job = undefined;
  Object.assign(entry, { partial, damage });
  transcript.close(entry);
  const problem = partial ?? damage;
  let result = `Transcribed ${clock(entry.seconds)} of audio.`;
  if (!entry.segments.length)
    result = entry.missed.length ? "No words were made out." : "No speech was heard.";
  const news = [entry.file && `${entry.file}:`, lost, problem ?? result];
  say(message, news.filter(Boolean).join(" "), isError && Boolean(lost ?? problem));
}

function transcribeFile(file: File) {
  if (!allow("file", fileMessage)) return;
  dispatch("file");
  say(recordMessage, "");
  say(fileMessage, `Transcribing ${file.name}…`);
  progress.removeAttribute("value");
  progress.title = "";
  recognizer.send({ kind: "file", file, ...beginJob(fileMessage, file) });
}

function pressRecord() {
  if (!allow("record", recordMessage)) return;
  dispatch("record");
  if (phase === "asking") openMicrophone();
  else if (phase === "finishing") finishDictation();
  else say(recordMessage, "");
}

function openMicrophone() {
  say(fileMessage, "");
  say(recordMessage, "Waiting for the microphone…");
  microphone = new AbortController();
  const opened = (rate: number) => {
    dispatch("opened");
    say(recordMessage, "Recording…");
    recognizer.send({ kind: "dictation", rate, ...beginJob(recordMessage) });
  };
  const samples = (samples: Float32Array) => {
    level.value = Math.sqrt(Math.max(...samples)); // the root makes quiet speech visible
    recognizer.send({ kind: "audio", samples });
  };
  const lost = (reason: string) => {
    dispatch("lost");
    if (phase === "finishing") finishDictation(reason);
    else say(recordMessage, reason, true);
  };
  record({ opened, samples, lost }, microphone.signal);
}

function finishDictation(lost?: string) {
  if (job) job.lost = lost;
  say(recordMessage, `${lost ?? ""} Finishing the text…`.trim(), Boolean(lost));
  recognizer.send({ kind: "stop" });
}

onPress(recordButton, pressRecord);
onPress(choose, () => allow("file", fileMessage) && fileInput.click());
onPress(clear, () => allow("clear", textMessage) && transcript.clear());
onPress(retry, () => dispatch("retry") && load());
onPress(cancel, () => {
  if (!dispatch("cancel")) return;
  recognizer.send({ kind: "cancel" });
  endJob({ partial: "It was cancelled." }, false);
});
fileInput.onchange = () => {
  const file = fileInput.files?.[0];
  fileInput.value = ""; // so that the same file can be chosen again
  if (file) transcribeFile(file);
};
document.ondragover = (event) => !event.dataTransfer?.types.includes("Files");
document.ondrop = (event) => {
  const files = event.dataTransfer?.files;
  if (!files?.length) return; // text that is dragged within an entry
  event.preventDefault();
  if (files.length > 1) say(fileMessage, "Drop one file at a time.", true);
  else transcribeFile(files[0]);
};
addEventListener("beforeunload", (event) => {
  if (job || transcript.hasUnstoredText) event.preventDefault();
});

element("no-script").remove();
navigator.serviceWorker?.register("service-worker.js").catch(console.warn);
render();
load();
