"""What a model's name means. A local path wins, and what looks like one never goes to the Hub."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ..bundle import MANIFEST
from ..errors import BundleError
from ..hub.names import CHECKPOINT_CONFIGS, HUB, SIZES, STOCK

Name = str | os.PathLike[str]

_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.zip)(?<!\.pt)(?<!\.tflite)", re.ASCII)


def portable_name(name: Name) -> str:
    """A name for the same model that holds in any working directory."""
    place = locate(name)
    return str(place.absolute()) if isinstance(place, Path) else HUB + place


def locate(name: Name) -> Path | str:
    """The existing path, or else the Hub repository, that `name` refers to."""
    path = Path(os.path.expanduser(name))
    if os.path.exists(path):
        return path
    if not isinstance(name, str):
        raise BundleError(f"{path} is not a bundle: no such folder or file; check the path")
    if name in SIZES:
        return SIZES[name]
    repository, absent = name.removeprefix(HUB), f"{name} is not a bundle: no such folder or file"
    if not _REPOSITORY.fullmatch(repository):
        raise BundleError(
            f"{absent}, and it is neither a Hub name (OWNER/NAME) nor a size ({', '.join(STOCK)}, "
            "large, turbo); check it"
        )
    if repository == name and os.path.isdir(path.parent):
        raise BundleError(
            f"{absent} in {path.parent}; check the path, or write {HUB}{name} if you mean the Hub "
            "repository"
        )
    return repository


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def is_checkpoint(path: Path) -> bool:
    if path.is_file():
        return path.suffix.lower() == ".pt"
    has_config = any((path / name).is_file() for name in CHECKPOINT_CONFIGS)
    return has_config and not (path / MANIFEST).is_file()
