"""Dense layers and convolutions with int8 weights and int8 activations."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..checkpoint.checkpoint import Floats
from ..graph.ir import UNSCALED, Graph, Quantization, Tensor, constant
from .dense import INT8, Dense, DynamicDense

_EXPONENTS = np.linspace(0.3, 1, 8, dtype=np.float32)


@dataclass(frozen=True)
class Statistics:
    """Of each channel, over `count` rows."""

    low: Floats
    high: Floats
    total: Floats
    squares: Floats
    count: int

    @classmethod
    def of(cls, rows: Floats) -> Statistics:
        squares = np.einsum("rc,rc->c", rows, rows)
        return cls(rows.min(axis=0), rows.max(axis=0), rows.sum(axis=0), squares, len(rows))

    def __add__(self, other: Statistics) -> Statistics:
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        sums = self.total + other.total, self.squares + other.squares
        return Statistics(low, high, *sums, self.count + other.count)

    @property
    def mean(self) -> Floats:
        return self.total / np.float32(self.count)

    @property
    def variance(self) -> Floats:
        return np.maximum(self.squares / np.float32(self.count) - self.mean * self.mean, 0)

    @property
    def centre(self) -> Floats:
        return (self.low + self.high) / np.float32(2)

    @property
    def radius(self) -> Floats:
        """Floored, as a channel that was quiet during calibration may not stay so."""
        radius = (self.high - self.low) / np.float32(2)
        return np.maximum(radius, np.float32(max(0.1 * float(np.median(radius)), 1e-6)))


class ObservedDense(Dense):
    """float32, with its input and output made outputs of the graph for calibration."""

    def __init__(self, weight: Floats, bias: Floats, stride: int, key: str) -> None:
        super().__init__(weight, bias, stride)
        self._key = key

    def __call__(self, g: Graph, x: Tensor) -> Tensor:
        y = super().__call__(g, x)
        for side, tensor in (("in", x), ("out", y)):
            g.output(f"{self._key}:{side}", g.reshape(tensor, -1, tensor.shape[-1]))
        return y


class StaticDense(DynamicDense):
    """A few of Whisper's channels are a hundred times the rest, and one scale for all ruins it.

    So each input channel is centred and shares its range with its weights (SmoothQuant), and
    each output channel is scaled to fill int8's range.
    """

    def __init__(
        self, weight: Floats, bias: Floats, stride: int, inputs: Statistics, outputs: Statistics
    ) -> None:
        steps = _input_steps(weight.reshape(len(weight), -1, weight.shape[-1]), inputs)
        # On the grid, so that zero, which is most of what GELU gives, is exact.
        centre = np.rint(inputs.centre / steps) * steps
        self._centre, self._shrink = constant(-centre), constant(1 / steps)
        super().__init__(weight * steps, bias, per_channel=True)

        def product(matrix: Floats, vector: Floats) -> Floats:
            return np.asarray((matrix * vector).reshape(len(matrix), -1).sum(axis=1), np.float32)

        # Set so that the mean input gives the exact output, whatever the weights' rounding.
        at_mean = product(np.asarray(self.weight.data, np.float32), (inputs.mean - centre) / steps)
        bias = bias + product(weight, inputs.mean) - at_mean * self._row_scale - outputs.centre
        step = outputs.radius / np.float32(INT8)
        scales = self.weight.quantization = Quantization(self._row_scale / step)
        whole = np.rint(bias / self._row_scale).clip(-(2**30), 2**30).astype(np.int32)
        self.bias = constant(whole, scales)
        self._step, self._offset, self.stride = constant(step), constant(outputs.centre), stride

    def __call__(self, g: Graph, x: Tensor) -> Tensor:
        x = g.mul(g.add(x, self._centre), self._shrink)
        y = self._apply(g, g.quantize(x), version=5)
        y.quantization = UNSCALED
        return g.add(g.mul(g.dequantize(y), self._step), self._offset)

    def lookup(self, g: Graph, tokens: Tensor) -> Tensor:
        return g.mul(super().lookup(g, tokens), self._shrink)


def _input_steps(weight: Floats, inputs: Statistics) -> Floats:
    """Each input channel's step, at the smoothing exponent that predicts the least noise."""
    peaks, energy = np.abs(weight).max(axis=1), np.square(weight).sum(axis=(0, 1))
    columns = np.maximum(peaks.max(axis=0), 1e-3 * peaks.max())

    def steps_for(exponent: np.float32) -> Floats:
        shape = inputs.radius**exponent / columns ** (1 - exponent)
        return np.asarray(shape * (inputs.radius / shape).max() / INT8, np.float32)

    def noise(steps: Floats) -> float:
        weight_steps = (peaks * steps).max(axis=1) / INT8
        from_weights = np.square(weight_steps).sum() * (inputs.variance / steps**2).sum()
        return float((energy * steps**2).sum() + weight.shape[1] * from_weights)

    return min(map(steps_for, _EXPONENTS), key=noise)
