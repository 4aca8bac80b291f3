"""Files of weights, opened so that one weight is read at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import util
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy, and so safetensors, bfloat16)
from safetensors import safe_open

from whisperlite.errors import first_line

from .errors import ExportError

Loaders = dict[str, Callable[[], Any]]

EMBEDDING = "decoder.embed_tokens"
HEAD = "proj_out"


def open_weights(path: Path) -> Loaders:
    if path.suffix == ".bin":
        return torch_loaders(read_torch(path))
    with _reading(path), safe_open(path, "np") as file:
        return {key: partial(_from_safetensors, path, key) for key in file.keys()}  # noqa: SIM118


def read_torch(path: Path) -> Any:
    """Tensors and plain data only: code in the file is refused, not run."""
    if not util.find_spec("torch"):
        raise ExportError(f"reading {path.name} needs PyTorch; run `pip install torch`")
    import torch

    with _reading(path):
        return torch.load(path, map_location="cpu", weights_only=True)


def torch_loaders(state: dict[str, Any]) -> Loaders:
    return {key: partial(_from_torch, value) for key, value in state.items()}


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each library has several of its own
        raise ExportError(
            f"{path.name} is damaged or holds more than weights ({first_line(error)}); "
            "copy it again"
        ) from None


def _from_torch(tensor: Any) -> Any:
    return tensor.detach().float().numpy()


def _from_safetensors(path: Path, key: str) -> Any:
    with safe_open(path, "np") as file:  # closed each time, so that its pages are not held
        return file.get_tensor(key)
