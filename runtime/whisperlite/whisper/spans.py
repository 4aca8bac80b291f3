"""A window's tokens as timed spans."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress, pairwise
from typing import Literal

from .. import thresholds as th
from ..audio.features import ROW_SAMPLES
from ..bundle import SpecialTokens
from ..decoding.scores import is_looping, length_without_loop
from ..options import Options
from ..speech.speech_map import SpeechMap, Stretch, to_samples
from ..text.tokenizer import Tokenizer
from .request import Attempt
from .word_times import TimedWord, is_punctuation


@dataclass(frozen=True)
class Span:
    """`attempt.tokens[first:last]`. It has no `words` if the model exposes no attention.

    One that `is_open` has no closing timestamp, and runs to the window's end.
    """

    attempt: Attempt
    first: int
    last: int
    time: Stretch
    words: Sequence[TimedWord] = ()
    is_open: bool = False

    @property
    def tokens(self) -> tuple[int, ...]:
        return self.attempt.tokens[self.first : self.last]

    @property
    def times(self) -> list[Stretch]:
        """The audio that its text covers."""
        return [word.time for word in self.words] or [self.time]

    @property
    def spoken(self) -> Stretch:
        return Stretch(self.times[0].start, self.times[-1].end)


def ending_of(
    prefix: Sequence[int], own: Sequence[int], eot: int, options: Options
) -> Literal["finished", "looped", "capped"]:
    """Return why the generation of the tokens `own` stopped."""
    if not own or own[-1] == eot:
        return "finished"
    if len(own) == options.max_new_tokens:
        return "capped"
    return "looped" if not options.plain and is_looping([*prefix, *own], eot) else "finished"


def read_spans(
    attempt: Attempt,
    ids: SpecialTokens,
    tokenizer: Tokenizer,
    window: Stretch,
    origin: int,
    options: Options,
) -> list[Span]:
    """Return the spans that have text. Over a sound, a model may write nothing but a full stop."""
    spans = split(attempt, ids, window, origin)
    texts = (tokenizer.decode(span.tokens).strip() for span in spans)
    return list(compress(spans, (t and not (options.vad and is_punctuation(t)) for t in texts)))


def split(attempt: Attempt, ids: SpecialTokens, window: Stretch, origin: int) -> list[Span]:
    """Return the spans between timestamps, which count from the sample `origin`.

    A loop at the end is cut to one round.
    """
    tokens = attempt.tokens
    if attempt.ending == "looped":
        tokens = tokens[: max(len(attempt.prefix), length_without_loop(tokens, ids.eot))]

    def time(index: int) -> int:
        return min(origin + (tokens[index] - ids.timestamp_begin) * ROW_SAMPLES, window.end)

    count = len(tokens) - (bool(tokens) and tokens[-1] == ids.eot)
    timed = [token >= ids.timestamp_begin for token in tokens[:count]]
    spans, first, closed = [], 0, window.start
    for index in range(1, count):
        if timed[index] and not timed[index - 1]:
            start = max(closed, time(first)) if timed[first] else closed
            closed = max(start, time(index))
            spans.append(Span(attempt, first, index + 1, Stretch(start, closed)))
            first = index + 1
    if first == count:
        return spans
    start = max(closed, time(first)) if timed[first] else closed
    return [*spans, Span(attempt, first, count, Stretch(start, window.end), is_open=True)]


def end_of_whole_spans(attempt: Attempt, ids: SpecialTokens, window: Stretch) -> int:
    """Return where a span that the window's end cut off begins, or else the window's end."""
    spans = split(attempt, ids, window, window.start)
    is_cut = len(spans) > 1 and spans[-1].is_open and spans[-2].time.end > window.start
    return spans[-2].time.end if is_cut else window.end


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
                result.append(Span(span.attempt, span.first, after.first, head, span.words[:count]))
                tail = Stretch(gap.end, max(end, gap.end))
                span = Span(span.attempt, after.first, span.last, tail, span.words[count:])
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
