// Decodes audio and runs the model, so that the page's own thread stays free.

import type { Command, Report } from "../messages";
import { canStream, concatenate, type Options, takesLocales, transcribe } from "../whisperlite";
import { Assets, DownloadError } from "./assets";
import { load } from "./load";
import { type Block, resample } from "./samples";
import { SoundFile } from "./sound-file";

const report = (message: Report) => postMessage(message);
/** Lets the messages in that arrived while the model held the thread. */
const readMessages = () => new Promise((resolve) => setTimeout(resolve));

/** The microphone's samples. Each block is all that arrived since the last one was taken. */
class Dictation {
  private queue: Float32Array[] = [];
  private ended = false;
  private wake = () => {};

  constructor(private rate: number) {}

  add(samples: Float32Array) {
    this.queue.push(samples);
    this.wake();
  }

  end() {
    this.ended = true;
    this.wake();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Block> {
    while (this.queue.length || !this.ended) {
      if (this.queue.length) yield { samples: concatenate(this.queue.splice(0)), rate: this.rate };
      else await new Promise<void>((resolve) => (this.wake = resolve));
    }
  }
}

let wantedJob: number | undefined;
let dictation: Dictation | undefined;
let previousJobs = Promise.resolve();

report({ kind: "started" });
const assets = new Assets((bytes, total) => report({ kind: "downloading", bytes, total }));
const loading = load(assets);
loading
  .then(async ({ model, threads }) => {
    const warnings = [...assets.warnings];
    if (!canStream(model)) {
      warnings.push("This older model gives dictated text every 30 seconds, and when you stop.");
    }
    report({ kind: "ready", threads, takesLocales: await takesLocales(model), warnings });
  })
  .catch((error) => fail(error, "The model could not be started"));

/** Reports a failure in the visitor's words. Emscripten's own text goes to the console. */
function fail(error: unknown, what: string) {
  console.error(error);
  const reason = `${what}. This device may have too little free memory: close other tabs.`;
  report({ kind: "failed", reason: error instanceof DownloadError ? error.message : reason });
}

/** Runs one job. A running graph cannot be interrupted, so a cancelled job ends with its window. */
async function run(job: number, source: SoundFile | Dictation, options: Options) {
  const { model } = await loading;
  const file = source instanceof SoundFile ? source : undefined;
  if (job !== wantedJob) return;
  for await (const part of transcribe(model, resample(source), options)) {
    report({ kind: "part", job, part, duration: file?.duration });
    await readMessages();
    if (job !== wantedJob) return;
  }
  report({ kind: "finished", job, problem: file?.problem });
}

function start(job: number, source: SoundFile | Dictation, options: Options) {
  wantedJob = job;
  previousJobs = previousJobs
    .then(() => run(job, source, options))
    .catch((error) => fail(error, "The model stopped"));
}

self.onmessage = ({ data: command }: MessageEvent<Command>) => {
  switch (command.kind) {
    case "file":
      start(command.job, new SoundFile(command.file), command.options);
      break;
    case "dictation":
      dictation = new Dictation(command.rate);
      start(command.job, dictation, { ...command.options, live: true });
      break;
    case "audio":
      dictation?.add(command.samples);
      break;
    case "stop":
      dictation?.end();
      break;
    case "cancel":
      wantedJob = undefined;
  }
};
