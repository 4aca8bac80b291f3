"""whisperlite transcribe"""

from __future__ import annotations

import argparse
import sys
from contextlib import closing
from pathlib import Path

from ..audio.sources import Audio
from ..batch.folder import OutputFolder
from ..batch.inputs import Inputs, is_folder, plan
from ..batch.ledger import Request, checksum
from ..batch.runner import Runner
from ..catalog.loading import Arguments, open_model
from ..engine.devices import DEVICES
from ..errors import OptionError
from ..options import Options
from ..writers import Layout
from . import report
from .arguments import add_fields, add_model, given_fields, standard_input
from .formats import add_formats, checked_layout
from .phrases import add_phrases, read_commands
from .progress import Progress

_NOT_FLAGS = {"sample_rate", "latency", "priority", "progress", "on_segment", "cancel"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "audio", nargs="+", help="audio or video files, or folders of them; - is standard input"
    )
    add_model(parser)
    parser.add_argument("--draft", metavar="MODEL", help="a smaller model to draft tokens")
    parser.add_argument(
        "--device", choices=DEVICES, default="cpu", help="where the encoder runs (default: cpu)"
    )
    add_formats(parser)
    parser.add_argument(
        "--skip-existing", action="store_true", help="leave finished outputs as they are"
    )
    add_phrases(parser)
    add_fields(parser, Options, {*vars(Options())} - _NOT_FLAGS)


def run(args: argparse.Namespace) -> int:
    layout = _checked(args)
    batch, folder = _planned(args, layout)
    commands = read_commands(args)
    runner = Runner(given_fields(args), layout, folder, _audio_of, echoes=sys.stdout.isatty())
    if todo := runner.unfinished(batch.items, _request(args)):
        model = open_model(Arguments(args.model, args.threads, args.draft, args.device))
        sources = [pending.item.source for pending in todo]
        with closing(Progress(sources, names_files=len(todo) > 1 and not folder)) as progress:
            if commands is None:
                runner.transcribe(model, todo, progress)
            else:
                runner.choose(model, commands, args.threshold, todo, progress)
    for problem in batch.problems:
        report(problem)
    if batch.ignored:
        kinds = ", ".join(f"{count} {kind}" for kind, count in batch.ignored.most_common())
        report(f"not taken for audio: {kinds}; give such a file by name to try it")
    tally, failed = runner.tally, runner.tally["failed"] + len(batch.problems)
    if folder or len(args.audio) > 1 or is_folder(args.audio[0]):
        report(f"{tally['done']} done, {tally['skipped']} skipped, {failed} failed")
    return int(failed > 0)


def _checked(args: argparse.Namespace) -> Layout:
    """Refuses bad values before any work, and returns the outputs' layout."""
    Options(**given_fields(args))
    if args.skip_existing and not args.output_dir:
        raise OptionError("--skip-existing needs a folder to write to; add --output-dir")
    if (args.phrases or args.sentences) and {*args.format} - {"txt", "json"}:
        raise OptionError("a chosen phrase has no times; give --format txt or json")
    return checked_layout(args)


def _planned(args: argparse.Namespace, layout: Layout) -> tuple[Inputs, OutputFolder | None]:
    if not args.output_dir:
        return plan(args.audio, args.format), None
    folder = OutputFolder(
        args.output_dir, layout, overwrite=args.overwrite, skip_existing=args.skip_existing
    )
    batch = plan(args.audio, args.format, folder.ledger.base_of)
    batch.check_outputs()
    sources = [item.source for item in batch.items]
    lists = filter(None, [args.hotwords_file, *_files_of_commands(args)])
    folder.refuse_inputs(batch.items, [*sources, *lists])
    return batch, folder


def _files_of_commands(args: argparse.Namespace) -> list[Path]:
    path = args.phrases or args.sentences
    return [file for file in [path, *sorted(path.rglob("*"))] if file.is_file()] if path else []


def _request(args: argparse.Namespace) -> Request:
    options = given_fields(args)
    if args.phrases or args.sentences:
        contents = [args.home_assistant, *(file.read_bytes() for file in _files_of_commands(args))]
        options |= {"commands": checksum(str(contents)), "threshold": args.threshold}
    return Request.of("transcribe", args.model, options)


def _audio_of(source: str) -> Audio:
    return standard_input() if source == "-" else source
