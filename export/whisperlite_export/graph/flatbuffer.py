"""Write graphs as a .tflite file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from .ir import Elastic, Graph, Op, Tensor

# A flatbuffer holds 2 GiB. Larger models keep their weights after it, at recorded offsets.
INLINE_LIMIT = 1_900_000_000
_ALIGNMENT = 64

_OPTIONS = {
    "ADD": "AddOptions",
    "ARG_MAX": "ArgMaxOptions",
    "BATCH_MATMUL": "BatchMatMulOptions",
    "CONCATENATION": "ConcatenationOptions",
    "CONV_2D": "Conv2DOptions",
    "CUMSUM": "CumsumOptions",
    "DEPTHWISE_CONV_2D": "DepthwiseConv2DOptions",
    "DIV": "DivOptions",
    "FULLY_CONNECTED": "FullyConnectedOptions",
    "GATHER": "GatherOptions",
    "GELU": "GeluOptions",
    "IF": "IfOptions",
    "MEAN": "ReducerOptions",
    "MUL": "MulOptions",
    "REDUCE_MAX": "ReducerOptions",
    "SOFTMAX": "SoftmaxOptions",
    "SPLIT": "SplitOptions",
    "STRIDED_SLICE": "StridedSliceOptions",
    "SUB": "SubOptions",
    "SUM": "ReducerOptions",
    "WHILE": "WhileOptions",
}


def _bytes(data: NDArray[Any]) -> NDArray[np.uint8]:
    """int4 values go two to a byte, the first in its low half."""
    raw = data.reshape(-1).view(np.uint8)
    if data.dtype.name != "int4":
        return raw
    return np.asarray((raw[::2] & 15) | (raw[1::2] << 4), np.uint8)


class _InlineBuffer:
    """The generated BufferT ignores the schema's forced alignment, which kernels rely on."""

    def __init__(self, data: NDArray[np.uint8]) -> None:
        self.data = data

    def place(self, builder: flatbuffers.Builder) -> None:
        builder.Prep(_ALIGNMENT, self.data.size)
        self._vector = builder.CreateNumpyVector(self.data)

    def Pack(self, builder: flatbuffers.Builder) -> int:  # noqa: N802
        schema.BufferStart(builder)
        schema.BufferAddData(builder, self._vector)
        return int(schema.BufferEnd(builder))


class _Model:
    """The schema's objects for some entry points and every graph that they call."""

    def __init__(self, entries: Sequence[Graph]) -> None:
        self.graphs = list(entries)
        self.codes: dict[tuple[str, int], int] = {}
        self.buffers: dict[int, tuple[int, NDArray[np.uint8]]] = {}
        self.model = schema.ModelT(version=3, description="whisperlite")
        self.model.subgraphs, self.model.signatureDefs = [], []
        for graph in self.graphs:  # grows as loops name their bodies
            self._add(graph, is_entry=graph in entries)
        self.model.operatorCodes = [self._code(*key) for key in self.codes]

    def _add(self, graph: Graph, is_entry: bool) -> None:
        ops = graph.needed_ops()
        used = [*graph.inputs.values(), *(t for op in ops for t in (*op.inputs, *op.outputs))]
        index = {t: i for i, t in enumerate(dict.fromkeys(used))}
        subgraph = schema.SubGraphT(
            name=graph.name,
            tensors=[self._tensor(t, f"{graph.name}_{t.name or i}") for t, i in index.items()],
            inputs=[index[t] for t in graph.inputs.values()],
            outputs=[index[t] for t in graph.outputs.values()],
            operators=[self._operator(op, index) for op in ops],
        )
        if is_entry:
            inputs, outputs = (
                [schema.TensorMapT(name=name, tensorIndex=index[t]) for name, t in side.items()]
                for side in (graph.inputs, graph.outputs)
            )
            position = len(self.model.subgraphs)
            self.model.signatureDefs.append(
                schema.SignatureDefT(
                    inputs=inputs, outputs=outputs, signatureKey=graph.name, subgraphIndex=position
                )
            )
        self.model.subgraphs.append(subgraph)

    def _tensor(self, tensor: Tensor, name: str) -> Any:
        result = schema.TensorT(
            name=name,
            shape=[int(n) for n in tensor.shape],
            type=getattr(schema.TensorType, tensor.dtype.name.upper()),
            hasRank=True,
        )
        if any(isinstance(n, Elastic) for n in tensor.shape):
            result.shapeSignature = [-1 if isinstance(n, Elastic) else n for n in tensor.shape]
        if tensor.data is not None:
            result.buffer = self.buffer(tensor.data)
        if tensor.quantization is not None:
            scale = tensor.quantization.scale.reshape(-1)
            zero_point = np.zeros(scale.size, np.int64)
            result.quantization = schema.QuantizationParametersT(scale=scale, zeroPoint=zero_point)
        return result

    def buffer(self, data: NDArray[Any]) -> int:
        if id(data) not in self.buffers:
            self.buffers[id(data)] = len(self.buffers) + 1, _bytes(data)
        return self.buffers[id(data)][0]

    def _operator(self, op: Op, index: dict[Tensor, int]) -> Any:
        result = schema.OperatorT(
            opcodeIndex=self.codes.setdefault((op.name, op.version), len(self.codes)),
            inputs=[index[t] for t in op.inputs],
            outputs=[index[t] for t in op.outputs],
        )
        if kind := _OPTIONS.get(op.name):
            values = {
                k: self._link(v) if isinstance(v, Graph) else v for k, v in op.options.items()
            }
            result.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
            result.builtinOptions = getattr(schema, kind + "T")(**values)
        return result

    def _link(self, graph: Graph) -> int:
        if graph not in self.graphs:
            self.graphs.append(graph)
        return self.graphs.index(graph)

    @staticmethod
    def _code(name: str, version: int) -> Any:
        code = getattr(schema.BuiltinOperator, name)
        return schema.OperatorCodeT(
            builtinCode=code, deprecatedBuiltinCode=min(code, 127), version=version
        )

    def pack(self, buffers: Sequence[Any], capacity: int) -> memoryview:
        self.model.buffers = [schema.BufferT(), *buffers]
        builder = flatbuffers.Builder(capacity // _ALIGNMENT * _ALIGNMENT + (16 << 20))
        # Small constants are read from the file on every call. Kept together, they bring few of
        # the weights' pages back into memory.
        inline = [buffer for buffer in buffers if isinstance(buffer, _InlineBuffer)]
        for buffer in sorted(inline, key=lambda buffer: -buffer.data.size):
            buffer.place(builder)
        builder.Finish(self.model.Pack(builder), file_identifier=b"TFL3")
        return memoryview(builder.Bytes)[builder.Head() :]


def write(
    path: Path, entries: Sequence[Graph], metadata: Mapping[str, Tensor] | None = None
) -> None:
    """Each graph becomes a signature; the first is subgraph 0. `metadata` holds constants."""
    model = _Model(entries)
    model.model.metadata = [
        schema.MetadataT(name=name, buffer=model.buffer(np.asarray(tensor.data)))
        for name, tensor in (metadata or {}).items()
    ] or None
    blobs = [data for _, data in model.buffers.values()]
    total = sum(blob.size for blob in blobs)
    if total <= INLINE_LIMIT:
        path.write_bytes(model.pack([_InlineBuffer(blob) for blob in blobs], total))
        return
    # Any offset above 1 takes the same room, so a first pass gives the flatbuffer's length.
    buffers = [schema.BufferT(offset=2, size=blob.size) for blob in blobs]
    end = len(model.pack(buffers, 0))
    for buffer in buffers:
        buffer.offset = -(-end // _ALIGNMENT) * _ALIGNMENT
        end = buffer.offset + buffer.size
    with path.open("wb") as file:
        file.write(model.pack(buffers, 0))
        for buffer, blob in zip(buffers, blobs, strict=True):
            file.seek(buffer.offset)
            file.write(blob.data)
