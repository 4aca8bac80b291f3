// Blocks of any rate and number of channels, as 16 kHz mono.

import type * as Library from "@alexanderolsen/libsamplerate-js";
import { SAMPLE_RATE } from "../whisperlite";

declare const LibSampleRate: typeof Library; // load.ts imports it

export const HIGHEST_RATE = 192_000; // the resampler's limit
const FILTER_SECONDS = 0.02; // more than the resampler holds back
const CANCELLED = 0.05; // of the loudest channel's energy; two unrelated channels keep 0.25 or more

export interface Block {
  samples: Float32Array;
  rate: number;
}

/** Resamples consecutive mono blocks, whose rate may change between blocks. */
export async function* resample(blocks: AsyncIterable<Block>): AsyncGenerator<Float32Array> {
  let converter: Awaited<ReturnType<typeof Library.create>> | undefined;
  const flush = () => {
    if (!converter || converter.inputSampleRate === SAMPLE_RATE) return new Float32Array();
    return converter.full(new Float32Array(Math.ceil(converter.inputSampleRate * FILTER_SECONDS)));
  };
  try {
    for await (const { samples, rate } of blocks) {
      if (converter?.inputSampleRate !== rate) {
        yield flush();
        converter?.destroy();
        converter = await LibSampleRate.create(1, rate, SAMPLE_RATE);
      }
      yield converter.full(samples);
    }
    yield flush();
  } finally {
    converter?.destroy();
  }
}

/** The mean of the channels, or the loudest one where the mean would cancel the sound. */
export class Downmix {
  private meanEnergy = 0;
  private energies: number[] = [];

  mix(channels: Float32Array[]): Float32Array {
    if (channels.length === 1) return channels[0];
    const mean = new Float32Array(channels[0].length);
    channels.forEach((samples, channel) => {
      for (let i = 0; i < mean.length; i++) mean[i] += samples[i] / channels.length;
      this.energies[channel] = (this.energies[channel] ?? 0) + energy(samples);
    });
    this.meanEnergy += energy(mean);
    const most = Math.max(...this.energies.slice(0, channels.length));
    const cancels = this.meanEnergy < CANCELLED * (2 / channels.length) ** 2 * most;
    return cancels ? channels[this.energies.indexOf(most)] : mean;
  }
}

function energy(samples: Float32Array): number {
  let total = 0;
  for (let i = 0; i < samples.length; i++) total += samples[i] * samples[i];
  return total;
}
