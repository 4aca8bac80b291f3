"""The names of the outputs of files that were given one by one."""

from __future__ import annotations

import hashlib
import os
import sys
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path


def base_names(files: Sequence[str], earlier: Callable[[str], str | None]) -> dict[str, str]:
    """For each file, the shortest name that no other one has, even where case is ignored.

    That is `talk`, else `talk.mp3`, else `monday/talk.mp3`, and so on. The files' order never
    matters, and a file keeps the name that `earlier` gives it.
    """
    paths = {name: "-" if name == "-" else os.path.abspath(name) for name in files}
    choices = {path: _possible_bases(path, earlier(path)) for path in paths.values()}
    while True:
        rivals: dict[str, list[str]] = {}
        for path, names in choices.items():
            rivals.setdefault(name_key(names[0][1]), []).append(path)
        clashes = [group for group in rivals.values() if len(group) > 1]
        if not clashes:
            return {name: choices[path][0][1] for name, path in paths.items()}
        for group in clashes:  # those whose name is the least specific give way
            least = min(choices[path][0][0] for path in group)
            for path in [path for path in group if choices[path][0][0] == least]:
                choices[path].pop(0)


def _possible_bases(path: str, earlier: str | None) -> list[tuple[int, str]]:
    """A file's names in the order of preference, each with how strong its claim to that is."""
    file = Path("stdin" if path == "-" else path)
    parts = file.parts[1:] or file.parts
    unique = f"{file.name}.{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}"
    names = [file.stem, *("/".join(parts[-n:]) for n in range(1, len(parts) + 1))]
    ranked = [*enumerate(names), (sys.maxsize, unique)]
    return [(sys.maxsize - 1, earlier), *ranked] if earlier and earlier in names else ranked


def name_key(name: str) -> str:
    """What two names share if some file system takes them for one."""
    return unicodedata.normalize("NFC", name).casefold()
