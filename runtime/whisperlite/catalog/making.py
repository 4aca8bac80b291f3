"""Making the bundle for a name: unpacking it, downloading it, or exporting its checkpoint."""

from __future__ import annotations

import json
import logging
import shlex
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import cast
from zipfile import BadZipFile, ZipFile

from ..bundle import MANIFEST, Bundle, open_bundle, read_manifest
from ..bundle.manifest import Device
from ..errors import BundleError, WhisperliteError, first_line
from ..hub.names import CHECKPOINT_CONFIGS, HUB, SIZES
from .names import is_zip
from .store import Slot, models_folder

_LONGEST_MANIFEST = 1 << 24
_log = logging.getLogger("whisperlite")


def cached_bundle(place: Path | str, name: str, device: str = "cpu") -> Path:
    """The folder of the cached bundle. Of processes that ask at once, one makes it.

    `name` is the user's for it. Another exporter's bundle is used while no new one can be made.
    """
    earlier = None
    try:
        slot = Slot.of(place, device)
        if current := slot.current():
            return current.path
        earlier = slot.latest()
        models_folder().mkdir(parents=True, exist_ok=True)
        with slot.entry.lock:
            if current := slot.current():
                return current.path
            return _make(slot, name, earlier)
    except (WhisperliteError, OSError) as error:
        if earlier:
            cause = first_line(error).partition(";")[0]
            _log.warning(
                "using an earlier export of %s, as it cannot be exported again now (%s)",
                name,
                cause,
            )
            return earlier.path
        if isinstance(error, WhisperliteError):
            raise BundleError(str(error)) from None
        raise BundleError(
            f"cannot make {name} in {models_folder()} ({first_line(error)}); check the "
            "connection and the space there, or move the cache with XDG_CACHE_HOME"
        ) from None


def _make(slot: Slot, name: str, earlier: Bundle | None) -> Path:
    place = slot.place
    if isinstance(place, Path) and is_zip(place):
        with slot.filling(exported=False) as folder:
            _unpack(place, folder)
        return slot.folder(exported=False)

    if isinstance(place, Path):
        checkpoint: Path | str = place
    elif earlier and earlier.manifest.revision and slot.exports(earlier.manifest):
        checkpoint = f"{HUB}{place}@{earlier.manifest.revision}"  # the same weights
    elif place not in SIZES.values() and (published := _published_manifest(place)):
        return _download(slot, published, name)
    else:
        checkpoint = HUB + place
    with slot.filling(exported=True) as folder:
        _export(checkpoint, folder, slot.entry.device)
    _log.warning(
        "%s was exported but not checked against TensorFlow; to check it, run "
        "`whisperlite verify %s`, which needs the `export` extra",
        name,
        shlex.quote(name),
    )
    return slot.folder(exported=True)


def _export(checkpoint: Path | str, folder: Path, device: str) -> None:
    from whisperlite_export.building import build
    from whisperlite_export.checkpoint.checkpoint import Checkpoint
    from whisperlite_export.options import ExportOptions

    options = ExportOptions(device=cast(Device, device))
    build(Checkpoint(checkpoint), folder, options, logging.DEBUG)


def _published_manifest(repository: str) -> Path | None:
    """The manifest in the Hub client's cache, or None if the repository holds no bundle."""
    from ..hub.files import HubError, fetch, is_cached

    try:
        manifest = fetch(repository, MANIFEST)
    except HubError:
        if any(is_cached(repository, config) for config in CHECKPOINT_CONFIGS):
            return None  # a checkpoint that was downloaded earlier exports offline
        raise
    if manifest and _stored_format(manifest) is None:  # another program's, or cut short
        manifest = fetch(repository, MANIFEST, manifest.parent.name, again=True)
    return manifest if manifest and _stored_format(manifest) is not None else None


def _download(slot: Slot, published: Path, name: str) -> Path:
    """Downloads the files that the manifest lists, from its commit."""
    from ..hub.files import fetch

    repository, commit = str(slot.place), published.parent.name
    with _naming(published.parent, name):
        manifest = read_manifest(published.parent)
    exported = slot.exports(manifest)
    with slot.filling(exported) as folder, _naming(folder, name):
        shutil.copyfile(published, folder / MANIFEST)
        for file, record in manifest.files.items():
            copy = fetch(repository, file, commit, folder=folder)
            if copy and copy.stat().st_size != record.bytes:  # from a damaged file in the cache
                fetch(repository, file, commit, folder=folder, again=True)
        shutil.rmtree(folder / ".cache", ignore_errors=True)  # the client's notes on its downloads
        open_bundle(folder)
    return slot.folder(exported)


def _stored_format(manifest: Path) -> int | None:
    """The bundle format that the file gives, or None if it is not a bundle's manifest."""
    with suppress(ValueError, KeyError, TypeError):
        return int(json.loads(manifest.read_bytes())["format"])
    return None


def _unpack(path: Path, folder: Path) -> None:
    """Writes only the files that the manifest lists, and no more bytes than it says."""
    try:
        with ZipFile(path) as archive, _naming(folder, str(path)):
            members = {PurePosixPath(m.filename.replace("\\", "/")): m for m in archive.infolist()}
            manifests = [member for member in members if member.name == MANIFEST]
            if len(manifests) != 1:
                raise BundleError(f"{path} holds {len(manifests)} bundles; zip one bundle's folder")
            with archive.open(members[manifests[0]]) as source:
                (folder / MANIFEST).write_bytes(source.read(_LONGEST_MANIFEST))
            for name, record in read_manifest(folder).files.items():
                member = members.get(manifests[0].parent / name)
                if member is None or member.file_size != record.bytes:
                    raise BadZipFile(f"{name} is missing or has the wrong size")
                with archive.open(member) as source, (folder / name).open("wb") as target:
                    shutil.copyfileobj(source, target)
    except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:  # the last: a password
        raise BundleError(f"cannot unpack {path} ({first_line(error)}); zip it again") from None
    with _naming(folder, str(path)):
        open_bundle(folder)


@contextmanager
def _naming(folder: Path, name: str) -> Iterator[None]:
    """Errors name the model as the user did, as `folder` is about to be removed."""
    try:
        yield
    except BundleError as error:
        raise BundleError(str(error).replace(str(folder), name)) from None
