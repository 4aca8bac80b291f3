"""What the pipeline asks of a model: a stretch of audio in, and timed text out."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from ..bundle import Bundle
from ..engine.network import read_front
from ..engine.pool import Pool
from ..options import Options
from ..results import Segment, Window
from ..speech.speech_map import Stretch
from ..speech.timeline import Excerpt

G = TypeVar("G")  # a worker's copy of the graphs
G_contra = TypeVar("G_contra", contravariant=True)
T = TypeVar("T")


@dataclass(frozen=True)
class Context:
    """What a window leaves to the next: the language once it is decided, and the latest tokens.

    `text` is None until some has followed the prompt. `state` is that of a model
    which keeps its own.
    """

    language: str | None = None
    text: tuple[int, ...] | None = None
    state: object = None


@dataclass(frozen=True)
class Detection:
    """The language of a window's first text."""

    language: str
    probs: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class WindowResult:
    """The segments of the audio up to the sample `end`, with those of retries in their places.

    `windows` are all that were decoded for it, and `missed` is speech that gave no text.
    """

    end: int
    context: Context
    segments: Sequence[Segment] = ()
    windows: Sequence[Window] = ()
    missed: Sequence[Stretch] = ()
    detection: Detection | None = None
    warnings: Sequence[str] = ()


class Transcriber(Protocol[G_contra]):
    """A model with one call's options. Several workers may use it at once."""

    notes: list[str]  # on the options that it cannot honour in full
    is_sequential: bool  # whether every window needs the result of the one before
    chooses_windows: bool  # whether it takes the next 30 s as they are, and says where they `end`

    def transcribe(
        self, graphs: G_contra, audio: Excerpt, before: Callable[[], Context]
    ) -> WindowResult:
        """`before` waits for the previous window, so call it only if the text depends on that."""


class Backend(ABC, Generic[G]):
    """A loaded model. Threads may share it, as all its work goes through its `pool`."""

    pool: Pool[G]
    max_samples: int  # of a window
    times_words = False

    def __init__(self, bundle: Bundle) -> None:
        self.manifest, self.ids = bundle.manifest, bundle.manifest.tokens
        self.front = read_front(bundle)
        self.tokenizer = self.front.tokenizer

    @abstractmethod
    def transcriber(self, options: Options) -> Transcriber[G]:
        """Refuses options that this model cannot honour."""

    def run(self, work: Callable[[G], T], options: Options) -> T:
        """Do one piece of work on a worker, with the options' priority and cancellation."""
        return self.pool.run(work, options.priority, options.cancel)
