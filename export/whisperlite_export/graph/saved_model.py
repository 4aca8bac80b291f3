"""Write float32 graphs as a TensorFlow SavedModel, each a tf.function with a fixed signature."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from whisperlite.native_logs import quiet_native_logs

from ..reference.frameworks import tf
from .ir import Graph, Op, Tensor

_VARIABLE_SIZE = 4096  # larger constants become variables: a GraphDef holds only 2 GB


def _update(x: Any, part: Any, start: Any) -> Any:
    padding = tf.stack([start, tf.shape(x) - tf.shape(part) - start], axis=1)
    return tf.where(tf.pad(tf.ones_like(part), padding) > 0, tf.pad(part, padding), x)


# Each takes the op's inputs, then those of its options that it names.
_OPS: dict[str, Callable[..., Any]] = {
    "ADD": tf.add,
    "ARG_MAX": lambda x, axis, **_: tf.argmax(x, axis, tf.int32),
    "BATCH_MATMUL": lambda a, b, **options: tf.matmul(a, b, transpose_b=options["adjY"]),
    "CONCATENATION": lambda *parts, axis: tf.concat(parts, axis),
    "CONV_2D": lambda x, w, b, **options: (
        tf.nn.conv2d(x, tf.transpose(w, (1, 2, 3, 0)), (1, options["strideW"]), "VALID") + b
    ),
    "DYNAMIC_UPDATE_SLICE": _update,
    "EQUAL": tf.equal,
    "FILL": tf.fill,
    "FULLY_CONNECTED": lambda x, w, b, **_: tf.matmul(x, w, transpose_b=True) + b,
    "GATHER": tf.gather,
    "GELU": tf.nn.gelu,
    "LESS": tf.less,
    "LOGICAL_AND": tf.logical_and,
    "LOGICAL_NOT": tf.logical_not,
    "MAXIMUM": tf.maximum,
    "MEAN": lambda x, axes, **_: tf.reduce_mean(x, axes, keepdims=True),
    "MUL": tf.multiply,
    "PAD": tf.pad,
    "REDUCE_MAX": lambda x, axes, **_: tf.reduce_max(x, axes, keepdims=True),
    "RESHAPE": tf.reshape,
    "RSQRT": tf.math.rsqrt,
    "SELECT_V2": tf.where,
    "SLICE": tf.slice,
    "SOFTMAX": lambda x, **_: tf.nn.softmax(x),
    "SPLIT": lambda axis, x, **options: tf.split(x, options["numSplits"], axis),
    "SUB": tf.subtract,
    "TRANSPOSE": tf.transpose,
}


class _Tracer:
    def __init__(self) -> None:
        self.variables: dict[Tensor, Any] = {}

    def run(self, graph: Graph, *arguments: Any) -> list[Any]:
        values = dict(zip(graph.inputs.values(), arguments, strict=True))
        for op in graph.ops:
            inputs = [values[t] if t in values else self._constant(t) for t in op.inputs]
            results = tf.nest.flatten(self._op(op, inputs))
            for tensor, value in zip(op.outputs, results, strict=True):
                is_loop = op.name == "WHILE"  # which keeps the shapes of its state by itself
                values[tensor] = value if is_loop else tf.ensure_shape(value, tensor.shape)
        return [values[tensor] for tensor in graph.outputs.values()]

    def _op(self, op: Op, inputs: list[Any]) -> Any:
        if op.name == "WHILE":
            condition, body = (partial(self.run, graph) for graph in op.options.values())
            return tf.while_loop(lambda *state: condition(*state)[0], body, inputs)
        return _OPS[op.name](*inputs, **op.options)

    def _constant(self, tensor: Tensor) -> Any:
        if tensor.data is None or tensor.data.size < _VARIABLE_SIZE:
            return tf.constant(tensor.data, shape=tensor.shape)
        if tensor not in self.variables:
            with tf.init_scope():
                self.variables[tensor] = tf.Variable(
                    tensor.data.reshape(tensor.shape), trainable=False
                )
        return self.variables[tensor]


def write(folder: Path, entries: Sequence[Graph]) -> None:
    tracer = _Tracer()

    def function(graph: Graph) -> Any:
        def serve(*arguments: Any) -> dict[str, Any]:
            return dict(zip(graph.outputs, tracer.run(graph, *arguments), strict=True))

        specs = [tf.TensorSpec(t.shape, t.dtype, name) for name, t in graph.inputs.items()]
        return tf.function(serve, autograph=False).get_concrete_function(*specs)

    with quiet_native_logs():
        signatures = {graph.name: function(graph) for graph in entries}
        module = tf.Module()
        module.weights = list(tracer.variables.values())
        tf.saved_model.save(module, str(folder), signatures=signatures)
