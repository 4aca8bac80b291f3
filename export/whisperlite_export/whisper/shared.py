"""Layers whose weights several fixed windows use, while XNNPACK packs them only once."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ..graph.ir import Graph, Tensor, subgraph
from .layers import Layers

BLOCK_ROWS = 100  # enough that a product is bound by arithmetic, and it divides the full window


class SharedLayers(Layers):
    """XNNPACK packs a weight again for each op that reads it. So here each such op has a subgraph
    of its own, which every window calls, on a block of rows at a time."""

    @classmethod
    def of(cls, layers: Layers) -> SharedLayers:
        return cls(**vars(layers))

    @property
    def _plain(self) -> Layers:
        return Layers(**vars(self))

    def dense(self, g: Graph, x: Tensor, *names: str) -> Tensor:
        return self._in_blocks(g, names[0], x, lambda g, x: self._plain.dense(g, x, *names))

    def convolution(self, g: Graph, x: Tensor, name: str, stride: int) -> Tensor:
        layer = partial(self._plain.convolution, name=name, stride=stride)
        return self._in_blocks(g, name, x, layer, stride, overlap=2)

    def mlp(self, g: Graph, x: Tensor, block: str) -> Tensor:
        return self._in_blocks(g, block, x, lambda g, x: self._plain.mlp(g, x, block))

    def head(self, g: Graph, hidden: Tensor) -> dict[str, Tensor]:
        def make() -> Graph:
            return subgraph("head", {"x": hidden}, lambda g, s: self._plain.head(g, s["x"]))

        return g.call(self.once("shared head", make), {"x": hidden})

    def _in_blocks(
        self,
        g: Graph,
        name: str,
        x: Tensor,
        layer: Callable[[Graph, Tensor], Tensor],
        stride: int = 1,
        overlap: int = 0,
    ) -> Tensor:
        """A block of outputs reads `stride` times as many rows of `x`, and `overlap` more."""

        def call(part: Tensor) -> Tensor:
            def make() -> Graph:
                return subgraph(name, {"x": part}, lambda g, s: {"y": layer(g, s["x"])})

            return g.call(self.once(f"shared {name} {part.shape}", make), {"x": part})["y"]

        if len(x.shape) == 2:  # the decoder's tokens
            return call(x)
        axis = len(x.shape) - 2
        rows = (x.shape[axis] - overlap) // stride
        spare = -rows % BLOCK_ROWS
        x = g.extend(x, axis, spare * stride, 0.0) if spare else x
        step = BLOCK_ROWS * stride
        starts = range(0, rows * stride, step)
        y = g.concat([call(g.slice(x, axis, start, step + overlap)) for start in starts], axis)
        return g.slice(y, axis, 0, rows) if spare else y
