"""The signatures that Android apps expect, on a fitted window."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..graph.ir import Graph, Operand, State
from ..whisper.generate import app_signatures
from ..whisper.layers import Layers
from ..whisper.loop import generate, padded
from ..whisper.reading import Audio
from .fronts import FeatureFront
from .window import Windows, window_layers


@dataclass(frozen=True)
class _Greedy:
    """Fills the request's `template`."""

    layers: Layers

    def blank(self) -> dict[str, Operand]:
        size = self.layers.manifest.dims.n_text_ctx
        return {"tokens": np.zeros(size, np.int32), "position": np.array([0])}

    def __call__(
        self, g: Graph, audio: Audio, request: State, limit: Operand, capacity: int | None
    ) -> State:
        return generate(g, self.layers, audio, request["template"], limit, capacity)


def drop_in_graphs(layers: Layers) -> list[Graph]:
    layers, front, graphs = window_layers(layers), FeatureFront(), []
    windows, manifest = Windows(layers, front, _Greedy(layers)), layers.manifest
    for g, features, template in app_signatures(manifest):
        found = windows.transcribe(g, front.measure(g, features), {"template": template})
        g.output("sequences", padded(g, found["tokens"], manifest.tokens.eot))
        graphs.append(g)
    return graphs
