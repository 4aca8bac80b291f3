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

from ..bundle import MANIFEST, Manifest, open_bundle, read_manifest
from ..bundle.manifest import Device
from ..errors import BundleError, WhisperliteError, first_line
from ..hub.names import CHECKPOINT_CONFIGS, HUB, SIZES
from . import store
from .names import is_zip

_LONGEST_MANIFEST = 1 << 24


def cached_bundle(place: Path | str, name: str, device: str = "cpu") -> Path:
    """The folder of the cached bundle, which is made if need be. `name` is the user's for it."""

    def make(folder: Path, older: Manifest | None) -> None:
        if isinstance(place, Path) and is_zip(place):
            _unpack(place, folder)
        elif isinstance(place, Path):
            _export(place, folder, name, device)
        elif older and older.revision and older.checkpoint == place:
            _export(f"{HUB}{place}@{older.revision}", folder, name, device)  # the same weights
        elif place in SIZES.values() or not _download(place, folder, name):
            _export(HUB + place, folder, name, device)

    try:
        return store.get(place, device, make)
    except OSError as error:
        raise BundleError(
            f"cannot make {name} in {store.models_folder()} ({first_line(error)}); check the "
            "connection and the space there, or move the cache with XDG_CACHE_HOME"
        ) from None


def _export(checkpoint: Path | str, folder: Path, name: str, device: str) -> None:
    from tqdm import tqdm

    from whisperlite_export.checkpoint.checkpoint import Checkpoint
    from whisperlite_export.options import ExportOptions
    from whisperlite_export.writer import write_bundle

    def show(step: str, done: int, total: int) -> None:
        bar.total = total
        bar.set_postfix_str(step, refresh=False)
        bar.update(done - bar.n)

    try:
        source = Checkpoint(checkpoint)
        with tqdm(desc=f"exporting {name}", unit="weight", leave=False, disable=None) as bar:
            write_bundle(source, folder, ExportOptions(device=cast(Device, device)), show)
    except WhisperliteError as error:
        raise BundleError(str(error)) from None
    logging.getLogger("whisperlite").warning(
        "%s was exported but not checked against TensorFlow; to check it, run "
        "`whisperlite verify %s`, which needs the `export` extra",
        name,
        shlex.quote(name),
    )


def _download(repository: str, folder: Path, name: str) -> bool:
    """Downloads the repository's bundle. Returns False if it holds none."""
    from ..hub.files import HubError, fetch, is_cached

    try:
        manifest = fetch(repository, MANIFEST)
    except HubError:
        if any(is_cached(repository, config) for config in CHECKPOINT_CONFIGS):
            return False  # a checkpoint that was downloaded earlier exports offline
        raise
    if manifest is None:
        return False
    commit = manifest.parent.name
    if _stored_format(manifest) is None:  # another program's file, or cut short in the cache
        manifest = fetch(repository, MANIFEST, commit, again=True)
    if manifest is None or _stored_format(manifest) is None:
        return False
    shutil.copyfile(manifest, folder / MANIFEST)
    with _naming(folder, name):
        for file, record in read_manifest(folder).files.items():
            copy = fetch(repository, file, commit, folder=folder)
            if copy and copy.stat().st_size != record.bytes:  # from a damaged file in the cache
                fetch(repository, file, commit, folder=folder, again=True)
        shutil.rmtree(folder / ".cache", ignore_errors=True)  # the client's notes on its downloads
        open_bundle(folder)
    return True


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
