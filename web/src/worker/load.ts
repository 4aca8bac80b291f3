// Starts LiteRT.js on the model, from stored files where there are any.

import { type CompiledModel, loadAndCompile, loadLiteRt, supportsFeature } from "@litertjs/core";
import type { Assets } from "./assets";

declare function importScripts(url: string): void;

const MODEL = "model.tflite";
const MOST_THREADS = 4; // a phone has at most as many fast cores, and every layer waits for the slowest

export async function load(assets: Assets): Promise<{ model: CompiledModel; threads: number }> {
  const relaxedSimd = await supportsFeature("relaxedSimd");
  // Threads need shared memory, which only a page with the COOP and COEP headers has.
  const threaded = relaxedSimd && crossOriginIsolated;
  const build = threaded ? "threaded_" : relaxedSimd ? "" : "compat_";
  const [modelFile, wasm, glue, resampler] = await Promise.all([
    currentOrEarlierModel(assets),
    assets.get(`litert_wasm_${build}internal.wasm`),
    assets.get(`litert_wasm_${build}internal.js`),
    assets.get("resampler.js"),
  ]);
  importScripts(URL.createObjectURL(resampler));

  // LiteRT.js hands the global `Module` to Emscripten, and takes a script only if it ends in ".js".
  const glueUrl = URL.createObjectURL(glue);
  const Module = { wasmBinary: await wasm.arrayBuffer(), mainScriptUrlOrBlob: glueUrl };
  Object.assign(self, { Module });
  await loadLiteRt(`${glueUrl}#.js`);

  const threads = threaded ? Math.min(navigator.hardwareConcurrency, MOST_THREADS) : 1;
  const model = await loadAndCompile(new Uint8Array(await modelFile.arrayBuffer()), {
    accelerator: "wasm",
    cpuOptions: { numThreads: threads },
  });
  return { model, threads };
}

async function currentOrEarlierModel(assets: Assets): Promise<Blob> {
  try {
    return await assets.get(MODEL);
  } catch (error) {
    const earlier = await assets.earlier(MODEL);
    if (!earlier) throw error;
    const cause = (error as Error).message;
    assets.warnings.add(`${cause} The earlier model is in use. Reload the page to try again.`);
    return earlier;
  }
}
