"""whisperlite align"""

from __future__ import annotations

import argparse
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ..audio.files import is_audio
from ..audio.sources import quotable, rereadable
from ..batch.folder import OutputFolder
from ..batch.inputs import plan
from ..batch.ledger import Request
from ..catalog.loading import load
from ..documents.retiming import retimed
from ..documents.script import Script, check_suffix, read_script
from ..documents.sound import page_sound
from ..errors import DataError, OptionError
from ..options import Options
from ..writers import SUBTITLES, write
from .arguments import add_fields, add_model, given_fields, standard_input
from .formats import add_formats, given_text_layout, read_input
from .progress import Progress

_OPTIONS = {"language", "languages", "window", "audio_track", "channels", "start", "end"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", help="an audio or video file; - is standard input")
    parser.add_argument("text", help="what is said: plain text, Markdown, subtitles or JSON")
    add_model(parser)
    add_formats(parser, default=None)
    add_fields(parser, Options, _OPTIONS)


def run(args: argparse.Namespace) -> int:
    options, script = given_fields(args), _checked_script(args)
    layout = given_text_layout(args, script.has_cues)
    formats = args.format or [script.format if script.format in ("vtt", "json") else "srt"]
    folder = args.output_dir and OutputFolder(args.output_dir, layout, overwrite=args.overwrite)
    if folder:
        (item,) = plan([args.audio], formats, folder.ledger.base_of).items
        folder.refuse_inputs([item], [args.audio, args.text])
        request = Request.of("align", args.model, options, repr(script))
        origin = folder.origin(item, request, args.start, args.end)
        folder.to_write(item, origin)
        folder.refuse_unwritable([item])

    audio = standard_input() if args.audio == "-" else args.audio
    with rereadable(audio) as reopen:
        model = load(args.model, args.threads)
        with closing(Progress([args.audio])) as progress:
            aligned = model.align(reopen(), script, **options | {"progress": progress.update})
        transcript = replace(aligned, segments=tuple(s for s in aligned.segments if s.text))
        has_sound = "html" in formats and layout.embeds_audio
        mp3 = page_sound(reopen(), transcript) if has_sound else None

    def text_in(format: str) -> str:
        if format == script.format and format in SUBTITLES and not layout.width:
            return retimed(script, aligned.segments, transcript.duration, layout.chars_per_second)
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
    text, name = read_input(args.text)
    script = read_script(text, name)
    if not any(passage.text for passage in script.passages):
        raise DataError(f"{name} holds no text; give the words that are spoken")
    return script
