"""Graphs of TFLite builtin ops, built one call per op.

Whisper is described once in these terms. Writing the description straight to a flatbuffer
takes seconds, and fixes exactly which ops and op versions a device will see.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Elastic(int):
    """A dimension that callers may resize. Its value is the size the file starts with."""


_WIDEST = 4  # XNNPACK leaves wider splits and concatenations to the interpreter

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Quantization:
    """real = stored * scale, with one scale or one per slice of axis 0."""

    scale: NDArray[np.float32]


UNSCALED = Quantization(np.ones(1, np.float32))


@dataclass(eq=False)
class Tensor:
    shape: Shape
    dtype: np.dtype[Any]
    name: str = ""
    data: NDArray[Any] | None = None
    quantization: Quantization | None = None


Operand = Tensor | NDArray[Any] | float
State = dict[str, Tensor]


@dataclass(frozen=True)
class Op:
    """`name`, `version` and the keys of `options` are those of the TFLite schema."""

    name: str
    inputs: list[Tensor]
    outputs: list[Tensor]
    options: dict[str, Any]
    version: int


def constant(data: Any, quantization: Quantization | None = None) -> Tensor:
    """Graphs that use the same returned tensor share one copy of it in the file."""
    array = np.asarray(data, order="C")
    narrow = {"float64": np.float32, "int64": np.int32}.get(array.dtype.name, array.dtype)
    array = array.astype(narrow, copy=False)
    return Tensor(array.shape, array.dtype, "", array, quantization)


def as_tensor(value: Operand) -> Tensor:
    return value if isinstance(value, Tensor) else constant(value)


def _derived(size: int, sources: Sequence[int]) -> int:
    return Elastic(size) if any(isinstance(n, Elastic) for n in sources) else int(size)


def _broadcast(a: Shape, b: Shape) -> Shape:
    np.broadcast_shapes(a, b)
    rank = max(len(a), len(b))
    a, b = (1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b
    return tuple(_derived(max(pair), pair) for pair in zip(a, b, strict=True))


@dataclass(eq=False)
class Graph:
    """One subgraph. `name` is its signature key when it is an entry point of a file."""

    name: str
    inputs: dict[str, Tensor] = field(default_factory=dict)
    outputs: dict[str, Tensor] = field(default_factory=dict)
    ops: list[Op] = field(default_factory=list)

    def input(self, name: str, shape: Shape, dtype: DTypeLike = np.float32) -> Tensor:
        quantization = UNSCALED if np.dtype(dtype) == np.int8 else None
        self.inputs[name] = Tensor(shape, np.dtype(dtype), name, quantization=quantization)
        return self.inputs[name]

    def output(self, name: str, tensor: Tensor) -> None:
        tensor.name = tensor.name or name
        self.outputs[name] = tensor

    def needed_ops(self) -> list[Op]:
        """Return the ops that an output depends on. The XNNPACK of LiteRT 1.x aborts on others."""
        needed, ops = set(self.outputs.values()), []
        for op in reversed(self.ops):
            if needed.intersection(op.outputs):
                needed.update(op.inputs)
                is_partly_read = op.name == "SPLIT" and not needed.issuperset(op.outputs)
                ops += _as_slices(op, needed) if is_partly_read else [op]
        return ops[::-1]

    def op(
        self,
        name: str,
        inputs: Sequence[Operand],
        shape: Shape,
        dtype: DTypeLike = np.float32,
        version: int = 1,
        **options: Any,
    ) -> Tensor:
        result = Tensor(shape, np.dtype(dtype))
        self.ops.append(Op(name, [as_tensor(x) for x in inputs], [result], options, version))
        return result

    def unary(self, name: str, x: Tensor) -> Tensor:
        return self.op(name, [x], x.shape, x.dtype)

    def binary(self, name: str, a: Operand, b: Operand, dtype: DTypeLike | None = None) -> Tensor:
        a, b = as_tensor(a), as_tensor(b)
        return self.op(name, [a, b], _broadcast(a.shape, b.shape), dtype or a.dtype)

    def add(self, a: Operand, b: Operand) -> Tensor:
        return self.binary("ADD", a, b)

    def mul(self, a: Operand, b: Operand) -> Tensor:
        return self.binary("MUL", a, b)

    def sub(self, a: Operand, b: Operand) -> Tensor:
        return self.binary("SUB", a, b)

    def div(self, a: Operand, b: Operand) -> Tensor:
        return self.binary("DIV", a, b)

    def mean(self, x: Tensor, axis: int = -1) -> Tensor:
        return self._reduce("MEAN", x, axis % len(x.shape))

    def sum(self, x: Tensor, axis: int) -> Tensor:
        return self._reduce("SUM", x, axis)

    def max(self, x: Tensor, axis: int) -> Tensor:
        return self._reduce("REDUCE_MAX", x, axis)

    def quantize(self, x: Tensor) -> Tensor:
        """To the nearest int8."""
        result = self.op("QUANTIZE", [x], x.shape, np.int8)
        result.quantization = UNSCALED
        return result

    def dequantize(self, x: Tensor) -> Tensor:
        return self.op("DEQUANTIZE", [x], x.shape, version=2)

    def _move(self, name: str, inputs: Sequence[Operand], shape: Shape, **options: Any) -> Tensor:
        """An op that rearranges its first input's values. Each has a version 2 for int8."""
        x = as_tensor(inputs[0])
        version = 2 if x.dtype == np.int8 and name != "RESHAPE" else 1
        result = self.op(name, inputs, shape, x.dtype, version, **options)
        result.quantization = x.quantization
        return result

    def _reduce(self, name: str, x: Tensor, axis: int) -> Tensor:
        shape = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        return self.op(name, [x, np.array([axis])], shape, x.dtype, keepDims=True)

    def softmax(self, x: Tensor) -> Tensor:
        return self.op("SOFTMAX", [x], x.shape, beta=1.0)

    def matmul(self, a: Tensor, b: Tensor, transpose_b: bool = False) -> Tensor:
        columns = b.shape[-2] if transpose_b else b.shape[-1]
        shape = (*_broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-2], columns)
        return self.op("BATCH_MATMUL", [a, b], shape, adjY=transpose_b)

    def int8_matmul(self, a: Tensor, b: Tensor, step: float) -> Tensor:
        """`a` times `b` transposed, all in int8: the result is in multiples of `step`."""
        shape = (*a.shape[:-1], b.shape[-2])
        result = self.op("BATCH_MATMUL", [a, b], shape, np.int8, 2, adjY=True)
        result.quantization = Quantization(np.full(1, step, np.float32))
        return result

    def reshape(self, x: Tensor, *shape: int) -> Tensor:
        """-1 stands for the elastic dimension: computed shapes would leave XNNPACK."""
        rest = _derived(math.prod(x.shape) // abs(math.prod(shape)), x.shape)
        result = tuple(rest if n == -1 else n for n in shape)
        target = [-1 if isinstance(n, Elastic) else n for n in result]
        return self._move("RESHAPE", [x, np.array(target, np.int32)], result)

    def transpose(self, x: Tensor, *order: int) -> Tensor:
        return self._move("TRANSPOSE", [x, np.array(order)], tuple(x.shape[i] for i in order))

    def concat(self, parts: Sequence[Operand], axis: int) -> Tensor:
        tensors = [as_tensor(part) for part in parts]
        if len(tensors) == 1:
            return tensors[0]
        if len(tensors) > _WIDEST:
            groups = [tensors[i : i + _WIDEST] for i in range(0, len(tensors), _WIDEST)]
            return self.concat([self.concat(group, axis) for group in groups], axis)
        sizes = [tensor.shape[axis] for tensor in tensors]
        shape = list(tensors[0].shape)
        shape[axis] = _derived(sum(sizes), sizes)
        return self._move("CONCATENATION", tensors, tuple(shape), axis=axis)

    def split(self, x: Tensor, count: int, axis: int) -> list[Tensor]:
        if count == 1:
            return [x]
        if count > _WIDEST or x.dtype == np.int8:
            size = x.shape[axis] // count
            return [self.slice(x, axis, i * size, size) for i in range(count)]
        shape = (*x.shape[:axis], x.shape[axis] // count, *x.shape[axis + 1 :])
        parts = [Tensor(shape, x.dtype) for _ in range(count)]
        self.ops.append(Op("SPLIT", [constant(axis), x], parts, {"numSplits": count}, 1))
        return parts

    def slice(self, x: Tensor, axis: int, start: int, size: int) -> Tensor:
        begin = [start if i == axis else 0 for i in range(len(x.shape))]
        shape = (*x.shape[:axis], size, *x.shape[axis + 1 :])
        if not any(isinstance(n, Elastic) for n in shape):
            return self._move("SLICE", [x, np.array(begin), np.array(shape)], shape)
        end = [start + size if i == axis else 0 for i in range(len(shape))]
        whole = (1 << len(shape)) - 1 - (1 << axis)
        bounds = np.array(begin), np.array(end), np.ones(len(shape), np.int32)
        return self._move("STRIDED_SLICE", [x, *bounds], shape, beginMask=whole, endMask=whole)

    def gather(self, table: Operand, indices: Operand) -> Tensor:
        table, indices = as_tensor(table), as_tensor(indices)
        version = 2 if table.dtype == np.int8 else 1
        shape = (*indices.shape, *table.shape[1:])
        return self.op("GATHER", [table, indices], shape, table.dtype, version)

    def pick(self, x: Tensor, indices: Tensor) -> Tensor:
        """From each row of `x`, the entries that the same row of `indices` names."""
        shape = (*indices.shape, *x.shape[2:])
        return self.op("GATHER", [x, indices], shape, x.dtype, 5, axis=1, batchDims=1)

    def top_k(self, x: Tensor, count: int) -> Tensor:
        """Where the largest of each row are."""
        return self._top(x, count)[1]

    def kth_largest(self, x: Tensor, k: int) -> Tensor:
        """Of each row, as a vector."""
        return self.reshape(self.slice(self._top(x, k)[0], 1, k - 1, 1), x.shape[0])

    def _top(self, x: Tensor, count: int) -> list[Tensor]:
        results = [Tensor((x.shape[0], count), np.dtype(kind)) for kind in (np.float32, np.int32)]
        self.ops.append(Op("TOPK_V2", [x, constant(count)], results, {}, 1))
        return results

    def update(self, x: Tensor, part: Tensor, start: Tensor) -> Tensor:
        """`x` with `part` written at the int32 index `start`."""
        return self.op("DYNAMIC_UPDATE_SLICE", [x, part, start], x.shape, x.dtype)

    def less(self, a: Operand, b: Operand) -> Tensor:
        return self.binary("LESS", a, b, np.bool_)

    def equal(self, a: Operand, b: Operand) -> Tensor:
        return self.binary("EQUAL", a, b, np.bool_)

    def all(self, a: Tensor, b: Tensor) -> Tensor:
        return self.binary("LOGICAL_AND", a, b)

    def any(self, a: Tensor, b: Tensor) -> Tensor:
        return self.binary("LOGICAL_OR", a, b)

    def select(self, test: Tensor, yes: Operand, no: Operand) -> Tensor:
        yes, no = as_tensor(yes), as_tensor(no)
        shape = _broadcast(test.shape, _broadcast(yes.shape, no.shape))
        return self.op("SELECT_V2", [test, yes, no], shape, yes.dtype)

    def cast(self, x: Tensor, dtype: DTypeLike) -> Tensor:
        return self.op("CAST", [x], x.shape, dtype)

    def argmax(self, x: Tensor) -> Tensor:
        """Of each row."""
        return self.op("ARG_MAX", [x, constant(1)], x.shape[:1], np.int32, outputType=2)

    def cumsum(self, x: Tensor) -> Tensor:
        return self.op("CUMSUM", [x, constant(0)], x.shape, x.dtype)

    def scatter(self, places: Tensor, values: Tensor, size: int) -> Tensor:
        """A vector of zeros with `values` added at `places`."""
        inputs = self.reshape(places, places.shape[0], 1), values, np.array([size])
        return self.op("SCATTER_ND", inputs, (size,), values.dtype)

    def fill(self, shape: Shape, value: float) -> Tensor:
        return self.op("FILL", [np.array(shape), value], shape)

    def extend(self, x: Tensor, axis: int, count: int, value: float) -> Tensor:
        shape = (*x.shape[:axis], count, *x.shape[axis + 1 :])
        return self.concat([x, self.fill(shape, value)], axis)

    def branch(self, test: Operand, yes: Graph, no: Graph, inputs: State) -> State:
        results = {name: _like(tensor) for name, tensor in yes.outputs.items()}
        options = {"thenSubgraphIndex": yes, "elseSubgraphIndex": no}
        operands = [as_tensor(test), *inputs.values()]
        self.ops.append(Op("IF", operands, list(results.values()), options, 1))
        return results

    def call(self, graph: Graph, inputs: State) -> State:
        """TFLite has no working CALL, so this is an IF whose branches are the same."""
        return self.branch(np.array([True]), graph, graph, inputs)

    def repeat(
        self,
        name: str,
        test: Callable[[Graph, State], Tensor],
        step: Callable[[Graph, State], State],
        start: Mapping[str, Operand],
    ) -> State:
        """The state after `step` has been applied for as long as `test` holds."""
        return self.loop(loop_graphs(name, test, step, start), start)

    def loop(self, graphs: tuple[Graph, Graph], start: Mapping[str, Operand]) -> State:
        """Like `repeat`, with the graphs from `loop_graphs`, which several loops may share.

        An entry that the body leaves alone is returned as it was given. TFLite then finds the
        loop's own output unread, and does not copy it. It would still reserve its declared size.
        """
        condition, body = graphs
        given = {name: as_tensor(start[name]) for name in body.inputs}
        changed = {n: _like(t) for n, t in given.items() if body.outputs[n] is not body.inputs[n]}
        results = [changed.get(name) or replace(_like(t), shape=()) for name, t in given.items()]
        options = {"condSubgraphIndex": condition, "bodySubgraphIndex": body}
        self.ops.append(Op("WHILE", list(given.values()), results, options, 1))
        return given | changed


def _as_slices(split: Op, needed: set[Tensor]) -> list[Op]:
    """Return a slice for each `needed` part. LiteRT 1.0 fails on a split with an unread one."""
    g, axis, whole = Graph(""), np.asarray(split.inputs[0].data).item(), split.inputs[1]
    for index, part in enumerate(split.outputs):
        if part in needed:
            g.slice(whole, axis, index * part.shape[axis], part.shape[axis])
            g.ops[-1].outputs[0] = part
    return g.ops


def _like(tensor: Tensor) -> Tensor:
    return replace(tensor, name="", data=None)


def subgraph(name: str, like: State, build: Callable[[Graph, State], State]) -> Graph:
    """The graph that `build` makes of inputs like these."""
    g = Graph(name, inputs={key: _like(tensor) for key, tensor in like.items()})
    g.outputs = build(g, dict(g.inputs))
    return g


def loop_graphs(
    name: str,
    test: Callable[[Graph, State], Tensor],
    step: Callable[[Graph, State], State],
    start: Mapping[str, Operand],
) -> tuple[Graph, Graph]:
    """A loop's condition and its body. `step` returns the entries of the state that it changes."""
    state = {key: as_tensor(value) for key, value in start.items()}
    condition = subgraph(f"{name}_test", state, lambda g, s: {"go": g.reshape(test(g, s))})
    return condition, subgraph(name, state, lambda g, s: s | step(g, s))
