"""Loading a model by name, and opening it again in another process."""

from __future__ import annotations

import hashlib
import os
import threading
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..bundle import ENCODER, Bundle, open_bundle
from ..engine.devices import check_device, placement
from ..engine.interpreter import thread_count
from ..errors import BundleError, OptionError
from ..hub.names import HUB, SIZES
from ..model import Model
from ..one_file.backend import OneFileBackend
from ..pipeline.backend import Backend
from ..text.spellings import names_our_keywords
from ..whisper.backend import WhisperBackend
from .finding import find_bundle
from .names import Name, locate, portable_name

_DEEP = 24  # decoder layers, as medium has. Small drafts as well for itself as tiny does for it.


@names_our_keywords
def load(
    path: Name,
    threads: int | None = None,
    draft: Name | None = None,
    device: str = "cpu",
    workers: int | None = None,
) -> Model:
    """Open a model: a bundle, or a size, a checkpoint or a Hub name, which goes through the cache.

    `threads` defaults to the usable cores. `draft` is a second model. With `device="gpu"`, the
    encoder runs on the GPU. `workers` caps the copies of the model that run side by side.
    """
    if workers is not None and not (isinstance(workers, int) and workers >= 1):
        raise OptionError(f"workers is {workers!r}; give a whole number of at least 1")
    model = open_model(Arguments(path, threads, draft, device, workers))
    model._backend.pool.run(lambda _: None)  # loads the graphs, so that a fault in them shows now
    return model


def open_model(arguments: Arguments) -> Model:
    """As `load`, but the first work loads just the copies of the graphs that it needs."""
    bundles = _find_bundles(arguments)
    opener = Opener(arguments.portable(), [_fingerprint(bundle) for bundle in bundles])
    opener.keep(_open(arguments, *bundles))
    return Model(opener)


@dataclass(frozen=True)
class Arguments:
    """Those of `load`."""

    path: Name
    threads: int | None
    draft: Name | None
    device: str
    workers: int | None = None

    @property
    def names(self) -> list[Name]:
        return [self.path] if self.draft is None else [self.path, self.draft]

    def portable(self) -> Arguments:
        """The same, with names that hold in any working directory."""
        draft = None if self.draft is None else portable_name(self.draft)
        return replace(self, path=portable_name(self.path), draft=draft)


class Opener:
    """Returns this process's backend, and opens the model once in each process that asks.

    An interpreter cannot be pickled, and its threads do not survive a fork. `fingerprints` identify
    the bundles that were loaded. They also let a library that caches by pickle see a replaced one.
    """

    def __init__(self, arguments: Arguments, fingerprints: list[list[str]]) -> None:
        self._arguments, self._fingerprints = arguments, fingerprints
        # By process id, as a fork may inherit a lock that one of its parent's threads holds.
        self._locks: dict[int, threading.Lock] = {}
        self._opened: dict[int, Backend[Any]] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return Opener, (self._arguments, self._fingerprints)

    def keep(self, backend: Backend[Any]) -> None:
        self._opened = {os.getpid(): backend}

    def __call__(self) -> Backend[Any]:
        if (process := os.getpid()) not in self._opened:
            with self._locks.setdefault(process, threading.Lock()):
                if process not in self._opened:
                    self.keep(self._reopen())
        return self._opened[process]

    def _reopen(self) -> Backend[Any]:
        names, bundles = self._arguments.names, _find_bundles(self._arguments)
        for name, bundle, expected in zip(names, bundles, self._fingerprints, strict=True):
            if _fingerprint(bundle) != expected:
                raise BundleError(
                    f"{name} has changed since the model was loaded, so this process cannot open "
                    "the same model; load it again"
                )
        return _open(self._arguments, *bundles)


def _find_bundles(arguments: Arguments) -> list[Bundle]:
    """The model's bundle and then its draft's, which runs on the CPU."""
    thread_count(arguments.threads)  # wrong arguments are refused before anything is downloaded
    check_device(arguments.device)
    folders = map(find_bundle, arguments.names, (arguments.device, "cpu"))
    return [open_bundle(folder) for folder in folders]


def _fingerprint(bundle: Bundle) -> list[str]:
    """The checksum of each file, then the defaults that only the manifest holds."""
    manifest = bundle.manifest
    checksums = [record.sha256 for record in manifest.files.values()]
    if bundle.path.is_file():  # a lone file cannot list its own checksum
        with bundle.path.open("rb") as file:
            checksums = [hashlib.file_digest(file, "sha256").hexdigest()]
    return [*checksums, f"{manifest.language} {manifest.task} {manifest.untrained}"]


def _open(arguments: Arguments, bundle: Bundle, draft: Bundle | None = None) -> Backend[Any]:
    threads = thread_count(arguments.threads)
    placement(bundle, arguments.device)  # refuses a bundle that was made for another device
    if bundle.manifest.is_one_file:
        if draft is not None:
            raise OptionError("a one-file model cannot take a draft; export a split bundle")
        return OneFileBackend(bundle, threads)
    if ENCODER not in bundle.manifest.files:
        raise BundleError(
            f"{arguments.path} is a student with no encoder; give it as its teacher's --draft"
        )
    usual = None if draft else _usual_draft(arguments.path, bundle)
    return WhisperBackend(bundle, threads, draft, arguments.device, arguments.workers, usual)


def _usual_draft(name: Name, bundle: Bundle) -> Bundle | None:
    """Tiny, for a deep decoder that is loaded by name. It changes no text, so it may be missing."""
    manifest = bundle.manifest
    is_deep = manifest.kind == "elastic" and manifest.dims.n_text_layer >= _DEEP
    if not is_deep or isinstance(locate(name), Path):
        return None
    try:
        draft = open_bundle(
            find_bundle(HUB + SIZES["tiny" if manifest.tokens.languages else "tiny.en"])
        )
    except BundleError:
        return None
    return draft if draft.manifest.tokens.eot == manifest.tokens.eot else None
