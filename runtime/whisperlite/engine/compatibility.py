"""Interpreters that would load a bundle and then give wrong tokens, or not load it at all."""

from __future__ import annotations

from importlib import import_module

from ..bundle import Bundle
from ..errors import BundleError
from .interpreter import interpreter_package

_MISREAD_FLOAT16 = ("1.2.", "1.3.")


def check_interpreter(bundle: Bundle) -> None:
    package, manifest = interpreter_package(), bundle.manifest
    version = import_module(package).__version__
    if manifest.target == "litert" and package == "tflite_runtime":
        raise BundleError(
            f"{bundle.path} is for LiteRT, and only tflite-runtime is installed; install "
            "ai-edge-litert, or export with --target tflite-2.14"
        )
    in_blocks = manifest.precision == "int4" and manifest.int4_scales == "block"
    if in_blocks and version.startswith("1."):
        raise BundleError(
            f"LiteRT {version} misreads the blockwise int4 weights of {bundle.path}; upgrade "
            "ai-edge-litert, or export in int8"
        )
    if manifest.float16_weights and version.startswith(_MISREAD_FLOAT16):
        raise BundleError(
            f"LiteRT {version} misreads the float16 weights of {bundle.path}; export it again, or "
            "upgrade ai-edge-litert"
        )
