"""The bundle that a name leads to."""

from __future__ import annotations

import os
from pathlib import Path

from ..bundle import MANIFEST
from ..errors import BundleError
from ..hub.names import SIZES
from .names import Name, is_checkpoint, is_zip, locate


def find_bundle(name: Name, device: str = "cpu") -> Path:
    """The bundle itself if `name` is one, and else its copy in the cache, made on first use."""
    place = locate(name)
    if isinstance(place, Path) and not (is_checkpoint(place) or is_zip(place)):
        if name in SIZES and not (place / MANIFEST).is_file():
            raise BundleError(
                f"{name} is a local path that is not a bundle: no {MANIFEST}; write "
                f"{SIZES[str(name)]} if you mean that size"
            )
        return place
    from .making import cached_bundle  # a device that only runs bundles need not have a Hub client

    return cached_bundle(place, os.fspath(name), device)
