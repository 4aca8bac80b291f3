"""Files of weights, opened so that one weight is read at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import util
from pathlib import Path
from typing import Any

import ml_dtypes  # teaches NumPy, and so safetensors, bfloat16
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from whisperlite.errors import first_line

from ..errors import DamagedFileError, ExportError

Floats = NDArray[np.float32]
Loaders = dict[str, Callable[[], Floats]]

EMBEDDING = "decoder.embed_tokens"
HEAD = "proj_out"
UNQUANTIZED = "export the checkpoint that it was made from, or an adapter's own folder"

_FLOATS = np.float16, ml_dtypes.bfloat16, np.float32, np.float64
Readers = dict[str, Callable[[], NDArray[Any]]]


def open_weights(path: Path) -> Readers:
    """A function for each tensor in the file, which returns it as it is stored."""
    if path.suffix == ".bin":
        return torch_readers(read_torch(path))
    with _reading(path), safe_open(path, "np") as file:
        return {key: partial(_from_safetensors, path, key) for key in file.keys()}  # noqa: SIM118


def as_floats(stored: Readers) -> Loaders:
    """A function for each weight, which returns it in float32.

    bitsandbytes' 8-bit layers are dequantized. Any other weight that is not a float is refused, as
    its numbers mean nothing without the scales of its own format.
    """
    loaders: Loaders = {}
    for name, read in stored.items():
        module, _, part = name.rpartition(".")
        if part == "weight" and f"{module}.SCB" in stored:
            loaders[name] = partial(_dequantize, module, stored)
        elif part not in ("SCB", "weight_format"):
            loaders[name] = partial(_widen, name, read)
    return loaders


def _widen(name: str, read: Callable[[], NDArray[Any]]) -> Floats:
    if (weight := read()).dtype not in _FLOATS:
        raise _quantized(name, weight.dtype)
    return np.asarray(weight, np.float32)


def _dequantize(module: str, stored: Readers) -> Floats:
    """SCB holds the largest magnitude in each row, which was stored as 127."""
    weight, peaks = stored[f"{module}.weight"](), stored[f"{module}.SCB"]()
    layout = stored.get(f"{module}.weight_format")
    in_rows = layout is None or layout() == 0  # other layouts are tiled for one kind of GPU
    if weight.dtype != np.int8 or not in_rows or peaks.shape != weight.shape[:1]:
        raise _quantized(f"{module}.weight", "an unknown 8-bit layout")
    return weight.astype(np.float32) * (peaks.astype(np.float32)[:, None] / np.float32(127))


def _quantized(name: str, kind: object) -> ExportError:
    return ExportError(f"the checkpoint is quantized: {name} is stored as {kind}; {UNQUANTIZED}")


def read_torch(path: Path) -> Any:
    """The tensors and plain data in a PyTorch file. Code in it is refused, not run."""
    if not util.find_spec("torch"):
        raise ExportError(f"reading {path.name} needs PyTorch; run `pip install torch`")
    import torch

    with _reading(path):
        return torch.load(path, map_location="cpu", weights_only=True)


def torch_readers(state: dict[str, Any]) -> Readers:
    return {key: partial(_from_torch, key, value) for key, value in state.items()}


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each library has several of its own
        raise DamagedFileError(
            f"{path.name} is damaged or holds more than weights ({first_line(error)}); "
            "copy it again"
        ) from None


def _from_torch(key: str, tensor: Any) -> NDArray[Any]:
    import torch

    try:
        tensor = tensor.detach()
        return np.asarray((tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy())
    except (TypeError, AttributeError, RuntimeError):  # NumPy has none of PyTorch's packed types
        raise _quantized(key, getattr(tensor, "dtype", type(tensor).__name__)) from None


def _from_safetensors(path: Path, key: str) -> NDArray[Any]:
    with safe_open(path, "np") as file:  # closed each time, so that its pages are not held
        if (kind := file.get_slice(key).get_dtype()).startswith(("F4", "F6", "F8")):
            raise _quantized(key, kind)  # NumPy has no such type
        return np.asarray(file.get_tensor(key))
