"""The LM head, whose one table also serves as the token embedding."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..checkpoint.checkpoint import Floats
from ..graph.ir import Graph, Tensor, constant
from .dense import Dense, NibbleDense

_RESCORED = 32
_BLOCK = 32


class Head:
    """A table as it is, for float32."""

    def __init__(self, dense: Dense) -> None:
        self.dense = dense

    def embed(self, g: Graph, tokens: Tensor) -> Tensor:
        return self.dense.lookup(g, tokens)

    def outputs(self, g: Graph, hidden: Tensor) -> dict[str, Tensor]:
        return {"logits": self.dense(g, hidden)}


class BalancedHead(Head):
    """For quantizing. Quantized as it is, the head makes half of the model's error.

    So the table loses its mean row, and trades range with the hidden state channel by channel,
    judged by the last norm's `gain`. Both are undone in float, which costs next to nothing.
    """

    def __init__(
        self, table: Floats, gain: Floats, make: Callable[[Floats, Floats], Dense]
    ) -> None:
        mean = table.mean(axis=0)
        table = table - mean
        balance = np.sqrt(np.maximum(np.abs(gain), 1e-3) / np.maximum(table.std(axis=0), 1e-6))
        super().__init__(make(table * balance, np.zeros(len(table), np.float32)))
        self._mean, self._undo = constant(mean), constant(1 / balance)
        self._mean_as_sum = constant(mean * len(mean))

    def embed(self, g: Graph, tokens: Tensor) -> Tensor:
        return g.add(g.mul(super().embed(g, tokens), self._undo), self._mean)

    def outputs(self, g: Graph, hidden: Tensor) -> dict[str, Tensor]:
        common, x = g.mean(g.mul(hidden, self._mean_as_sum)), g.mul(hidden, self._undo)
        logits = g.add(self.dense(g, x), common)
        if not isinstance(self.dense, NibbleDense):
            return {"logits": logits}
        best = _best_tokens(g, logits)
        exact = g.add(self.dense.exactly(g, x, best), common)
        return {"logits": logits, "best_tokens": best, "best_logits": exact}


def _best_tokens(g: Graph, logits: Tensor) -> Tensor:
    """TOPK_V2 is a scalar loop, so XNNPACK's maxima first narrow it down to the best blocks.

    The few tokens after the last whole block are timestamps, whose logits are exact already.
    """
    count = logits.shape[1] // _BLOCK
    blocks = g.reshape(g.slice(logits, 1, 0, count * _BLOCK), -1, count, _BLOCK)
    best = g.top_k(g.reshape(g.max(blocks, 2), -1, count), _RESCORED)
    tokens = g.gather(np.arange(count * _BLOCK).reshape(count, _BLOCK), best)
    values, tokens = (g.reshape(x, -1, _RESCORED * _BLOCK) for x in (g.pick(blocks, best), tokens))
    return g.pick(tokens, g.top_k(values, _RESCORED))
