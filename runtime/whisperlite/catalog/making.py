"""Making the bundle for a name: unpacking it, downloading it, or exporting its checkpoint."""

from __future__ import annotations

import shutil
import zlib
from contextlib import suppress
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile

from ..bundle import MANIFEST, open_bundle, read_manifest
from ..errors import BundleError, WhisperliteError, first_line
from . import store
from .names import HUB, SIZES, is_zip

_LONGEST_MANIFEST = 1 << 24


def cached_bundle(place: Path | str, name: str) -> Path:
    """`name` is what the user called it."""

    def make(folder: Path) -> None:
        if isinstance(place, Path) and is_zip(place):
            _unpack(place, folder)
        elif isinstance(place, str) and place not in SIZES.values() and _download(place, folder):
            _check(folder, name)
        else:
            _export(place, folder, name)

    try:
        return store.get(place, make)
    except OSError as error:
        raise BundleError(
            f"cannot make {name} in {store.models_folder()} ({first_line(error)}); check the "
            "connection and the space there, or move the cache with XDG_CACHE_HOME"
        ) from None


def _export(place: Path | str, folder: Path, name: str) -> None:
    from whisperlite_export.exporter import export_unchecked, warn_unchecked

    try:
        export_unchecked(place if isinstance(place, Path) else HUB + place, folder)
    except WhisperliteError as error:
        raise BundleError(str(error)) from None
    warn_unchecked(name)


def _download(repository: str, folder: Path) -> bool:
    """False if the repository is not seen to hold a bundle. The exporter then says what it is."""
    from huggingface_hub import hf_hub_download

    manifest = None
    with suppress(OSError, ValueError, BundleError):
        snapshot = Path(hf_hub_download(repository, MANIFEST)).parent
        manifest = read_manifest(snapshot)
    if manifest is None:
        return False
    for file in (*manifest.files, MANIFEST):
        hf_hub_download(repository, file, revision=snapshot.name, local_dir=folder)
    shutil.rmtree(folder / ".cache", ignore_errors=True)  # the client's notes on what it fetched
    return True


def _unpack(path: Path, folder: Path) -> None:
    """Only what the manifest lists is written, and no more bytes than it says."""
    try:
        with ZipFile(path) as archive:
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
    _check(folder, str(path))


def _check(folder: Path, name: str) -> None:
    try:
        open_bundle(folder)
    except BundleError as error:
        raise BundleError(str(error).replace(str(folder), name)) from None
