"""A window's audio, in the form that the model hears best and at the least cost."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..audio.features import ROW_SAMPLES
from ..audio.samples import Samples
from . import thresholds as th
from .speech_map import Stretch, to_samples
from .timeline import Timeline


class Prepared(NamedTuple):
    """`origin` is where the first sample lies on the recording's clock, added silence included.

    `pauses` are ranges of the encoder's rows that may be pooled.
    """

    samples: Samples
    origin: int
    pauses: tuple[range, ...] = ()
    is_one_word: bool = False


def unchanged(timeline: Timeline, window: Stretch) -> Prepared:
    return Prepared(timeline.samples(window), window.start)


def prepare(timeline: Timeline, window: Stretch, max_samples: int) -> Prepared:
    """Return the window with faint audio raised, a lone word led in, and its pauses marked."""
    samples, speech = timeline.samples(window), timeline.speech
    if 0 < (level := speech.loudness(window)) < th.MODEL_LEVEL:
        samples = (samples - samples.mean()) * np.float32(th.MODEL_LEVEL / level)
    lead_in = to_samples(th.LEAD_IN)
    if window.length < min(to_samples(th.ONE_WORD), max_samples - lead_in):
        is_cut_off = speech.voice_probability(Stretch(window.start, window.start + lead_in))
        lead_in *= is_cut_off >= th.POSSIBLE
        return Prepared(np.pad(samples, (lead_in, 0)), window.start - lead_in, is_one_word=True)
    inner = (pause.widened(-th.POOL_PAUSES) for pause in speech.pauses(window))
    rows = (range(*((sample - window.start) // ROW_SAMPLES for sample in p)) for p in inner)
    return Prepared(samples, window.start, tuple(filter(None, rows)))
