// Decodes a file piece by piece, with Mediabunny and the browser's codecs.

import {
  ADTS,
  type AudioSample,
  AudioSampleSink,
  BlobSource,
  EncodedPacketSink,
  FLAC,
  Input,
  type InputAudioTrack,
  MATROSKA,
  MP3,
  MP4,
  MPEG_TS,
  OGG,
  QTFF,
  WAVE,
  WEBM,
} from "mediabunny";
import { clock } from "../clock";
import { concatenate } from "../whisperlite";
import { type Block, Downmix, HIGHEST_RATE } from "./samples";

const FORMATS = [MP4, QTFF, MATROSKA, WEBM, WAVE, OGG, FLAC, MP3, ADTS, MPEG_TS]; // no playlists
const BLOCK_SECONDS = 4;
const JITTER = 0.1; // seconds by which a frame may miss its time: FFmpeg's own async threshold
const SHORTFALL = 0.5; // seconds that a whole file may lack of its declared length
const MOST_OVERHEAD = 0.1; // the share of a whole WAV or MP3 that is neither sound nor a picture
const MOST_TAG_BYTES = 2 ** 16;

class Unreadable extends Error {}

/** Iterate for mono blocks on the file's own clock. `problem` then says what could not be read. */
export class SoundFile {
  duration?: number;
  problem?: string;
  private seconds = 0; // decoded so far
  private input: Input;

  constructor(private file: Blob) {
    this.input = new Input({ source: new BlobSource(file), formats: FORMATS });
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Block> {
    let held: Float32Array[] = [];
    let [rate, heldSeconds] = [0, 0];
    for await (const frame of this.frames()) {
      if (held.length && (frame.rate !== rate || heldSeconds >= BLOCK_SECONDS)) {
        yield { samples: concatenate(held), rate };
        [held, heldSeconds] = [[], 0];
      }
      rate = frame.rate;
      held.push(frame.samples);
      heldSeconds += frame.samples.length / rate;
    }
    if (held.length) yield { samples: concatenate(held), rate };
  }

  private async *frames(): AsyncGenerator<Block> {
    try {
      const track = await this.open();
      const origin = Math.max(0, await this.input.getFirstTimestamp());
      const end = (await track.getDurationFromMetadata()) ?? (await track.computeDuration());
      this.duration = end - origin;
      yield* this.play(track, origin);
      this.problem = await this.shortfall(track, origin);
    } catch (error) {
      console.warn(error);
      if (error instanceof Unreadable) this.problem = error.message;
      else if (this.seconds)
        this.problem = `The file is damaged at ${clock(this.seconds)}, where the text ends.`;
      else this.problem = "The file is damaged or cannot be opened. Copy it again.";
    } finally {
      this.input.dispose();
    }
  }

  private async open(): Promise<InputAudioTrack> {
    const advice = "Convert it to WAV or MP3.";
    if (!this.file.size) throw new Unreadable("The file is empty.");
    if (!(await this.input.canRead())) {
      throw new Unreadable(`The file has no audio in a format that this page reads. ${advice}`);
    }
    const track = await this.input.getPrimaryAudioTrack();
    if (!track) throw new Unreadable("The file has no audio track.");
    if (!(await track.canDecode())) {
      const codec = (await track.getCodec()) ?? "unknown";
      const remedy = isSecureContext ? "Convert it to WAV." : "Open this page over https.";
      throw new Unreadable(`This browser cannot decode the file's audio (${codec}). ${remedy}`);
    }
    if ((await track.getSampleRate()) > HIGHEST_RATE) {
      throw new Unreadable(`The file's sample rate is over ${HIGHEST_RATE} Hz. Resample it.`);
    }
    return track;
  }

  /** The track's frames, with silence in its gaps, so that subtitles keep the player's time. */
  private async *play(track: InputAudioTrack, origin: number): AsyncGenerator<Block> {
    const downmix = new Downmix();
    // Chromium's decoder closes the gaps in its timestamps, so they are read from the packets.
    const packets = new EncodedPacketSink(track);
    let packet = await packets.getFirstPacket({ metadataOnly: true });
    for await (const frame of new AudioSampleSink(track).samples()) {
      const { sampleRate: rate, duration } = frame;
      const samples = downmix.mix(channels(frame));
      frame.close();
      while (packet && packet.timestamp - origin < this.seconds - duration / 2) {
        packet = await packets.getNextPacket(packet, { metadataOnly: true });
      }
      const start = Math.min((packet?.timestamp ?? 0) - origin, this.duration ?? 0);
      if (start - this.seconds > JITTER + duration) {
        yield* silence(start - this.seconds, rate);
        this.seconds = start;
      }
      this.seconds += duration;
      yield { samples, rate };
    }
  }

  /** Why the decoded audio is less than the file declares or holds, if it is. */
  private async shortfall(track: InputAudioTrack, origin: number): Promise<string | undefined> {
    if (!this.seconds) return "The file holds no samples.";
    const { input, file } = this;
    const format = await input.getFormat();
    const read = clock(this.seconds);
    // A container's length may be that of its video.
    const outlasted = (await input.computeDuration()) - (await track.computeDuration());
    const declared = ((await input.getDurationFromMetadata()) ?? 0) - outlasted - origin;

    if (format === WAVE || format === MP3) {
      const bytesPerSecond = (await track.computePacketStats()).averageBitrate / 8;
      const pictures = (await input.getMetadataTags()).images ?? [];
      const tagBytes = pictures.reduce((sum, { data }) => sum + data.length, MOST_TAG_BYTES);
      if (bytesPerSecond * this.seconds < (1 - MOST_OVERHEAD) * (file.size - tagBytes)) {
        return `The file holds more data after ${read}, which could not be read. Convert it again.`;
      }
      if (format === MP3 && (await isMisjudged(track, file.size, declared, bytesPerSecond))) return;
    }
    if (this.seconds > declared - SHORTFALL) return;
    return `The file is cut short or damaged: ${read} of ${clock(declared)} could be read.`;
  }
}

/** Whether an MP3's declared length means nothing. Without a header it is estimated from the size
 * of the file and of the first frame, which is wrong if the bit rate varies. */
async function isMisjudged(
  track: InputAudioTrack,
  size: number,
  declared: number,
  bytesPerSecond: number,
): Promise<boolean> {
  const first = await new EncodedPacketSink(track).getFirstPacket();
  if (!first) return false;
  const firstRate = (first.byteLength + 1) / first.duration; // frames of one rate differ by a byte
  const estimate = (size / (first.byteLength - 1)) * first.duration;
  return declared <= estimate && bytesPerSecond > firstRate;
}

function* silence(seconds: number, rate: number): Generator<Block> {
  for (let left = seconds; left > 0; left -= BLOCK_SECONDS) {
    yield { samples: new Float32Array(Math.round(Math.min(left, BLOCK_SECONDS) * rate)), rate };
  }
}

function channels(frame: AudioSample): Float32Array[] {
  return Array.from({ length: frame.numberOfChannels }, (_, planeIndex) => {
    const samples = new Float32Array(frame.numberOfFrames);
    frame.copyTo(samples, { planeIndex, format: "f32-planar" });
    return samples;
  });
}
