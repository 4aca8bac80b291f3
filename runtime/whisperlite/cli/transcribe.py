"""whisperlite transcribe"""

from __future__ import annotations

import argparse
import json
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ..audio.features import N_SAMPLES
from ..audio.reader import Reader
from ..audio.sources import Audio, quotable, rereadable
from ..batch.folder import OutputError, OutputFolder
from ..batch.inputs import Batch, Input, is_folder, plan
from ..batch.ledger import Origin, Request, checksum
from ..catalog.loading import load
from ..commands import Commands
from ..documents.sound import page_sound
from ..engine.devices import DEVICES
from ..errors import AudioError, OptionError
from ..model import Model
from ..options import Options
from ..results import Segment, Transcript
from ..writers import SUBTITLES, Layout, Writer, write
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
    commands, work = read_commands(args), _Run(args, layout, folder)
    if tasks := work.unfinished(batch):
        if folder:
            folder.refuse_unwritable(task.item for task in tasks)
        model = load(args.model, args.threads, args.draft, device=args.device)
        with closing(Progress([task.item.source for task in tasks])) as progress:
            if commands is None:
                work.transcribe(model, tasks, progress)
            else:
                work.choose(model, commands, tasks, progress)
    for problem in batch.problems:
        report(problem)
    if batch.ignored:
        kinds = ", ".join(f"{count} {kind}" for kind, count in batch.ignored.most_common())
        report(f"not taken for audio: {kinds}; give such a file by name to try it")
    tally, failed = work.tally, work.tally["failed"] + len(batch.problems)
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


def _planned(args: argparse.Namespace, layout: Layout) -> tuple[Batch, OutputFolder | None]:
    if not args.output_dir:
        return plan(args.audio, args.format), None
    folder = OutputFolder(
        args.output_dir, layout, overwrite=args.overwrite, skip_existing=args.skip_existing
    )
    batch = plan(args.audio, args.format, folder.ledger.base_of)
    batch.check_outputs()
    sources = [item.source for item in batch.inputs]
    folder.refuse_inputs(batch.inputs, [*sources, *_files_of_commands(args)])
    return batch, folder


def _files_of_commands(args: argparse.Namespace) -> list[Path]:
    return [file for file in (args.phrases, args.sentences) if file]


@dataclass(frozen=True)
class _Task:
    """An input, and the formats that are still to be made of it."""

    item: Input
    formats: list[str]
    origin: Origin

    @property
    def name(self) -> str:
        return quotable(self.item.source)

    def audio(self) -> Audio:
        return standard_input() if self.item.source == "-" else self.item.source


class _Run:
    """Takes each input to the folder or the screen, and counts the outcomes in `tally`."""

    def __init__(
        self, args: argparse.Namespace, layout: Layout, folder: OutputFolder | None
    ) -> None:
        self._args, self._layout, self._folder = args, layout, folder
        self.tally = Counter[str]()

    def unfinished(self, batch: Batch) -> list[_Task]:
        args, folder, tasks = self._args, self._folder, []
        if not folder:
            return [_Task(item, args.format, Origin()) for item in batch.inputs]
        options = given_fields(args)
        if files := [file for file in _files_of_commands(args) if file.is_file()]:
            contents = str([file.read_bytes() for file in files])
            options |= {"commands": checksum(contents), "threshold": args.threshold}
        request = Request.of("transcribe", args.model, options)
        for item in batch.inputs:
            with self._surviving():
                origin = folder.origin(item, request, args.start, args.end)
                if formats := folder.to_write(item, origin):
                    tasks.append(_Task(item, formats, origin))
                else:
                    self.tally["skipped"] += 1
        return tasks

    def transcribe(self, model: Model, tasks: list[_Task], progress: Progress) -> None:
        args, layout, options = self._args, self._layout, given_fields(self._args)
        timed = {"md", "html", *(SUBTITLES if layout.width else ())}
        if timed & {*args.format} and model._backend.times_words:
            options["word_timestamps"] = True  # they show the pauses, and what is doubtful
        has_speakers = args.channels == "separate" or bool(args.speakers or args.speaker_names)

        def show(segment: Segment) -> None:
            if not self._folder or sys.stdout.isatty():
                progress.print(screen.add(segment))

        options |= {"progress": progress.update, "on_segment": show}
        with ExitStack() as pipes:
            opened = self._opened(tasks, pipes)
            for index, (task, reopen) in enumerate(opened):
                self._begin(index, task, len(tasks), progress)
                screen = Writer("txt" if self._folder else args.format[0], layout, has_speakers)
                with self._surviving():
                    transcript = model.transcribe(reopen(), **options)
                    texts = self._texts(task, transcript, reopen(), screen)
                    self._deliver(task, texts, transcript.complete, progress)

    def choose(
        self, model: Model, commands: Commands, tasks: list[_Task], progress: Progress
    ) -> None:
        """Writes the command that each file says. One that says none gives an empty line."""
        options = given_fields(self._args) | {"threshold": self._args.threshold}
        for index, task in enumerate(tasks):
            self._begin(index, task, len(tasks), progress)
            with self._surviving():
                choice = model.choose(task.audio(), commands, **options)
                if choice.heard and "txt" in task.formats:
                    report(f"{task.name}: no command; heard: {choice.heard}")
                document = json.dumps({"file": task.name} | asdict(choice), ensure_ascii=False)
                texts = {"txt": f"{choice.text or ''}\n", "json": f"{document}\n"}
                self._deliver(task, {f: texts[f] for f in task.formats}, True, progress)

    def _opened(
        self, tasks: list[_Task], pipes: ExitStack
    ) -> list[tuple[_Task, Callable[[], Audio]]]:
        """Each task with a function that gives its audio.

        Pipes are copied here, as only the main thread can be interrupted while it waits for one.
        """
        opened = []
        for task in tasks:
            with self._surviving():
                reopen: Callable[[], Audio] = task.audio
                if task.item.is_pipe:
                    reopen = pipes.enter_context(rereadable(task.audio()))
                if self._args.full_scores:
                    _refuse_long(reopen(), self._args)
                opened.append((task, reopen))
        return opened

    def _begin(self, index: int, task: _Task, count: int, progress: Progress) -> None:
        progress.begin(index)
        if count > 1 and not self._folder:
            report(task.name)

    def _texts(
        self, task: _Task, transcript: Transcript, audio: Audio, screen: Writer
    ) -> dict[str, str]:
        """By format, the files' texts, or what the screen still lacks."""
        has_sound = "html" in task.formats and self._layout.embeds_audio
        mp3 = page_sound(audio, transcript, unedited=True) if has_sound else None
        if not self._folder:
            return {task.formats[0]: screen.finish(transcript, task.name, mp3)}
        return {f: write(transcript, f, self._layout, task.name, mp3) for f in task.formats}

    def _deliver(
        self, task: _Task, texts: dict[str, str], complete: bool, progress: Progress
    ) -> None:
        if self._folder:
            self._folder.save(task.item, replace(task.origin, complete=complete), texts)
        else:
            progress.print("".join(texts.values()))
        self.tally["done" if complete else "failed"] += 1

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """Reports and counts a failure that concerns one input only."""
        try:
            yield
        except (AudioError, OutputError) as error:
            report(error)
            self.tally["failed"] += 1


def _refuse_long(audio: Audio, args: argparse.Namespace) -> None:
    """Logits take 2 MB a token as JSON, so audio past one window is refused before decoding."""
    reader = Reader(audio, track=args.audio_track, start=args.start, end=args.end)
    if len(reader.head(N_SAMPLES + 1)) > N_SAMPLES:
        raise AudioError(
            f"{reader.name} is over 30 s, the most that --full-scores takes; cut it shorter"
        )
