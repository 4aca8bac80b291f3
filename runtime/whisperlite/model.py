"""What can be done with a loaded model."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar

import numpy as np

from .aligning.aligner import align
from .audio.reader import Audio
from .audio.samples import SAMPLE_RATE
from .commands import Sentences
from .commands.chooser import THRESHOLD, choose
from .documents.script import Script
from .errors import OptionError
from .live.stream import Stream
from .options import Options, effective, options_from
from .pipeline.backend import Backend
from .pipeline.batch import Batch
from .pipeline.channels import SeparateChannels
from .pipeline.recording import Recording
from .results import Choice, Segment, Transcript
from .whisper.backend import WhisperBackend
from .whisper.detection import detect_language

Job = Recording | SeparateChannels

P = ParamSpec("P")
R = TypeVar("R")


def _takes_options(
    _: Callable[P, Options],
) -> Callable[[Callable[..., R]], Callable[Concatenate[Model, Audio, P], R]]:
    """Gives a method's keywords the types of the fields of `Options`."""
    return lambda method: method


class Model:
    """A loaded bundle; make one with `load`.

    Threads may share it. Another process, whether it forked or unpickled the model, opens the
    bundle again on first use.
    """

    def __init__(self, open_backend: Callable[[], Backend[Any]]) -> None:
        self._open_backend = open_backend  # it gives each process a backend of its own

    @property
    def _backend(self) -> Backend[Any]:
        return self._open_backend()

    def _split(self, purpose: str) -> WhisperBackend:
        """The backend, for work that needs the decoder's logits."""
        if not isinstance(backend := self._backend, WhisperBackend):
            raise OptionError(f"a one-file model cannot {purpose}; export a split bundle")
        return backend

    @property
    def languages(self) -> tuple[str, ...]:
        """The codes of those that it can be asked for."""
        return tuple(self._backend.ids.languages or ["en"])

    @_takes_options(Options)
    def transcribe(self, audio: Audio, **options: object) -> Transcript:
        """Transcribe a path, a file, its bytes or an array. The keywords are those of `Options`."""
        return next(self.jobs([audio], **options)).transcript()

    @_takes_options(Options)
    def segments(self, audio: Audio, **options: object) -> Iterator[Segment]:
        """As `transcribe`, but lazily: audio is read and decoded as the segments are taken."""
        return next(self.jobs([audio], **options)).segments()

    def transcribe_many(
        self, recordings: Iterable[Audio], **options: object
    ) -> Iterator[Transcript]:
        """Yield each recording's transcript in order, while the workers go on with later ones."""
        return _transcripts(self.jobs(recordings, **options))

    def jobs(self, recordings: Iterable[Audio], **options: object) -> Generator[Job, None, None]:
        """As `transcribe_many`, but call each job's `transcript` or `segments` yourself.

        A recording's error is raised there, so one bad file need not end the rest.
        """
        if isinstance(recordings, str | bytes | os.PathLike | np.ndarray) or hasattr(
            recordings, "read"
        ):
            raise OptionError("recordings is a single recording; give a list, or call transcribe")
        backend = self._backend
        checked = effective(options_from(options), backend.manifest.task)
        if checked.channels == "separate":
            return (SeparateChannels(backend, audio, checked) for audio in recordings)
        return iter(Batch(backend, recordings, checked))

    def align(self, audio: Audio, text: str | Script, **options: object) -> Transcript:
        """Time the words of `text`, in their own spelling. The keywords are those of `Options`.

        `text` is what a file for `whisperlite align` holds. A word that is not spoken has no length
        and a probability of 0, and a warning names its line.
        """
        return align(self._split("align a text"), audio, text, _without_speakers(options))

    def choose(
        self,
        audio: Audio,
        phrases: Iterable[str] | Sentences,
        *,
        threshold: float = THRESHOLD,
        **options: object,
    ) -> Choice:
        """Which command of a list or of templates is said, if one has the probability `threshold`.

        The keywords are those of `Options`.
        """
        return choose(
            self._split("score phrases"), audio, phrases, threshold, _without_speakers(options)
        )

    def stream(self, **options: object) -> Stream:
        """Start live captioning. The keywords are those of `Options`."""
        if options.get("channels") not in (None, "mix"):
            raise OptionError("a stream mixes its channels; feed each to a stream of its own")
        return Stream(self._split("caption live"), _without_speakers(options))

    def detect_language(
        self,
        audio: Audio,
        *,
        languages: Sequence[str] = (),
        window: Literal["fit", "full"] = "fit",
        sample_rate: int = SAMPLE_RATE,
    ) -> dict[str, float]:
        """The probability of each language in the first speech, most likely first."""
        options = Options(languages=languages, window=window, sample_rate=sample_rate)
        return detect_language(self._split("give probabilities"), audio, options)


def _transcripts(jobs: Generator[Job, None, None]) -> Iterator[Transcript]:
    with closing(jobs):
        for job in jobs:
            yield job.transcript()


def _without_speakers(keywords: dict[str, object]) -> Options:
    options = options_from(keywords)
    if options.speakers:
        raise OptionError("only transcription tells speakers apart; leave speakers out")
    return options
