"""The encoder's values that half precision cannot hold: those past 65,504, or under 6.1e-5.

A GPU may flush the latter to zero. This measures the checkpoint in NumPy, on a fitted window.
"""

from __future__ import annotations

import argparse
from collections import defaultdict

import numpy as np

from whisperlite import read_audio
from whisperlite.audio.features import N_SAMPLES, ROW_SAMPLES, LogMel
from whisperlite.bundle import open_bundle, pooling
from whisperlite.catalog import find_bundle
from whisperlite_export.checkpoint.checkpoint import Checkpoint, Floats
from whisperlite_export.whisper.numeric import POSITIONS, NumericWhisper, Window

_LEAST = float(np.finfo(np.float16).smallest_normal)


class Meter(NumericWhisper):
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self.seen: dict[str, list[float]] = defaultdict(list)

    def dense(self, x: Floats, name: str) -> Floats:
        y = super().dense(x, name)
        self.seen["a dense layer's largest output"].append(np.abs(y).max())
        return y

    def norm(self, x: Floats, name: str) -> Floats:
        squares = np.square(x - x.mean(axis=1, keepdims=True))
        self.seen["a norm's largest square"].append(squares.max())
        self.seen["a norm's largest sum of squares"].append(squares.sum(axis=1).max())
        self.seen["a norm's least variance"].append(squares.mean(axis=1).min())
        scaled = squares / squares.max(axis=1, keepdims=True)
        lost = (scaled * (scaled < _LEAST)).sum(axis=1) / scaled.sum(axis=1)
        self.seen["share of a scaled norm's variance that is too small"].append(lost.max())
        return super().norm(x, name)

    def on_attention(self, weights: Floats, sums: Floats) -> None:
        shares = weights / sums
        lost = (shares * (shares < _LEAST)).sum(axis=1).mean()
        self.seen["share of a head's attention that is too small"].append(lost)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("audio")
    args = parser.parse_args()
    bundle = open_bundle(find_bundle(args.model))
    source, rule = Checkpoint.of(bundle.manifest), bundle.manifest.pooling
    samples = read_audio(args.audio)[:N_SAMPLES]
    features = LogMel(bundle.read_vocabulary()[0])(samples)
    sizes = pooling.row_sizes(len(samples) // ROW_SAMPLES, rule)
    meter = Meter(source)
    meter.encode([Window.pooled(features, source[POSITIONS], sizes, rule)])
    for name, values in meter.seen.items():
        print(f"{name}: from {min(values):.3g} to {max(values):.3g} over the layers")


if __name__ == "__main__":
    main()
