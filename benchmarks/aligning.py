"""`align` on texts that are cut, shortened, labelled or out of step, over joined clips."""

from __future__ import annotations

import logging
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import whisperlite
from whisperlite.audio.samples import SAMPLE_RATE, Samples
from whisperlite.evaluation.clips import Clip
from whisperlite.evaluation.tables import table
from whisperlite.speech.timeline import Timeline
from whisperlite.subtitles.markup import srt_block
from whisperlite.subtitles.timing import Cue
from workspace import THREADS, arguments, bundle, clips, cpu

_NEAR = 0.5  # seconds
_LINES, _LONGEST = 14, 100  # in a scene, and characters in each
_SOURCES = [("librispeech", "test-other"), ("librispeech", "dev-clean"), ("meeting-turns", "")]


class Line(NamedTuple):
    """One that is not spoken has no times."""

    text: str
    start: float | None = None
    end: float | None = None


def scene(found: list[Clip], rng: random.Random) -> tuple[Samples, list[Line]]:
    """Return the clips' voices with pauses of 0.2 to 1.5 s between them."""
    parts, lines, time = [], [], 0.0
    for clip in found:
        timeline = Timeline.of(clip.read())
        if voices := timeline.speech.voices(timeline.extent):
            samples = timeline.samples(timeline.extent)[voices[0].start : voices[-1].end]
            parts += [np.zeros(int(rng.uniform(0.2, 1.5) * SAMPLE_RATE), np.float32), samples]
            start = time + len(parts[-2]) / SAMPLE_RATE
            time = start + len(samples) / SAMPLE_RATE
            lines.append(Line(f"{clip.text.capitalize()}.", start, time))
    return np.concatenate(parts), lines


def texts(
    lines: list[Line], spare: list[Line], rng: random.Random
) -> Iterator[tuple[str, str, list[Line]]]:
    """Yield each kind of text, with the lines that it should give."""

    def plain(kind: str, kept: list[Line]) -> tuple[str, str, list[Line]]:
        return kind, "\n".join(line.text for line in kept), kept

    def subtitles(
        kind: str, kept: list[Line], delay: float, rate: float
    ) -> tuple[str, str, list[Line]]:
        times = [[round(1000 * ((t or 0) * rate + delay)) for t in line[1:]] for line in kept]
        cues = [Cue(a, b, line.text) for line, (a, b) in zip(kept, times, strict=True)]
        return kind, "".join(srt_block(n, cue) for n, cue in enumerate(cues, 1)), kept

    def some(items: list[Line], share: float) -> list[Line]:
        return [items[n] for n in sorted(rng.sample(range(len(items)), int(share * len(items))))]

    def shortened(line: Line) -> Line:
        words = line.text.rstrip(".").split()
        kept = [w if rng.random() < 0.8 else "quite" for w in words if rng.random() < 0.65]
        return line._replace(text=" ".join(kept or words) + ".")

    yield plain("whole", lines)
    yield plain("half of the lines cut", some(lines, 0.5))
    yield plain("one line alone", [rng.choice([x for x in lines if len(x.text.split()) > 4])])
    mixed = some(lines, 0.7)
    for line in spare:
        mixed.insert(rng.randrange(len(mixed) + 1), line)
    yield plain("lines cut, and unspoken ones added", mixed)
    names = "ANN: ", "Dr. Okafor: [coughs] "
    yield "names and sounds", "\n".join(names[n % 2] + x.text for n, x in enumerate(lines)), lines
    yield subtitles("subtitles, 7 s late and 4 % slow", lines, 7, 25 / 24)
    short = list(map(shortened, lines))
    yield subtitles("shortened subtitles", short, 0, 1)
    yield subtitles("shortened subtitles, 3 s late", short, 3, 1)


def verdicts(lines: list[Line], result: whisperlite.Transcript) -> Iterator[str]:
    spans = re.findall(r"^(?:line|cue)s? (\d+)(?: to (\d+))?", "\n".join(result.warnings), re.M)
    named = {n for first, last in spans for n in range(int(first), int(last or first) + 1)}
    segments = iter(result.segments)
    for number, line in enumerate(lines, 1):
        own = [next(segments)]
        while not " ".join(segment.text for segment in own).endswith(line.text):
            own.append(next(segments))
        start, end = own[0].start, own[-1].end
        is_right = start == end
        if line.start is not None and line.end is not None:
            is_right = max(abs(start - line.start), abs(end - line.end)) <= _NEAR
        yield "right" if is_right else "warned" if number in named else "wrong"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    model, rng = whisperlite.load(bundle(args.models[0]), THREADS), random.Random(args.seed)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for folder, match in _SOURCES:
        short = [clip for clip in clips(folder, match) if len(clip.text) < _LONGEST]
        found = rng.sample(short, _LINES + 3)
        audio, lines = scene(found[:_LINES], rng)
        spare = [Line(f"{clip.text.capitalize()}.") for clip in found[_LINES:]]
        for kind, text, expected in texts(lines, spare, rng):
            try:
                counts[kind].update(verdicts(expected, model.align(audio, text, language="en")))
            except whisperlite.DataError:
                counts[kind]["warned"] += len(expected)
    rows = [(kind, c.total(), c["right"], c["warned"], c["wrong"]) for kind, c in counts.items()]
    print(cpu(), table(("", "lines", "right", "wrong, warned", "wrong, silent"), rows), sep="\n")


if __name__ == "__main__":
    main()
