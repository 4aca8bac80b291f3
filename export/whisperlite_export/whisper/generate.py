"""Greedy generation in one file: features in, token ids out, as Android apps expect."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from whisperlite.bundle import Manifest, StaticWindow

from ..graph.ir import Graph, Operand, Tensor
from .choice import FREE
from .decoder import project
from .encoder import encode_window, window_bias
from .layers import Layers
from .loop import generate, make_template, padded
from .reading import Audio


def generate_graphs(layers: Layers, window: StaticWindow) -> list[Graph]:
    """The signatures, which share their weights and their loop.

    Each has its own encoder ops: in a called subgraph they take three times the memory on 2.14.
    """
    graphs, last = [], layers.manifest.dims.n_text_ctx - 1
    for g, features, template in app_signatures(layers.manifest):
        caches = project(g, layers, encode_window(g, layers, features, window))
        audio = Audio(caches, window_bias(layers, window))
        tokens = generate(g, layers, audio, template, np.array([last]), last)["tokens"]
        g.output("sequences", padded(g, tokens, layers.manifest.tokens.eot))
        graphs.append(g)
    return graphs


def app_signatures(manifest: Manifest) -> Iterator[tuple[Graph, Tensor, Tensor]]:
    """Each signature's graph, its features, and its prompt followed by free places."""
    ids, dims, language = manifest.tokens, manifest.dims, manifest.language
    tasks = {"serving_default": getattr(ids, manifest.task)}
    if ids.languages and not language:
        tasks["serving_transcribe"] = tasks["serving_transcribe_lang"] = ids.transcribe
        tasks["serving_translate"] = ids.translate
    for name, task in tasks.items():
        g = Graph(name)
        features = g.input("input_features", (1, dims.n_mels, manifest.static_windows[0].frames))
        token: Operand = np.array([ids.languages.get(language or "", FREE)])
        if name == "serving_transcribe_lang":
            token = g.reshape(g.input("lang_token", (), np.int32), 1)
        untimed = np.array([ids.no_timestamps])
        yield g, features, make_template(g, manifest, token, np.array([task]), untimed)
