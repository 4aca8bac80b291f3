"""Attention with int8 on both sides of its products.

An int8 BATCH_MATMUL gives int8 at one scale that is fixed in the file. So the small operand is
scaled, row by row, until the result fills that range but cannot leave it.
"""

from __future__ import annotations

from typing import NamedTuple

from ..graph.ir import Graph, Tensor
from .dense import INT8

_SCORE_STEP = 1024  # with keys in int8's range, this brings the queries to about the same range
_VALUE_STEP = 256  # weights that sum to this give an average of the values
_TINY = 1e-12  # keeps a channel of zeros from being divided by zero


class Keys(NamedTuple):
    """Centred over the rows, which softmax ignores, and scaled for each channel."""

    values: Tensor  # int8
    scale: Tensor
    reach: Tensor  # for each head: the longest key over the largest score, squared


class Int8Cache(NamedTuple):
    """One layer's audio cache. The small tensors are [heads, 1, size], and the reach has size 1."""

    keys: Tensor  # int8 [heads, rows, size]
    values: Tensor  # int8 [heads, size, rows]
    key_scale: Tensor
    key_reach: Tensor
    value_scale: Tensor
    value_mean: Tensor


def _fill_range(g: Graph, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """[rows, heads, size] with each channel centred and within int8; its scale and its mean."""
    mean = g.mean(x, 0)
    x = g.sub(x, mean)
    scale = g.add(g.mul(g.max(g.unary("ABS", x), 0), 1 / INT8), _TINY)
    return g.mul(x, g.div(1.0, scale)), scale, mean


def quantize_keys(g: Graph, keys: Tensor) -> Keys:
    """Of [rows, heads, size]."""
    keys, scale, _ = _fill_range(g, keys)
    longest = g.max(g.sum(g.mul(keys, keys), 2), 0)
    return Keys(g.quantize(keys), scale, g.mul(longest, (INT8 * _SCORE_STEP) ** -2.0))


def quantize_queries(g: Graph, queries: Tensor, reach: Tensor) -> tuple[Tensor, Tensor]:
    """Queries that hold their keys' scale, as int8 and the unit of each.

    The unit keeps the query within int8 and, by the Cauchy-Schwarz bound, all its scores too.
    """
    squares = g.mul(queries, queries)
    for_scores = g.mul(g.sum(squares, 2), reach)
    for_itself = g.mul(g.max(squares, 2), INT8**-2.0)
    unit = g.add(g.unary("SQRT", g.binary("MAXIMUM", for_scores, for_itself)), _TINY)
    return g.quantize(g.div(queries, unit)), unit


def scores(g: Graph, left: Tensor, right: Tensor) -> Tensor:
    return g.int8_matmul(left, right, _SCORE_STEP)


def quantize_cache(g: Graph, keys: Tensor, values: Tensor) -> Int8Cache:
    """Of keys and values [rows, heads, size]."""
    keys, key_scale, reach = quantize_keys(g, keys)
    values, value_scale, mean = _fill_range(g, values)
    heads = keys.shape[1]
    small = (g.reshape(x, heads, 1, x.shape[2]) for x in (key_scale, reach, value_scale, mean))
    return Int8Cache(g.transpose(keys, 1, 0, 2), g.transpose(g.quantize(values), 1, 2, 0), *small)


def attend(g: Graph, queries: Tensor, audio: Int8Cache, bias: Tensor) -> tuple[Tensor, Tensor]:
    """Like `attend_to_audio`, for `queries` that hold `key_scale`."""
    queries, unit = quantize_queries(g, queries, audio.key_reach)
    found = g.dequantize(g.transpose(scores(g, audio.keys, queries), 0, 2, 1))
    weights = g.softmax(g.add(g.mul(found, unit), bias))
    average = _average(g, weights, audio.values)
    return g.add(g.mul(average, audio.value_scale), audio.value_mean), weights


def _average(g: Graph, weights: Tensor, values: Tensor) -> Tensor:
    """Most weights round to 0 in int8, so a second column carries what rounding left over."""
    heads, size = values.shape[:2]
    gain = g.binary("MINIMUM", g.div(INT8 * 1.0, g.max(weights, 2)), _VALUE_STEP * 1.0)
    weights = g.mul(weights, gain)
    rounded = g.quantize(weights)
    rest = g.sub(weights, g.dequantize(rounded))
    total = g.add(g.sum(g.unary("ABS", rest), 2), _TINY)
    rest_gain = g.binary("MINIMUM", g.div(_VALUE_STEP * 1.0, total), 2.0 * INT8)
    columns = g.concat([rounded, g.quantize(g.mul(rest, rest_gain))], 1)
    both = g.dequantize(g.transpose(g.int8_matmul(values, columns, _VALUE_STEP), 0, 2, 1))
    halves = g.split(g.reshape(both, heads, 2, -1, size), 2, 1)
    coarse, fine = (g.reshape(half, heads, -1, size) for half in halves)
    return g.div(g.add(coarse, g.div(fine, rest_gain)), gain)
