"""Live captions: the long recordings replayed in real time."""

from __future__ import annotations

import re
import time
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np

import whisperlite
from whisperlite.audio.samples import SAMPLE_RATE, Samples
from whisperlite.evaluation.metrics import compare
from whisperlite.evaluation.tables import table
from workspace import THREADS, arguments, bundle, clips, cpu


def replay(stream: whisperlite.Stream, audio: Samples) -> tuple[str, list[float], list[float]]:
    """The text; when each of its words first showed, in any spelling; and each update's time."""
    text, shown, updates, sent, start = "", list[float](), [], 0, time.perf_counter()
    while sent < len(audio):
        time.sleep(0.02)  # a microphone's block
        began = time.perf_counter()
        until = int((began - start) * SAMPLE_RATE)
        captions = [
            stream.feed(audio[sent:until]),
            stream.finish() if until >= len(audio) else None,
        ]
        sent, now = until, time.perf_counter()
        for caption in filter(None, captions):
            text += caption.stable
            shown += [now - start] * (len((text + caption.tentative).split()) - len(shown))
            updates.append(now - began)
    return text, shown, updates


def delays(text: str, shown: list[float], offline: whisperlite.Transcript) -> list[float]:
    """From each word's end, as timed offline, to its first display."""
    words = [word for segment in offline.segments for word in segment.words]
    live, timed = (
        [re.sub(r"\W", "", w).lower() for w in ws] for ws in (text.split(), (w.text for w in words))
    )
    blocks = SequenceMatcher(None, live, timed, autojunk=False).get_matching_blocks()
    return [shown[a + i] - words[b + i].end for a, b, size in blocks for i in range(size)]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--match", default="", help="only recordings whose name holds this")
    parser.add_argument("--draft-length", type=int, help="0 turns drafting off")
    args = parser.parse_args()
    model, rows, totals = whisperlite.load(bundle(args.models[0]), THREADS), [], np.zeros(3)
    for clip in clips("longform", args.match, args.limit):
        audio, language = clip.read(), clip.language or "en"
        offline = model.transcribe(audio, language=language, word_timestamps=True)
        stream = model.stream(language=language, draft_length=args.draft_length)
        text, shown, updates = replay(stream, audio)
        live, whole = (compare(clip.text, t, language) for t in (text, offline.text))
        totals += [live.errors, whole.errors, live.length]
        late = np.percentile(delays(text, shown, offline), [50, 95])
        resident = re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0]
        figures = *late, np.mean(updates), max(updates)
        rates = (f"{100 * c.errors / c.length:.1f}" for c in (live, whole))
        rows.append((clip.name, *(f"{f:.2f}" for f in figures), *rates, int(resident) // 1000))
    header = (
        "recording",
        "median delay s",
        "95 %",
        "mean update s",
        "longest",
        "WER live",
        "offline",
        "MB",
    )
    print(cpu(), table(header, rows), sep="\n")
    print("WER live {:.1f}, offline {:.1f}".format(*(100 * totals[:2] / totals[2])))


if __name__ == "__main__":
    main()
