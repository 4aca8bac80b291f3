"""The files that `transcribe` was given or finds in folders, and the names of their outputs."""

from __future__ import annotations

import hashlib
import os
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..audio.files import is_audio
from ..errors import OptionError, first_line
from ..writers import FORMATS


@dataclass(frozen=True)
class Job:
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
class Batch:
    """`problems` are folders that gave nothing, and `ignored` counts other files by suffix."""

    jobs: list[Job] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    ignored: Counter[str] = field(default_factory=Counter)

    def check_outputs(self, remedy: str = "give the folder that holds both") -> None:
        """Refuses two files with one output, and drops a file that was given twice."""
        unique = {(os.path.realpath(j.source), *j.outputs.values()): j for j in self.jobs}
        self.jobs = list(unique.values())
        owners: dict[Path, str] = {}
        for job in self.jobs:
            for output in job.outputs.values():
                if owners.setdefault(output, job.source) != job.source:
                    raise OptionError(
                        f"{owners[output]} and {job.source} would both be written to {output}; "
                        f"{remedy}"
                    )


def is_folder(name: str) -> bool:
    return name != "-" and os.path.isdir(name)


def plan(
    inputs: Sequence[str],
    formats: Sequence[str],
    earlier: Callable[[str], str | None] = lambda name: None,
) -> Batch:
    """The jobs, in the inputs' order. `earlier` gives the name that a file's outputs already have.

    In a folder `talks`, `day1/a.mp3` gives `talks/day1/a.mp3.srt`, whatever else is given.
    """
    batch = Batch()
    files = [name for name in inputs if not is_folder(name)]
    bases, taken = base_names(files, earlier), {_key(Path(name).name) for name in files}
    for name in inputs:
        if not is_folder(name):
            base = bases[name]
            # Audio that is misnamed talk.txt gives talk.2.txt.
            outputs = {
                s: Path(base + ".2" * (_key(f"{base}.{s}") in taken) + f".{s}") for s in formats
            }
            batch.jobs.append(Job(name, outputs, base))
            continue
        found, top = list(_audio_files(Path(name), batch)), Path(os.path.abspath(name)).name
        if not found:
            batch.problems.append(f"{name} holds no audio or video files; check the folder")
        for file in found:
            outputs = {s: Path(top, f"{file.relative_to(name)}.{s}") for s in formats}
            batch.jobs.append(Job(str(file), outputs))
    return batch


def _audio_files(folder: Path, batch: Batch, above: tuple[Path, ...] = ()) -> Iterator[Path]:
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


def base_names(
    files: Sequence[str], earlier: Callable[[str], str | None] = lambda name: None
) -> dict[str, str]:
    """For each file, the shortest name that no other one has, even where case is ignored.

    That is `talk`, else `talk.mp3`, else `monday/talk.mp3`, and so on. The files' order never
    matters, and a file keeps the name that `earlier` gives it.
    """
    paths = {name: "-" if name == "-" else os.path.abspath(name) for name in files}
    choices = {path: _possible_bases(path, earlier(path)) for path in paths.values()}
    while True:
        rivals: dict[str, list[str]] = {}
        for path, names in choices.items():
            rivals.setdefault(_key(names[0][1]), []).append(path)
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


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
