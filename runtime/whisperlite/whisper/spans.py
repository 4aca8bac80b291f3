"""A window's tokens as timed spans."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from .. import thresholds as th
from ..audio.features import ROW_SAMPLES
from ..bundle import SpecialTokens
from ..speech.speech_map import SpeechMap, Stretch, to_samples
from .word_times import TimedWord


@dataclass(frozen=True)
class Span:
    """`tokens[first:last]`. It has no `words` if the model exposes no attention."""

    first: int
    last: int
    time: Stretch
    words: Sequence[TimedWord] = ()

    @property
    def times(self) -> list[Stretch]:
        """The audio that its text covers."""
        return [word.time for word in self.words] or [self.time]

    @property
    def spoken(self) -> Stretch:
        return Stretch(self.times[0].start, self.times[-1].end)


def split(
    tokens: Sequence[int], ids: SpecialTokens, window: Stretch, origin: int
) -> tuple[list[Span], bool]:
    """Return the spans between timestamps, and whether the model left the last one open.

    Timestamps count from the sample `origin`. An open span runs to the window's end.
    """

    def time(index: int) -> int:
        return min(origin + (tokens[index] - ids.timestamp_begin) * ROW_SAMPLES, window.end)

    count = len(tokens) - (bool(tokens) and tokens[-1] == ids.eot)
    timed = [token >= ids.timestamp_begin for token in tokens[:count]]
    spans, first, closed = [], 0, window.start
    for index in range(1, count):
        if timed[index] and not timed[index - 1]:
            start = max(closed, time(first)) if timed[first] else closed
            closed = max(start, time(index))
            spans.append(Span(first, index + 1, Stretch(start, closed)))
            first = index + 1
    if first == count:
        return spans, False
    start = max(closed, time(first)) if timed[first] else closed
    return [*spans, Span(first, count, Stretch(start, window.end))], True


def cut_between_words(spans: Sequence[Span], stretches: Sequence[Stretch]) -> list[Span]:
    """Return the spans, each cut in two wherever one of `stretches` lies between its words."""
    return _cut(spans, lambda gap: any(stretch.within(gap).length for stretch in stretches))


def _cut(spans: Sequence[Span], divides: Callable[[Stretch], bool]) -> list[Span]:
    result = []
    for span in spans:
        for before, after in pairwise(span.words):
            if divides(gap := Stretch(before.time.end, after.time.start)):
                count, (start, end) = span.words.index(after), span.time
                head = Stretch(min(start, gap.start), gap.start)
                result.append(Span(span.first, after.first, head, span.words[:count]))
                tail = Stretch(gap.end, max(end, gap.end))
                span = Span(after.first, span.last, tail, span.words[count:])
        result.append(span)
    return result


def fit_to_speech(spans: Sequence[Span], speech: SpeechMap) -> list[Span]:
    """Return the spans cut at long pauses, each starting and ending with its speech.

    Whisper's timestamps leave no gaps, and after music they may be wrong by seconds. So one is kept
    only where it is near the speech.
    """
    fitted = []
    for span in _cut(spans, lambda gap: gap.seconds >= th.SEGMENT_PAUSE):
        voices = speech.voices(span.time)
        spoken = (
            span.spoken if span.words or not voices else Stretch(voices[0].start, voices[-1].end)
        )
        times = (
            stamp if abs(stamp - heard) <= to_samples(th.TIMESTAMP_ERROR) else padded
            for stamp, heard, padded in zip(
                span.time, spoken, spoken.widened(th.WORD_REACH), strict=True
            )
        )
        time = Stretch(*times)
        fitted.append(replace(span, time=time if time.length > 0 else spoken))
    return fitted
