"""Live captions: how long words take to show and to become stable, on the audio's clock.

Audio is fed a tick at a time. The load is the time spent over the audio's length, with one thread
and without the tentative readings that a busy device skips: under 1, it keeps up.
"""

from __future__ import annotations

import time
from difflib import SequenceMatcher

import numpy as np

import whisperlite
from whisperlite.aligning.text import key_of
from whisperlite.audio.samples import SAMPLE_RATE, Samples
from whisperlite.evaluation.metrics import compare
from whisperlite.evaluation.tables import table
from whisperlite.live.captioner import TICK
from whisperlite.live.settling import Schedule
from workspace import arguments, bundle, clips, cpu


def replay(
    stream: whisperlite.Stream, audio: Samples, size: int
) -> tuple[str, list[float], list[float]]:
    """Return the text, and for each of its words when it first showed and when it was stable."""
    text, shown, stable = "", list[float](), list[float]()
    fed = (stream.feed(audio[start : start + size]) for start in range(0, len(audio), size))
    for caption in [*filter(None, fed), stream.finish()]:
        text += caption.stable
        shown += [caption.time] * (len((text + caption.tentative).split()) - len(shown))
        stable += [caption.time] * (len(text.split()) - len(stable))
    return text, shown, stable


def delays(text: str, times: list[float], offline: whisperlite.Transcript) -> list[float]:
    """Return the seconds from each word's end, as timed offline, to its time in `times`."""
    words = [word for segment in offline.segments for word in segment.words]
    live, timed = list(map(key_of, text.split())), [key_of(word.text) for word in words]
    blocks = SequenceMatcher(None, live, timed, autojunk=False).get_matching_blocks()
    return [times[a + i] - words[b + i].end for a, b, size in blocks for i in range(size)]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--latency", type=float, default=1.5)
    parser.add_argument("--sets", nargs="+", default=["longform", "meetings"])
    args = parser.parse_args()
    model, rows = whisperlite.load(bundle(args.models[0]), threads=1), []
    size = TICK * Schedule.of(args.latency).ticks
    for name in args.sets:
        shown, stable, totals, spent, seconds = list[float](), list[float](), np.zeros(3), 0.0, 0.0
        for clip in clips(name, limit=args.limit):
            audio, language = clip.read(), clip.language or "en"
            offline = model.transcribe(audio, language=language, word_timestamps=True)
            began, stream = (
                time.process_time(),
                model.stream(language=language, latency=args.latency),
            )
            text, first, final = replay(stream, audio, size)
            spent, seconds = spent + time.process_time() - began, seconds + len(audio) / SAMPLE_RATE
            shown += delays(text, first, offline)
            stable += delays(text, final, offline)
            live, whole = (compare(clip.text, t, language) for t in (text, offline.text))
            totals += [live.errors, whole.errors, live.length]
        figures = np.median(shown), *np.percentile(stable, [50, 95]), spent / seconds
        rates = 100 * totals[:2] / totals[2]
        rows.append((name, *(f"{f:.2f}" for f in figures), *(f"{rate:.1f}" for rate in rates)))
    header = "speech", "shown, s", "stable, s", "95 %", "load", "WER live", "offline"
    print(cpu(), table(header, rows), sep="\n")


if __name__ == "__main__":
    main()
