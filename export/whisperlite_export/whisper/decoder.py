"""The decoder's graphs: project the audio once, decode new tokens, turn states into logits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whisperlite.bundle import Dimensions
from whisperlite.bundle.manifest import MAX_TOKENS, PROJECT_ROWS

from ..graph.ir import Elastic, Graph, Tensor
from . import int8_attention
from .attention import Cache, attend_to_audio, text_attention
from .int8_attention import Int8Cache
from .layers import Layers


class Decoded(NamedTuple):
    hidden: Tensor
    new: list[Cache]
    cross_queries: list[Tensor]
    cross_weights: list[Tensor]


def decoder_graphs(layers: Layers) -> list[Graph]:
    """Elastic sizes start at their largest, so that no later resize has to move the arena."""
    dims, windows = layers.checkpoint.dims, layers.manifest.static_windows
    count = 1 if windows else Elastic(MAX_TOKENS)
    graphs = []
    for window in reversed(windows):
        rows = len(window.row_sizes)
        graphs.append(
            _decode_graph(layers, window.signature("decode"), rows, dims.n_text_ctx, count)
        )
        graphs.append(_project_graph(layers, window.signature("project"), rows))
    if not windows:
        sizes = Elastic(dims.n_audio_ctx), Elastic(dims.n_text_ctx), count
        graphs.append(_decode_graph(layers, "decode", *sizes))
        rows = dims.n_audio_ctx if layers.int8_attention else PROJECT_ROWS
        graphs.append(_project_graph(layers, "project", Elastic(rows)))
    head = Graph("logits")
    for name, tensor in layers.head(head, head.input("hidden", (count, dims.n_state))).items():
        head.output(name, tensor)
    return [*graphs, head]


def cache_inputs(g: Graph, dims: Dimensions, name: str, rows: int) -> list[Cache]:
    heads, size = dims.n_text_head, dims.head_size
    return [
        Cache(
            g.input(f"{name}_keys_{i}", (heads, rows, size)),
            g.input(f"{name}_values_{i}", (heads, size, rows)),
        )
        for i in range(dims.n_text_layer)
    ]


def _int8_cache_inputs(g: Graph, dims: Dimensions, rows: int) -> list[Int8Cache]:
    heads, size = dims.n_text_head, dims.head_size
    small = {"key_scale": size, "key_reach": 1, "value_scale": size, "value_mean": size}
    return [
        Int8Cache(
            g.input(f"cross_keys_{i}", (heads, rows, size), np.int8),
            g.input(f"cross_values_{i}", (heads, size, rows), np.int8),
            *(g.input(f"cross_{name}_{i}", (heads, 1, width)) for name, width in small.items()),
        )
        for i in range(dims.n_text_layer)
    ]


def audio_inputs(g: Graph, layers: Layers, rows: int) -> Sequence[Cache | Int8Cache]:
    dims = layers.checkpoint.dims
    if layers.int8_attention:
        return _int8_cache_inputs(g, dims, rows)
    return cache_inputs(g, dims, "cross", rows)


def _project_graph(layers: Layers, name: str, rows: int) -> Graph:
    g = Graph(name)
    hidden = g.input("hidden", (1, rows, layers.checkpoint.dims.n_state))
    for i, cache in enumerate(project(g, layers, hidden)):
        for part, tensor in cache._asdict().items():
            g.output(f"cross_{part}_{i}", tensor)
    return g


def _decode_graph(layers: Layers, name: str, rows: int, capacity: int, count: int) -> Graph:
    # The arena holds inputs in this order. What is resized most often comes last, so that a
    # resize leaves the caches before it where they are.
    g, dims = Graph(name), layers.checkpoint.dims
    cross, shared = audio_inputs(g, layers, rows), layers.manifest.audio_bias == "shared"
    bias = g.input("audio_bias", (rows,)) if shared else None
    past = cache_inputs(g, dims, "self", capacity)
    tokens, positions = (g.input(key, (count,), np.int32) for key in ("tokens", "positions"))
    mask = g.input("mask", (count, type(count)(capacity + count)))
    bias = bias or g.input("audio_bias", (count, rows))
    hidden, new, queries, _ = decode(g, layers, tokens, positions, mask, past, cross, bias)
    g.output("hidden", hidden)
    g.output("new_keys", _stack(g, [cache.keys for cache in new]))
    g.output("new_values", _stack(g, [cache.values for cache in new]))
    g.output("cross_queries", _stack(g, queries))
    return g


def _stack(g: Graph, tensors: Sequence[Tensor]) -> Tensor:
    return g.reshape(g.concat(tensors, 0), len(tensors), *tensors[0].shape)


def _heads(g: Graph, x: Tensor, dims: Dimensions, *order: int) -> Tensor:
    """[rows, n_state] to a permutation of [rows, heads, size]."""
    heads = dims.n_text_head
    return g.transpose(g.reshape(x, -1, heads, dims.n_state // heads), *order)


def _cache(g: Graph, keys: Tensor, values: Tensor, dims: Dimensions) -> Cache:
    return Cache(_heads(g, keys, dims, 1, 0, 2), _heads(g, values, dims, 1, 2, 0))


def project(g: Graph, layers: Layers, hidden: Tensor) -> list[Cache | Int8Cache]:
    depth = layers.checkpoint.dims.n_text_layer
    return [project_layer(g, layers, hidden, index) for index in range(depth)]


def project_layer(g: Graph, layers: Layers, hidden: Tensor, index: int) -> Cache | Int8Cache:
    dims, name = layers.checkpoint.dims, f"decoder.layers.{index}.encoder_attn"
    keys, values = (layers.dense(g, hidden, f"{name}.{part}_proj") for part in "kv")
    if not layers.int8_attention:
        return _cache(g, keys, values, dims)
    by_head = (g.reshape(x, -1, dims.n_text_head, dims.head_size) for x in (keys, values))
    return int8_attention.quantize_cache(g, *by_head)


def decode(
    g: Graph,
    layers: Layers,
    tokens: Tensor,
    positions: Tensor,
    mask: Tensor,
    past: Sequence[Cache],
    cross: Sequence[Cache | Int8Cache],
    audio_bias: Tensor | None,
) -> Decoded:
    """`mask` has a column for each row of `past`, then one for each of `tokens`."""
    dims, new, cross_queries, cross_weights = layers.checkpoint.dims, [], [], []

    def add_attended(x: Tensor, attended: Tensor, name: str) -> Tensor:
        merged = g.reshape(g.transpose(attended, 1, 0, 2), -1, dims.n_state)
        return g.add(x, layers.dense(g, merged, f"{name}.out_proj"))

    attend_to_text = text_attention(g, mask)
    where = g.gather(layers.table("decoder.embed_positions.weight"), positions)
    x = g.add(layers.embed(g, tokens), where)
    for i in range(dims.n_text_layer):
        name = f"decoder.layers.{i}.self_attn"
        y = layers.norm(g, x, f"{name}_layer_norm")
        y = layers.dense(g, y, *(f"{name}.{part}_proj" for part in "qkv"))
        queries, keys, values = g.split(y, 3, 1)
        new.append(_cache(g, keys, values, dims))
        attended = attend_to_text(_heads(g, queries, dims, 1, 0, 2), past[i], new[i])
        x = add_attended(x, attended, name)

        name = f"decoder.layers.{i}.encoder_attn"
        queries = layers.dense(g, layers.norm(g, x, f"{name}_layer_norm"), f"{name}.q_proj")
        queries, audio = _heads(g, queries, dims, 1, 0, 2), cross[i]
        if isinstance(audio, Int8Cache):
            assert audio_bias is not None
            queries = g.mul(queries, audio.key_scale)
            attended, weights = int8_attention.attend(g, queries, audio, audio_bias)
        else:
            attended, weights = attend_to_audio(g, queries, audio, audio_bias, layers.for_2_14)
        cross_queries.append(queries)
        cross_weights.append(weights)
        x = layers.mlp(g, add_attended(x, attended, name), f"decoder.layers.{i}")
    return Decoded(layers.norm(g, x, "decoder.layer_norm"), new, cross_queries, cross_weights)
