"""Rounding a checkpoint's dense layers to four bits, by GPTQ (arXiv 2210.17323).

Inputs are correlated, so the weights that are rounded later can make up for the errors of earlier
ones. Each layer is rounded as the speech reaches it, through the layers that are rounded already.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import ml_dtypes
import numpy as np

from whisperlite.audio.samples import Samples
from whisperlite.bundle import Pooling

from ..checkpoint.checkpoint import Checkpoint, Floats
from ..whisper.four_bits import Rotation, Rounded
from ..whisper.numeric import NumericWhisper
from .rows import fitted_windows, row_shares

_LOWEST, _HIGHEST = -8, 7
_CLIPPINGS = 1.0, 0.85, 0.72, 0.6, 0.5  # shares of a row's peak that its levels may span
_BLOCK = 128  # columns that are rounded between two matrix products
_ROWS = 4096  # that are centred at once
# Channels that are rotated together. Each doubling doubles that cost, most of which is the MLP's
# inner layer. With 16, the errors of base's layers grow by up to 3 dB, and that one's by 0.6.
_ROTATION, _INNER_ROTATION = 64, 32
_PRIOR = 0.1  # the least share of its own variance that is added to each channel's
_BALANCE = 0.25  # how far the balance follows the inputs' sizes; the rest follows the weights'
_RANDOM_TOKENS = 50  # after each text, so that the decoder has also seen other languages' tokens


class Utterance(NamedTuple):
    """Up to 30 s of speech, and the decoder's prompt and text for it."""

    samples: Samples
    tokens: Sequence[int]


def round_checkpoint(
    source: Checkpoint, speech: Sequence[Utterance], rule: Pooling, on_layer: Callable[[], object]
) -> dict[str, Rounded]:
    """Return each dense layer of the encoder and the decoder in four bits."""
    rounder, dims, rng = _Rounder(source), source.dims, np.random.default_rng(0)
    rounder.on_layer = on_layer
    windows = fitted_windows(source, [utterance.samples for utterance in speech], rule)
    if source.has_encoder:
        hidden = rounder.encode(windows)
    else:  # a draft without its teacher, whose errors cost only time
        hidden = [rng.standard_normal((len(w.bias), dims.n_state), np.float32) for w in windows]
    extras = rng.integers(source.vocabulary.ids.eot, size=(len(speech), _RANDOM_TOKENS)).tolist()
    texts = [[*u.tokens, *more][: dims.n_text_ctx] for u, more in zip(speech, extras, strict=True)]
    rounder.decode(hidden, [window.bias for window in windows], texts)
    return rounder.rounded


class _Rounder(NumericWhisper):
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self.rounded: dict[str, Rounded] = {}

    def dense(self, x: Floats, name: str) -> Floats:
        if name not in self.rounded:
            names = _sharing_input(name)
            weights = [self.checkpoint[f"{other}.weight"] for other in names]
            block = _INNER_ROTATION if name.endswith("fc2") else _ROTATION
            self.rounded |= zip(names, round_layers(weights, x, block), strict=True)
        y = x @ self.rounded[name].weight().T
        y += self.bias(name) + self.rounded[name].shift
        return y


def _sharing_input(name: str) -> list[str]:
    """Return the layers that read the same input as this one."""
    block, _, layer = name.rpartition(".")
    group = ["q_proj", "k_proj", "v_proj"] if block.endswith("self_attn") else ["k_proj", "v_proj"]
    return [f"{block}.{other}" for other in group] if layer in group else [name]


def round_layers(weights: Sequence[Floats], x: Floats, block: int) -> list[Rounded]:
    """Round the weights [outputs, inputs] of layers that all read the rows `x`."""
    weight = np.concatenate(weights)
    mean, covariance = _moments(x)
    rotation = Rotation(_balance(weight, np.diag(covariance)), block)
    covariance *= np.outer(rotation.balance, rotation.balance)
    covariance = rotation.mix(rotation.mix(covariance).T)
    rotated = rotation.mix(weight / rotation.balance)
    step = _steps(rotated)
    levels = _gptq(rotated / step, covariance)
    shift = (rotated - levels * step) @ rotation.mix(mean * rotation.balance)
    ends = np.cumsum([len(part) for part in weights[:-1]], dtype=int)
    parts = (
        np.split(a, ends) for a in (levels.astype(ml_dtypes.int4, order="C"), step[:, 0], shift)
    )
    return [Rounded(rotation, *part) for part in zip(*parts, strict=True)]


def _moments(x: Floats) -> tuple[Floats, Floats]:
    """Return the rows' mean and covariance.

    The diagonal is raised, the more so the fewer rows there are for each channel, and most for
    quiet channels. Without that the rounding overfits, and other languages pay for it.
    """
    shares = row_shares(x)
    mean, size = shares @ x, x.shape[1]
    covariance = np.zeros((size, size), np.float32)
    for start in range(0, len(x), _ROWS):
        rows = slice(start, start + _ROWS)
        centred = (x[rows] - mean) * np.sqrt(shares[rows, None])
        covariance += centred.T @ centred
    variance = np.diag(covariance)
    prior = variance + np.median(variance) + 1e-3 * variance.mean() + 1e-12
    covariance[np.diag_indices(size)] += (_PRIOR + size / len(x)) * prior
    return mean, covariance


def _balance(weight: Floats, variance: Floats) -> Floats:
    """Return each input channel's factor. Random signs keep a mean out of a block's first."""
    energy = np.square(weight)
    columns = (energy / (energy.sum(axis=1, keepdims=True) + 1e-20)).mean(axis=0)
    columns += 1e-3 * columns.mean() + 1e-20
    balance = np.sqrt(columns ** (1 - _BALANCE) / variance**_BALANCE)
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), len(balance))
    return np.asarray(signs * balance / np.median(balance))


def _steps(weight: Floats) -> Floats:
    """Return each row's step [outputs, 1]: the one with the least squared error."""
    peaks = np.maximum(np.abs(weight).max(axis=1), np.float32(1e-12))
    trials = np.outer(np.array(_CLIPPINGS, np.float32), peaks / _HIGHEST)[..., None]
    errors = [np.square(_nearest(weight / step) * step - weight).sum(axis=1) for step in trials]
    return np.asarray(trials[np.argmin(errors, axis=0), np.arange(len(weight))])


def _nearest(values: Floats) -> Floats:
    return np.rint(values).clip(_LOWEST, _HIGHEST)


def _gptq(weight: Floats, covariance: Floats) -> Floats:
    """Return the levels for weights that are counted in steps.

    The most active input goes first. This form (LDLQ, arXiv 2307.13304) needs no inverse.
    """
    order = np.argsort(np.diag(covariance))
    factor = np.linalg.cholesky(covariance[np.ix_(order, order)])
    feedback = np.ascontiguousarray((factor / np.diag(factor))[::-1, ::-1].T)
    columns = weight.T[order[::-1]]
    levels, errors = np.empty_like(columns), np.empty_like(columns)
    for start in range(0, len(columns), _BLOCK):
        block = slice(start, start + _BLOCK)
        wanted = columns[block] + feedback[block, :start] @ errors[:start]
        for i, column in enumerate(wanted, start):
            levels[i] = _nearest(column + feedback[i, start:i] @ errors[start:i])
            errors[i] = columns[i] - levels[i]
    return np.asarray(levels[np.argsort(order[::-1])].T)
