"""Fitting low-rank dense layers to the encoder, as LiteASR (arXiv 2502.20583) does.

On speech, a layer's outputs lie near a subspace. With an orthonormal basis V of it, the weights W
become V times VᵀW, which is two smaller products.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from whisperlite.audio.features import ROW_SAMPLES
from whisperlite.audio.samples import Samples
from whisperlite.bundle import Pooling
from whisperlite.bundle.pooling import row_sizes

from ..checkpoint.checkpoint import Checkpoint, Floats
from ..whisper.dense import Subspace
from ..whisper.numeric import NumericWhisper
from .rows import fitted_windows, row_shares

_BATCH_ROWS = 8000  # at most, in one pass, which bounds its memory
_RANK_STEP = 16  # kernels work on whole tiles
_PRIOR = 0.1  # of each input channel's variance, added so that little speech does not overfit


@dataclass(frozen=True)
class Spectrum:
    """A layer's principal components, for each rank that would make it smaller."""

    subspace: Subspace
    lost: Floats  # by rank: the share of the outputs' variance that is left out
    inputs: int

    def sizes_and_losses(self) -> tuple[Floats, Floats]:
        """For each rank that may be chosen, and last for the layer as it is."""
        outputs = len(self.subspace.basis)
        sizes = np.append(self.ranks() * (self.inputs + outputs), self.inputs * outputs)
        return sizes.astype(np.float32), np.append(self.lost[self.ranks()], np.float32(0))

    def ranks(self) -> np.typing.NDArray[np.int64]:
        return np.arange(_RANK_STEP, self.subspace.basis.shape[1] + 1, _RANK_STEP)


class _Analysis(NumericWhisper):
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self.spectra: dict[str, Spectrum] = {}

    def dense(self, x: Floats, name: str) -> Floats:
        y = super().dense(x, name)
        self.spectra[name] = principal_components(x, y, self.checkpoint[f"{name}.weight"])
        return y


def principal_components(x: Floats, y: Floats, weight: Floats) -> Spectrum:
    """Return the spectrum of a layer that gave the rows `y` for the rows `x`."""
    outputs, inputs = weight.shape
    shares = row_shares(y)
    mean, roots = shares @ x, np.sqrt(shares)[:, None]
    x = (x - mean) * roots
    prior = np.einsum("rc,rc->c", x, x) * np.float32(_PRIOR)
    most = outputs * inputs // (outputs + inputs)
    if outputs > inputs:  # the same components, from the smaller of the two covariances
        floor = np.float32(1e-6) * prior.mean() + np.float32(1e-20)
        spread = weight @ np.linalg.cholesky(x.T @ x + np.diag(prior + floor))
        variances, vectors = np.linalg.eigh(spread.T @ spread)
        basis = spread @ vectors[:, : -most - 1 : -1]
        basis /= np.linalg.norm(basis, axis=0) + np.float32(1e-20)
    else:
        y, spread = (y - shares @ y) * roots, weight * np.sqrt(prior)
        variances, vectors = np.linalg.eigh(y.T @ y + spread @ spread.T)
        basis = vectors[:, : -most - 1 : -1]
    lost = np.cumsum(variances.clip(0))[::-1] / max(variances.clip(0).sum(), 1e-20)
    return Spectrum(Subspace(basis.astype(np.float16), mean), lost[: most + 1], inputs)


def measure_spectra(
    source: Checkpoint, speech: Sequence[Samples], rule: Pooling, on_layer: Callable[[], object]
) -> dict[str, Spectrum]:
    """Return the spectrum of each of the encoder's dense layers, on fitted windows of `speech`."""
    analysis = _Analysis(source)
    analysis.on_layer = on_layer
    analysis.encode(fitted_windows(source, speech, rule))
    return analysis.spectra


def excerpts(speech: Sequence[Samples], rule: Pooling) -> list[Samples]:
    """Return the starts of evenly spaced clips, as many as one pass holds.

    Their lengths take turns from 2 to 16 s, so that late rows hold speech as well as padding.
    """
    lengths = [rows * ROW_SAMPLES for rows in (400, 200, 800, 100, 300)]
    for count in range(len(speech), 0, -1):
        chosen = np.linspace(0, len(speech) - 1, count).round().astype(int)
        cut = [speech[index][: lengths[i % len(lengths)]] for i, index in enumerate(chosen)]
        if sum(len(row_sizes(len(part) // ROW_SAMPLES, rule)) for part in cut) <= _BATCH_ROWS:
            break
    return cut


def choose_subspaces(spectra: Mapping[str, Spectrum], share: float) -> dict[str, Subspace]:
    """Return the subspaces that keep `share` of the weights, and lose the least variance.

    Each layer takes the rank that is best at one price for a weight, which bisection finds. A layer
    that is best left whole gets no entry.
    """
    tables = {name: spectrum.sizes_and_losses() for name, spectrum in spectra.items()}

    def choices(log_price: float) -> dict[str, int]:
        price = 10.0**log_price
        return {name: int((lost + price * size).argmin()) for name, (size, lost) in tables.items()}

    budget, low, high = share * sum(float(size[-1]) for size, _ in tables.values()), -14.0, 0.0
    for _ in range(40):
        middle = (low + high) / 2
        kept = sum(float(tables[name][0][index]) for name, index in choices(middle).items())
        low, high = (middle, high) if kept > budget else (low, middle)
    subspaces = {}
    for name, index in choices(high).items():
        ranks, (basis, mean) = spectra[name].ranks(), spectra[name].subspace
        if index < len(ranks):
            subspaces[name] = Subspace(basis[:, : ranks[index]].copy(), mean)
    return subspaces
