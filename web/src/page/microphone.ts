// Opens the microphone, and notices when it is lost.

const MUTE_MS = 1500; // a headset mutes its track for a moment when it switches modes
const BUSY = "Another program may be using it.";
const REFUSALS: Record<string, string> = {
  NotAllowedError: "The microphone is blocked. Allow it in the browser's settings for this page.",
  NotFoundError: "No microphone was found. Connect one, or choose a file.",
  NotReadableError: `The microphone is busy. ${BUSY}`,
};

export interface Listener {
  /** Comes before any samples, which are mono at this rate. */
  opened(rate: number): void;
  samples(samples: Float32Array): void;
  /** The microphone could not be opened, or has stopped. */
  lost(reason: string): void;
}

/** Records until `signal` aborts. After that the microphone is released, even if the visitor allows
 * it only later, and the listener hears nothing more. */
export async function record(listener: Listener, signal: AbortSignal): Promise<void> {
  const lose = (reason: string) => signal.aborted || listener.lost(reason);
  const onRelease = (release: () => void) =>
    signal.aborted ? release() : signal.addEventListener("abort", release);
  if (!navigator.mediaDevices) return void lose("The microphone works only on an https page.");

  try {
    const context = new AudioContext(); // during the click, or it may start suspended
    onRelease(() => context.close());
    // The worklet comes first, so that no word is lost between the browser's prompt and the capture.
    await context.audioWorklet.addModule("capture.js");
    signal.throwIfAborted();
    const stream = await navigator.mediaDevices.getUserMedia({ audio: true });
    const [track] = stream.getAudioTracks();
    onRelease(() => track.stop());
    signal.throwIfAborted();

    const mono = { channelCount: 1, channelCountMode: "explicit" } as const;
    const capture = new AudioWorkletNode(context, "capture", mono);
    capture.port.onmessage = ({ data }) => signal.aborted || listener.samples(data);
    context.createMediaStreamSource(stream).connect(capture).connect(context.destination);
    // After 30 s of silent output, Chromium drives the context by a timer, which drops input
    // whenever it is late. This level is far below hearing, but is not silence.
    const level = new ConstantSourceNode(context, { offset: 1e-6 });
    level.connect(context.destination);
    level.start();
    listener.opened(context.sampleRate);
    watch(track, context, lose);
  } catch (error) {
    const { name, message } = error as Error;
    lose(REFUSALS[name] ?? `The microphone could not be opened: ${message}`);
  }
}

function watch(track: MediaStreamTrack, context: AudioContext, lose: (reason: string) => void) {
  let timer = 0;
  const setMuted = (muted: boolean) => {
    clearTimeout(timer);
    if (muted) timer = setTimeout(() => lose(`The microphone is muted. ${BUSY}`), MUTE_MS);
  };
  track.onmute = () => setMuted(true);
  track.onunmute = () => setMuted(false);
  context.onstatechange = () => setMuted(track.muted || context.state !== "running");
  setMuted(track.muted || context.state !== "running");
  track.onended = () => lose("The microphone was unplugged, or its permission was withdrawn.");
}
