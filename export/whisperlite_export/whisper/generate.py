"""Greedy generation in one file: features in, token ids out, as Android apps expect."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from whisperlite.bundle import Manifest, SpecialTokens, StaticWindow
from whisperlite.bundle.manifest import MASKED

from ..checkpoint import Floats
from ..graph.ir import Graph, Operand, Tensor
from .attention import Cache
from .decoder import cache_inputs, decode, project
from .encoder import encode_window, window_bias
from .layers import Layers

FREE = -1  # a place in the sequence that the model fills
_ZERO, _ONE = np.array([0], np.int32), np.array([1], np.int32)


def generate_graphs(layers: Layers, window: StaticWindow) -> list[Graph]:
    """The signatures, which share their weights and their loop.

    Each has its own encoder ops: in a called subgraph they take three times the memory on 2.14.
    """
    body, graphs = _step(layers, window), []
    condition = _unfinished(body, layers.manifest.tokens.eot)
    for g, features, template in app_signatures(layers.manifest):
        hidden = encode_window(g, layers, features, window)
        g.output("sequences", _generate(g, layers, hidden, template, condition, body))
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
        named: list[Operand] = []
        if name == "serving_transcribe_lang":
            named = [g.reshape(g.input("lang_token", (), np.int32), 1), np.array([task])]
        elif ids.languages:
            named = [np.array([ids.languages.get(language or "", FREE), task])]
        rest = [FREE] * (dims.n_text_ctx - prompt_length(ids))
        template = g.concat([np.array([ids.sot]), *named, np.array([ids.no_timestamps, *rest])], 0)
        yield g, features, template


def prompt_length(ids: SpecialTokens) -> int:
    """Without timestamps; with them it is one less."""
    return 4 if ids.languages else 2


def _generate(
    g: Graph, layers: Layers, hidden: Tensor, template: Tensor, condition: Graph, body: Graph
) -> Tensor:
    dims, eot = layers.checkpoint.dims, layers.checkpoint.vocabulary.ids.eot
    cross = [tensor for cache in project(g, layers, hidden) for tensor in cache]
    empty = body.inputs["self_keys_0"].shape, body.inputs["self_values_0"].shape
    zeros = [g.fill(shape, 0.0) for shape in empty]
    tokens = g.loop(condition, body, [_ZERO, template, *cross, *zeros * dims.n_text_layer])[1]
    return g.reshape(_fill(g, tokens, np.array([eot])), 1, dims.n_text_ctx)


def _fill(g: Graph, tokens: Tensor, value: Operand) -> Tensor:
    return g.select(g.equal(tokens, np.array([FREE])), value, tokens)


def _unfinished(body: Graph, eot: int) -> Graph:
    g = Graph("unfinished")
    position, tokens, *_ = [g.input(name, t.shape, t.dtype) for name, t in body.inputs.items()]
    room = g.binary("LESS", position, np.array([tokens.shape[0] - 1]), np.bool_)
    speaking = g.binary("NOT_EQUAL", g.gather(tokens, position), np.array([eot]), np.bool_)
    g.output("unfinished", g.reshape(g.binary("LOGICAL_AND", room, speaking)))
    return g


def _step(layers: Layers, window: StaticWindow) -> Graph:
    """Read the token at `position`, and write the next one if its place is free."""
    dims, ids = layers.checkpoint.dims, layers.checkpoint.vocabulary.ids
    g, size = Graph("step"), dims.n_text_ctx
    position = g.input("position", (1,), np.int32)
    tokens = g.input("tokens", (size,), np.int32)
    cross = cache_inputs(g, dims, "cross", len(window.row_sizes))
    past = cache_inputs(g, dims, "self", size)

    seen = g.binary("LESS", np.array([[*range(size), -1]]), position, np.bool_)
    mask = g.op("SELECT_V2", [seen, 0.0, MASKED], seen.shape)
    token = g.gather(tokens, position)
    hidden, new, _ = decode(
        g, layers, token, position, mask, past, cross, window_bias(layers, window)
    )

    first = prompt_length(ids) - 1
    stage = g.gather(np.array([2] * first + [1] + [0] * (size - first - 1)), position)
    logits = g.add(layers.head(g, hidden)["logits"], g.gather(_filters(ids, dims.n_vocab), stage))
    best = g.argmax(logits)
    following = g.add(position, _ONE)
    g.output("position", following)
    g.output("tokens", g.update(tokens, _fill(g, g.gather(tokens, following), best), following))
    at = Cache(g.concat([_ZERO, position, _ZERO], 0), g.concat([_ZERO, _ZERO, position], 0))
    written = [map(g.update, old, row, at) for old, row in zip(past, new, strict=True)]
    for name, tensor in zip(
        list(g.inputs)[2:], (t for c in (*cross, *written) for t in c), strict=True
    ):
        g.output(name, tensor)
    return g


def _filters(ids: SpecialTokens, n_vocab: int) -> Floats:
    """Added to the logits: for ordinary text, for its first token, and to detect the language."""
    rows = np.zeros((3, n_vocab), np.float32)
    rows[:2, [*ids.suppress, *ids.control]] = MASKED
    rows[1, ids.begin_suppress] = MASKED
    rows[2] = MASKED
    rows[2, list(ids.languages.values())] = 0
    return rows
