"""whisperlite render"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from ..audio.reader import Reader
from ..documents.saved import Saved, read_json, without_stale_words
from ..documents.sound import as_mp3
from ..errors import AudioError, DataError, OptionError
from ..writers import Layout, write
from . import report
from .batch import Batch, Job
from .formats import add_formats, checked_layout, read_input
from .ledger import Origin
from .outputs import OutputFolder

_SAME_LENGTH = 0.2  # seconds by which two decoders may differ on one file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "json", nargs="+", help="transcripts saved with --format json; - is standard input"
    )
    add_formats(parser)
    parser.add_argument(
        "--audio", metavar="FILE", help="the recording for html (default: the one the JSON names)"
    )
    parser.add_argument(
        "--audio-track", type=int, metavar="N", help="its audio track, from 0; else its default"
    )


def run(args: argparse.Namespace) -> int:
    layout, folder = checked_layout(args), None
    if args.audio and len(args.json) > 1:
        raise OptionError("--audio names one recording; give one transcript with it")
    if (args.audio_track or 0) < 0:
        raise OptionError(f"--audio-track is {args.audio_track}; give a number from 0")
    stems = {name: "stdin" if name == "-" else Path(name).stem for name in args.json}
    batch = Batch(
        [Job(name, {f: Path(f"{stem}.{f}") for f in args.format}) for name, stem in stems.items()]
    )
    if args.output_dir:
        batch.check_outputs("render them to different folders")
        folder = OutputFolder(args.output_dir, overwrite=args.overwrite)
        folder.refuse_inputs(batch.jobs, filter(None, [*args.json, args.audio]))
    failed = False
    for job in batch.jobs:
        try:
            failed |= not _render(job, args, layout, folder)
        except (AudioError, DataError) as error:
            report(error)
            failed = True
    return int(failed)


def _render(
    job: Job, args: argparse.Namespace, layout: Layout, folder: OutputFolder | None
) -> bool:
    """Returns whether every format was written."""
    saved = read_json(*read_input(job.source))
    transcript, outputs = without_stale_words(saved.transcript, job.source), {}
    if folder:
        outputs = folder.to_write(job, folder.inspect(job, is_recording=False), transcript.text)
        folder.refuse_unwritable([outputs])
    mp3 = _sound(saved, job.source, args) if "html" in args.format else None

    def text_in(format: str) -> str:
        return write(transcript, format, layout, args.audio or saved.file, mp3)

    if not folder:
        print(text_in(args.format[0]), end="")
        return True
    entry = folder.ledger.entry(Path(job.source))
    return folder.save(outputs, text_in, entry.origin if entry else Origin())


def _sound(saved: Saved, source: str, args: argparse.Namespace) -> bytes | None:
    """The recording for the page to carry, if it can be found."""
    duration = saved.transcript.duration
    if args.audio:
        return as_mp3(Reader(args.audio, track=args.audio_track, end=duration or None))
    for path in _places(saved.file or "", Path(source).parent):
        with suppress(AudioError):
            reader = Reader(path, track=args.audio_track, end=duration + 2 * _SAME_LENGTH)
            mp3 = as_mp3(reader)
            if abs(reader.seconds - duration) <= _SAME_LENGTH:  # else another file of that name
                return mp3
    report(f"the recording of {source} was not found, so the page will ask for it; or give --audio")
    return None


def _places(file: str, folder: Path) -> Iterator[Path]:
    """Where a recording may be that was called `file` when the JSON in `folder` was written."""
    for path in dict.fromkeys(
        [Path(file), folder / PureWindowsPath(file).name, folder.parent / file]
    ):
        with suppress(OSError, ValueError):
            if path.is_file():
                yield path
