// A file or the microphone, as 16 kHz mono samples.

import { SAMPLE_RATE } from "./whisperlite";

const MOST_MEGABYTES = 200; // a browser decodes a file whole, in memory

export async function decode(file: Blob): Promise<Float32Array> {
  if (file.size > MOST_MEGABYTES * 1e6) {
    throw new Error(`This file is over ${MOST_MEGABYTES} MB. Cut it, or save its sound as MP3.`);
  }
  const context = new OfflineAudioContext(1, 1, SAMPLE_RATE);
  const audio = await context.decodeAudioData(await file.arrayBuffer()).catch(() => {
    throw new Error("This browser finds no audio that it can read in the file. Try WAV or MP3.");
  });
  const first = audio.getChannelData(0);
  const mean = new Float32Array(audio.length);
  for (let channel = 0; channel < audio.numberOfChannels; channel++) {
    const samples = audio.getChannelData(channel);
    for (let i = 0; i < mean.length; i++) mean[i] += samples[i] / audio.numberOfChannels;
  }
  // Channels of opposite polarity cancel in their mean.
  return energy(mean) < 0.05 * energy(first) ? first.slice() : mean;
}

function energy(samples: Float32Array): number {
  let total = 0;
  for (let i = 0; i < samples.length; i++) total += samples[i] ** 2;
  return total;
}

/** Starts recording. The result stops it, and gives what was recorded. */
export async function record(): Promise<() => Promise<Blob>> {
  if (!navigator.mediaDevices) throw new Error("The microphone works only on an https page.");
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch((error) => {
    throw new Error(
      error.name === "NotAllowedError"
        ? "The microphone is blocked. Allow it in the browser's settings for this page."
        : "No microphone could be opened. Connect one, or choose a file.",
    );
  });
  const recorder = new MediaRecorder(stream);
  const recorded = new Promise<Blob>((resolve) => {
    recorder.ondataavailable = (event) => resolve(event.data);
  });
  recorder.start();
  return () => {
    recorder.stop();
    for (const track of stream.getTracks()) track.stop();
    return recorded;
  };
}
