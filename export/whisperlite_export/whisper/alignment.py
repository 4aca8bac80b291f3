"""Where in the audio the decoder looks as it writes a token, as ops."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..graph.ir import Graph, Tensor
from .attention import Cache
from .int8_attention import Int8Cache
from .layers import Layers

_MOST_HEADS = 8  # each costs a float product on every step; whisper-base names this many


def alignment_keys(g: Graph, layers: Layers, caches: Sequence[Cache | Int8Cache]) -> Tensor:
    """[heads, rows, size]: the audio keys of the checkpoint's alignment heads, in float."""
    keys = _of_heads(g, layers, [cache.keys for cache in caches])
    return g.dequantize(keys) if layers.int8_attention else keys


def attended_row(
    g: Graph, layers: Layers, keys: Tensor, queries: Sequence[Tensor], bias: Tensor | None
) -> Tensor:
    """The audio row with the most attention, from each layer's `queries` for one token."""
    chosen = _of_heads(g, layers, queries)
    if layers.for_2_14:
        scores = g.matmul(chosen, keys, transpose_b=True)
    else:  # XNNPACK repacks a right operand on every call
        scores = g.transpose(g.matmul(keys, chosen, transpose_b=True), 0, 2, 1)
    weights = g.softmax(g.add(scores, bias) if bias else scores)
    total = g.reshape(g.sum(weights, 0), 1, -1)
    if bias:  # a row of pooled padding, which stands for many, can outweigh the word's own
        total = g.sub(total, g.mul(g.cumsum(bias), float(chosen.shape[0])))
    return g.argmax(total)


def _of_heads(g: Graph, layers: Layers, by_layer: Sequence[Tensor]) -> Tensor:
    named = layers.manifest.alignment_heads
    heads = named[:: math.ceil(len(named) / _MOST_HEADS)]
    return g.concat([g.slice(by_layer[layer], 0, head, 1) for layer, head in heads], 0)
