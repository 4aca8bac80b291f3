import { decode, record } from "./audio";
import type { Job, Report } from "./messages";
import { SAMPLE_RATE } from "./whisperlite";

declare const LANGUAGES: string[]; // set by build.mjs

const element = <T extends HTMLElement>(id: string) => document.getElementById(id) as T;
const file = element<HTMLInputElement>("file");
const language = element<HTMLSelectElement>("language");
const translate = element<HTMLInputElement>("translate");
const progress = element<HTMLProgressElement>("progress");
const [microphone, cancel, copy, save] = ["record", "cancel", "copy", "save"].map(
  element<HTMLButtonElement>,
);
const [status, transcript] = ["status", "transcript"].map(element);

type Phase = "loading" | "idle" | "recording" | "working" | "broken";

let phase: Phase;
let worker: Worker;
let duration = 0;
let stopRecording: () => Promise<Blob>;

function show(next: Phase, message: string, isError = false) {
  phase = next;
  document.body.dataset.phase = next;
  status.textContent = message;
  status.classList.toggle("error", isError);
  file.disabled = next !== "idle";
  microphone.disabled = next !== "idle" && next !== "recording";
  microphone.textContent = next === "recording" ? "Stop recording" : "Record";
  cancel.hidden = next !== "working";
  progress.hidden = next !== "working" && next !== "loading";
  progress.removeAttribute("value");
  copy.disabled = save.disabled = !transcript.textContent;
}

function fail(error: unknown) {
  show("idle", (error as Error).message, true);
}

function receive(report: Report) {
  switch (report.kind) {
    case "downloading":
      progress.value = report.done;
      break;
    case "ready":
      show("idle", "Choose a file, drop one here, or record.");
      break;
    case "part":
      transcript.append(transcript.textContent ? report.text : report.text.trimStart());
      transcript.lang = translate.checked ? "en" : report.language;
      progress.value = report.done;
      break;
    case "finished": {
      const took = `${duration.toFixed(1)} s of audio took ${report.seconds.toFixed(1)} s.`;
      show("idle", transcript.textContent ? took : "No speech was heard.");
      break;
    }
    case "failed":
      show("broken", `${report.reason} Reload the page to try again.`, true);
  }
}

function startWorker() {
  show("loading", "Loading the model…");
  worker = new Worker("worker.js");
  worker.onmessage = (event: MessageEvent<Report>) => receive(event.data);
  worker.onerror = () => receive({ kind: "failed", reason: "The recognizer stopped." });
}

async function transcribe(audio: Blob) {
  const current = worker;
  show("working", "Reading the audio…");
  const samples = await decode(audio);
  if (worker !== current) return; // cancelled meanwhile
  duration = samples.length / SAMPLE_RATE;
  transcript.textContent = "";
  show("working", "Transcribing…");
  const job: Job = { samples, options: { language: language.value, translate: translate.checked } };
  worker.postMessage(job, [samples.buffer]);
}

async function toggleRecording() {
  if (phase === "recording") return transcribe(await stopRecording());
  microphone.disabled = true;
  stopRecording = await record();
  show("recording", "Recording…");
}

file.onchange = () => {
  const chosen = file.files?.[0];
  file.value = ""; // so that the same file can be chosen again
  if (chosen) transcribe(chosen).catch(fail);
};
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  const dropped = event.dataTransfer?.files[0];
  if (dropped && phase === "idle") transcribe(dropped).catch(fail);
};
microphone.onclick = () => toggleRecording().catch(fail);
cancel.onclick = () => {
  worker.terminate(); // a running graph cannot be interrupted
  startWorker();
};
copy.onclick = async () => {
  try {
    await navigator.clipboard.writeText(transcript.textContent ?? "");
    status.textContent = "Copied.";
  } catch {
    status.textContent = "This browser does not let the page copy. Select the text instead.";
  }
};
save.onclick = () => {
  const link = document.createElement("a");
  link.href = `data:text/plain;charset=utf-8,${encodeURIComponent(`${transcript.textContent}\n`)}`;
  link.download = "transcript.txt";
  link.click();
};

const names = new Intl.DisplayNames(["en"], { type: "language" });
const choices = LANGUAGES.map((code) => new Option(names.of(code), code));
language.append(...choices.sort((a, b) => a.text.localeCompare(b.text)));
element("settings").hidden = !choices.length;
startWorker();
