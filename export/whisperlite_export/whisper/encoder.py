"""The encoder's graphs."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from whisperlite.audio.features import N_FRAMES
from whisperlite.bundle import Pooling, StaticWindow, pooling

from ..graph.ir import Elastic, Graph, Operand, State, Tensor, constant, subgraph
from . import int8_attention
from .layers import Layers
from .numeric import POSITIONS as POSITIONS


def static_window(frames: int, rule: Pooling) -> StaticWindow:
    return StaticWindow(frames, pooling.row_sizes(frames // 2, rule).tolist())


def encoder_graphs(layers: Layers) -> list[Graph]:
    if windows := layers.manifest.windows:
        return [_static(layers, window, window.signature("encode")) for window in reversed(windows)]
    dims = layers.checkpoint.dims
    rows = Elastic(dims.n_audio_ctx)
    g, table, stock = Graph("encode"), Graph("positions"), Graph("serving_default")
    g.input("input_features", (1, dims.n_mels, Elastic(2 * rows)))
    g.input("row_positions", (rows, dims.n_state))
    g.input("audio_bias", (rows,))
    table.output("positions", _stored_positions(table, layers))

    def build(g: Graph, inputs: State) -> State:
        return {"hidden": encode(g, layers, *inputs.values())}

    if layers.observed:
        g.output("hidden", build(g, g.inputs)["hidden"])
        return [g, table]
    # XNNPACK packs a weight for each op that reads it, so both signatures call one subgraph. That
    # cannot be a signature itself, as IF takes its inputs' memory away.
    shared = subgraph("encoder", g.inputs, build)
    g.output("hidden", g.call(shared, g.inputs)["hidden"])
    whole = {
        "input_features": stock.input("input_features", (1, dims.n_mels, N_FRAMES)),
        "row_positions": _stored_positions(stock, layers),
        "audio_bias": constant(np.zeros(dims.n_audio_ctx)),
    }
    hidden = stock.call(shared, whole)["hidden"]
    stock.output("hidden", stock.reshape(hidden, 1, dims.n_audio_ctx, dims.n_state))
    return [g, table, stock]


def _stored_positions(g: Graph, layers: Layers) -> Tensor:
    """[1500, n_state]. Beside int4 weights, float32 would be a quarter of tiny's encoder."""
    if layers.precision != "int4":
        table = layers.table(POSITIONS)
        return g.reshape(table, *table.shape)
    halves = layers.once("halves", lambda: constant(layers.checkpoint[POSITIONS].astype("<f2")))
    return g.cast(halves, np.float32)


def _positions(layers: Layers) -> Tensor:
    """[1, 1500, n_state]: GPU delegates add only tensors of the same rank."""
    table = layers.table(POSITIONS)
    return replace(table, shape=(1, *table.shape))


def _static(layers: Layers, window: StaticWindow, name: str) -> Graph:
    g = Graph(name)
    features = g.input("input_features", (1, layers.checkpoint.dims.n_mels, window.frames))
    g.output("hidden", encode_window(g, layers, features, window))
    return g


def window_bias(layers: Layers, window: StaticWindow) -> Tensor | None:
    bias = pooling.attention_bias(np.array(window.row_sizes), layers.manifest.pooling)
    return constant(bias) if bias.any() else None


def encode_window(g: Graph, layers: Layers, features: Tensor, window: StaticWindow) -> Tensor:
    """Features of a fixed length, with the rest of the 30 s pooled inside the graph."""
    if window.frames == N_FRAMES:
        return encode(g, layers, features, _positions(layers), None)
    # Padding lies 8 decades below the clip's peak, which is 2 after scaling, or at the floor.
    peak = g.max(g.max(features, 2), 1)
    level = g.binary("MAXIMUM", g.add(peak, -2.0), -1.5)
    spare = 2 * len(window.row_sizes) - window.frames
    padding = g.add(
        level,
        layers.once(f"zeros_{spare}", lambda: constant(np.zeros((1, features.shape[1], spare)))),
    )
    sizes = np.array(window.row_sizes)
    positions = layers.once(
        f"positions_{window.frames}",
        lambda: constant(
            pooling.pool(layers.checkpoint[POSITIONS], sizes, layers.manifest.pooling)[None]
        ),
    )
    return encode(
        g, layers, g.concat([features, padding], 2), positions, window_bias(layers, window)
    )


def encode(
    g: Graph, layers: Layers, features: Tensor, positions: Operand, bias: Tensor | None
) -> Tensor:
    """[1, n_mels, 2 * rows] to [1, rows, n_state]."""
    dims = layers.checkpoint.dims
    x = g.reshape(g.transpose(features, 0, 2, 1), 1, 1, -1, dims.n_mels)
    for name, stride in (("encoder.conv1", 1), ("encoder.conv2", 2)):
        shape = (1, 1, type(x.shape[2])(x.shape[2] + 2), x.shape[3])
        x = g.op("PAD", [x, np.array([[0, 0], [0, 0], [1, 1], [0, 0]])], shape)
        x = layers.convolution(g, x, name, stride)
    x = g.add(g.reshape(x, 1, -1, dims.n_state), positions)
    for index in range(dims.n_audio_layer):
        block = f"encoder.layers.{index}"
        y = layers.norm(g, x, f"{block}.self_attn_layer_norm")
        projections = [f"{block}.self_attn.{part}_proj" for part in "qkv"]
        if layers.int8_encoder:
            queries, keys, values = (layers.dense(g, y, name) for name in projections)
            y = _int8_attention(g, queries, keys, values, dims.n_audio_head, bias)
        else:
            y = _attention(g, layers.dense(g, y, *projections), dims.n_audio_head, bias)
        x = layers.mlp(g, g.add(x, layers.dense(g, y, f"{block}.self_attn.out_proj")), block)
    return layers.norm(g, x, "encoder.layer_norm")


def _attention(g: Graph, qkv: Tensor, heads: int, bias: Tensor | None) -> Tensor:
    """A head at a time: no transposes, and one head's scores fit in the CPU's cache."""
    parts, results = g.split(qkv, 3 * heads, axis=2), []
    for head in range(heads):
        queries, keys, values = parts[head::heads]
        scores = g.matmul(queries, keys, transpose_b=True)
        results.append(g.matmul(g.softmax(g.add(scores, bias) if bias else scores), values))
    return g.concat(results, axis=2)


def _int8_attention(
    g: Graph, queries: Tensor, keys: Tensor, values: Tensor, heads: int, bias: Tensor | None
) -> Tensor:
    """The scores are an int8 product. The values stay float: int8 would cost 30 times the KL."""
    size = queries.shape[2] // heads
    keys, scale, reach = int8_attention.quantize_keys(g, g.reshape(keys, -1, heads, size))
    queries = g.mul(g.reshape(queries, -1, heads, size), scale)
    queries, units = int8_attention.quantize_queries(g, queries, reach)
    flat = [g.reshape(x, 1, -1, heads * x.shape[2]) for x in (queries, keys, units)]
    results = []
    for query, key, unit, value in zip(
        *(g.split(x, heads, 2) for x in (*flat, values)), strict=True
    ):
        scores = g.mul(g.dequantize(int8_attention.scores(g, query, key)), unit)
        results.append(g.matmul(g.softmax(g.add(scores, bias) if bias else scores), value))
    return g.concat(results, axis=2)
