"""Where this machine's bundles came from.

A manifest travels, so it holds no path. The paths stay in the user's cache, under the checksums of
the bundle's files, and `verify` finds a local checkpoint again wherever the bundle has been moved.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from dataclasses import replace
from pathlib import Path

from whisperlite.bundle import Manifest
from whisperlite.bundle.atomic import write_file
from whisperlite.bundle.folder import cache_folder


def _record(manifest: Manifest) -> Path:
    identity = ascii([manifest.checkpoint, manifest.tokenizer, manifest.encoder_id, manifest.files])
    return cache_folder() / "origins" / hashlib.sha256(identity.encode()).hexdigest()[:32]


def remember(manifest: Manifest, checkpoint: str, tokenizer: str | None) -> None:
    if (checkpoint, tokenizer) != (manifest.checkpoint, manifest.tokenizer):
        with contextlib.suppress(OSError):  # `verify` then asks for the checkpoint
            alone = [replace(manifest, files={})] if manifest.kind == "audio-file" else []
            for description in (manifest, *alone):
                write_file(_record(description), json.dumps([checkpoint, tokenizer]).encode())


def recall(manifest: Manifest) -> tuple[str, str | None]:
    """The checkpoint, which is empty if it is an unknown folder, and the tokenizer."""
    with contextlib.suppress(OSError, ValueError):
        checkpoint, tokenizer = json.loads(_record(manifest).read_bytes())
        return checkpoint, tokenizer
    findable = manifest.revision or os.path.isabs(manifest.checkpoint)
    return manifest.checkpoint if findable else "", manifest.tokenizer
