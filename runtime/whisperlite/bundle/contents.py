"""The signatures and ops in a .tflite file."""

from __future__ import annotations

import mmap
import struct
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ai_edge_litert import schema_py_generated as schema

from ..errors import BundleError

T = TypeVar("T")

_OPS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
_TYPES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}


@dataclass(frozen=True)
class Contents:
    """An op is float if a float tensor enters or leaves it. -1 marks an elastic dimension."""

    signatures: dict[str, dict[str, dict[str, dict[str, Any]]]]
    ops: Counter[str]
    float_ops: Counter[str]
    versions: dict[str, int]


def read_contents(path: Path) -> Contents:
    return _read(path, _contents)


def read_metadata(path: Path) -> dict[str, bytes]:
    return _read(path, _metadata)


def _metadata(model: Any) -> dict[str, bytes]:
    entries = {}
    for entry in _each(model, "Metadata"):
        buffer = model.Buffers(entry.Buffer())
        outside = model._tab.Bytes[buffer.Offset() : buffer.Offset() + buffer.Size()]
        entries[entry.Name().decode()] = bytes(
            buffer.DataAsNumpy() if buffer.DataLength() else outside
        )
    return entries


def _read(path: Path, part: Callable[[Any], T]) -> T:
    try:
        with path.open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if data[4:8] != b"TFL3":
            raise ValueError
        return part(schema.Model.GetRootAs(data))
    except (ValueError, TypeError, KeyError, struct.error):
        raise BundleError(f"{path} is not a whole TFLite file; copy or export it again") from None


def _contents(model: Any) -> Contents:
    found = Contents({}, Counter(), Counter(), {})
    for graph in _each(model, "Subgraphs"):
        floats = {i for i, t in enumerate(_each(graph, "Tensors")) if "float" in _TYPES[t.Type()]}
        for op in _each(graph, "Operators"):
            code = model.OperatorCodes(op.OpcodeIndex())
            name = _OPS[max(code.BuiltinCode(), code.DeprecatedBuiltinCode())]
            name += f" {code.CustomCode().decode()}" if name == "CUSTOM" else ""
            found.ops[name] += 1
            found.versions[name] = max(code.Version(), found.versions.get(name, 0))
            if floats & {*_each(op, "Inputs"), *_each(op, "Outputs")}:
                found.float_ops[name] += 1
    for signature in _each(model, "SignatureDefs"):
        graph = model.Subgraphs(signature.SubgraphIndex())
        found.signatures[signature.SignatureKey().decode()] = {
            side.lower(): {
                entry.Name().decode(): _tensor(graph.Tensors(entry.TensorIndex()))
                for entry in _each(signature, side)
            }
            for side in ("Inputs", "Outputs")
        }
    return found


def _each(parent: Any, vector: str) -> list[Any]:
    return [getattr(parent, vector)(i) for i in range(getattr(parent, vector + "Length")())]


def _tensor(tensor: Any) -> dict[str, Any]:
    shape = _each(tensor, "ShapeSignature") or _each(tensor, "Shape")
    return {"shape": shape, "dtype": _TYPES[tensor.Type()]}
