"""Turning float graphs into ones with int8 weights and int16 activations, and no float tensor.

Each tensor gets one symmetric scale, from the largest value that it held during calibration.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from ai_edge_litert.schema_py_generated import TensorType
from numpy.typing import NDArray

from whisperlite.bundle.manifest import MASKED

from .ir import Graph, Op, Quantization, Tensor, constant

Peaks = Mapping[str, NDArray[np.float32]]  # by graph: one for each of its `activations`

_INT8, _INT16 = 127, 32767
_HEADROOM = 1.5  # other speech goes beyond the calibration's peaks
_MASK_RANGE = 256.0  # further below zero than any score lies above it
_SOFTMAX_REACH = 12.0  # the kernel's table of exponentials ends at -10
_PROBABILITY_SCALE = 1 / 32768  # which SOFTMAX and LOGISTIC require of their results

# The first version of each op that takes int16.
_VERSIONS = {
    "ABS": 3, "ADD": 4, "BATCH_MATMUL": 3, "CONCATENATION": 3, "CONV_2D": 8, "FULLY_CONNECTED": 11,
    "GATHER": 4, "LOGISTIC": 3, "MAXIMUM": 4, "MEAN": 3, "MINIMUM": 4, "MUL": 4, "PAD": 3,
    "REDUCE_MAX": 3, "RESHAPE": 1, "RSQRT": 3, "SLICE": 4, "SOFTMAX": 3, "SPLIT": 4, "SUB": 5,
    "TRANSPOSE": 5,
}  # fmt: skip
# These copy integers as they are, so their inputs and outputs share a scale.
_COPYING = {
    "CONCATENATION", "GATHER", "MAXIMUM", "MINIMUM", "PAD", "REDUCE_MAX", "RESHAPE", "SLICE",
    "SPLIT", "TRANSPOSE",
}  # fmt: skip
_WEIGHTED = "FULLY_CONNECTED", "CONV_2D"
_OPTIONS: dict[str, dict[str, object]] = {
    **{name: {"potScaleInt16": False} for name in ("ADD", "SUB")},  # scales need not be powers of 2
    # Without this, a convolution reads its bias as int64.
    **{name: {"quantizedBiasType": TensorType.INT32} for name in _WEIGHTED},
}


def activations(graph: Graph) -> list[Tensor]:
    tensors = [*graph.inputs.values(), *(tensor for op in graph.ops for tensor in op.outputs)]
    return [tensor for tensor in tensors if tensor.dtype == np.float32]


def output_peaks(graph: Graph) -> Graph:
    """Add the output `NAME:peaks`, with the largest magnitude of each activation."""
    flat = (graph.reshape(tensor, 1, -1) for tensor in activations(graph))
    peaks = [graph.max(graph.unary("ABS", tensor), 1) for tensor in flat]
    graph.output(f"{graph.name}:peaks", graph.concat(peaks, 1))
    return graph


def to_integers(graphs: Sequence[Graph], peaks: Peaks) -> list[Graph]:
    """Return the graphs of one file in integers, their inputs and outputs included."""
    converter = _Converter(graphs, _scales(graphs, peaks))
    return [converter.graph(graph) for graph in graphs]


def _ranges(graph: Graph, peaks: NDArray[np.float32]) -> dict[Tensor, float]:
    """The largest magnitude that each activation must hold. Beyond it, a value saturates."""
    found = dict(zip(activations(graph), peaks.tolist(), strict=True))
    masked = {tensor for tensor, peak in found.items() if peak > -MASKED / 2}
    ranges = {t: _MASK_RANGE if t in masked else peak * _HEADROOM for t, peak in found.items()}
    for op in graph.ops:
        if op.name == "ADD" and op.outputs[0] in masked:
            ranges[op.outputs[0]] = ranges[op.inputs[0]] + _SOFTMAX_REACH
    return ranges


def _scales(graphs: Sequence[Graph], peaks: Peaks) -> dict[Tensor, float]:
    """The scale of each activation, and of each constant that is copied into one.

    A cache has the same scale wherever it enters or leaves a graph, so that a client only copies.
    """
    ranges: dict[Tensor, float] = {}
    caches: dict[str, list[Tensor]] = {}
    groups = []
    for graph in graphs:
        ranges |= _ranges(graph, peaks[graph.name])
        for name, tensor in (*graph.inputs.items(), *graph.outputs.items()):
            if cache := re.fullmatch(r"(cross_(?:keys|values)_\d+)|(?:self|new)_([a-z]+).*", name):
                caches.setdefault(cache[1] or cache[2], []).append(tensor)
        copies = (op for op in graph.ops if op.name in _COPYING)
        groups += [[t for t in (*op.inputs, *op.outputs) if t.dtype == np.float32] for op in copies]
    sharing = {tensor: {tensor} for tensor in ranges}
    for group in (*groups, *caches.values()):
        merged = set().union(*(sharing.get(tensor, {tensor}) for tensor in group))
        sharing |= dict.fromkeys(merged, merged)
    scales: dict[Tensor, float] = {}
    for members in {id(each): each for each in sharing.values()}.values():
        largest = max(ranges[t] if t in ranges else _peak(t) for t in members)
        scales |= dict.fromkeys(members, (largest or 1.0) / _INT16)
    for op in (op for graph in graphs for op in graph.ops if op.name in ("SOFTMAX", "LOGISTIC")):
        scales |= dict.fromkeys(sharing[op.outputs[0]], _PROBABILITY_SCALE)
    return scales


def _peak(tensor: Tensor) -> float:
    return float(np.abs(np.asarray(tensor.data)).max())


def _one_scale(scale: float) -> Quantization:
    return Quantization(np.full(1, scale, np.float32))


def _int16_constant(values: NDArray[np.float32], scale: float) -> Tensor:
    return constant(np.rint(values / np.float32(scale)).astype(np.int16), _one_scale(scale))


class _Converter:
    def __init__(self, graphs: Sequence[Graph], scales: Mapping[Tensor, float]) -> None:
        self._scales = scales
        self._tensors: dict[Tensor, Tensor] = {}
        for op in (op for graph in graphs for op in graph.ops if op.name in _WEIGHTED):
            self._convert_weights(*op.inputs, *op.outputs)

    def graph(self, graph: Graph) -> Graph:
        sides = (graph.inputs, graph.outputs)
        given, made = ({k: self._tensor(t) for k, t in side.items()} for side in sides)
        g = Graph(graph.name, inputs=given, outputs=made)
        for op in graph.ops:
            inputs, outputs = ([*map(self._tensor, side)] for side in (op.inputs, op.outputs))
            if op.name == "GATHER" and inputs[0].dtype == np.int8:
                self._look_up(g, *inputs, *outputs)
                continue
            options = op.options | _OPTIONS.get(op.name, {})
            g.ops.append(Op(op.name, inputs, outputs, options, _VERSIONS[op.name]))
        return g

    def _tensor(self, tensor: Tensor) -> Tensor:
        if tensor.dtype != np.float32:
            return tensor
        if tensor not in self._tensors:
            scale = self._scales.get(tensor) or (_peak(tensor) or 1.0) / _INT16
            self._tensors[tensor] = (
                replace(tensor, dtype=np.dtype(np.int16), quantization=_one_scale(scale))
                if tensor.data is None
                else _int16_constant(tensor.data, scale)
            )
        return self._tensors[tensor]

    def _convert_weights(self, x: Tensor, weight: Tensor, bias: Tensor, y: Tensor) -> None:
        """Each output's scale is also large enough for its sum to fit an int32 accumulator."""
        values, offsets = np.asarray(weight.data), np.asarray(bias.data)
        rows = values.reshape(len(values), -1)
        largest_sums = self._scales[y] * _INT16 + np.abs(offsets)
        least = largest_sums / (self._scales[x] * 2**30)
        scales = np.maximum(np.abs(rows).max(axis=1) / _INT8, least).astype(np.float32)
        whole = np.rint(rows / scales[:, None]).astype(np.int8).reshape(values.shape)
        self._tensors[weight] = constant(whole, Quantization(scales))
        steps = scales * np.float32(self._scales[x])
        self._tensors[bias] = constant(
            np.rint(offsets / steps).astype(np.int32), Quantization(steps)
        )

    @staticmethod
    def _look_up(g: Graph, table: Tensor, tokens: Tensor, result: Tensor) -> None:
        """Gather from the LM head's own int8 table, and apply each row's scale afterwards."""
        assert table.quantization is not None
        row_scales, unit = table.quantization.scale[:, None], _one_scale(1.0)
        rows = g.gather(constant(table.data, unit), tokens)
        wide = g.op("QUANTIZE", [rows], rows.shape, np.int16)
        rows.quantization, wide.quantization = unit, _one_scale(1 / 256)
        scales = _int16_constant(row_scales, float(row_scales.max()) / _INT16)
        chosen = g.op("GATHER", [scales, tokens], (*tokens.shape, 1), np.int16, _VERSIONS["GATHER"])
        chosen.quantization = scales.quantization
        g.ops.append(Op("MUL", [wide, chosen], [result], {}, _VERSIONS["MUL"]))
