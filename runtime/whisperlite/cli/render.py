"""whisperlite render"""

from __future__ import annotations

import argparse
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from ..audio.reader import Reader
from ..batch.folder import OutputFolder
from ..batch.inputs import Input, Inputs
from ..batch.ledger import Origin, Request, checksum
from ..documents.saved import read_json, without_old_text
from ..documents.sound import page_sound
from ..errors import AudioError, DataError, OptionError
from ..options import Options
from ..results import Selection, Transcript
from ..speakers.names import checked_names, count_warning, renamed
from ..text.times import format_time
from ..writers import Layout, write
from . import report
from .arguments import add_fields, given_fields
from .formats import add_formats, checked_layout, read_input

_SAME_LENGTH = 0.2  # seconds by which two decoders may differ on one file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "json", nargs="+", help="transcripts saved with --format json; - is standard input"
    )
    add_formats(parser)
    parser.add_argument(
        "--audio", metavar="FILE", help="the recording for html (default: the one the JSON names)"
    )
    add_fields(parser, Options, {"audio_track", "channels", "speaker_names"})


def run(args: argparse.Namespace) -> int:
    Options(**given_fields(args))
    layout, folder = checked_layout(args), None
    if args.audio and len(args.json) > 1:
        raise OptionError("--audio names one recording; give one transcript with it")
    if args.audio and args.embed_audio is None:
        layout = replace(layout, embeds_audio=True)
    stems = {name: "stdin" if name == "-" else Path(name).stem for name in args.json}
    batch = Inputs(
        [Input(name, {f: Path(f"{stem}.{f}") for f in args.format}) for name, stem in stems.items()]
    )
    if args.output_dir:
        batch.check_outputs("render them to different folders")
        folder = OutputFolder(args.output_dir, overwrite=args.overwrite)
        folder.refuse_inputs(batch.items, filter(None, [*args.json, args.audio]))
        folder.refuse_unwritable(batch.items)
    failed = False
    for item in batch.items:
        try:
            _render(item, args, layout, folder)
        except (AudioError, DataError) as error:
            report(error)
            failed = True
    return int(failed)


def _render(
    item: Input, args: argparse.Namespace, layout: Layout, folder: OutputFolder | None
) -> None:
    text, name = read_input(item.source)
    saved = read_json(text, name)
    transcript, file, mp3 = without_old_text(saved, name), args.audio or saved.file, None
    if folder:
        origin = _origin(folder, item, checksum(text), args.speaker_names)
        folder.to_write(item, origin)
    if "html" in args.format and layout.embeds_audio:
        mp3 = _sound(transcript, saved.file, item.source, args)
    transcript = _with_names(transcript, name, checked_names(args.speaker_names))
    texts = {format: write(transcript, format, layout, file, mp3) for format in args.format}
    if folder:
        folder.save(item, origin, texts)
    else:
        print(*texts.values(), end="")


def _with_names(transcript: Transcript, source: str, names: Sequence[str]) -> Transcript:
    if not (names and transcript.segments):
        return transcript
    speakers = {segment.speaker for segment in transcript.segments} - {None}
    if not speakers:
        raise DataError(f"{source} has no speakers to name; transcribe it with --speakers auto")
    if note := count_warning(source, len(speakers), None, names):
        report(note)
    return replace(transcript, segments=renamed(transcript.segments, names))


def _origin(folder: OutputFolder, item: Input, sha256: str, names: Sequence[str]) -> Origin:
    """What is made from a JSON file in the folder belongs to the same recording as that."""
    entry = folder.ledger.entry(Path(item.source), sha256)
    origin = entry.origin if entry else Origin()
    options = origin.request.options if origin.request else {}
    if names:
        options = options | Request.of("render", "", {"speaker_names": names}).options
    return replace(origin, request=Request("render", options=options, text=sha256))


def _sound(
    transcript: Transcript, file: str | None, source: str, args: argparse.Namespace
) -> bytes | None:
    """The speech for the page to carry, if its recording can be told for sure."""
    known = transcript.selection or Selection()
    if not transcript.selection and any(segment.speaker for segment in transcript.segments):
        known = Selection(channels="separate")
    track = known.audio_track if args.audio_track is None else args.audio_track
    selection = replace(known, channels=args.channels or known.channels, audio_track=track)
    is_unsure = not (transcript.selection or args.channels or known.channels == "separate")
    duration, problem = transcript.duration, "its recording was not found; give --audio"
    for path in [args.audio] if args.audio else _places(file or "", Path(source).parent):
        reader = Reader.from_options(path, Options(audio_track=track, end=selection.end))
        with suppress(*() if args.audio else [AudioError]):
            deque(reader, maxlen=0)
        if not args.audio and abs(reader.seconds - duration) > _SAME_LENGTH:
            problem = f"{path} does not last {format_time(duration)}; if it is right, give --audio"
        elif is_unsure and any("different voices" in note for note in reader.notes):
            problem = f"it does not say which channel of {path} it is of; give --channels"
        else:
            return page_sound(path, replace(transcript, selection=selection))
    report(f"the page of {source} holds no audio, as {problem}")
    return None


def _places(file: str, folder: Path) -> Iterator[Path]:
    """Where a recording may be that was called `file` when the JSON in `folder` was written."""
    for path in dict.fromkeys(
        [Path(file), folder / PureWindowsPath(file).name, folder.parent / file]
    ):
        with suppress(OSError, ValueError):
            if path.is_file():
                yield path
