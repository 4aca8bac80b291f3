"""Where there is a voice, where there is some other sound, and where there is a pause."""

from __future__ import annotations

import math
from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .samples import SAMPLE_RATE, Samples
from .silero import CHUNK, Silero

_LIKELY, _POSSIBLE = 0.5, 0.35  # Silero's own thresholds for where speech begins and ends
_SURE_CHUNKS = 31  # a second of voice: longer than a bark, a sneeze or a note
_SYLLABLE = 6  # chunks; a sound's level is that which it holds this long, so clicks do not count
_USUAL_LEVEL = 0.1  # Silero misses faint speech that Whisper, which works on a log scale, hears
_SILENT = 2e-5  # under a 16-bit step
_STEADY = 2.0  # noise stays within 6 dB of its floor, and speech does not
_RUMBLE = 64  # samples; taking their mean away filters out what lies under about 100 Hz
_BLOCK = 12  # chunks that Silero is asked about at once
_BREATH = 10  # chunks without a voice that end a stretch of it


class Voice(IntEnum):
    """How much the detector heard."""

    NONE = 0
    SOME = 1
    SURE = 2


class Survey(NamedTuple):
    """`odds` are those of a voice where it is likeliest, and `first` is where one starts."""

    voice: Voice = Voice.SURE
    odds: float = math.inf
    first: int | None = None


class Stretch(NamedTuple):
    start: int
    end: int

    def seconds(self, offset: int) -> tuple[float, float]:
        start, end = (round((offset + sample) / SAMPLE_RATE, 3) for sample in self)
        return start, end


def to_samples(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)


def _levels(samples: Samples) -> NDArray[np.float32]:
    """The RMS of each chunk, without what is too low to be a voice: an offset, wind or a bump."""
    blocks = samples[: len(samples) // CHUNK * CHUNK].reshape(-1, _RUMBLE)
    means = np.einsum("bs->b", blocks) / _RUMBLE
    chunks = (blocks - means[:, None]).reshape(-1, CHUNK)
    return np.asarray(np.sqrt(np.einsum("cs,cs->c", chunks, chunks) / CHUNK))


def level(samples: Samples) -> float:
    loudest = np.sort(_levels(samples))[-_SYLLABLE:]
    held = loudest[loudest > _SILENT]  # a word may be shorter than a syllable is taken to be
    return float(held[0]) if held.size else 0.0


def has_sound(samples: Samples) -> bool:
    """Whether it is more than silence or steady noise."""
    levels = _levels(samples)
    audible = levels[levels > _SILENT]
    return bool(audible.size) and level(samples) > _STEADY * np.sort(audible)[audible.size // 10]


def seconds_above(samples: Samples, least: float) -> float:
    return int((_levels(samples) > least).sum()) * CHUNK / SAMPLE_RATE


def audible(samples: Samples, least: float) -> Stretch:
    """From the first sound above `least` to the last, or everything if there is none."""
    loud = np.flatnonzero(_levels(samples) > least)
    if not loud.size:
        return Stretch(0, len(samples))
    return Stretch(int(loud[0]) * CHUNK, (int(loud[-1]) + 1) * CHUNK)


def quietest_point(samples: Samples, start: int) -> int:
    """The middle of the quietest 0.2 s from sample `start` on: a good place to cut."""
    energy = np.square(_levels(samples[start:]))
    if len(energy) < _SYLLABLE:
        return len(samples)
    totals = np.convolve(energy, np.ones(_SYLLABLE), "valid")
    return start + (int(totals.argmin()) + _SYLLABLE // 2) * CHUNK


@cache
def _silero() -> Silero:
    return Silero()


def _probabilities(samples: Samples, faintest: float) -> Iterator[float]:
    """Of each chunk, lazily: a second costs a millisecond, and most questions end early.

    Faint audio is brought to a usual level, but no louder than one at `faintest` would be. None is
    turned down: a loud sound would take the voices beside it out of the detector's hearing.
    """
    if not (own := level(samples)):
        return
    gain = np.float32(max(1, _USUAL_LEVEL / max(own, faintest)))
    raised = (samples - samples.mean()) * gain
    audio = np.concatenate([np.clip(raised, -1, 1), np.zeros(CHUNK, np.float32)])
    for block in _silero().probabilities(audio, _BLOCK):
        yield from block.tolist()


def first_voice(samples: Samples, faintest: float = 0.0) -> int | None:
    return _survey(samples, faintest, enough=0).first


def survey(samples: Samples) -> Survey:
    return _survey(samples, 0.0, _SURE_CHUNKS)


def _survey(samples: Samples, faintest: float, enough: int) -> Survey:
    """A voice starts with its first possible chunk, but a blip that came to nothing is passed over
    if a likely voice follows."""
    blip: int | None = None
    first: int | None = None
    run_start, last_possible, likely, before, peak = 0, -math.inf, 0, 0.0, 0.0
    for index, probability in enumerate(_probabilities(samples, faintest)):
        held, before = min(before, probability), probability  # a lone chunk is a click
        peak = max(peak, held)
        likely += probability >= _LIKELY
        if held >= _POSSIBLE:
            if index - last_possible > _BREATH:
                run_start = (index - 1) * CHUNK
            last_possible = index
            blip = run_start if blip is None else blip
            first = run_start if first is None and held >= _LIKELY else first
        if blip is not None and likely >= enough:
            return Survey(first=blip if first is None else first)
    voice = Voice.NONE if blip is None else Voice.SOME
    return Survey(voice, peak / (1 + 1e-6 - peak), blip if first is None else first)


def voiced_stretches(samples: Samples, faintest: float = 0.0) -> list[Stretch]:
    """Those with two chunks or more that are likely to be a voice."""
    probabilities = np.array(list(_probabilities(samples, faintest)))
    possible = np.flatnonzero(probabilities >= _POSSIBLE)
    runs = np.split(possible, np.flatnonzero(np.diff(possible, prepend=-math.inf) > _BREATH))
    return [
        Stretch(int(run[0]) * CHUNK, min(len(samples), (int(run[-1]) + 1) * CHUNK))
        for run in runs
        if (probabilities[run] >= _LIKELY).sum() >= 2
    ]
