"""Speech maps written as text, so that decisions can be tested with no model."""

import numpy as np

from whisperlite.speech.speech_map import FRAME, SpeechMap, Stretch, to_samples

# Each character is half a second: its probability of a voice, and the levels that it alternates.
_KINDS = {
    "V": (0.99, (0.1, 0.05)),  # a voice
    "v": (0.6, (0.1, 0.05)),  # a doubtful voice
    "m": (0.01, (0.1, 0.02)),  # music
    "r": (0.01, (0.01, 0.001)),  # a faint rustle
    ".": (0.01, (0.001, 0.001)),  # a quiet room
}


def speech_map(picture):
    frames = np.arange(len(picture) * to_samples(0.5) // FRAME + 1)
    kinds = [_KINDS[picture[min(i * FRAME // to_samples(0.5), len(picture) - 1)]] for i in frames]
    levels = [levels[i % 2] for i, (_, levels) in enumerate(kinds)]
    return SpeechMap(0, np.array([k[0] for k in kinds], "f"), np.array(levels, "f"))


def between(start, end):
    return Stretch(to_samples(start), to_samples(end))


def whole(picture):
    return between(0, len(picture) / 2)
