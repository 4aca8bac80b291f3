"""The decoder's attention to its caches. Queries and results are [heads, tokens, size]."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..graph.ir import Elastic, Graph, Tensor


class Cache(NamedTuple):
    """One layer's keys [heads, rows, size] and values [heads, size, rows].

    Each has last the axis that its product sums over, the form that kernels read fastest.
    """

    keys: Tensor
    values: Tensor


def _times(g: Graph, x: Tensor, cache: Tensor) -> Tensor:
    return g.matmul(x, cache, transpose_b=True)


def _times_in_place(g: Graph, x: Tensor, cache: Tensor) -> Tensor:
    """The same product. XNNPACK repacks a right operand on every call, so the cache goes left."""
    return g.transpose(g.matmul(cache, x, transpose_b=True), 0, 2, 1)


def attend_to_audio(
    g: Graph, queries: Tensor, audio: Cache, bias: Tensor | None, for_2_14: bool
) -> tuple[Tensor, Tensor]:
    """Return the result, and the weights [heads, tokens, rows]."""
    times = _times if for_2_14 else _times_in_place
    scores = times(g, queries, audio.keys)
    weights = g.softmax(g.add(scores, bias) if bias else scores)
    return times(g, weights, audio.values), weights


def text_attention(g: Graph, mask: Tensor) -> Callable[[Tensor, Cache, Cache], Tensor]:
    """For every layer: a function of its queries, its cache and the new tokens' rows."""
    return (_elastic if isinstance(mask.shape[-1], Elastic) else _static)(g, mask)


def _static(g: Graph, mask: Tensor) -> Callable[[Tensor, Cache, Cache], Tensor]:
    """One token, and a cache too long to copy."""
    mask = g.reshape(mask, 1, *mask.shape)  # GPU delegates add only tensors of the same rank

    def attend(queries: Tensor, past: Cache, new: Cache) -> Tensor:
        scores = g.concat([_times(g, queries, cache.keys) for cache in (past, new)], 2)
        weights, rows = g.softmax(g.add(scores, mask)), past.keys.shape[1]
        earlier = _times(g, g.slice(weights, 2, 0, rows), past.values)
        return g.add(earlier, _times(g, g.slice(weights, 2, rows, 1), new.values))

    return attend


def _elastic(g: Graph, mask: Tensor) -> Callable[[Tensor, Cache, Cache], Tensor]:
    """The same result to the last bit, whether tokens come one at a time or as a draft.

    SOFTMAX sums in SIMD lanes, so its rounding depends on the column a token is in, and int8
    magnifies that. A matrix product sums in order, so the weights are summed by one.
    """
    ones = g.reshape(g.binary("MAXIMUM", g.max(mask, 0), 1.0), 1, 1, -1)

    def attend(queries: Tensor, past: Cache, new: Cache) -> Tensor:
        scores = g.add(g.concat([_times(g, queries, cache.keys) for cache in (past, new)], 2), mask)
        weights = g.unary("EXP", g.sub(scores, g.max(scores, 2)))
        attended = _times(g, weights, g.concat([past.values, new.values], 2))
        return g.div(attended, _times(g, weights, ones))

    return attend
