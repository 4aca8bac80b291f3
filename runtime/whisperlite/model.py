"""What can be done with a loaded model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar

from .aligning.aligner import align
from .audio.reader import Audio
from .audio.samples import SAMPLE_RATE
from .commands import Sentences
from .commands.chooser import THRESHOLD, choose
from .errors import OptionError
from .live.stream import Stream
from .options import Options, options_from
from .pipeline.channels import SeparateChannels
from .pipeline.recording import Recording
from .results import Choice, Segment, Transcript
from .whisper.recognizer import SplitRecognizer
from .whisper.request import Recognizer

_DETECTION_TOKENS = 4  # enough to tell words from a description of a sound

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

    def __init__(self, recognizer: Recognizer | Callable[[], Recognizer]) -> None:
        self._source = recognizer  # a function gives each process a recognizer of its own

    @property
    def _recognizer(self) -> Recognizer:
        return self._source() if callable(self._source) else self._source

    @property
    def languages(self) -> tuple[str, ...]:
        """The codes of those that it can be asked for."""
        return tuple(self._recognizer.ids.languages or ["en"])

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._source = state.get("_source") or _loading().Opener.from_old_pickle(state)

    @_takes_options(Options)
    def transcribe(self, audio: Audio, **options: object) -> Transcript:
        """Transcribe a path, a binary file or an array. The keywords are those of `Options`."""
        return self._recording(audio, options).transcript()

    @_takes_options(Options)
    def segments(self, audio: Audio, **options: object) -> Iterator[Segment]:
        """As `transcribe`, but lazily: audio is read and decoded as the segments are taken."""
        return self._recording(audio, options).segments()

    def align(self, audio: Audio, text: str, **options: object) -> Transcript:
        """Time the words of `text`, in their own spelling. The keywords are those of `Options`.

        A word that is not spoken has no length and a probability of 0, and a warning names it.
        """
        return align(self._recognizer, audio, text, options_from(options))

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
        recognizer = self._recognizer
        if not isinstance(recognizer, SplitRecognizer):
            raise OptionError("a one-file model cannot score phrases; export a split bundle")
        return choose(recognizer, audio, phrases, threshold, options_from(options))

    def stream(self, **options: object) -> Stream:
        """Start live captioning. The keywords are those of `Options`."""
        if options.get("channels") not in (None, "mix"):
            raise OptionError("a stream mixes its channels; feed each to a stream of its own")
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

    def _recording(self, audio: Audio, options: dict[str, object]) -> Recording | SeparateChannels:
        checked = options_from(options)
        kind = SeparateChannels if checked.channels == "separate" else Recording
        return kind(self._recognizer, audio, checked)


def _loading() -> Any:
    """The module above this one where loading lives. Older pickles and programs look here."""
    return import_module("whisperlite.catalog.loading")


def __getattr__(name: str) -> Any:
    if name == "load":
        return _loading().load
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
