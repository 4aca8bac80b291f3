"""Takes the inputs of a batch through a model, into an output folder or onto a display."""

from __future__ import annotations

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

from ..audio.features import N_SAMPLES
from ..audio.reader import Reader
from ..audio.sources import Audio, quotable, rereadable
from ..commands import Commands
from ..documents.sound import page_sound
from ..errors import AudioError
from ..model import Model
from ..options import Options
from ..results import Segment, Transcript
from ..writers import SUBTITLES, Layout, Writer, write
from .folder import OutputError, OutputFolder
from .inputs import Input
from .ledger import Origin, Request

_log = logging.getLogger("whisperlite")


class Display(Protocol):
    """It hears of the inputs one after another, in the caller's thread."""

    def begin(self, index: int) -> None: ...
    def update(self, seconds: float, total: float | None) -> None: ...
    def print(self, text: str) -> None: ...


class Pending(NamedTuple):
    """An input, and the formats that are still to be made of it."""

    item: Input
    formats: list[str]
    origin: Origin


@dataclass(frozen=True)
class Runner:
    """A failure that concerns one input is logged, and the others go on.

    `options` are the keywords of `Options`, and `audio_of` opens an input by its name. With a
    `folder`, the display gets the text only if `echoes`. `tally` counts the inputs that were
    "done", "skipped" or "failed".
    """

    options: dict[str, Any]
    layout: Layout
    folder: OutputFolder | None = None
    audio_of: Callable[[str], Audio] = str
    echoes: bool = False
    tally: Counter[str] = field(default_factory=Counter)

    def unfinished(self, items: Iterable[Input], request: Request) -> list[Pending]:
        """What is left to do. It needs no model."""
        if not self.folder:
            return [Pending(item, [*item.outputs], Origin()) for item in items]
        found, selection = [], Options(**self.options).selection
        for item in items:
            with self._surviving():
                origin = self.folder.origin(item, request, selection.start, selection.end)
                if formats := self.folder.to_write(item, origin):
                    found.append(Pending(item, formats, origin))
                else:
                    self.tally["skipped"] += 1
        self.folder.refuse_unwritable(pending.item for pending in found)
        return found

    def transcribe(self, model: Model, batch: list[Pending], display: Display) -> None:
        def show(segment: Segment) -> None:
            if self.echoes or not self.folder:
                display.print(screen.add(segment))

        options = self.options | {"progress": display.update, "on_segment": show}
        formats, checked = [*batch[0].item.outputs], Options(**self.options)
        timed = {"md", "html", *(SUBTITLES if self.layout.width else ())}
        if timed.intersection(formats) and model._backend.times_words:
            options["word_timestamps"] = True  # they show the pauses, and what is doubtful
        has_speakers = checked.channels == "separate" or bool(checked.speakers)
        with ExitStack() as stack:
            opened = list(self._opened(batch, checked, stack))
            jobs = model.jobs((reopen() for _, reopen in opened), **options)
            stack.enter_context(closing(jobs))
            for (index, reopen), job in zip(opened, jobs, strict=True):
                display.begin(index)
                screen = Writer("txt" if self.folder else formats[0], self.layout, has_speakers)
                with self._surviving():
                    transcript = job.transcript()
                    texts = self._texts(batch[index], transcript, reopen(), screen)
                    self._deliver(batch[index], texts, transcript.complete, display)

    def choose(
        self, model: Model, commands: Commands, threshold: float, batch: list[Pending],
        display: Display,
    ) -> None:  # fmt: skip
        """Writes the command that each input says. One that says none gives an empty line."""
        for index, pending in enumerate(batch):
            display.begin(index)
            with self._surviving():
                audio, name = self.audio_of(pending.item.source), quotable(pending.item.source)
                choice = model.choose(audio, commands, threshold=threshold, **self.options)
                if choice.heard and "txt" in pending.formats:
                    _log.warning("%s: no command; heard: %s", name, choice.heard)
                document = json.dumps({"file": name} | asdict(choice), ensure_ascii=False)
                texts = {"txt": f"{choice.text or ''}\n", "json": f"{document}\n"}
                self._deliver(pending, {f: texts[f] for f in pending.formats}, True, display)

    def _opened(
        self, batch: list[Pending], options: Options, stack: ExitStack
    ) -> Iterator[tuple[int, Callable[[], Audio]]]:
        """Each usable input's index, and a function that gives its audio, even from a pipe."""
        for index, (item, _, _) in enumerate(batch):
            with self._surviving():
                reopen: Callable[[], Audio] = partial(self.audio_of, item.source)
                if item.is_pipe:
                    reopen = stack.enter_context(rereadable(reopen()))
                if options.full_scores:
                    _refuse_long(Reader.from_options(reopen(), replace(options, channels="mix")))
                yield index, reopen

    def _texts(
        self, pending: Pending, transcript: Transcript, audio: Audio, screen: Writer
    ) -> dict[str, str]:
        """By format, the files' texts, or else what the display still lacks."""
        name, formats = quotable(pending.item.source), pending.formats
        has_sound = "html" in formats and self.layout.embeds_audio
        mp3 = page_sound(audio, transcript, unedited=True) if has_sound else None
        if not self.folder:
            return {formats[0]: screen.finish(transcript, name, mp3)}
        return {format: write(transcript, format, self.layout, name, mp3) for format in formats}

    def _deliver(
        self, pending: Pending, texts: dict[str, str], complete: bool, display: Display
    ) -> None:
        if self.folder:
            self.folder.save(pending.item, replace(pending.origin, complete=complete), texts)
        else:
            display.print("".join(texts.values()))
        self.tally["done" if complete else "failed"] += 1

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except (AudioError, OutputError) as error:
            _log.error("%s", error)
            self.tally["failed"] += 1


def _refuse_long(reader: Reader) -> None:
    """Logits take 2 MB a token as JSON, so audio past one window is refused before decoding."""
    if len(reader.head(N_SAMPLES + 1)) > N_SAMPLES:
        raise AudioError(
            f"{reader.name} is over 30 s, the most that --full-scores takes; cut it shorter"
        )
