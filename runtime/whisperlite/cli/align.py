"""whisperlite align"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..audio.files import is_audio
from ..audio.sources import Audio, quotable, rereadable
from ..batch.folder import OutputFolder
from ..batch.inputs import plan
from ..batch.ledger import Request
from ..catalog.loading import load
from ..documents.retiming import retimed, segments_of, spoken_text
from ..documents.script import Script, check_suffix, read_script
from ..documents.sound import page_sound
from ..errors import DataError, OptionError
from ..model import Model
from ..options import Options
from ..pipeline.channels import combined
from ..results import Segment, Transcript
from ..writers import SUBTITLES, write
from .arguments import add_fields, add_model, given_fields, standard_input
from .formats import add_formats, given_text_layout, read_input
from .progress import Progress

_OPTIONS = {"language", "languages", "window", "audio_track", "channels", "start", "end"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", help="an audio or video file; - is standard input")
    parser.add_argument("text", help="what is said: plain text, Markdown, SRT, WebVTT or JSON")
    add_model(parser)
    add_formats(parser, default=None)
    add_fields(parser, Options, _OPTIONS)


def run(args: argparse.Namespace) -> int:
    options, script = given_fields(args), _checked_script(args)
    layout = given_text_layout(args, script.has_cues)
    formats = args.format or [script.format if script.has_cues else "srt"]
    folder = args.output_dir and OutputFolder(args.output_dir, layout, overwrite=args.overwrite)
    if folder:
        (item,) = plan([args.audio], formats, folder.ledger.base_of).inputs
        folder.refuse_inputs([item], [args.audio, args.text])
        request = Request.of("align", args.model, options, repr(script))
        origin = folder.origin(item, request, args.start, args.end)
        folder.to_write(item, origin)
        folder.refuse_unwritable([item])

    audio = standard_input() if args.audio == "-" else args.audio
    with rereadable(audio) as reopen:
        model = load(args.model, args.threads)
        with closing(Progress([args.audio])) as progress:
            watched = options | {"progress": progress.update}
            transcript, cues = _align(model, reopen, script, watched)
        transcript = replace(transcript, selection=Options(**options).selection)
        has_sound = "html" in formats and layout.embeds_audio
        mp3 = page_sound(reopen(), transcript) if has_sound else None

    def text_in(format: str) -> str:
        if format == script.format and format in SUBTITLES and not layout.width:
            return retimed(script, cues, transcript.duration, layout.chars_per_second)
        return write(transcript, format, layout, quotable(args.audio), mp3)

    if folder:
        texts = {format: text_in(format) for format in formats}
        folder.save(item, replace(origin, complete=transcript.complete), texts)
    else:
        print(text_in(formats[0]), end="")
    return int(not transcript.complete)


def _checked_script(args: argparse.Namespace) -> Script:
    """Refuses bad values before any work, and reads the text."""
    Options(**given_fields(args))
    if args.audio == args.text == "-":
        raise OptionError("only one of the audio and the text can come from standard input")
    if args.audio != "-" and Path(args.audio).is_dir():
        raise OptionError(f"{args.audio} is a folder; give one recording and its text")
    if is_audio(Path(args.text)):
        raise OptionError(f"{args.text} is audio; give the recording first and its text second")
    check_suffix(args.text)
    script = read_script(*read_input(args.text))
    if args.channels == "separate" and not all(
        (p.speaker or "").isdecimal() for p in script.passages
    ):
        raise DataError(
            f"{args.text} does not give a channel for every line; begin each with `Speaker 1: ` or "
            "`Speaker 2: `, or leave --channels out"
        )
    return script


def _align(
    model: Model, reopen: Callable[[], Audio], script: Script, options: dict[str, Any]
) -> tuple[Transcript, list[Segment]]:
    """The transcript, and its segments in the script's order."""
    by_channel: dict[object, list[int]] = {}
    for index, passage in enumerate(script.passages):
        separate = options["channels"] == "separate"
        channel = int(passage.speaker or 0) if separate else options["channels"]
        by_channel.setdefault(channel, []).append(index)
    parts, found = [], dict[int, list[Segment]]()
    for channel, indexes in by_channel.items():
        passages = [script.passages[index] for index in indexes]
        parts.append(
            model.align(reopen(), spoken_text(passages), **options | {"channels": channel})
        )
        found.update(zip(indexes, segments_of(passages, parts[-1], script.has_cues), strict=True))
    segments = [segment for index in sorted(found) for segment in found[index]]
    by_time = sorted(segments, key=lambda s: s.start) if len(parts) > 1 else segments
    return combined(parts, by_time), segments
