"""Fitting Whisper's 30 s window to the audio.

Cutting the padding off makes stock checkpoints loop; pooling it does not. A run of k padding
rows becomes one row with their mean position, and a bias on its attention scores lets it weigh
as much as they did. With every k equal to 1 this is the exact model.

The constants were chosen by KL divergence from the full window, on LibriSpeech train-clean.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

_MARGIN = 12  # rows after the speech that stay as they are
_RUN = 16  # at 24 and above, base's output moves ten times as far from the full window's
_SHORT = 256  # a clip that needs fewer rows spends the rest on shorter runs
_WEIGHT = 0.9  # a run counts as k ** 0.9 rows: counted as k, tiny, base and small all diverge more
_TAIL = [8, 4, 2, 1, 1]  # the model leans on the window's last rows, so they are pooled less


def row_sizes(speech_rows: int, total: int) -> NDArray[np.int64]:
    """How many of the `total` rows each fitted row stands for."""
    kept = speech_rows + _MARGIN
    padding = total - kept - sum(_TAIL)
    if padding < _RUN:
        return np.ones(total, np.int64)
    run = min(_RUN, -(-padding // max(1, _SHORT - kept - len(_TAIL))))
    runs, rest = divmod(padding, run)
    return np.array([1] * kept + [rest] * (rest > 0) + [run] * runs + _TAIL)


def pool(table: NDArray[np.float32], sizes: NDArray[np.int64]) -> NDArray[np.float32]:
    """[total, n_state] to [rows, n_state]: the mean of each run."""
    if len(sizes) == len(table):
        return table
    starts = np.cumsum(sizes) - sizes
    pooled: NDArray[np.float32] = table[starts]
    for row in np.flatnonzero(sizes > 1):
        pooled[row] = table[starts[row] : starts[row] + sizes[row]].sum(axis=0) / sizes[row]
    return pooled


def attention_bias(sizes: NDArray[np.int64]) -> NDArray[np.float32]:
    return (_WEIGHT * np.log(sizes)).astype(np.float32)
