"""Dense layers with int4 weights and one scale for each output.

A few of a row's weights are many times the rest, and sixteen levels cannot hold both. So a layer's
input is balanced and rotated, and its weights the opposite way, which spreads those few over their
neighbours and leaves the product as it was. `measure/rounding.py` then chooses the levels.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checkpoint.checkpoint import Floats
from ..graph.ir import Graph, Quantization, Tensor, constant
from .dense import Dense


@cache
def _hadamard(size: int) -> Floats:
    """Return the orthonormal matrix for a power of two. As one array, it is stored once."""
    matrix: NDArray[Any] = np.ones((1, 1))
    while len(matrix) < size:
        matrix = np.kron(matrix, np.array([[1, 1], [1, -1]]))
    return np.asarray(matrix / size**0.5, np.float32)


class Rotation:
    """Multiplies each channel by its `balance`, and then each `block` by a Hadamard matrix."""

    def __init__(self, balance: Floats, block: int) -> None:
        self.balance = balance
        self._matrix = _hadamard(math.gcd(len(balance), block))
        self._layer = Dense(self._matrix, np.zeros(len(self._matrix), np.float32))
        self._balance = constant(balance)
        self._results: dict[Tensor, Tensor] = {}

    def mix(self, rows: Floats) -> Floats:
        """Apply the Hadamard matrix alone, which is its own inverse."""
        return (rows.reshape(-1, len(self._matrix)) @ self._matrix).reshape(rows.shape)

    def __call__(self, g: Graph, x: Tensor) -> Tensor:
        """Layers that share an input share these ops."""
        if x not in self._results:
            blocks = g.reshape(g.mul(x, self._balance), -1, len(self._matrix))
            self._results[x] = g.reshape(self._layer(g, blocks), *x.shape[:-2], -1, x.shape[-1])
        return self._results[x]


class Rounded(NamedTuple):
    """A layer's rotated weights, as `levels` [outputs, inputs] times each output's `step`.

    `shift` is added to the bias, so that the mean input gives the exact output.
    """

    rotation: Rotation
    levels: NDArray[Any]  # int4
    step: Floats
    shift: Floats

    def weight(self) -> Floats:
        """Return the weights that give the same outputs from an input that is not rotated."""
        rotated = self.levels.astype(np.float32) * self.step[:, None]
        return self.rotation.mix(rotated) * self.rotation.balance

    def times(self, factor: np.float32) -> Rounded:
        return self._replace(step=self.step * factor, shift=self.shift * factor)

    @classmethod
    def joined(cls, parts: Sequence[Rounded]) -> Rounded:
        """Return one layer for several that share a rotation, with their outputs side by side."""
        if len(parts) == 1:
            return parts[0]
        rotations, *arrays = zip(*parts, strict=True)
        return cls(rotations[0], *map(np.concatenate, arrays))


class Int4Dense(Dense):
    """The interpreter quantizes each row of the rotated input to int8 as it comes."""

    def __init__(self, rounded: Rounded, bias: Floats) -> None:
        super().__init__(constant(rounded.levels, Quantization(rounded.step)), bias + rounded.shift)
        self._rotation = rounded.rotation

    def __call__(self, g: Graph, x: Tensor) -> Tensor:
        return self._apply(g, self._rotation(g, x), 12, asymmetricQuantizeInputs=True)
