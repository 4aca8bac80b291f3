"""Prints how far logits move with the number of tokens in a call. Needs only the runtime."""

import json
import platform
import sys

import numpy as np

from whisperlite.bundle import open_bundle
from whisperlite.engine.encoder import EncodedAudio
from whisperlite.engine.network import Network

network = Network(open_bundle(sys.argv[1]), 2, with_encoder=False)
audio = EncodedAudio(**np.load(sys.argv[2]))
sequence = json.loads(sys.argv[3])


def logits(size):
    state, starts = network.decoder.open(audio), range(0, len(sequence), size)
    calls = (state.logits([sequence[: i + size]], len(sequence[i : i + size])) for i in starts)
    return np.concatenate([call[0] for call in calls])


singly = logits(1)
print(json.dumps({
    "machine": platform.machine(),
    "moved": [float(np.abs(logits(size) - singly).max()) for size in (2, 3, 5, 9)],
    "best": singly.argmax(axis=1).tolist(),
}))  # fmt: skip
