"""Speech that a window's text does not cover.

Whisper may stop at a pause, skip a passage, or write once what was said twice. Its attention shows
where each token was heard, and the detector is asked about the audio that is near none of them.
"""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..audio import activity
from ..audio.activity import Stretch, to_samples
from ..audio.features import ROW_SAMPLES
from ..audio.samples import Samples
from ..network.state import Floats

# A token is heard near the start of its sound, and few sounds last longer than this.
_BEFORE, _AFTER = to_samples(0.3), to_samples(0.6)
_FOCUS = 10  # rows on each side of a peak, which hold over half of a heard token's attention
_SCATTERED = 0.5  # of what they hold for the median token
_PACE = to_samples(0.3)  # from one token to the next
_PHRASE = to_samples(1.0)
_LEAST_GAP = to_samples(0.4)
_WORD = to_samples(0.3)  # a shorter voice is a breath or a murmur, which Whisper leaves out
_RUNS_ON = to_samples(1.2)  # a voice that touches covered audio may be a drawn-out word or an "um"
_TOUCHING = to_samples(0.1)
_FAINTEST = 0.1  # 20 dB under the window's level: quieter voices are raised no further
_LONG_PAUSE, _UTTERANCE = to_samples(3.0), to_samples(10.0)
_SHORTEST_PIECE = to_samples(0.3)


class Loss(NamedTuple):
    """`cut` parts the lost speech from its neighbour, so that each is decoded without the other."""

    speech: Stretch
    cut: int


def token_places(scores: Floats) -> list[int]:
    """The sample at which each token was heard, from attention scores [heads, tokens, rows].

    A token that the model guessed has its attention scattered, or resting at the window's start.
    It is taken to follow the token before it at the usual pace.
    """
    scores -= scores.max(axis=2, keepdims=True)
    weights = np.exp(scores, out=scores)
    weights /= weights.sum(axis=2, keepdims=True)
    total = weights.sum(axis=0)
    peaks = total.argmax(axis=1).tolist()
    focus = [total[i, max(0, peak - _FOCUS) : peak + _FOCUS].sum() for i, peak in enumerate(peaks)]
    least, places = _SCATTERED * statistics.median(focus), list[int]()
    for peak, near in zip(peaks, focus, strict=True):
        place = peak * ROW_SAMPLES
        went_back = bool(places) and place < min(places[-3:]) - _AFTER
        if places and (near < least or went_back):
            place = min(places[-1] + _PACE, total.shape[1] * ROW_SAMPLES)
        places.append(place)
    return places


def faintest(samples: Samples) -> float:
    return _FAINTEST * activity.level(samples)


def first_loss(
    samples: Samples, places: Sequence[int], settled: Sequence[int | None] = ()
) -> Loss | None:
    """`places` are those of the words, and there is at least one.

    `settled` are those of words that can no longer change, so no loss before them is looked for.
    """
    since, least = max(filter(None, settled), default=0), faintest(samples)
    for gap in (gap for gap in _gaps(places, len(samples)) if gap.start >= since):
        opens, closes = gap.start == 0, gap.end == len(samples)
        for start, end in activity.voiced_stretches(samples[gap.start : gap.end], least):
            speech = Stretch(gap.start + start, gap.start + end)
            touches = (start < _TOUCHING and not opens) or (
                gap.end - speech.end < _TOUCHING and not closes
            )
            if end - start < (_RUNS_ON if touches else _WORD):
                continue
            if opens:
                cut = _pause(samples, speech.end - _BEFORE * touches, gap.end + _BEFORE)
            else:
                cut = _pause_before(samples, speech.start, gap.start - _AFTER // 2)
            if _SHORTEST_PIECE <= cut <= len(samples) - _SHORTEST_PIECE:
                return Loss(speech, cut)
    return None


def all_voices(samples: Samples) -> list[Stretch]:
    """For a window that failed. A loud sound hides a quiet voice from the detector, so what it
    passed over is searched again in pieces, each at its own level."""
    voices, least = activity.voiced_stretches(samples), faintest(samples)
    starts = [0, *(voice.end for voice in voices)]
    ends = [*(voice.start for voice in voices), len(samples)]
    for start, end in zip(starts, ends, strict=True):
        for at in range(start, end - _PHRASE, _LONG_PAUSE):
            found = activity.voiced_stretches(samples[at : min(end, at + _LONG_PAUSE)], least)
            voices += [Stretch(at + a, at + b) for a, b in found if b - a >= _PHRASE]
    return sorted(voices)


def _pauses(voices: Sequence[Stretch]) -> list[Stretch]:
    """Those between the voices and a long one before them, longest first."""
    pauses = [Stretch(a.end, b.start) for a, b in pairwise(voices)]
    pauses += [Stretch(0, voice.start) for voice in voices[:1] if voice.start > _LONG_PAUSE]
    return sorted(pauses, key=lambda pause: pause.start - pause.end)


def is_worth_parting(samples: Samples) -> bool:
    """For a window whose text failed. Its parts are a better second try than sampling, unless it
    is one short utterance."""
    pauses = _pauses(all_voices(samples))
    return bool(pauses) and (
        len(samples) > _UTTERANCE or pauses[0].end - pauses[0].start > _LONG_PAUSE
    )


def parting(samples: Samples) -> int | None:
    """Where to cut a window that gave no text, if it has a pause before a voice."""
    pauses = _pauses(all_voices(samples))
    return _pause_before(samples, pauses[0].end, pauses[0].start) if pauses else None


def parting_from_sound(samples: Samples) -> int | None:
    """The same, where the model takes the window for music or noise. The detector fires on bits of
    those, and each bit heard alone is a chance to invent a word, so only a phrase is cut out."""
    for start, end in all_voices(samples):
        if end - start >= _PHRASE and start > _PHRASE:
            return _pause_before(samples, start, 0)
        if end - start >= _PHRASE and end < len(samples) - _PHRASE:
            return _pause(samples, end, end + 2 * _BEFORE)
    return None


def _gaps(places: Sequence[int], length: int) -> Iterator[Stretch]:
    ordered = sorted(places)
    starts = [0, *(place + _AFTER for place in ordered)]
    ends = [*(place - _BEFORE for place in ordered), length]
    for start, end in zip(starts, ends, strict=True):
        if end - start >= _LEAST_GAP:
            yield Stretch(start, end)


def _pause_before(samples: Samples, voice: int, earliest: int) -> int:
    return _pause(samples, max(earliest, voice - 2 * _BEFORE), voice + _TOUCHING)


def _pause(samples: Samples, start: int, end: int) -> int:
    return activity.quietest_point(samples[:end], max(0, start))
