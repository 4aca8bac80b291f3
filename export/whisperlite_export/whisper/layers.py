"""A checkpoint's layers, in one precision. Each weight is made once, whichever graphs use it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from whisperlite.bundle import Manifest

from ..checkpoint.checkpoint import Checkpoint, Floats
from ..checkpoint.weights import EMBEDDING
from ..graph.ir import Graph, Operand, Tensor, constant
from ..options import TFLITE_2_14
from .calibrated import ObservedDense, StaticDense, Statistics
from .dense import Dense, DynamicDense, NibbleDense, Subspace, UnfoldedConvolution
from .four_bits import Int4Dense, Rounded
from .head import BalancedHead, Head
from .numeric import EPSILON, GELU_LOGIT

T = TypeVar("T")

_BUILT_IN_FLOAT = "float32", "int16x8"  # the latter's graphs are converted afterwards


@dataclass
class Layers:
    """The layers that `manifest` describes. `ranges` are those of a calibration, for full-int8.

    With `observed`, each dense layer's input and output are outputs of its graph, to be measured.
    A dense layer that has one of the `subspaces` is split into two of that rank, and one that is
    `rounded` has those int4 weights.
    """

    checkpoint: Checkpoint
    manifest: Manifest
    ranges: Mapping[str, Statistics] = field(default_factory=dict)
    observed: bool = False
    subspaces: Mapping[str, Subspace] = field(default_factory=dict)
    rounded: Mapping[str, Rounded] = field(default_factory=dict)
    _made: dict[str, Any] = field(default_factory=dict)

    @property
    def precision(self) -> str:
        return self.manifest.precision

    @property
    def for_2_14(self) -> bool:
        return self.manifest.target == TFLITE_2_14

    @property
    def int8_attention(self) -> bool:
        return self.manifest.audio_cache == "int8"

    @property
    def int8_encoder(self) -> bool:
        """Whether the encoder's scores are int8 too. A GPU has no int8 products."""
        return self.int8_attention and self.manifest.device == "cpu"

    def table(self, name: str) -> Tensor:
        return self.once(name, lambda: constant(self.checkpoint[name]))

    def norm(self, g: Graph, x: Tensor, name: str) -> Tensor:
        # Folding the gain into the next layer would save no time, and double int8's error.
        x = g.sub(x, self._mean(g, x))
        if self.precision == "int16x8":
            return self._gain(g, _normalized_in_steps(g, x), name)
        epsilon: Operand = EPSILON
        if self.manifest.device == "gpu" and name.startswith("encoder."):
            x, epsilon = _scaled_for_half_precision(g, x)
        variance = g.add(self._mean(g, g.mul(x, x)), epsilon)
        if self.for_2_14:  # its XNNPACK has no RSQRT
            x = g.mul(x, g.div(1.0, g.unary("SQRT", variance)))
        else:
            x = g.mul(x, g.unary("RSQRT", variance))
        return self._gain(g, x, name)

    def _gain(self, g: Graph, x: Tensor, name: str) -> Tensor:
        return g.add(g.mul(x, self.table(f"{name}.weight")), self.table(f"{name}.bias"))

    def dense(self, g: Graph, x: Tensor, *names: str) -> Tensor:
        """Several names make one layer, with their outputs side by side."""
        if len(names) > 1 and any(name in self.subspaces for name in names):
            return g.concat([self.dense(g, x, name) for name in names], len(x.shape) - 1)
        if names[0] in self.subspaces:
            first, second = self.once(names[0], lambda: self._factors(names[0]))
            return second(g, first(g, x))
        if names[0] in self.rounded:
            return self.once(names[0], lambda: self._four_bits(names))(g, x)
        return self.once(names[0], lambda: self._make(names[0], *self._weights(names)))(g, x)

    def convolution(self, g: Graph, x: Tensor, name: str, stride: int) -> Tensor:
        """With its GELU. `x` is [1, 1, frames, channels], with a frame of padding at each end."""
        layer = self.once(name, lambda: self._make(name, *self._weights((name,)), stride))
        return self.gelu(g, layer(g, x))

    def mlp(self, g: Graph, x: Tensor, block: str) -> Tensor:
        y = self.dense(g, self.norm(g, x, f"{block}.final_layer_norm"), f"{block}.fc1")
        return g.add(x, self.dense(g, self.gelu(g, y), f"{block}.fc2"))

    def gelu(self, g: Graph, x: Tensor) -> Tensor:
        if self.precision == "int16x8":
            # GELU's tanh form, to within 5e-4. An Ethos-U takes no int16 GELU, whose table would
            # also span the few channels that are a hundred times the rest.
            near = g.binary("MAXIMUM", g.binary("MINIMUM", x, 5.0), -5.0)
            slope = g.add(g.mul(g.mul(near, near), 0.0713548), 1.5957691)
            return g.mul(x, g.unary("LOGISTIC", g.mul(near, slope)))
        if not self.for_2_14:
            return g.unary("GELU", x)
        # TFLite 2.14's own GELU is a scalar loop outside XNNPACK.
        square = g.binary("MINIMUM", g.mul(x, x), 36.0)
        logit = g.add(g.mul(square, GELU_LOGIT[0]), GELU_LOGIT[1])
        for coefficient in GELU_LOGIT[2:]:
            logit = g.add(g.mul(logit, square), coefficient)
        return g.mul(x, g.unary("LOGISTIC", g.mul(x, logit)))

    def embed(self, g: Graph, tokens: Tensor) -> Tensor:
        if self.checkpoint.head_name == EMBEDDING:
            return self._head(EMBEDDING).embed(g, tokens)
        exact = self.precision in _BUILT_IN_FLOAT
        manifest = replace(self.manifest, precision="float32" if exact else "int8", head="plain")
        plain = Layers(self.checkpoint, manifest)
        return self.once(EMBEDDING, lambda: plain._head(EMBEDDING)).embed(g, tokens)

    def head(self, g: Graph, hidden: Tensor) -> dict[str, Tensor]:
        return self._head(self.checkpoint.head_name).outputs(g, hidden)

    def _mean(self, g: Graph, x: Tensor) -> Tensor:
        if not self.for_2_14 or self.precision == "full-int8":
            return g.mean(x)
        # 2.14's XNNPACK takes no MEAN over the last axis, but does take it as a dense layer.
        size = x.shape[-1]
        weight, bias = np.full((1, size), 1 / size, np.float32), np.zeros(1, np.float32)
        return self.once("mean", lambda: Dense(weight, bias))(g, x)

    def once(self, key: str, make: Callable[[], T]) -> T:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]  # type: ignore[no-any-return]

    def _head(self, name: str) -> Head:
        def make() -> Head:
            table = self.checkpoint[f"{name}.weight"]
            if self.precision == "float32" and not self.observed:
                return Head(Dense(table, np.zeros(len(table), np.float32)))
            gain = self.checkpoint["decoder.layer_norm.weight"]
            return BalancedHead(table, gain, partial(self._make, name))

        return self.once(name, make)

    def _weights(self, names: tuple[str, ...]) -> tuple[Floats, Floats]:
        weights, biases = [], []
        for name in names:
            weight = self.checkpoint[f"{name}.weight"]
            unbiased = name.endswith("k_proj")
            bias = (
                np.zeros(len(weight), np.float32) if unbiased else self.checkpoint[f"{name}.bias"]
            )
            weight, bias = weight * self._output_scale(name), bias * self._output_scale(name)
            weights.append(weight.transpose(0, 2, 1)[:, None] if weight.ndim == 3 else weight)
            biases.append(bias)
        return np.concatenate(weights), np.concatenate(biases)

    def _output_scale(self, name: str) -> np.float32:
        """Attention's scale, which costs nothing in the weights of its queries."""
        dims = self.checkpoint.dims
        heads = dims.n_audio_head if name.startswith("encoder") else dims.n_text_head
        return np.float32((dims.n_state // heads) ** -0.5 if name.endswith("q_proj") else 1)

    def _four_bits(self, names: tuple[str, ...]) -> Dense:
        parts = [self.rounded[name].times(self._output_scale(name)) for name in names]
        return Int4Dense(Rounded.joined(parts), self._weights(names)[1])

    def _factors(self, name: str) -> list[Dense]:
        return [self._make(name, *f) for f in self.subspaces[name].factors(*self._weights((name,)))]

    def _make(self, key: str, weight: Floats, bias: Floats, stride: int = 1) -> Dense:
        if self.observed:
            return ObservedDense(weight, bias, stride, key)
        if self.precision == "full-int8":
            return StaticDense(
                weight, bias, stride, self.ranges[f"{key}:in"], self.ranges[f"{key}:out"]
            )
        if self.precision in _BUILT_IN_FLOAT:
            return Dense(weight, bias, stride)
        if weight.ndim == 4:
            # Float16 weights would halve a float convolution, but LiteRT 1.2 and 1.3 misread them.
            unfold = stride == 2 and self.int8_encoder
            return UnfoldedConvolution(weight, bias) if unfold else Dense(weight, bias, stride)
        if key == self.checkpoint.head_name and self.manifest.head == "screened":
            return NibbleDense(weight, bias, exact_from=self.checkpoint.vocabulary.ids.eot)
        return DynamicDense(weight, bias, per_channel=not self.for_2_14)


def _scaled_for_half_precision(g: Graph, x: Tensor) -> tuple[Tensor, Tensor]:
    """Return a norm's centred input with each row's peak at 1, and epsilon on the same scale.

    The norm's result is the same. But half precision ends at 65,504, which the square of 256
    passes, and a GPU may flush an epsilon of 1e-5 to zero.
    """
    least = EPSILON**0.5
    peak = g.add(g.max(g.unary("ABS", x), len(x.shape) - 1), least)
    floor = g.div(least, peak)
    return g.div(x, peak), g.mul(floor, floor)


def _normalized_in_steps(g: Graph, x: Tensor) -> Tensor:
    """Return centred rows at unit variance, with no tensor whose range int16 cannot hold.

    The largest rows are hundreds of times the others, whose squares would round to zero. A norm
    ignores each row's scale, so rough factors first bring the rows together. The last step then
    sees variances near 1, where RSQRT's table is exact. Epsilon is left out.
    """
    for _ in range(2):
        x = g.mul(x, g.unary("RSQRT", g.max(g.unary("ABS", x), len(x.shape) - 1)))
    for _ in range(2):
        x = g.mul(x, g.unary("RSQRT", g.mean(g.mul(x, x))))
    return x
