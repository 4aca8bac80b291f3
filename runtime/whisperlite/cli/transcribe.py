"""whisperlite transcribe"""

from __future__ import annotations

import argparse
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from ..audio.features import N_SAMPLES
from ..audio.reader import Audio, Reader, fill
from ..errors import AudioError
from ..model import load
from ..options import Options
from ..writers import FORMATS, check_format, render
from . import report
from .arguments import add_fields, add_model, given_fields, standard_input
from .atomic import write_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", nargs="+", help="audio or video files; - is standard input")
    add_model(parser)
    parser.add_argument("--draft", metavar="DIR", help="a smaller bundle to draft tokens")
    parser.add_argument("--format", choices=FORMATS, default="txt", help="default: txt")
    parser.add_argument("--output-dir", type=Path, metavar="DIR", help="default: standard output")
    parser.add_argument(
        "--max-line-width", type=int, metavar="N", help="characters a subtitle line"
    )
    parser.add_argument("--max-line-count", type=int, metavar="N", help="lines a subtitle")
    add_fields(parser, Options, {*vars(Options())} - {"sample_rate", "progress", "cancel"})


def run(args: argparse.Namespace) -> int:
    options = given_fields(args)
    Options(**options)  # refuses bad values before any work
    limits = {"max_line_width": args.max_line_width, "max_line_count": args.max_line_count}
    check_format(args.format, **limits)
    model = load(args.model, args.threads, args.draft)
    if args.output_dir:
        args.output_dir.mkdir(parents=True, exist_ok=True)
    status = 0
    for name, output in zip(args.audio, output_names(args.audio, args.format), strict=True):
        try:
            with _progress_bar(name) as progress:
                audio: Audio = standard_input() if name == "-" else name
                if args.full_scores:
                    audio = _one_window(audio, name, args.audio_track)
                transcript = model.transcribe(audio, progress=progress, **options)
        except AudioError as error:
            report(error)
            status = 1
            continue
        status |= not transcript.complete
        text = render(transcript, args.format, **limits)
        if args.output_dir:
            write_file(args.output_dir / output, text.encode())
            report(f"wrote {args.output_dir / output}")
        else:
            if len(args.audio) > 1:
                report(name)
            print(text, end="", flush=True)
    return status


def _one_window(audio: Audio, name: str, track: int | None) -> Audio:
    """Logits take 2 MB a token as JSON, so longer audio is refused before it is decoded."""
    with closing(iter(Reader(audio, track=track))) as blocks:
        samples = fill(next(blocks), blocks, N_SAMPLES + 1)
    if len(samples) > N_SAMPLES:
        raise AudioError(f"{name} is over 30 s, the most that --full-scores takes; cut it shorter")
    return audio if Path(name).is_file() else samples  # a pipe cannot be read again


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


@contextmanager
def _progress_bar(name: str) -> Iterator[Any]:
    """Appears on a terminal, once a recording turns out to take more than one window."""
    bars: list[Any] = []

    def update(seconds: float, total: float | None) -> None:
        if not bars and sys.stderr.isatty() and seconds + 1 < (total or float("inf")):
            from tqdm import tqdm

            bar = tqdm(desc=Path(name).name, total=total and round(total), unit="s", leave=False)
            bars.append(stack.enter_context(bar))
        for bar in bars:
            bar.update(int(min(seconds, total or seconds)) - bar.n)

    with ExitStack() as stack:
        yield update
