"""The rows that a checkpoint's layers are fitted to."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from whisperlite.audio.features import ROW_SAMPLES, LogMel
from whisperlite.audio.samples import Samples
from whisperlite.bundle import Pooling
from whisperlite.bundle.pooling import row_sizes

from ..checkpoint.checkpoint import Checkpoint, Floats
from ..checkpoint.vocabulary import mel_filters
from ..whisper.numeric import POSITIONS, Window

_LARGEST_ROW = 3.0  # times the median: a few register rows are a hundred times the rest


def fitted_windows(source: Checkpoint, speech: Sequence[Samples], rule: Pooling) -> list[Window]:
    """Return each clip's window, with its padding pooled."""
    dims, windows = source.dims, []
    log_mel = LogMel(mel_filters(dims.n_mels))
    shape = dims.n_audio_ctx, dims.n_state
    table = source[POSITIONS] if source.has_encoder else np.zeros(shape, np.float32)
    for samples in speech:
        sizes = row_sizes(math.ceil(len(samples) / ROW_SAMPLES), rule)
        windows.append(Window.pooled(log_mel(samples, 2 * len(sizes)), table, sizes, rule))
    return windows


def row_shares(rows: Floats) -> Floats:
    """Return each row's share in a mean or a covariance, so that a few huge ones do not rule it."""
    lengths = np.sqrt(np.einsum("rc,rc->r", rows, rows)) + np.float32(1e-12)
    shrink = np.minimum(1, _LARGEST_ROW * np.median(lengths) / lengths).astype(np.float32)
    return np.asarray(shrink**2 / (shrink**2).sum())
