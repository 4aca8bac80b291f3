"""Dense layers and convolutions in each precision.

Weights are [outputs, inputs] or, for a convolution, [outputs, 1, width, inputs].
"""

from __future__ import annotations

from typing import NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from ..checkpoint.checkpoint import Floats
from ..graph.ir import UNSCALED, Graph, Operand, Quantization, Tensor, as_tensor, constant

INT8 = 127
_SIXTEENTHS = Quantization(np.full(1, 1 / 16, np.float32))


def _in_steps(weight: Floats, steps: float) -> tuple[Floats, Floats]:
    """The weights with each output's largest at `steps`, and the scales that undo that."""
    peak = np.abs(weight).max(axis=tuple(range(1, weight.ndim)), keepdims=True)
    scale = (np.where(peak > 1e-12, peak, 1) / steps).astype(np.float32)
    return weight / scale, scale.reshape(-1)


class Subspace(NamedTuple):
    """Where a layer's outputs lie, around the output for its mean input."""

    basis: NDArray[np.float16]  # [outputs, rank], orthonormal
    mean_input: Floats

    def factors(self, weight: Floats, bias: Floats) -> list[tuple[Floats, Floats]]:
        """Return the weights and biases of two layers that together approximate this one.

        The basis is turned by a cosine transform, so that the channels between the two have even
        ranges. Otherwise int8 would spend its steps on the first few.
        """
        steps = np.arange(self.basis.shape[1], dtype=np.float64) + 0.5
        turn = np.cos(np.pi / len(steps) * np.outer(steps, steps)) * (2 / len(steps)) ** 0.5
        second = self.basis.astype(np.float32) @ turn.astype(np.float32)
        first = second.T @ weight
        return [(first, -first @ self.mean_input), (second, weight @ self.mean_input + bias)]


class Dense:
    """float32."""

    def __init__(self, weight: Operand, bias: Operand, stride: int = 1) -> None:
        self.weight, self.bias, self.stride = as_tensor(weight), as_tensor(bias), stride

    def __call__(self, g: Graph, x: Tensor) -> Tensor:
        return self._apply(g, x, version=5)

    def lookup(self, g: Graph, tokens: Tensor) -> Tensor:
        """Rows of the weights, so that the embedding and the LM head are one table."""
        return g.gather(self.weight, tokens)

    def _apply(self, g: Graph, x: Tensor, version: int, **options: bool) -> Tensor:
        inputs, outputs = [x, self.weight, self.bias], self.weight.shape[0]
        if len(self.weight.shape) == 2:
            shape = (*x.shape[:-1], outputs)
            return g.op(
                "FULLY_CONNECTED", inputs, shape, x.dtype, version, keepNumDims=True, **options
            )
        # Padded by the caller: SAME would put a strided kernel's padding on the wrong side.
        frames = type(x.shape[2])((x.shape[2] - self.weight.shape[2]) // self.stride + 1)
        version = 3 if x.dtype == np.int8 else 1
        return g.op(
            "CONV_2D", inputs, (1, 1, frames, outputs), x.dtype, version,
            padding=1, strideH=1, strideW=self.stride,
        )  # fmt: skip


class DynamicDense(Dense):
    """int8 weights; the interpreter quantizes each row of activations as it comes.

    TFLite 2.14 takes only one scale for all weights. Without `per_channel` the layer gets that
    one, and a multiplication after it applies each output's own, at the same accuracy.
    """

    def __init__(self, weight: Floats, bias: Floats, per_channel: bool) -> None:
        scaled, self._row_scale = _in_steps(weight, INT8)
        values = np.rint(scaled).astype(np.int8, order="C")
        scales = Quantization(self._row_scale) if per_channel else UNSCALED
        bias = bias if per_channel else bias / self._row_scale
        super().__init__(constant(values, scales), bias)
        self._version = 12 if per_channel else 9
        self._after = None if per_channel else constant(self._row_scale)
        self._table = constant(values, UNSCALED)
        self._table_scale = constant(self._row_scale[:, None])

    def __call__(self, g: Graph, x: Tensor) -> Tensor:
        y = self._apply(g, x, self._version, asymmetricQuantizeInputs=True)
        return g.mul(y, self._after) if self._after else y

    def lookup(self, g: Graph, tokens: Tensor) -> Tensor:
        rows = g.gather(self._table, tokens)
        rows.quantization = UNSCALED
        return g.mul(g.dequantize(rows), g.gather(self._table_scale, tokens))


class UnfoldedConvolution(DynamicDense):
    """A convolution of width 3 and stride 2, as a dense layer on each three frames side by side.

    In int8, CONV_2D would have one activation scale for the whole clip. This has one for each row.
    """

    def __init__(self, weight: Floats, bias: Floats) -> None:
        super().__init__(weight.reshape(len(weight), -1), bias, per_channel=True)
        channels = weight.shape[-1]
        taps = np.eye(3, dtype=np.float32).reshape(3, 1, 1, 3, 1)
        self._taps = [constant(tap.repeat(channels, axis=3)) for tap in taps]
        self._zeros = constant(np.zeros(channels, np.float32))

    def __call__(self, g: Graph, x: Tensor) -> Tensor:
        # XNNPACK slices with no stride, so a kernel that has a single 1 picks every second frame.
        shape = (1, 1, type(x.shape[2])(x.shape[2] // 2 - 1), x.shape[3])
        frames = [
            g.op(
                "DEPTHWISE_CONV_2D", [x, tap, self._zeros], shape,
                padding=1, strideH=1, strideW=2, depthMultiplier=1,
            )
            for tap in self._taps
        ]  # fmt: skip
        return super().__call__(g, g.concat(frames, 3))


class NibbleDense(Dense):
    """8-bit weights as two int4 tables, so that a product need read only the high one.

    A token's time goes on reading weights, and few of the LM head's outputs need all their bits.
    Those from `exact_from` on always get them.
    """

    def __init__(self, weight: Floats, bias: Floats, exact_from: int) -> None:
        scaled, scale = _in_steps(weight, 7.5)
        rounded = np.rint(scaled).clip(-7, 7)
        high = rounded.astype(ml_dtypes.int4)
        low = np.rint((scaled - rounded) * 16).clip(-8, 7).astype(ml_dtypes.int4)
        super().__init__(constant(high, Quantization(scale)), bias)
        self._tables = constant(high, UNSCALED), constant(low, _SIXTEENTHS)
        self._table_scale = constant(scale[:, None])
        rest = constant(low[exact_from:], Quantization(scale[exact_from:] * _SIXTEENTHS.scale))
        self._rest = Dense(rest, np.zeros_like(bias[exact_from:]))
        self._padding = np.array([[0, 0], [exact_from, 0]])

    def __call__(self, g: Graph, x: Tensor) -> Tensor:
        y, rest = (d._apply(g, x, 12, asymmetricQuantizeInputs=True) for d in (self, self._rest))
        return g.add(y, g.op("PAD", [rest, self._padding], y.shape))

    def lookup(self, g: Graph, tokens: Tensor) -> Tensor:
        shape = (*tokens.shape, self.weight.shape[1])
        high, low = (g.op("EMBEDDING_LOOKUP", [tokens, t], shape, version=4) for t in self._tables)
        return g.mul(g.add(high, low), g.gather(self._table_scale, tokens))

    def exactly(self, g: Graph, x: Tensor, outputs: Tensor) -> Tensor:
        """The chosen `outputs` [rows, k] of each row of `x`, from both tables and without bias."""
        count, size = outputs.shape[1], x.shape[1]
        weights = g.reshape(self.lookup(g, g.reshape(outputs, -1)), -1, count, size)
        return g.reshape(g.sum(g.mul(weights, g.reshape(x, -1, 1, size)), 2), -1, count)
