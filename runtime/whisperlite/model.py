"""Loading a bundle, and what can be done with it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Concatenate, Literal, ParamSpec, TypeVar

from .audio.activity import VoiceDetector
from .audio.reader import SAMPLE_RATE, Audio, Reader, fill
from .bundle import ENCODER, open_bundle
from .decoding.assistant import Assistant
from .errors import BundleError, OptionError
from .network.interpreter import thread_count
from .network.network import Network
from .options import Options
from .results import Segment, Transcript
from .transcription.live import Stream
from .transcription.one_file import OneFileRecognizer
from .transcription.recognizer import SplitRecognizer
from .transcription.recording import Engine, Recording
from .transcription.request import Recognizer

P = ParamSpec("P")
R = TypeVar("R")


def _takes_options(
    _: Callable[P, Options],
) -> Callable[[Callable[..., R]], Callable[Concatenate[Model, Audio, P], R]]:
    """Gives a method's keywords the types of the fields of `Options`."""
    return lambda method: method


class Model:
    """A loaded bundle; make one with `load`. Threads may share it."""

    def __init__(self, recognizer: Recognizer) -> None:
        self._engine = Engine(recognizer, VoiceDetector())

    @_takes_options(Options)
    def transcribe(self, audio: Audio, **options: object) -> Transcript:
        """Transcribe a path, a binary file or an array. The keywords are those of `Options`."""
        return self._recording(audio, options).transcript()

    @_takes_options(Options)
    def segments(self, audio: Audio, **options: object) -> Iterator[Segment]:
        """As `transcribe`, but lazily: audio is read and decoded as the segments are taken."""
        windows = self._recording(audio, options).windows()
        return (segment for _, segments in windows for segment in segments)

    def stream(self, **options: object) -> Stream:
        """Start live captioning. The keywords are those of `Options`."""
        return Stream(self._engine, Options(**options))  # type: ignore[arg-type]

    def detect_language(
        self,
        audio: Audio,
        *,
        languages: Sequence[str] = (),
        window: Literal["fit", "full"] = "fit",
        sample_rate: int = SAMPLE_RATE,
    ) -> dict[str, float]:
        """The probability of each language in the first window, most likely first."""
        recognizer = self._engine.recognizer
        if not isinstance(recognizer, SplitRecognizer):
            raise OptionError("a one-file model gives no probabilities; export a split bundle")
        options = Options(languages=languages, window=window, sample_rate=sample_rate)
        recognizer.check(options)
        size = recognizer.max_samples
        with closing(iter(Reader(audio, sample_rate))) as blocks:
            samples = fill(next(blocks), blocks, size)[:size]
        return recognizer.detect_language(samples, options)

    def _recording(self, audio: Audio, options: dict[str, object]) -> Recording:
        return Recording(self._engine, audio, Options(**options))  # type: ignore[arg-type]


def load(
    path: str | os.PathLike[str],
    threads: int | None = None,
    draft: str | os.PathLike[str] | None = None,
) -> Model:
    """Open a bundle. `threads` defaults to the usable cores; `draft` is a second bundle."""
    bundle, threads = open_bundle(path), thread_count(threads)
    if bundle.manifest.kind == "single-file":
        if draft is not None:
            raise OptionError("a one-file model cannot take a draft; export a split bundle")
        return Model(OneFileRecognizer(bundle.graph_files[0], bundle, threads))
    if ENCODER not in bundle.manifest.files:
        raise BundleError(f"{path} is a student with no encoder; give it as its teacher's --draft")
    network = Network(bundle, threads)
    assistant = None if draft is None else Assistant(open_bundle(draft), network, threads)
    return Model(SplitRecognizer(network, assistant))
