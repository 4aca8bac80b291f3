"""Cutting live audio into utterances, each of which may be a command."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import thresholds as th
from ..audio.samples import Resampler, Samples, mono_samples
from ..speech.speech_map import FRAME, Stretch, to_samples
from ..speech.timeline import Timeline

_STEP = 4 * FRAME  # samples between checks for a pause


def utterances(
    chunks: Iterable[NDArray[Any]], sample_rate: int, most: int
) -> Iterator[tuple[Stretch, Samples]]:
    """Each stretch of voice with a margin, once a pause or the end of `chunks` has followed it.

    One that would be over `most` samples is cut. The cuts do not depend on the chunks' sizes.
    """
    timeline, start = Timeline(), 0
    for step in _steps(chunks, sample_rate):
        timeline.extend(step)
        speech, window = timeline.speech, Stretch(start, timeline.extent.end)
        is_last, is_full = len(step) < _STEP, window.length + _STEP > most
        recent = Stretch(window.end - to_samples(th.LONG_PAUSE), window.end).within(window)
        goes_on = speech.voice_probability(recent) >= th.POSSIBLE
        if goes_on and not (is_last or is_full):
            continue
        if goes_on and not is_last:
            start = speech.best_cut(recent)
            window = Stretch(window.start, start)
        else:
            start = max(start, window.end - to_samples(th.MARGIN))
        if voices := speech.voices(window):
            spoken = Stretch(voices[0].start, voices[-1].end).widened(th.MARGIN).within(window)
            yield spoken, timeline.samples(spoken)
        timeline.forget(start)


def _steps(chunks: Iterable[NDArray[Any]], sample_rate: int) -> Iterator[Samples]:
    """The audio at 16 kHz in whole steps, and then what is left, which is shorter."""
    resampler, waiting = Resampler(), np.empty(0, np.float32)

    def blocks() -> Iterator[Samples]:
        for chunk in chunks:
            yield from resampler.array(mono_samples(chunk), sample_rate)
        yield from resampler.flush()

    for block in blocks():
        waiting = np.concatenate([waiting, block])
        while len(waiting) >= _STEP:
            yield waiting[:_STEP]
            waiting = waiting[_STEP:]
    yield waiting
