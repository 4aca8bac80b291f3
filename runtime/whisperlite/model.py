"""Loading a bundle, and what can be done with it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Concatenate, Literal, ParamSpec, TypeVar

from .audio.reader import Audio
from .audio.samples import SAMPLE_RATE
from .bundle import ENCODER, open_bundle
from .decoding.assistant import Assistant
from .errors import BundleError, OptionError
from .network.interpreter import thread_count
from .network.network import Network
from .options import Options
from .results import Segment, Transcript
from .transcription.live import Stream
from .transcription.one_file import open_one_file
from .transcription.recognizer import SplitRecognizer
from .transcription.recording import Recording
from .transcription.request import Recognizer

_DETECTION_TOKENS = 4  # enough to tell words from a description of a sound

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
        self._recognizer = recognizer

    @_takes_options(Options)
    def transcribe(self, audio: Audio, **options: object) -> Transcript:
        """Transcribe a path, a binary file or an array. The keywords are those of `Options`."""
        return self._recording(audio, options).transcript()

    @_takes_options(Options)
    def segments(self, audio: Audio, **options: object) -> Iterator[Segment]:
        """As `transcribe`, but lazily: audio is read and decoded as the segments are taken."""
        results = self._recording(audio, options).results()
        return (segment for _, segments in results for segment in segments)

    def stream(self, **options: object) -> Stream:
        """Start live captioning. The keywords are those of `Options`."""
        return Stream(self._recognizer, Options(**options))  # type: ignore[arg-type]

    def detect_language(
        self,
        audio: Audio,
        *,
        languages: Sequence[str] = (),
        window: Literal["fit", "full"] = "fit",
        sample_rate: int = SAMPLE_RATE,
    ) -> dict[str, float]:
        """The probability of each language in the first speech, most likely first."""
        recognizer = self._recognizer
        if not isinstance(recognizer, SplitRecognizer):
            raise OptionError("a one-file model gives no probabilities; export a split bundle")
        options = Options(
            languages=languages, window=window, sample_rate=sample_rate,
            max_new_tokens=_DETECTION_TOKENS, temperature=0, draft_length=0, timestamps=False,
        )  # fmt: skip
        return Recording(recognizer, audio, options).language_probs(recognizer)

    def _recording(self, audio: Audio, options: dict[str, object]) -> Recording:
        return Recording(self._recognizer, audio, Options(**options))  # type: ignore[arg-type]


def load(
    path: str | os.PathLike[str],
    threads: int | None = None,
    draft: str | os.PathLike[str] | None = None,
) -> Model:
    """Open a bundle. `threads` defaults to the usable cores; `draft` is a second bundle."""
    bundle, threads = open_bundle(path), thread_count(threads)
    if bundle.manifest.is_one_file:
        if draft is not None:
            raise OptionError("a one-file model cannot take a draft; export a split bundle")
        return Model(open_one_file(bundle, threads))
    if ENCODER not in bundle.manifest.files:
        raise BundleError(f"{path} is a student with no encoder; give it as its teacher's --draft")
    network = Network(bundle, threads)
    assistant = None if draft is None else Assistant(open_bundle(draft), network, threads)
    return Model(SplitRecognizer(network, assistant))
