"""Where in the audio the decoder looks as it writes a token, as ops."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..graph.ir import Graph, Tensor
from .layers import Layers

_MOST_HEADS = 8  # whisper-base names this many


def aligned_attention(g: Graph, layers: Layers, weights: Sequence[Tensor]) -> Tensor:
    """[1, tokens, rows]: the mean over the alignment heads, from each layer's `weights`."""
    named = layers.manifest.alignment_heads
    heads = named[:: math.ceil(len(named) / _MOST_HEADS)]
    return g.mean(g.concat([g.slice(weights[layer], 0, head, 1) for layer, head in heads], 0), 0)


def attended_row(g: Graph, attention: Tensor, bias: Tensor | None) -> Tensor:
    """The audio row with the most of one token's `attention`."""
    by_row = g.reshape(attention, 1, -1)
    if bias:  # a row of pooled padding, which stands for many, can outweigh the word's own
        by_row = g.sub(by_row, g.cumsum(bias))
    return g.argmax(by_row)
