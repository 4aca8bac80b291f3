"""Sets of clips: an audiofolder, Common Voice, LibriSpeech, a plain folder or a `datasets` name."""

from __future__ import annotations

import csv
import io
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import Any

from ..audio.files import SUFFIXES, is_audio
from ..audio.reader import read_audio
from ..audio.samples import Samples
from ..errors import DataError, first_line
from ..text.files import read_text
from ..text.languages import NAMES

_TABLES = ("metadata.csv", "metadata.tsv", "metadata.jsonl")
_SHARDS = (".parquet", ".arrow")
_TEXT_COLUMNS = ("text", "transcription", "transcript", "sentence", "normalized_text", "txt")
_FILE_COLUMNS = ("file_name", "path")  # the second is Common Voice's
_AUDIO_COLUMNS = ("audio", *sorted(suffix[1:] for suffix in SUFFIXES))  # as in a WebDataset


@dataclass(frozen=True)
class Clip:
    name: str
    audio: Path | bytes
    text: str = ""
    language: str | None = None

    def read(self) -> Samples:
        return read_audio(io.BytesIO(self.audio) if isinstance(self.audio, bytes) else self.audio)


def load_clips(
    data: str | os.PathLike[str],
    *,
    split: str | None = None,
    match: str = "",
    limit: int | None = None,
) -> list[Clip]:
    """The first `limit` clips whose name holds `match`. A dataset is `NAME` or `NAME:CONFIG`."""
    if limit is not None and limit < 1:
        raise DataError(f"limit is {limit}; give at least 1")
    path = Path(data).expanduser()
    tables = [path] if path.is_file() else _tables(path.glob("*"))
    if (path / "clips").is_dir():  # Common Voice has a table for each split
        tables = tables or [file for file in [path / f"{split or 'test'}.tsv"] if file.is_file()]
    if tables:
        clips = _table_clips(tables[0])
    elif path.is_dir() and not any(file.suffix in _SHARDS for file in path.rglob("*")):
        clips = _folder_clips(path / split if split else path)
    else:
        clips = _dataset_clips(os.fspath(data), split or "test")
    chosen = list(islice((clip for clip in clips if match in clip.name), limit))
    if not chosen:
        matching = f" whose name holds {match!r}" if match else ""
        raise DataError(f"{data} has no audio clips{matching}; give a folder of audio or a dataset")
    return chosen


def _tables(paths: Iterable[Path]) -> list[Path]:
    return sorted(path for path in paths if path.name.lower() in _TABLES)


def _folder_clips(folder: Path) -> Iterator[Clip]:
    """Everything below `folder`: its audiofolders, or else its audio with any text beside it."""
    if tables := _tables(folder.rglob("*")):
        for table in tables:
            yield from _table_clips(table)
        return
    lines = (line for file in folder.rglob("*.trans.txt") for line in read_text(file).splitlines())
    texts = dict(line.strip().partition(" ")[::2] for line in lines)
    files = sorted(folder.rglob("[!.]*"))
    notes = {file.with_suffix(""): file for file in files if file.suffix.lower() == ".txt"}
    for file in filter(is_audio, files):
        note = notes.get(file) or notes.get(file.with_suffix(""))  # talk.mp3.txt, or talk.txt
        text = texts.get(file.stem) or (read_text(note) if note else "")
        yield Clip(file.name, file, " ".join(text.split()))


def _table_clips(table: Path) -> Iterator[Clip]:
    for line, row in _json_rows(table) if table.suffix.lower() == ".jsonl" else _csv_rows(table):
        name = str(next(filter(None, map(row.get, _FILE_COLUMNS)), "")).strip()
        places = (
            table.parent / under / PureWindowsPath(name).as_posix() for under in ("", "clips")
        )
        if (file := next(filter(os.path.isfile, places), None)) is None:
            raise DataError(f"{table} line {line} names {name!r}, which is not a file; correct it")
        yield _clip(name, file, row)


def _json_rows(table: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(read_text(table).split("\n"), 1):
        try:
            yield from [(number, dict(json.loads(line)))] if line.strip() else []
        except (ValueError, TypeError):
            raise DataError(f"{table} line {number} is not a JSON object; correct it") from None


def _csv_rows(table: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """The header is the first row with a column of files, whichever separator gives it one."""
    text = read_text(table)
    for separator in ",;\t|":
        source = io.StringIO(text, newline=None)
        # Common Voice quotes nothing, and a sentence may open with a quotation mark.
        bare = text.startswith("client_id\tpath\t") and '\t"""' not in text
        rows = csv.reader(
            source, delimiter=separator, skipinitialspace=True, strict=True,
            quoting=csv.QUOTE_NONE if bare else csv.QUOTE_MINIMAL,
        )  # fmt: skip
        names = ([cell.strip().lower().replace(" ", "_") for cell in row] for row in rows)
        try:
            if header := next((cells for cells in names if {*_FILE_COLUMNS} & {*cells}), None):
                break
        except csv.Error:
            continue
    else:
        raise DataError(
            f"{table} has no file_name or path column; add a header row such as file_name,text"
        )
    if twice := [name for name in (*_FILE_COLUMNS, *_TEXT_COLUMNS) if header.count(name) > 1]:
        raise DataError(f"{table} has two columns named {twice[0]}; rename one")
    try:
        for row in rows:
            if any(cell.strip() for cell in row[len(header) :]):
                raise csv.Error("more cells than the header has")
            if any(cell.strip() for cell in row):
                yield rows.line_num, dict(zip(header, row, strict=False))
    except csv.Error as error:
        raise DataError(
            f"{table} line {rows.line_num}: {error}; put text that holds {separator!r} in quotes"
        ) from None


def _dataset_clips(data: str, split: str) -> Iterator[Clip]:
    import datasets

    name, _, config = (data, "", "") if os.path.exists(data) else data.partition(":")
    try:
        rows = datasets.load_dataset(name, config or None, split=split, streaming=True)
        # As Arrow rows, audio stays encoded: it then takes the same path here as in transcription,
        # and `datasets` does not ask for torchcodec.
        batches = rows.with_format("arrow").iter(batch_size=1)
        for index, row in enumerate(row for batch in batches for row in batch.to_pylist()):
            audio = next(row[key] for key in _AUDIO_COLUMNS if key in row)
            audio = {"path": audio, "bytes": None} if isinstance(audio, str) else audio
            content = audio["bytes"] or _fetch(audio["path"])
            yield _clip(Path((audio["path"] or str(index)).partition("::")[0]).name, content, row)
    except Exception as error:  # datasets and the Hub raise many kinds
        raise DataError(
            f"{data} is neither a folder of audio nor a dataset with an audio column in split "
            f"{split!r} ({first_line(error)}); check the name and --split"
        ) from None


def _fetch(path: str) -> Path | bytes:
    """A streamed row may only name its audio: on the Hub, or inside an archive."""
    from datasets.utils.file_utils import xopen

    if os.path.isfile(path):
        return Path(path)
    with xopen(path, "rb") as file:
        return bytes(file.read())


def _clip(name: str, audio: Path | bytes, row: dict[str, Any]) -> Clip:
    text = next((row[column] for column in _TEXT_COLUMNS if row.get(column)), "")
    locale = str(row.get("locale") or "").strip().lower().partition("-")[0]
    language = row.get("language") or (locale if locale in NAMES else None)
    spoken = language.strip() if isinstance(language, str) else ""
    return Clip(name, audio, " ".join(str(text).split()), spoken or None)
