"""whisperlite transcribe"""

from __future__ import annotations

import argparse
import json
import sys
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

from ..audio.features import N_SAMPLES
from ..audio.reader import Reader
from ..audio.sources import Audio, named_errors, quotable, rereadable
from ..catalog.loading import load
from ..commands import Commands
from ..documents.sound import page_sound
from ..engine.devices import DEVICES
from ..engine.turns import stop_if_set
from ..errors import AudioError, OptionError
from ..model import Model
from ..options import Options
from ..whisper.recognizer import SplitRecognizer
from ..writers import SUBTITLES, Layout, Writer, write
from . import report
from .arguments import add_fields, add_model, given_fields, standard_input
from .batch import Batch, Job, is_folder, plan
from .formats import add_formats, checked_layout
from .outputs import OutputError, OutputFolder, Outputs
from .parallel import Emit, run_in_order
from .phrases import add_phrases, read_commands
from .progress import Progress

_NOT_FLAGS = {"sample_rate", "progress", "on_segment", "cancel"}
_OPENING = 120  # seconds of a recording that are compared with a file of unknown origin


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
    layout, tally = _checked(args), Counter[str]()
    batch, folder = _planned(args)
    todo: list[tuple[Job, Outputs]] = []
    for job in batch.jobs:
        try:
            outputs = folder.inspect(job) if folder else {}
            if not folder or folder.needs_text(outputs) or folder.to_write(job, outputs):
                todo.append((job, outputs))
            else:
                tally["skipped"] += 1
        except (AudioError, OutputError) as error:
            report(error)
            tally["failed"] += 1
    if todo:
        if folder:
            folder.refuse_unwritable(outputs for _, outputs in todo)
        tally += _work(args, layout, folder, todo)
    for problem in batch.problems:
        report(problem)
    if batch.ignored:
        kinds = ", ".join(f"{count} {kind}" for kind, count in batch.ignored.most_common())
        report(f"not taken for audio: {kinds}; give such a file by name to try it")
    failed = tally["failed"] + len(batch.problems)
    if args.output_dir or len(args.audio) > 1 or is_folder(args.audio[0]):
        report(f"{tally['done']} done, {tally['skipped']} skipped, {failed} failed")
    return int(failed > 0)


def _checked(args: argparse.Namespace) -> Layout:
    """Refuses bad values before any work, and returns the subtitles' limits."""
    Options(**given_fields(args))
    if args.skip_existing and not args.output_dir:
        raise OptionError("--skip-existing needs a folder to write to; add --output-dir")
    if (args.phrases or args.sentences) and {*args.format} - {"txt", "json"}:
        raise OptionError("a chosen phrase has no times; give --format txt or json")
    return checked_layout(args)


def _planned(args: argparse.Namespace) -> tuple[Batch, OutputFolder | None]:
    if not args.output_dir:
        return plan(args.audio, args.format), None
    folder = OutputFolder(
        args.output_dir, overwrite=args.overwrite, skip_existing=args.skip_existing,
        start=args.start, end=args.end,
    )  # fmt: skip
    batch = plan(args.audio, args.format, folder.ledger.base_of)
    batch.check_outputs()
    lists = filter(None, [args.phrases, args.sentences])
    folder.refuse_inputs(batch.jobs, [*(job.source for job in batch.jobs), *lists])
    return batch, folder


def _work(
    args: argparse.Namespace,
    layout: Layout,
    folder: OutputFolder | None,
    todo: list[tuple[Job, Outputs]],
) -> Counter[str]:
    """Transcribes the files, and counts the outcomes."""
    commands = read_commands(args)
    model = load(args.model, args.threads, args.draft, device=args.device)
    # Only the main thread can be interrupted while it waits for a pipe.
    has_pipe = any(job.is_pipe for job, _ in todo)
    workers = 1 if has_pipe else min(_files_at_once(model), len(todo))
    with closing(Progress([job.source for job, _ in todo])) as progress:
        shared = _Run(args, model, commands, layout, folder, progress, len(todo))
        tasks = (partial(_do, shared, index, *task) for index, task in enumerate(todo))
        run_in_order(tasks, workers, shared.cancel)
    return shared.tally


def _files_at_once(model: Model) -> int:
    """One for each lane of the network. More would only take turns, and swap their caches."""
    recognizer = model._recognizer
    return max(1, recognizer.lanes.count) if isinstance(recognizer, SplitRecognizer) else 1


@dataclass(frozen=True)
class _Run:
    """What every file of a batch shares."""

    args: argparse.Namespace
    model: Model
    commands: Commands | None
    layout: Layout
    folder: OutputFolder | None
    progress: Progress
    count: int
    cancel: threading.Event = field(default_factory=threading.Event)
    tally: Counter[str] = field(default_factory=Counter)


def _do(run: _Run, index: int, job: Job, outputs: Outputs, emit: Emit) -> None:
    """One file from start to end. It prints, writes and counts only through `emit`."""

    def advance(seconds: float, total: float | None) -> None:
        stop_if_set(run.cancel)  # a long silence has no decoder call that would notice
        run.progress.update(index, seconds, total)

    emit(partial(run.progress.name, index))
    if run.count > 1 and not run.folder:
        emit(partial(report, job.source))
    file = _File(
        run, job, emit, given_fields(run.args) | {"progress": advance, "cancel": run.cancel}
    )
    try:
        conclude = file.to_folder(run.folder, outputs) if run.folder else file.to_screen()
        emit(lambda: run.tally.update([conclude()]))
    except (AudioError, OutputError) as error:
        emit(partial(report, error))
        emit(partial(run.tally.update, ["failed"]))
    run.progress.update(index, 1, 1)


@dataclass(frozen=True)
class _Result:
    """`text_in` gives the output in a format."""

    text_in: Callable[[str], str]
    complete: bool = True


@dataclass(frozen=True)
class _File:
    """The work on one file. Both ways return a last step, which gives the outcome to count."""

    run: _Run
    job: Job
    emit: Emit
    options: dict[str, Any]

    def to_screen(self) -> Callable[[], str]:
        (format,) = self.run.args.format
        result = self._result([format])
        self._show(result.text_in(format))
        return lambda: "done" if result.complete else "failed"

    def to_folder(self, folder: OutputFolder, found: Outputs) -> Callable[[], str]:
        job, recording, opening = self.job, None, None
        if not job.is_pipe:
            with named_errors(quotable(job.source)):
                recording = folder.ledger.fingerprint(job.source, self.run.cancel)
            opening = self._opening() if folder.needs_text(found) else None
        outputs, origin = folder.to_write(job, found, opening), folder.origin(job, recording)
        self.emit(partial(folder.adopt, [found[kept] for kept in found.keys() - outputs], origin))
        if not outputs:
            return lambda: "skipped"
        result = self._result(self.run.args.format, "html" in outputs)
        save = partial(
            folder.save, outputs, result.text_in, replace(origin, complete=result.complete)
        )
        return lambda: "done" if save() and result.complete else "failed"

    def _opening(self) -> str:
        """The text with which the recording's outputs would begin."""
        if self.run.commands is not None:
            return self._choose(self.job.source).text_in("txt")
        args = self.run.args
        options = dict(self.options)
        options["end"] = min(args.end or sys.maxsize, args.start + _OPENING)
        return self.run.model.transcribe(self.job.source, **options).text

    def _result(self, formats: list[str], with_sound: bool = True) -> _Result:
        audio = standard_input() if self.job.source == "-" else self.job.source
        if self.run.commands is not None:
            return self._choose(audio)
        with_sound &= "html" in formats
        reads_twice = self.job.is_pipe and (with_sound or self.run.args.full_scores)
        with rereadable(audio) if reads_twice else nullcontext(lambda: audio) as reopen:
            return self._transcribe(reopen, {*formats}, with_sound)

    def _transcribe(
        self, reopen: Callable[[], Audio], formats: set[str], with_sound: bool
    ) -> _Result:
        run, options, name = self.run, dict(self.options), quotable(self.job.source)
        needs_words = formats & {"md", "html"} or (run.layout.width and formats & {*SUBTITLES})
        if needs_words and run.model._recognizer.aligns:
            options["word_timestamps"] = True  # they show the pauses, and what is doubtful
        shown = "txt" if run.folder else run.args.format[0]
        screen = Writer(shown, run.layout, run.args.channels == "separate")
        if not run.folder or sys.stdout.isatty():
            options["on_segment"] = lambda segment: self._show(screen.add(segment))
        if run.args.full_scores:
            _refuse_long(reopen(), run.args)
        transcript = run.model.transcribe(reopen(), **options)
        mp3 = page_sound(reopen(), Options(**options)) if with_sound else None
        if not run.folder:
            return _Result(lambda _: screen.finish(transcript, name, mp3), transcript.complete)
        return _Result(lambda to: write(transcript, to, run.layout, name, mp3), transcript.complete)

    def _choose(self, audio: Audio) -> _Result:
        """The command that is said. Audio that holds none gives an empty line."""
        run, name = self.run, quotable(self.job.source)
        assert run.commands is not None
        choice = run.model.choose(audio, run.commands, threshold=run.args.threshold, **self.options)
        if choice.heard and "txt" in run.args.format:
            self.emit(partial(report, f"{name}: no command; heard: {choice.heard}"))
        document = json.dumps({"file": name} | asdict(choice), ensure_ascii=False)
        return _Result({"txt": f"{choice.text or ''}\n", "json": f"{document}\n"}.__getitem__)

    def _show(self, text: str) -> None:
        if text:
            self.emit(partial(self.run.progress.print, text))


def _refuse_long(audio: Audio, args: argparse.Namespace) -> None:
    """Logits take 2 MB a token as JSON, so audio past one window is refused before decoding."""
    reader = Reader(audio, track=args.audio_track, start=args.start, end=args.end)
    if len(reader.head(N_SAMPLES + 1)) > N_SAMPLES:
        raise AudioError(
            f"{reader.name} is over 30 s, the most that --full-scores takes; cut it shorter"
        )
