"""Making segments start and end with their speech.

Whisper's segments have no gaps, so a pause is part of the one before it, after it or around it.
"""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence
from itertools import pairwise

from ..audio import activity
from ..audio.activity import to_samples
from ..audio.samples import SAMPLE_RATE, Samples
from .segments import Span

_EDGE = to_samples(0.15)  # kept around a voice
_WORD = to_samples(1.0)  # no word's sound lies further than this from its place
_SILENCE = to_samples(0.5)  # a shorter one at either end of a segment is left there
_LONG_PAUSE = to_samples(3.0)  # between two words' places, which no subtitle should span
_INAUDIBLE = 0.01  # 40 dB under the speech: no word is there, wherever attention puts one

Places = Sequence[int | None]


def placed(places: Places, span: Span) -> list[int]:
    return [place for place in places[span.first : span.last] if place is not None]


def until(spans: Sequence[Span], sample: int) -> list[Span]:
    end = sample / SAMPLE_RATE
    return [span._replace(start=min(span.start, end), end=min(span.end, end)) for span in spans]


def anchored(spans: Sequence[Span], places: Places, length: int) -> list[Span]:
    """After music, Whisper may date words as if it had not been there. Their places know better."""
    result, previous = [], 0.0
    for span in spans:
        own, end = placed(places, span), span.end
        if own and statistics.median(own) > to_samples(span.end) + _WORD:
            end = min(length, max(own) + _WORD) / SAMPLE_RATE
        result.append(span._replace(start=max(span.start, previous), end=max(end, previous)))
        previous = result[-1].end
    return result


def parted(
    spans: Sequence[Span], places: Places, samples: Samples, opens_word: Callable[[int], bool]
) -> list[Span]:
    """Each span, in two wherever a long silence lies between neighbouring words."""
    result = []
    for span in spans:
        heard = [
            (i, p) for i, p in enumerate(places) if p is not None and span.first <= i < span.last
        ]
        for (_, before), (index, after) in pairwise(heard):
            if after - before < _LONG_PAUSE or not opens_word(index):
                continue
            middle = (before + after) / 2 / SAMPLE_RATE
            if span.start < middle < span.end and _is_pause(samples[before:after]):
                result.append(span._replace(last=index, end=middle))
                span = span._replace(first=index, start=middle)
        result.append(span)
    return result


def _is_pause(between: Samples) -> bool:
    """Steady noise all the way from one word to the next, or a long silence on the way."""
    sound = activity.seconds_above(between, _INAUDIBLE * activity.level(between))
    is_mostly_silent = len(between) - to_samples(sound) >= _LONG_PAUSE
    return is_mostly_silent or not activity.has_sound(between[_WORD:-_WORD])


def trimmed(span: Span, samples: Samples, places: Sequence[int], faintest: float) -> Span:
    """The detector may miss a soft word, so the words' places are kept inside. The first and the
    last are not trusted for that, as attention often rests on the pause."""
    start, end = to_samples(span.start), to_samples(span.end)
    inner = sorted(places)[1:-1]
    first, last = (inner[0], inner[-1]) if inner else (end, start)
    onset, finish = start, end
    if first - start > _WORD:
        voices = activity.voiced_stretches(samples[start : min(end, first + _WORD)], faintest)
        # A voice that is over long before the first word belongs to something else.
        earliest = min(places) - _WORD if inner else start
        starts = (start + voice.start for voice in voices if start + voice.end > earliest)
        onset = min(first, next(starts, first - _WORD if inner else start))
        onset = min([onset, *(place for place in places if place > onset - _WORD)])
    if end - last > _WORD * 3 // 2:
        voices = activity.voiced_stretches(samples[last:end], faintest)
        finish = last + voices[-1].end if voices else last + _WORD if inner else end
    spoken = samples[onset:finish]
    sound = activity.audible(spoken, _INAUDIBLE * activity.level(spoken))
    if sound.start > _SILENCE:
        onset += sound.start
    if len(spoken) - sound.end > _SILENCE:
        finish -= len(spoken) - sound.end
    start, end = max(start, onset - _EDGE), min(end, finish + _EDGE)
    return span._replace(start=start / SAMPLE_RATE, end=end / SAMPLE_RATE) if start < end else span
