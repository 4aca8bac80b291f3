"""Layers whose weights several subgraphs use, while XNNPACK packs them only once."""

from __future__ import annotations

from collections.abc import Callable

from ..graph.ir import Graph, State, Tensor, subgraph
from .layers import Layers


class SharedLayers(Layers):
    """XNNPACK packs a weight again for each op that reads it. Here that op has its own subgraph,
    which every user with the same input shape calls."""

    @classmethod
    def of(cls, layers: Layers) -> SharedLayers:
        return cls(**vars(layers))

    def dense(self, g: Graph, x: Tensor, *names: str, stride: int = 1) -> Tensor:
        def build(g: Graph, x: Tensor) -> State:
            return {"y": Layers(**vars(self)).dense(g, x, *names, stride=stride)}

        return self._call(g, names[0], x, build)["y"]

    def _call(
        self, g: Graph, name: str, x: Tensor, build: Callable[[Graph, Tensor], State]
    ) -> State:
        def make() -> Graph:
            return subgraph(name, {"x": x}, lambda g, s: build(g, s["x"]))

        return g.call(self.once(f"shared {name} {x.shape}", make), {"x": x})
