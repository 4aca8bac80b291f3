// A client for the file from `whisperlite export --single-file --input audio`. Copy it freely.
// A window blocks its thread while it is decoded, so call this from a worker.

import { type CompiledModel, Tensor } from "@litertjs/core";

export const SAMPLE_RATE = 16_000;
const WINDOW = 30 * SAMPLE_RATE;

export interface Options {
  /** A code such as "de". Without it, the language is detected on the first speech. */
  language?: string;
  translate?: boolean;
}

export interface Part {
  /** Join the parts as they are: each brings its own leading space. */
  text: string;
  language: string;
  /** The share of the audio that is done, from 0 to 1. */
  done: number;
}

/** Transcribes 16 kHz mono samples of any length, a window at a time. */
export async function* transcribe(
  model: CompiledModel,
  samples: Float32Array,
  { language = "", translate = false }: Options = {},
): AsyncGenerator<Part> {
  const signature = model.signatures.serving_window;
  if (!signature) throw new Error("the model was not exported with --input audio");
  for (let start = 0; start < samples.length; ) {
    const audio = new Float32Array(WINDOW);
    audio.set(samples.subarray(start, start + WINDOW));
    const code = new Int32Array(4);
    code.set(new TextEncoder().encode(language));
    const inputs = {
      audio: new Tensor(audio, [1, WINDOW]),
      language: new Tensor(code, [1, 4]),
      task: new Tensor(Int32Array.of(Number(translate)), [1]),
      timestamps: new Tensor(Int32Array.of(1), [1]),
    };
    const outputs = await signature.run(inputs);
    const text = spell(outputs.text);
    if (text) language = spell(outputs.detected_language);
    start += outputs.next_start.toTypedArray()[0];
    for (const tensor of [...Object.values(inputs), ...Object.values(outputs)]) tensor.delete();
    yield { text, language, done: Math.min(1, start / samples.length) };
  }
}

function spell(bytes: Tensor): string {
  return new TextDecoder().decode(Uint8Array.from(bytes.toTypedArray()).filter(Boolean));
}
