"""The one module that touches the TFLite interpreter."""

from __future__ import annotations

import ctypes
import mmap
import os
import sys
import weakref
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module, util
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..bundle.folder import AGAIN
from ..errors import BundleError, OptionError, first_line
from ..native_logs import quiet_interpreter

Observer = Callable[["Signature"], None]

_interpreters: weakref.WeakSet[Any] = weakref.WeakSet()


def _after_fork() -> None:
    """An inherited interpreter is never freed: it would wait for threads that were not copied."""
    for interpreter in _interpreters:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(interpreter))


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)


def interpreter_package() -> str:
    """LiteRT, or tflite-runtime on a device that has only that."""
    for name in ("ai_edge_litert", "tflite_runtime"):
        if util.find_spec(name):
            return name
    raise BundleError("no TFLite interpreter is installed; run `pip install ai-edge-litert`")


def thread_count(threads: int | None) -> int:
    if threads is None:
        usable = os.sched_getaffinity(0) if sys.platform == "linux" else range(os.cpu_count() or 1)
        return len(usable)
    if not 1 <= threads <= 256:
        raise OptionError(f"threads is {threads}; give a number from 1 to 256")
    return threads


class Signature:
    """One entry point, whose tensors are read and written in place.

    The public signature runner copies every input on every call, caches included, so this
    uses the wrapper beneath it, which is the same from TFLite 2.14 to LiteRT 2.4.
    """

    def __init__(
        self, interpreter: Any, path: Path, name: str | None, after_invoke: Observer | None
    ) -> None:
        self._path = path
        self._after_invoke = after_invoke
        self._interpreter = interpreter
        self._native = native = interpreter._interpreter
        if name is None:
            self._graph = 0
            self.inputs = {d["name"]: d["index"] for d in interpreter.get_input_details()}
            self.outputs = {d["name"]: d["index"] for d in interpreter.get_output_details()}
        else:
            self._graph = native.GetSubgraphIndexFromSignature(name)
            tensors = native.GetSignatureDefs()[name]
            self.inputs, self.outputs = tensors["inputs"], tensors["outputs"]
        self._indices: dict[str, int] = self.inputs | self.outputs
        # A graph that is being calibrated has more outputs, whose names hold a colon.
        self.observed = [key for key in self.outputs if ":" in key and name is not None]
        self.outputs = {key: i for key, i in self.outputs.items() if key not in self.observed}
        self._shapes = {key: self.shape(key) for key in self.inputs}
        self._views: dict[str, NDArray[Any]] = {}
        native.AllocateTensors(self._graph)

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(self._native.TensorSize(self._indices[name], self._graph).tolist())

    def dtype(self, name: str) -> np.dtype[Any]:
        kind: type[np.generic] = self._native.TensorType(self._indices[name], self._graph)
        return np.dtype(kind)

    def expect(self, **shapes: tuple[int | None, ...]) -> None:
        """Hold the graph, before any resize, to what its manifest says. None is any size."""
        for name, expected in shapes.items():
            self.expect_presence(name, True)
            found = self.shape(name)
            agrees = all(size in (None, n) for size, n in zip(expected, found, strict=False))
            if not agrees or len(found) != len(expected):
                raise _mismatch(self._path, f"{name} has shape {found}")

    def expect_presence(self, name: str, present: bool) -> None:
        if (name in self._indices) != present:
            raise _mismatch(self._path, f"it has {'no ' if present else ''}{name}")

    def read(self, name: str) -> NDArray[Any]:
        """A copy, for outputs that the interpreter allocates anew on each call."""
        return np.asarray(self._native.GetTensor(self._indices[name], self._graph))

    def __getitem__(self, name: str) -> NDArray[Any]:
        """The tensor's own memory. Hold it no longer than the next `resize`."""
        if name not in self._views:
            view = self._native.tensor(self._native, self._indices[name], self._graph)
            self._views[name] = view
        return self._views[name]

    def resize(self, shapes: Mapping[str, Sequence[int]]) -> None:
        """Inputs keep their contents as long as no input before them changes size."""
        changed = {key: tuple(new) for key, new in shapes.items() if new != self._shapes[key]}
        if not changed:
            return
        self._views.clear()
        # Forgotten first, so that a resize cut short by Ctrl-C is redone by the next one.
        self._shapes.update(dict.fromkeys(changed, ()))
        for key, shape in changed.items():
            size = np.array(shape, np.int32)
            self._native.ResizeInputTensor(self.inputs[key], size, False, self._graph)
        self._native.AllocateTensors(self._graph)
        self._shapes.update(changed)

    def invoke(self) -> None:
        self._native.Invoke(self._graph)
        if self._after_invoke:
            self._after_invoke(self)

    def run(self, **inputs: NDArray[Any]) -> Signature:
        """Resize to the inputs, copy them in and invoke. Index the result for the outputs."""
        self.resize({key: value.shape for key, value in inputs.items()})
        for key, value in inputs.items():
            self._native.SetTensor(self.inputs[key], value, self._graph)
        self.invoke()
        return self


class IntegerSignature(Signature):
    """A static graph with int16 inputs and outputs, which its caller reads and writes as floats."""

    def __init__(
        self, interpreter: Any, path: Path, name: str | None, after_invoke: Observer | None
    ) -> None:
        super().__init__(interpreter, path, name, after_invoke)
        self._scales = {
            key: np.float32(self._native.TensorQuantization(index, self._graph)[0])
            for key, index in self._indices.items()
            if self.dtype(key) == np.int16
        }
        self._floats = {key: np.zeros(self.shape(key), np.float32) for key in self._scales}

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._floats[name] if name in self._floats else super().__getitem__(name)

    def invoke(self) -> None:
        stored = super().__getitem__
        for key in self._scales.keys() & self.inputs.keys():
            stored(key)[:] = np.rint(self._floats[key] / self._scales[key]).clip(-32767, 32767)
        super().invoke()
        for key in self._scales.keys() & self.outputs.keys():
            np.multiply(stored(key), self._scales[key], out=self._floats[key])

    def run(self, **inputs: NDArray[Any]) -> Signature:
        for key, value in inputs.items():
            self[key][:] = value
        self.invoke()
        return self


class GraphFile:
    """A loaded .tflite file. Calibration reads its activations in `after_invoke`."""

    def __init__(
        self, path: Path, threads: int, after_invoke: Observer | None = None, xnnpack: bool = True
    ) -> None:
        self._path, self._after_invoke = path, after_invoke
        package = interpreter_package()
        module = import_module(f"{package}.interpreter")
        plain = module.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        settings = {} if xnnpack else {"experimental_op_resolver_type": plain}
        try:
            with quiet_interpreter():
                self._interpreter = module.Interpreter(
                    num_threads=threads, **settings, **_source(path)
                )
                self._interpreter.allocate_tensors()
        except (ValueError, RuntimeError) as error:
            raise BundleError(
                f"{package} cannot run {path} ({first_line(error)}); upgrade ai-edge-litert, or "
                "export with --target tflite-2.14"
            ) from None
        _interpreters.add(self._interpreter)
        self.signature_names: list[str] = list(self._interpreter.get_signature_list())
        _release_file_pages(path)

    def signature(self, name: str | None) -> Signature:
        """None is subgraph 0, for files that have no signatures."""
        if name is not None and name not in self.signature_names:
            raise _mismatch(self._path, f"it has no signature {name}")
        is_integer = any(d["dtype"] == np.int16 for d in self._interpreter.get_input_details())
        kind = IntegerSignature if is_integer else Signature
        return kind(self._interpreter, self._path, name, self._after_invoke)

    def undelegated_ops(self) -> list[str]:
        """The ops of subgraph 0 that XNNPACK left to the interpreter's own kernels."""
        ops = self._interpreter._get_ops_details()
        maker = {tensor: op for op in ops for tensor in op["outputs"]}  # delegates come last
        pending, reached = [d["index"] for d in self._interpreter.get_output_details()], {}
        while pending:
            if (op := maker.get(pending.pop())) and op["index"] not in reached:
                reached[op["index"]] = op["op_name"]
                pending.extend(op["inputs"])
        return [name for _, name in sorted(reached.items()) if name != "DELEGATE"]


def opens_by_name(path: Path) -> bool:
    """Whether LiteRT can map the file. It takes UTF-8 names, and on Windows only ASCII ones."""
    name = os.fsencode(path).decode(errors="replace")
    return name == str(path) and (sys.platform != "win32" or name.isascii())


def _source(path: Path) -> dict[str, Any]:
    by_name = opens_by_name(path)
    return {"model_path": str(path)} if by_name else {"model_content": path.read_bytes()}


def _mismatch(path: Path, cause: str) -> BundleError:
    return BundleError(f"{path} is not what its manifest describes ({cause}); {AGAIN}")


def release_memory(path: Path) -> None:
    """Give back what a call of a one-file model leaves behind.

    Each of its branches and loops frees its tensors as it ends, and glibc keeps those blocks. The
    embedding's lookups also bring pages of the file back.
    """
    release_freed_memory()
    _release_file_pages(path)


def release_freed_memory() -> None:
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


def _release_file_pages(path: Path) -> None:
    """XNNPACK has packed its own copy of the weights, so drop the mapped file's from memory.

    The mapping stays valid: a page that is read again comes back from the file.
    """
    if sys.platform != "linux" or not os.path.exists("/proc/self/maps"):
        return
    name = os.fsencode(path.resolve())
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        if line.endswith(b" " + name) and line.split()[1].startswith(b"r-"):
            start, end = (int(address, 16) for address in line.split()[0].split(b"-"))
            span = ctypes.c_void_p(start), ctypes.c_size_t(end - start)
            ctypes.CDLL(None).madvise(*span, mmap.MADV_DONTNEED)
