"""The bundle format: a folder of model files and the manifest that describes them."""

from .folder import Bundle, open_bundle, read_manifest, write_manifest
from .manifest import (
    DECODER,
    ENCODER,
    MANIFEST,
    TOKENIZER,
    Dimensions,
    Manifest,
    Pooling,
    SpecialTokens,
    StaticWindow,
)

__all__ = [
    "DECODER",
    "ENCODER",
    "MANIFEST",
    "TOKENIZER",
    "Bundle",
    "Dimensions",
    "Manifest",
    "Pooling",
    "SpecialTokens",
    "StaticWindow",
    "open_bundle",
    "read_manifest",
    "write_manifest",
]
