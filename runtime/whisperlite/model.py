"""Loading a bundle, and what can be done with it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Concatenate, Literal, ParamSpec, TypeVar

from .audio.reader import Audio
from .audio.samples import SAMPLE_RATE
from .bundle import ENCODER, open_bundle
from .catalog import Name, find_bundle, portable_name
from .commands.chooser import THRESHOLD, choose
from .decoding.assistant import Assistant
from .errors import BundleError, OptionError
from .live.stream import Stream
from .network.interpreter import thread_count
from .network.network import Network
from .options import Options, options_from
from .results import Choice, Segment, Transcript
from .text.spellings import names_our_keywords
from .transcription.one_file import open_one_file
from .transcription.recognizer import SplitRecognizer
from .transcription.recording import Recording
from .transcription.request import Recognizer

_DETECTION_TOKENS = 4  # enough to tell words from a description of a sound

_Origin = tuple[str, int | None, str | None]  # the arguments of `load`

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

    def __init__(self, recognizer: Recognizer, origin: _Origin | None = None) -> None:
        self._origin = origin
        self._opened = {os.getpid(): recognizer}

    @property
    def _recognizer(self) -> Recognizer:
        if (process := os.getpid()) not in self._opened:  # a fork has no interpreter's threads
            assert self._origin is not None
            self._opened = {process: _open(*self._origin)}
        return self._opened[process]

    @property
    def languages(self) -> tuple[str, ...]:
        """The codes of those that it can be asked for."""
        return tuple(self._recognizer.ids.languages or ["en"])

    def __getstate__(self) -> dict[str, object]:
        # With the checksums, a library that caches by pickle sees when a bundle was replaced.
        checksums = [record.sha256 for record in self._recognizer.manifest.files.values()]
        return {"_origin": self._origin, "_opened": {}, "_checksums": checksums}

    @_takes_options(Options)
    def transcribe(self, audio: Audio, **options: object) -> Transcript:
        """Transcribe a path, a binary file or an array. The keywords are those of `Options`."""
        return self._recording(audio, options).transcript()

    @_takes_options(Options)
    def segments(self, audio: Audio, **options: object) -> Iterator[Segment]:
        """As `transcribe`, but lazily: audio is read and decoded as the segments are taken."""
        results = self._recording(audio, options).results()
        return (segment for _, segments in results for segment in segments)

    def choose(
        self,
        audio: Audio,
        phrases: Iterable[str],
        *,
        threshold: float = THRESHOLD,
        **options: object,
    ) -> Choice:
        """Which of `phrases` is said, if one has at least the probability `threshold`."""
        recognizer = self._recognizer
        if not isinstance(recognizer, SplitRecognizer):
            raise OptionError("a one-file model cannot score phrases; export a split bundle")
        return choose(recognizer, audio, phrases, threshold, options_from(options))

    def stream(self, **options: object) -> Stream:
        """Start live captioning. The keywords are those of `Options`."""
        return Stream(self._recognizer, options_from(options))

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
        return Recording(self._recognizer, audio, options_from(options))


@names_our_keywords
def load(path: Name, threads: int | None = None, draft: Name | None = None) -> Model:
    """Open a model: a bundle, or a size, a checkpoint or a Hub name, which goes through the cache.

    `threads` defaults to the usable cores. `draft` is a second model.
    """
    recognizer = _open(path, threads, draft)
    origin = portable_name(path), threads, None if draft is None else portable_name(draft)
    return Model(recognizer, origin)


def _open(path: Name, threads: int | None, draft: Name | None) -> Recognizer:
    threads, bundle = thread_count(threads), open_bundle(find_bundle(path))
    if bundle.manifest.is_one_file:
        if draft is not None:
            raise OptionError("a one-file model cannot take a draft; export a split bundle")
        return open_one_file(bundle, threads)
    if ENCODER not in bundle.manifest.files:
        raise BundleError(f"{path} is a student with no encoder; give it as its teacher's --draft")
    network = Network(bundle, threads)
    if draft is None:
        return SplitRecognizer(network)
    return SplitRecognizer(network, Assistant(open_bundle(find_bundle(draft)), network, threads))
