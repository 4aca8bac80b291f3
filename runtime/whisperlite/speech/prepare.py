"""A window's audio, in the form that the model hears best and at the least cost."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import thresholds as th
from ..audio.features import ROW_SAMPLES
from ..audio.samples import Samples
from .speech_map import Stretch, to_samples
from .timeline import Excerpt


class Prepared(NamedTuple):
    """`origin` is where the first sample lies on the recording's clock, added silence included.

    `pauses` are ranges of the encoder's rows that may be pooled.
    """

    samples: Samples
    origin: int
    pauses: tuple[range, ...] = ()
    is_one_word: bool = False


def unchanged(audio: Excerpt, window: Stretch) -> Prepared:
    return Prepared(audio.samples(window), window.start)


def prepare(audio: Excerpt, window: Stretch, max_samples: int, is_retry: bool = False) -> Prepared:
    """Return the window with faint audio raised, and its pauses marked.

    A lone word that starts on the first samples gets silence before it. So does a retry, as the
    fitted window's rare failures on clear speech depend on exactly where the speech lies.
    """
    samples, speech = audio.samples(window), audio.speech
    if 0 < (level := speech.loudness(window)) < th.MODEL_LEVEL:
        samples = (samples - samples.mean()) * np.float32(th.MODEL_LEVEL / level)
    is_one_word, lead_in = window.seconds < th.ONE_WORD, to_samples(th.LEAD_IN)
    opening = Stretch(window.start, window.start + lead_in)
    is_cut_off = is_one_word and speech.voice_probability(opening) >= th.POSSIBLE
    if not (is_cut_off or is_retry) or window.length + lead_in > max_samples:
        lead_in = 0
    origin = window.start - lead_in
    inner = (pause.widened(-th.POOL_PAUSES) for pause in speech.pauses(window))
    rows = (range(*((sample - origin) // ROW_SAMPLES for sample in pause)) for pause in inner)
    return Prepared(np.pad(samples, (lead_in, 0)), origin, tuple(filter(None, rows)), is_one_word)
