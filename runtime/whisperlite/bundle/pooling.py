"""Fitting Whisper's 30 s window to the audio.

Cutting the padding off makes stock checkpoints loop; pooling it does not. A run of k padding
rows becomes one row with their mean position, and a bias on its attention scores lets it weigh
as much as they did. With every k equal to 1 this is the exact model.

A checkpoint may have runs of its own, which are short where it attends to the padding. A row then
takes the position of its run's middle, as a mean of distant positions is none that the model knows.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from .manifest import AUDIO_ROWS, Pooling

# The standard rule. Chosen by KL divergence from the full window, on LibriSpeech train-clean.
POOLING = Pooling(
    margin=12,  # rows after the speech that stay as they are
    longest_run=16,  # at 24 and above, base's output moves ten times as far from the full window's
    least_rows=256,  # a clip that needs fewer rows spends the rest on shorter runs
    exponent=0.9,  # a run counts as k ** 0.9 rows: counted as k, tiny, base and small diverge more
    tail=[8, 4, 2, 1, 1],  # the model leans on the window's last rows, so they are pooled less
)


def row_sizes(speech_rows: int, pooling: Pooling) -> NDArray[np.int64]:
    """How many of the full window's rows each fitted row stands for."""
    kept = speech_rows + pooling.margin
    if pooling.runs:
        near = np.cumsum([1] * kept + pooling.ramp)
        far = np.cumsum(pooling.runs)
        return np.diff([0, *near[near < AUDIO_ROWS], *far[far > min(near[-1], AUDIO_ROWS - 1)]])
    padding = AUDIO_ROWS - kept - sum(pooling.tail)
    if padding < pooling.longest_run:
        return np.ones(AUDIO_ROWS, np.int64)
    spare_rows = max(1, pooling.least_rows - kept - len(pooling.tail))
    run = min(pooling.longest_run, math.ceil(padding / spare_rows))
    runs, rest = divmod(padding, run)
    odd_run = [rest] if rest else []
    return np.array([1] * kept + odd_run + [run] * runs + pooling.tail)


def with_pauses_pooled(
    sizes: NDArray[np.int64], pauses: Sequence[range], pooling: Pooling
) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    """Return `sizes` with the rows in `pauses` pooled too, and the index in it of each new row."""
    starts_run = np.ones(len(sizes), bool)
    for pause in pauses:
        starts_run[pause.start : pause.stop] = np.arange(len(pause)) % pooling.longest_run == 0
    kept = np.flatnonzero(starts_run)
    return np.add.reduceat(sizes, kept), kept


def pool(
    table: NDArray[np.float32], sizes: NDArray[np.int64], pooling: Pooling = POOLING
) -> NDArray[np.float32]:
    """Return each run's position [rows, n_state], from the full window's [1500, n_state]."""
    if len(sizes) == len(table):
        return table
    if pooling.runs:
        return table[middles(sizes)]
    parts, start = [], 0
    for size, equal in groupby(sizes.tolist()):
        count = len(list(equal))
        runs = table[start : start + count * size].reshape(count, size, -1)
        parts.append(runs[:, 0] if size == 1 else runs.sum(axis=1) / np.float32(size))
        start += count * size
    return np.concatenate(parts)


def middles(sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.asarray(sizes.cumsum() - (sizes + 1) // 2)


def attention_bias(sizes: NDArray[np.int64], pooling: Pooling) -> NDArray[np.float32]:
    return (pooling.exponent * np.log(sizes)).astype(np.float32)
