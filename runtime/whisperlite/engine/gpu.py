"""Running static graphs on LiteRT's GPU accelerator."""

from __future__ import annotations

import ctypes
import functools
import logging
import math
import os
import re
import sys
import tempfile
import traceback
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ..errors import BundleError, OptionError, first_line
from ..native_logs import native_logs_to
from .interpreter import opens_by_name

_ADAPTER = re.compile(r"Selected adapter: (.*?), arch=.*adapterType=(.*)")
_NO_ADAPTER = re.compile(r"Couldn't load Vulkan: .*|No adapters found|Found no drivers")
_REFUSED = re.compile(r"^[A-Z][A-Z0-9_]+: (?<!INFO: )(?<!ERROR: )(?<!WARNING: ).*", re.MULTILINE)
_LITERT_LINE = re.compile(
    rb"[A-Z][A-Z0-9_]+: |[IWEF]\d{4} |Warning: |\xe2\x94\x94|=== |third_party/| +at |\r?$|"
    rb".* operations will run"
)

_driver_process: int | None = None  # the process that started the GPU's driver


class GpuFile:
    """A .tflite file, compiled for the GPU alone: an op that it refuses is an error.

    With the CPU allowed too, LiteRT would move such ops there and still report full acceleration.
    """

    def __init__(self, path: Path) -> None:
        _claim_driver()
        self._path = path
        self._native: dict[str, Any] = {}  # the model, and each signature's buffers
        weakref.finalize(self, _release, self._native)
        try:
            with _captured_log() as log:
                self._native["model"] = model = _compile(path)
                self.signature_names: list[str] = list(model.get_signature_list())
        except RuntimeError:
            raise explain_failure(path, "\n".join(log)) from None
        found = _ADAPTER.search("\n".join(log))
        self.adapter = found[1] if found else "the GPU"
        if found and "Software" in found[2]:
            logging.getLogger("whisperlite").warning(
                "the only GPU is %s, which is software, and far slower than --device cpu",
                self.adapter,
            )

    def signature(self, name: str) -> GpuSignature:
        if name not in self.signature_names:
            raise BundleError(f"{self._path} has no signature {name}; export it again")
        model = self._native["model"]
        index = model.get_signature_index(name)
        with _captured_log():
            inputs, outputs = model.create_input_buffers(index), model.create_output_buffers(index)
            inputs[0].write(np.zeros(inputs[0].get_tensor_details()["shape"], np.float32))
        _close_the_log_at_exit()
        self._native[name] = inputs, outputs
        return GpuSignature(self, name)

    def output_shape(self, name: str) -> tuple[int, ...]:
        (details,) = self._native["model"].get_output_tensor_details(name).values()
        return tuple(details["shape"])

    def run(self, name: str, given: NDArray[np.float32]) -> NDArray[np.float32]:
        """Run a signature that has one input and one output."""
        model, (inputs, outputs) = self._native["model"], self._native[name]
        shape = self.output_shape(name)
        try:
            inputs[0].write(given)
            model.run_by_index(model.get_signature_index(name), inputs, outputs)
            result: NDArray[np.float32] = outputs[0].read(math.prod(shape), np.float32)
        except RuntimeError as error:
            raise BundleError(
                f"{self.adapter} failed while running {self._path} ({first_line(error)}); use "
                "--device cpu"
            ) from None
        if not np.isfinite(result).all():
            raise BundleError(
                f"{self._path} overflows half precision on {self.adapter}; use --device cpu"
            )
        return result.reshape(shape)


class GpuSignature:
    """One static window of the encoder, called as the CPU's `Signature` is."""

    def __init__(self, file: GpuFile, name: str) -> None:
        self._file, self._name = file, name

    def expect(self, hidden: tuple[int, ...]) -> None:
        if (found := self._file.output_shape(self._name)) != hidden:
            raise BundleError(f"{self._name} gives {found}, not {hidden}; export the bundle again")

    def run(self, **inputs: NDArray[np.float32]) -> dict[str, NDArray[np.float32]]:
        return {"hidden": self._file.run(self._name, inputs["input_features"])}


def explain_failure(path: Path, log: str) -> OptionError | BundleError:
    """Return the error that names why compiling failed. LiteRT gives the cause only in its log."""
    if missing := _NO_ADAPTER.search(log):
        return OptionError(
            f"there is no usable GPU ({missing[0]}); install its driver (Vulkan on Linux), or use "
            "--device cpu"
        )
    if refused := list(dict.fromkeys(_REFUSED.findall(log))):
        return BundleError(
            f"the GPU refuses ops of {path} ({'; '.join(refused[:3])}); export it with --device "
            "gpu, or use --device cpu"
        )
    reports = re.findall(r"^(?:ERROR: |E\d{4} )(?:.*?\] |(?!\[))(.+)", log, re.MULTILINE)
    cause = reports[0] if reports else "no reason is given, but elastic graphs never do"
    return BundleError(f"the GPU cannot compile {path} ({cause}); use --device cpu")


@contextmanager
def _captured_log() -> Iterator[list[str]]:
    """Hold back LiteRT's log, which is in the list afterwards. Other threads' lines pass on.

    Standard output is covered too, as the search for OpenCL reports there.
    """
    lines: list[str] = []

    def pass_on(held: BinaryIO, descriptor: int) -> None:
        held.seek(0)
        written = held.read().splitlines(keepends=True)
        lines.extend(line.decode(errors="replace").rstrip() for line in written)
        with suppress(OSError), open(descriptor, "wb", closefd=False) as stream:
            stream.writelines(line for line in written if not _LITERT_LINE.match(line))

    with ExitStack() as stack:
        for descriptor in (1, 2):
            held = stack.enter_context(tempfile.TemporaryFile("a+b"))
            stack.callback(pass_on, held, descriptor)
            stack.enter_context(native_logs_to(held, descriptor))
        yield lines


def _claim_driver() -> None:
    global _driver_process
    if _driver_process not in (None, os.getpid()):
        raise OptionError(
            "a GPU's driver does not survive a fork; start processes with `spawn`, or load the "
            "model after forking"
        )
    _driver_process = os.getpid()


def _compile(path: Path) -> Any:
    """Each window gets its own copy of the weights: `constant_tensor_sharing` crashes LiteRT."""
    from ai_edge_litert.compiled_model import CompiledModel, HardwareAccelerator

    try:
        if opens_by_name(path):
            return CompiledModel.from_file(str(path), HardwareAccelerator.GPU)
        return CompiledModel.from_buffer(path.read_bytes(), HardwareAccelerator.GPU)
    except RuntimeError as error:
        traceback.clear_frames(error.__traceback__)  # frees the environment while its log is held
        raise


@functools.cache
def _close_the_log_at_exit() -> None:
    """The first write to a buffer makes a static environment, which logs after Python has ended."""
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        libc["__cxa_atexit"](libc.close, ctypes.c_void_p(2), None)


def _release(native: dict[str, Any]) -> None:
    """Free the buffers and then their model, which logs as it goes."""
    if _driver_process != os.getpid():  # a forked child would wait for the driver's threads
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(native))
        return
    with _captured_log():
        while native:
            native.popitem()
