"""The channels of a block of audio, mixed into one for speech recognition."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .voices import has_voice

_CANCELLED = 0.05  # of the loudest channel's energy; two unrelated channels keep 0.25 or more
_UNUSED = 1e-3  # of the loudest channel's energy: a centre that is 30 dB down holds no dialogue
_CENTRE_SHARE = 0.9  # of a surround mix; the rest keeps a voice from another direction audible
_FEWEST_SURROUND = 5  # channels; files with three or four are more often separate microphones
# What FFmpeg and players take six or eight channels for when the file does not name them.
_USUAL_NAMES = {
    6: ("FL", "FR", "FC", "LFE", "BL", "BR"),
    8: ("FL", "FR", "FC", "LFE", "BL", "BR", "SL", "SR"),
}


class Block(NamedTuple):
    """`samples` is [samples, channels]. `names` are FFmpeg's for the channels, if it has any."""

    samples: NDArray[np.float32]
    names: tuple[str, ...] = ()


def mix(block: Block) -> NDArray[np.float32]:
    """Surround sound mixed for dialogue, and anything else averaged.

    The centre is not favoured in a block whose voice is elsewhere.
    The weights sum to 1. FFmpeg's own float downmix is 3 dB louder than the channels, and favours
    the left and right, where the music is.
    """
    channels = block.samples
    count = channels.shape[1]
    if count == 1:
        return channels[:, 0]
    energies = np.einsum("sc,sc->c", channels, channels)
    names = block.names or _USUAL_NAMES.get(count, ())
    if "FC" not in names or count < _FEWEST_SURROUND:
        return _average(channels, energies)
    centre = names.index("FC")
    middle = channels[:, centre]
    around = [index for index, name in enumerate(names) if name not in ("FC", "LFE")]
    others = _average(channels[:, around], energies[around])
    # Separate microphones look like surround sound too, as many formats cannot say otherwise.
    if "LFE" in names and has_voice(channels[:, names.index("LFE")], over=middle):
        return _average(channels, energies)
    if energies[centre] < _UNUSED * energies[around].max():
        return others
    if has_voice(channels[:, around].sum(axis=1), over=middle) and not has_voice(middle):
        return others
    return np.float32(_CENTRE_SHARE) * middle + np.float32(1 - _CENTRE_SHARE) * others


def pick(block: Block, number: int) -> NDArray[np.float32]:
    """The channel with that number, from 1. It is silent while a broadcast has fewer channels."""
    length, count = block.samples.shape
    if number > count:
        return np.zeros(length, np.float32)
    return np.ascontiguousarray(block.samples[:, number - 1])


def _average(channels: NDArray[np.float32], energies: NDArray[np.float32]) -> NDArray[np.float32]:
    """The mean of the channels, or the loudest one where the mean would cancel the sound."""
    count, loudest = channels.shape[1], int(energies.argmax())
    mean: NDArray[np.float32] = np.einsum("sc->s", channels) / np.float32(count)
    if np.square(mean).sum() < _CANCELLED * (2 / count) ** 2 * energies[loudest]:
        return np.ascontiguousarray(channels[:, loudest])
    return mean
