// A client for the model from `whisperlite export --single-file --input audio`. Copy it freely.
// A window blocks its thread while it is decoded, so call this from a worker.

import { type CompiledModel, Tensor } from "@litertjs/core";

export const SAMPLE_RATE = 16_000;
const WINDOW = 30 * SAMPLE_RATE;

export interface Options {
  /** A code such as "de", or a locale: "zh-CN" and "zh-TW" choose the script. Without it, the
   * model detects the language. */
  language?: string;
  translate?: boolean;
  /** Gives text at each pause, for dictation. Otherwise the model waits for full windows. */
  live?: boolean;
}

/** In seconds from the start of the recording. */
export interface Span {
  start: number;
  end: number;
}

export interface Segment extends Span {
  text: string;
}

export interface Part {
  /** Join the parts as they are: each brings its own leading space. It may be empty. */
  text: string;
  /** The same text, with its times. */
  segments: Segment[];
  language: string;
  /** A voice that gave no text. */
  missed?: Span;
  /** The seconds of audio that are done. */
  seconds: number;
  /** The share of the audio so far that is done, from 0 to 1. */
  done: number;
}

/** Transcribes 16 kHz mono samples of any length, given whole or in blocks as they arrive. */
export async function* transcribe(
  model: CompiledModel,
  audio: Float32Array | AsyncIterable<Float32Array>,
  options: Options = {},
): AsyncGenerator<Part> {
  const step = (canStream(model) ? streamSteps : windowSteps)(model, options);
  let pending: Float32Array = new Float32Array();
  let offset = 0;
  let needed = 1;

  async function* advance(ended: boolean): AsyncGenerator<Part> {
    while (pending.length > 0 && (ended || pending.length >= needed)) {
      const result = await step(pending, ended);
      const origin = offset;
      const seconds = (sample: number) => (origin + sample) / SAMPLE_RATE;
      const span = (start: number, end: number) => ({ start: seconds(start), end: seconds(end) });
      const decoder = new TextDecoder(); // a character's bytes may lie in two segments
      const segments = result.segments.map(([start, end, endByte], i, rows) => {
        const bytes = Uint8Array.from(result.text.subarray(rows[i - 1]?.[2] ?? 0, endByte));
        return { ...span(start, end), text: decoder.decode(bytes, { stream: true }) };
      });
      const [missedStart, missedEnd] = result.missed ?? [0, 0];
      pending = pending.subarray(result.used);
      offset += result.used;
      needed = result.needed;
      yield {
        text: segments.map((segment) => segment.text).join(""),
        segments,
        language: result.language,
        missed: missedEnd > missedStart ? span(missedStart, missedEnd) : undefined,
        seconds: offset / SAMPLE_RATE,
        done: offset / (offset + pending.length),
      };
    }
  }

  if (audio instanceof Float32Array) {
    pending = audio;
  } else {
    for await (const block of audio) {
      pending = concatenate([pending, block]);
      yield* advance(false);
    }
  }
  yield* advance(true);
}

/** Whether the model has `serving_stream`. An older one cannot find pauses or ignore music. */
export function canStream(model: CompiledModel): boolean {
  return "serving_stream" in model.signatures;
}

/** Whether the model knows a locale. One that does not detects the language instead. */
export async function takesLocales(model: CompiledModel): Promise<boolean> {
  if (!canStream(model)) return false;
  const step = streamSteps(model, { language: "zh-TW" });
  return (await step(new Float32Array(), true)).language === "zh";
}

export function concatenate(blocks: Float32Array[]): Float32Array {
  const joined = new Float32Array(blocks.reduce((total, block) => total + block.length, 0));
  let offset = 0;
  for (const block of blocks) {
    joined.set(block, offset);
    offset += block.length;
  }
  return joined;
}

/** One call of the model on the pending samples. Positions count from the first of them. */
type Step = (
  pending: Float32Array,
  ended: boolean,
) => Promise<{
  /** How many samples to drop, and how many must then be pending for the next call. */
  used: number;
  needed: number;
  /** UTF-8 bytes, and rows of start sample, end sample and end byte. */
  text: Int32Array;
  segments: number[][];
  language: string;
  missed?: Int32Array;
}>;

function streamSteps(model: CompiledModel, options: Options): Step {
  const signature = model.signatures.serving_stream;
  const size = signature.getInputDetails().find(({ name }) => name === "state")?.shape[1] ?? 0;
  let state: Float32Array = new Float32Array(size);
  return async (pending, ended) => {
    const out = await run(signature, {
      audio: padded(pending),
      length: scalar(pending.length),
      ended: scalar(ended),
      live: scalar(options.live),
      language: languageCode(options.language),
      task: scalar(options.translate),
      state: new Tensor(state as Float32Array<ArrayBuffer>, [1, size]),
    });
    state = out.next_state as Float32Array;
    const row = (_: unknown, i: number) => [...out.segments.subarray(3 * i, 3 * i + 3)];
    return {
      used: out.used[0],
      needed: out.needed[0],
      text: out.text as Int32Array,
      segments: Array.from({ length: out.segment_count[0] }, row),
      language: ascii(out.detected_language),
      missed: out.missed as Int32Array,
    };
  };
}

/** The same steps from `serving_window`, for a model that has no `serving_stream`. */
function windowSteps(model: CompiledModel, { language, translate }: Options): Step {
  const signature = model.signatures.serving_window;
  if (!signature) throw new Error("the model was not exported with --input audio");
  return async (pending, ended) => {
    const nothing = { used: 0, needed: WINDOW, text: new Int32Array(), segments: [], language: "" };
    if (!ended && pending.length < WINDOW) return nothing;
    const out = await run(signature, {
      audio: padded(pending),
      language: languageCode(language),
      task: scalar(translate),
      timestamps: scalar(true),
    });
    const used = Math.min(out.next_start[0], pending.length);
    const segments: number[][] = [];
    let [start, startByte] = [0, 0];
    const close = (end: number, endByte: number) => {
      if (endByte > startByte) segments.push([start, end, endByte]);
      [start, startByte] = [end, endByte];
    };
    out.times.forEach((time, i) => {
      if (time >= 0) close(Math.min(Math.round(time * SAMPLE_RATE), used), out.text_ends[i]);
    });
    close(used, out.text.filter(Boolean).length);
    if (segments.length) language = ascii(out.detected_language);
    return { ...nothing, used, text: out.text as Int32Array, segments, language: language ?? "" };
  };
}

/** Runs a signature, copies its outputs, and frees every tensor. */
async function run(signature: CompiledModel["signatures"][string], inputs: Record<string, Tensor>) {
  let outputs: Record<string, Tensor> = {};
  try {
    outputs = await signature.run(inputs);
    return Object.fromEntries(
      Object.entries(outputs).map(([name, tensor]) => [name, tensor.toTypedArray().slice()]),
    );
  } finally {
    for (const tensor of [...Object.values(inputs), ...Object.values(outputs)]) tensor.delete();
  }
}

function padded(samples: Float32Array): Tensor {
  const window = new Float32Array(WINDOW);
  window.set(samples.subarray(0, WINDOW));
  return new Tensor(window, [1, WINDOW]);
}

function scalar(value: number | boolean = 0): Tensor {
  return new Tensor(Int32Array.of(Number(value)), [1]);
}

function languageCode(language = ""): Tensor {
  const code = new Int32Array(4);
  const letters = new TextEncoder().encode(language);
  // Every model takes a letter in each integer. A locale needs each byte.
  (letters.length > code.length ? new Uint8Array(code.buffer) : code).set(letters.subarray(0, 16));
  return new Tensor(code, [1, 4]);
}

function ascii(codes: Iterable<number>): string {
  return String.fromCharCode(...[...codes].filter(Boolean));
}
