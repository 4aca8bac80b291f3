"""The files that `transcribe` was given or finds in folders, and the names of their outputs."""

from __future__ import annotations

import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..audio.files import is_audio
from ..errors import OptionError, first_line
from ..writers import FORMATS


@dataclass(frozen=True)
class Job:
    """`outputs` has a path under the output folder for each format."""

    source: str
    outputs: dict[str, Path]


@dataclass
class Batch:
    """`problems` are folders that gave nothing, and `ignored` counts other files by suffix."""

    jobs: list[Job] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    ignored: Counter[str] = field(default_factory=Counter)

    def check_outputs(self) -> None:
        owners: dict[Path, str] = {}
        for job in self.jobs:
            for output in job.outputs.values():
                if owners.setdefault(output, job.source) != job.source:
                    raise OptionError(
                        f"{owners[output]} and {job.source} would both be written to {output}; "
                        "give the folder that holds both"
                    )


def is_folder(name: str) -> bool:
    return name != "-" and os.path.isdir(name)


def plan(inputs: Sequence[str], formats: Sequence[str]) -> Batch:
    """In a folder `talks`, `day1/a.mp3` gives `talks/day1/a.mp3.srt`, whatever else is given."""
    batch = Batch()
    files = [name for name in inputs if not is_folder(name)]
    names = {suffix: iter(output_names(files, suffix)) for suffix in formats}
    for name in inputs:
        if not is_folder(name):
            batch.jobs.append(Job(name, {suffix: Path(next(names[suffix])) for suffix in formats}))
            continue
        found, top = list(_audio_files(Path(name), batch)), Path(os.path.abspath(name)).name
        if not found:
            batch.problems.append(f"{name} holds no audio or video files; check the folder")
        for file in found:
            outputs = {s: Path(top, f"{file.relative_to(name)}.{s}") for s in formats}
            batch.jobs.append(Job(str(file), outputs))
    return batch


def _audio_files(folder: Path, batch: Batch, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Links are followed, but not back into a folder that is being read."""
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
        elif path.suffix.lower()[1:] not in FORMATS:
            batch.ignored[path.suffix.lower() or "no suffix"] += 1


def output_names(inputs: Sequence[str], suffix: str) -> list[str]:
    """Distinct even where case is ignored: talk.txt, else talk.mp3.txt, else talk.mp3.2.txt."""

    def key(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()

    paths = [Path("stdin" if name == "-" else name) for name in inputs]
    stems, taken, names = Counter(key(path.stem) for path in paths), set[str](), []
    taken.update(key(path.name) for path in paths)  # a misnamed input is never overwritten
    for path in paths:
        base = path.stem if stems[key(path.stem)] == 1 else path.name
        name, number = f"{base}.{suffix}", 1
        while key(name) in taken:
            number += 1
            name = f"{base}.{number}.{suffix}"
        taken.add(key(name))
        names.append(name)
    return names
