"""The files that were given or are found in folders, each with the paths of its outputs."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..audio.files import is_audio
from ..errors import OptionError, first_line
from ..writers import FORMATS
from .names import base_names, name_key


@dataclass(frozen=True)
class Input:
    """`outputs` has a path under the output folder for each format.

    `base` is what those paths begin with, if the file was given by name and not in a folder.
    """

    source: str
    outputs: dict[str, Path]
    base: str | None = None

    @property
    def is_pipe(self) -> bool:
        """Whether the source can be read only once."""
        return self.source == "-" or (
            os.path.exists(self.source) and not os.path.isfile(self.source)
        )


@dataclass
class Inputs:
    """`problems` are folders that gave nothing, and `ignored` counts other files by suffix."""

    items: list[Input] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    ignored: Counter[str] = field(default_factory=Counter)

    def check_outputs(self, remedy: str = "give the folder that holds both") -> None:
        """Refuses two files with one output, and drops a file that was given twice."""
        unique = {(os.path.realpath(i.source), *i.outputs.values()): i for i in self.items}
        self.items = list(unique.values())
        owners: dict[Path, str] = {}
        for item in self.items:
            for output in item.outputs.values():
                if owners.setdefault(output, item.source) != item.source:
                    raise OptionError(
                        f"{owners[output]} and {item.source} would both be written to {output}; "
                        f"{remedy}"
                    )


def is_folder(name: str) -> bool:
    return name != "-" and os.path.isdir(name)


def plan(
    names: Sequence[str],
    formats: Sequence[str],
    earlier: Callable[[str], str | None] = lambda name: None,
) -> Inputs:
    """The files that `names` stand for, in order.

    `earlier` gives the name that a file's outputs already have. In a folder `talks`,
    `day1/a.mp3` gives `talks/day1/a.mp3.srt`, whatever else is given.
    """
    batch = Inputs()
    files = [name for name in names if not is_folder(name)]
    bases, taken = base_names(files, earlier), {name_key(Path(name).name) for name in files}
    for name in names:
        if not is_folder(name):
            base = bases[name]
            # Audio that is misnamed talk.txt gives talk.2.txt.
            outputs = {
                s: Path(base + ".2" * (name_key(f"{base}.{s}") in taken) + f".{s}") for s in formats
            }
            batch.items.append(Input(name, outputs, base))
            continue
        found, top = list(_audio_files(Path(name), batch)), Path(os.path.abspath(name)).name
        if not found:
            batch.problems.append(f"{name} holds no audio or video files; check the folder")
        for file in found:
            outputs = {s: Path(top, f"{file.relative_to(name)}.{s}") for s in formats}
            batch.items.append(Input(str(file), outputs))
    return batch


def _audio_files(folder: Path, batch: Inputs, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """The audio at any depth. Links are followed, but not back into a folder being read."""
    try:
        paths = [] if folder.resolve() in above else sorted(folder.iterdir())
    except OSError as error:
        batch.problems.append(f"cannot read {folder}: {first_line(error)}; check the rights")
        return
    for path in (path for path in paths if not path.name.startswith(".")):
        if os.path.isdir(path):
            yield from _audio_files(path, batch, (*above, folder.resolve()))
        elif is_audio(path):
            yield path
        elif path.suffix.lower()[1:] not in (*FORMATS, "bak"):
            batch.ignored[path.suffix.lower() or "no suffix"] += 1
