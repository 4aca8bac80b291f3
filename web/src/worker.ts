// Loads the model and runs it, so that the page's own thread stays free.

import { type CompiledModel, loadAndCompile, loadLiteRt } from "@litertjs/core";
import type { Job, Report } from "./messages";
import { transcribe } from "./whisperlite";

declare const MODEL_BYTES: number; // set by build.mjs: a host that compresses gives no length

const report = (message: Report) => postMessage(message);
const reason = (error: unknown) => (error instanceof Error ? error.message : String(error));

async function download(): Promise<Uint8Array> {
  const response = await fetch("model.tflite");
  if (!response.ok || !response.body) throw new Error(`the host answered ${response.status}`);
  const bytes = new Uint8Array(MODEL_BYTES);
  const reader = response.body.getReader();
  let size = 0;
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    bytes.set(part.value, size);
    size += part.value.length;
    report({ kind: "downloading", done: size / MODEL_BYTES });
  }
  if (size < MODEL_BYTES) throw new Error("its download was cut short");
  return bytes;
}

async function load(): Promise<CompiledModel> {
  const [bytes] = await Promise.all([download(), loadLiteRt("./")]);
  return loadAndCompile(bytes, { accelerator: "wasm" });
}

const loading = load();
loading.then(
  () => report({ kind: "ready" }),
  (error) => report({ kind: "failed", reason: `The model could not be loaded: ${reason(error)}.` }),
);

self.onmessage = async ({ data }: MessageEvent<Job>) => {
  const model = await loading;
  const began = performance.now();
  try {
    for await (const part of transcribe(model, data.samples, data.options)) {
      report({ kind: "part", ...part });
    }
    report({ kind: "finished", seconds: (performance.now() - began) / 1000 });
  } catch (error) {
    report({ kind: "failed", reason: `Transcription failed: ${reason(error)}.` });
  }
};
