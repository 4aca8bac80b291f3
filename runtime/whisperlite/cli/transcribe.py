"""whisperlite transcribe"""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..audio.features import N_SAMPLES
from ..audio.reader import Audio, Reader, quotable
from ..bundle.atomic import write_file
from ..errors import AudioError, OptionError
from ..model import Model, load
from ..options import Options
from ..writers import FORMATS, SUBTITLES, Writer, check_format, render
from . import report
from .arguments import add_fields, add_model, given_fields, standard_input
from .batch import Batch, Job, is_folder, plan
from .phrases import add_phrases, read_phrases
from .progress import Progress

_NOT_FLAGS = {"sample_rate", "progress", "on_segment", "cancel"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "audio", nargs="+", help="audio or video files, or folders of them; - is standard input"
    )
    add_model(parser)
    parser.add_argument("--draft", metavar="MODEL", help="a smaller model to draft tokens")
    parser.add_argument(
        "--format", type=formats, default="txt", metavar="A,B",
        help=f"{', '.join(FORMATS)} or all (default: txt)",
    )  # fmt: skip
    parser.add_argument("--output-dir", type=Path, metavar="DIR", help="default: standard output")
    parser.add_argument(
        "--skip-existing", action="store_true", help="leave outputs that exist as they are"
    )
    parser.add_argument("--max-line-width", type=int, metavar="N", help="columns a subtitle line")
    parser.add_argument("--max-line-count", type=int, metavar="N", help="lines a subtitle")
    add_phrases(parser)
    add_fields(parser, Options, {*vars(Options())} - _NOT_FLAGS)


def formats(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if unknown := {*names} - {*FORMATS, "all"}:
        raise argparse.ArgumentTypeError(
            f"invalid choice: {min(unknown)!r} (choose from {', '.join(FORMATS)}, all)"
        )
    return list(FORMATS if "all" in names else dict.fromkeys(names))


def run(args: argparse.Namespace) -> int:
    batch = _checked_batch(args)
    jobs = [left for job in batch.jobs if (left := _unwritten(job, args)).outputs]
    done = _work(args, jobs) if jobs else 0
    for problem in batch.problems:
        report(problem)
    if batch.ignored:
        kinds = ", ".join(f"{count} {kind}" for kind, count in batch.ignored.most_common())
        report(f"not taken for audio: {kinds}; give such a file by name to try it")
    failed = len(jobs) - done + len(batch.problems)
    if args.output_dir or len(args.audio) > 1 or is_folder(args.audio[0]):
        report(f"{done} done, {len(batch.jobs) - len(jobs)} skipped, {failed} failed")
    return int(failed > 0)


def _checked_batch(args: argparse.Namespace) -> Batch:
    """Refuses bad values before any work."""
    Options(**given_fields(args))
    check_format(args.format[0], args.max_line_width, args.max_line_count)
    if not args.output_dir and (args.skip_existing or len(args.format) > 1):
        asked = "--skip-existing needs" if args.skip_existing else "several formats need"
        raise OptionError(f"{asked} a folder to write to; add --output-dir")
    if args.phrases and {*args.format} - {"txt", "json"}:
        raise OptionError("a chosen phrase has no times; give --format txt or json")
    batch = plan(args.audio, args.format)
    if args.output_dir:
        batch.check_outputs()
    return batch


def _unwritten(job: Job, args: argparse.Namespace) -> Job:
    if not args.skip_existing:
        return job
    outputs = job.outputs.items()
    return Job(job.source, {s: p for s, p in outputs if not os.path.lexists(args.output_dir / p)})


def _work(args: argparse.Namespace, jobs: list[Job]) -> int:
    """Returns how many files were transcribed whole."""
    phrases = read_phrases(args.phrases) if args.phrases else ()
    model, done = load(args.model, args.threads, args.draft), 0
    if args.output_dir:
        args.output_dir.mkdir(parents=True, exist_ok=True)
    with closing(Progress([job.source for job in jobs])) as progress:
        worker = _Worker(model, args, phrases, progress.print)
        for index, job in enumerate(jobs):
            if len(jobs) > 1 and not args.output_dir:
                report(job.source)
            try:
                with progress.file(index) as update:
                    options = given_fields(args) | {"progress": update}
                    done += worker.handle(job, options)
            except AudioError as error:
                report(error)
    return done


@dataclass(frozen=True)
class _Worker:
    """What every file of a batch shares. Each method says whether its job was done whole."""

    model: Model
    args: argparse.Namespace
    phrases: tuple[str, ...]
    show: Callable[[str], None]

    def handle(self, job: Job, options: dict[str, Any]) -> bool:
        audio: Audio = standard_input() if job.source == "-" else job.source
        return (self._choose if self.phrases else self._transcribe)(job, audio, options)

    def _transcribe(self, job: Job, audio: Audio, options: dict[str, Any]) -> bool:
        args, name = self.args, quotable(job.source)
        width, count = args.max_line_width, args.max_line_count
        if width and self.model._recognizer.aligns and {*args.format} & {*SUBTITLES}:
            options["word_timestamps"] = True  # cues break at pauses, and start with a word
        screen = Writer("txt" if args.output_dir else args.format[0], width, count)
        if not args.output_dir or sys.stdout.isatty():
            options["on_segment"] = lambda segment: self.show(screen.add(segment))
        if args.full_scores:
            audio = _one_window(audio, job.source, args)
        transcript = self.model.transcribe(audio, **options)
        if not args.output_dir:
            self.show(screen.finish(transcript, name))
            return transcript.complete
        text_in = partial(render, transcript, max_line_width=width, max_line_count=count, file=name)
        return self._save(job, text_in) and transcript.complete

    def _choose(self, job: Job, audio: Audio, options: dict[str, Any]) -> bool:
        """Audio that is none of the phrases gives an empty line."""
        choice = self.model.choose(audio, self.phrases, threshold=self.args.threshold, **options)
        document = json.dumps({"file": quotable(job.source)} | asdict(choice), ensure_ascii=False)
        texts = {"txt": f"{choice.text or ''}\n", "json": f"{document}\n"}
        if not self.args.output_dir:
            self.show(texts[self.args.format[0]])
            return True
        return self._save(job, texts.__getitem__)

    def _save(self, job: Job, text_in: Callable[[str], str]) -> bool:
        """Every format is tried, even after one could not be written."""
        folder = self.args.output_dir
        written = [_write(folder / path, text_in(suffix)) for suffix, path in job.outputs.items()]
        return all(written)


def _write(path: Path, text: str) -> bool:
    try:
        write_file(path, text.encode())
    except OSError as error:  # such as a name that its suffix makes too long
        report(f"cannot write {path}: {error.strerror}; check the path, rights and space")
        return False
    report(f"wrote {path}")
    return True


def _one_window(audio: Audio, name: str, args: argparse.Namespace) -> Audio:
    """Logits take 2 MB a token as JSON, so longer audio is refused before it is decoded."""
    is_file = Path(name).is_file()  # a pipe cannot be read again, so all of it is kept
    reader = Reader(audio, track=args.audio_track, start=args.start * is_file, end=args.end)
    samples = reader.head(N_SAMPLES + 1)
    if len(samples) > N_SAMPLES:
        raise AudioError(f"{name} is over 30 s, the most that --full-scores takes; cut it shorter")
    return audio if is_file else samples
