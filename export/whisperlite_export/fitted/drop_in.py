"""The signatures that Android apps expect, on a fitted window."""

from __future__ import annotations

from ..graph.ir import Graph
from ..whisper.generate import app_signatures
from ..whisper.layers import Layers
from .fronts import FeatureFront
from .window import Windows, padded


def drop_in_graphs(layers: Layers) -> list[Graph]:
    front, graphs = FeatureFront(), []
    windows, manifest = Windows(layers, front), layers.manifest
    for g, features, template in app_signatures(manifest):
        sentence = windows.transcribe(g, front.measure(g, features), template)
        g.output("sequences", padded(g, sentence.tokens, manifest.tokens.eot))
        graphs.append(g)
    return graphs
