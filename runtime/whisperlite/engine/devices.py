"""Which device, and so which interpreter, each of a bundle's graphs runs on."""

from __future__ import annotations

from typing import get_args

from ..bundle import DECODER, ENCODER, Bundle
from ..bundle.manifest import Device
from ..errors import OptionError
from .gpu import GpuFile
from .interpreter import GraphFile, Observer, interpreter_package

DEVICES: tuple[Device, ...] = get_args(Device)


def check_device(device: str) -> None:
    if device not in DEVICES:
        advice = "gpu is LiteRT's accelerator, which needs no CUDA" if device == "cuda" else ""
        raise OptionError(f"device is {device!r}; give cpu or gpu" + (advice and f" ({advice})"))
    if device == "gpu" and interpreter_package() != "ai_edge_litert":
        raise OptionError("tflite-runtime has no GPU accelerator; install ai-edge-litert")


def placement(bundle: Bundle, device: str) -> dict[str, Device]:
    """Return the device of each graph file, when `device` is asked for.

    The decoder stays on the CPU. Its caches are written in place between calls, and a GPU's buffer
    can only be uploaded whole.
    """
    check_device(device)
    if device == "cpu":
        return {file.name: "cpu" for file in bundle.graph_files}
    if bundle.manifest.device != "gpu":
        raise OptionError(
            f"{bundle.path} was exported for the CPU; export it again with --device gpu, or give "
            "the model by its name"
        )
    return {ENCODER: "gpu", DECODER: "cpu"}


def open_encoder(
    bundle: Bundle, device: str, threads: int, after_invoke: Observer | None = None
) -> GraphFile | GpuFile:
    if placement(bundle, device)[ENCODER] == "gpu":
        return GpuFile(bundle.path / ENCODER)
    return GraphFile(bundle.path / ENCODER, threads, after_invoke)
