"""Transcription options, declared once for the API, the command line and the docs."""

from __future__ import annotations

import math
import os
import re
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import islice
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

from .audio.samples import HIGHEST_RATE, LOWEST_RATE, SAMPLE_RATE
from .bundle.rules import LEAST_LOGPROB, MOST_COMPRESSION, NO_SPEECH
from .errors import OptionError
from .results import Segment, Selection
from .speakers.names import checked_names
from .text.languages import language_code
from .text.spellings import check_keywords
from .text.times import parse_time

T = TypeVar("T")

MOST_HOTWORDS, LONGEST_HOTWORD = 20_000, 200  # terms, and characters in one

_PLAIN_TOKENS = 224  # openai/whisper's limit for one window
_LATEST = 10**7  # seconds: four months
_SURROGATE = re.compile("[\ud800-\udfff]")


class _Unchosen(str):
    """A default that gives way to the one that a bundle names."""


def option(default: T, description: str, kind: type, **rules: Any) -> T:
    """`rules`: `choices`, `low` and `high`, `many` for a list of values, `is_time`, or
    `words` that may stand in place of a number."""
    return field(default=default, metadata={"help": description, "kind": kind, **rules})


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keyword arguments of `Model.transcribe`, and the flags of `whisperlite transcribe`."""

    language: str | None = option(None, "spoken language, a code or a name; else detected", str)
    languages: Sequence[str] = option((), "limit detection to these languages", str, many=True)
    task: Literal["transcribe", "translate"] = option(
        cast(Literal["transcribe"], _Unchosen("transcribe")),
        "write what is said, or English; a fine-tune may name its own",
        str,
        choices=("transcribe", "translate"),
    )
    window: Literal["fit", "full"] = option(
        "fit", "fit pools the padding; full is the exact model", str, choices=("fit", "full")
    )
    timestamps: bool = option(True, "split the text into timed segments", bool)
    word_timestamps: bool = option(False, "time each word", bool)
    vad: bool = option(True, "skip silence and sounds that are not speech", bool)
    plain: bool = option(False, "decode as openai/whisper does, with none of our additions", bool)
    prompt: str | None = option(None, "text that precedes each window: names, style", str)
    hotwords: Sequence[str] = option(
        (), "names and terms to spell as given, if said", str, many=True
    )
    condition_on_previous_text: bool | None = option(
        None, "prompt each window with the text before it, so that they run one after another; "
        "else only plain decoding and live captions do", bool,
    )  # fmt: skip
    beam_size: int = option(1, "beams; 1 is greedy", int, low=1, high=32)
    length_penalty: float = option(
        1.0, "beam scores are divided by length to this power", float, low=-10, high=10
    )
    n_best: int = option(1, "beam hypotheses to keep for each window", int, low=1)
    temperature: float | Sequence[float] = option(
        (0.0, 0.2, 0.4, 0.6, 0.8, 1.0),
        "tried in order until a result passes the thresholds; 0 does not sample",
        float,
        low=0,
        high=1000,
        many=True,
    )
    seed: int = option(0, "seed for sampling", int, low=0)
    compression_ratio_threshold: float | None = option(
        MOST_COMPRESSION, "retry when the text compresses by more than this", float
    )
    logprob_threshold: float | None = option(
        LEAST_LOGPROB, "retry when the average log-probability is below this", float
    )
    no_speech_threshold: float | None = option(
        NO_SPEECH, "drop a window above this no-speech probability that also fails the "
        "log-probability threshold", float,
    )  # fmt: skip
    suppress_tokens: Sequence[int] = option(
        (-1,), "token ids never to emit; -1 is the checkpoint's list", int, low=-1, many=True
    )
    max_new_tokens: int | None = option(None, "cap on each window's tokens", int, low=1)
    top_k: int = option(0, "report this many alternatives for each token", int, low=0, high=1000)
    full_scores: bool = option(False, "keep every step's raw and processed logits", bool)
    draft_text: str | None = option(None, "expected text; speeds decoding up if right", str)
    draft_length: int | None = option(
        None, "tokens to draft each round, 0 for none; else adaptive", int, low=0, high=448
    )
    latency: float = option(
        1.5,
        "live captions: seconds within which half of the words are stable",
        float,
        low=0.5,
        high=10,
    )
    audio_track: int | None = option(
        None, "a file's audio track, from 0; else its default", int, low=0
    )
    channels: Literal["mix", "separate"] | int | None = option(
        None, "separate transcribes each channel as a speaker; a number, from 1, picks one; mix "
        "is the default, without its warning of different voices", int, low=1,
        words=("mix", "separate"),
    )  # fmt: skip
    speakers: Literal["auto"] | int | None = option(
        None, "label each segment with who spoke, by voice: auto, or how many people speak", int,
        low=1, high=100, words=("auto",),
    )  # fmt: skip
    speaker_model: str | os.PathLike[str] | None = option(
        None, "an ONNX voice embedding model to use in place of CAM++", Path, metavar="FILE"
    )
    speaker_names: Sequence[str] = option(
        (), "the speakers' names, in the order in which they first speak", str, many=True
    )
    start: float | str = option(
        0.0, "seconds into the audio at which to begin", float, low=0, high=_LATEST, is_time=True
    )
    end: float | str | None = option(
        None, "seconds into the audio at which to stop", float, low=0, high=_LATEST, is_time=True
    )
    sample_rate: int = option(
        SAMPLE_RATE, "rate of array or raw input", int, low=LOWEST_RATE, high=HIGHEST_RATE
    )
    progress: Callable[[float, float | None], None] | None = option(
        None, "called after each window with the seconds done and, if known, the total", object
    )
    on_segment: Callable[[Segment], None] | None = option(
        None, "called with each segment as soon as it is final", object
    )
    priority: int = option(0, "of calls that share a model, the highest runs first", int)
    cancel: threading.Event | None = option(
        None, "set it to stop the work before its next decoder call", threading.Event
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "hotwords", _hotwords(self.hotwords))
        check_fields(self)
        if self.language is not None:
            object.__setattr__(self, "language", language_code(self.language))
        object.__setattr__(self, "languages", tuple(map(language_code, self.languages)))
        if not self.temperatures:
            raise OptionError("temperature is empty; give at least one value")
        if self.end is not None and float(self.end) <= float(self.start):
            raise OptionError(f"end is {self.end:g} s; give a time after start, {self.start:g} s")
        if self.n_best > self.beam_size:
            raise OptionError(f"n_best is {self.n_best}; raise beam_size to at least that")
        object.__setattr__(self, "speaker_names", checked_names(self.speaker_names))
        if self.channels == "separate" and self.speakers:
            raise OptionError("separate channels are the speakers already; leave speakers out")
        if self.speaker_names and not self.speakers and self.channels != "separate":
            object.__setattr__(self, "speakers", "auto")

    @property
    def selection(self) -> Selection:
        end = None if self.end is None else float(self.end)
        return Selection(float(self.start), end, self.channels or "mix", self.audio_track)

    @property
    def temperatures(self) -> tuple[float, ...]:
        value = self.temperature
        return tuple(map(float, value if isinstance(value, Sequence) else [value]))


def _hotwords(given: Any) -> tuple[Any, ...]:
    """The terms of a list, or of a text with commas. Past the limits, no more of it is read."""
    if isinstance(given, str):
        given = given.split(",", MOST_HOTWORDS)
    terms = tuple(islice(given, MOST_HOTWORDS + 1)) if isinstance(given, Iterable) else (given,)
    if len(terms) > MOST_HOTWORDS:
        raise OptionError(f"there are too many hotwords; give at most {MOST_HOTWORDS} terms")
    for term in terms:
        if isinstance(term, str) and len(term) > LONGEST_HOTWORD:
            raise OptionError(
                f"the hotword {term[:40]!r}... is over {LONGEST_HOTWORD} characters; give each "
                "term by itself"
            )
    return terms


def options_from(keywords: dict[str, Any]) -> Options:
    check_keywords(keywords, [declared.name for declared in fields(Options)])
    return Options(**keywords)


def with_default_task(options: Options, task: Literal["transcribe", "translate"]) -> Options:
    return replace(options, task=task) if isinstance(options.task, _Unchosen) else options


def effective(options: Options, task: Literal["transcribe", "translate"]) -> Options:
    """Return the options with a bundle's default task, and with what `plain` stands for."""
    options = with_default_task(options, task)
    if options.speakers:
        options = replace(options, word_timestamps=True)  # a speaker may change at any word
    if not options.plain:
        return options
    most = options.max_new_tokens or _PLAIN_TOKENS
    drafts = options.draft_length or 0
    return replace(
        options, window="full", vad=False, draft_length=drafts, max_new_tokens=most,
        condition_on_previous_text=options.condition_on_previous_text is not False,
    )  # fmt: skip


def check_fields(options: Any) -> None:
    """Hold a dataclass's values to the rules of its fields, and make its lists tuples."""
    for declared in fields(options):
        value = getattr(options, declared.name)
        if value is None and "None" in str(declared.type):
            continue
        if isinstance(value, str) and declared.metadata.get("is_time"):
            object.__setattr__(options, declared.name, value := parse_time(value))
        several = declared.metadata.get("many") and not isinstance(value, str | Real | None)
        values = tuple(value) if several else (value,)
        for item in values:
            _check(declared.name, item, **declared.metadata)
        if declared.metadata.get("many"):
            object.__setattr__(options, declared.name, values)


def _check(
    name: str,
    value: Any,
    kind: type,
    choices: Sequence[str] = (),
    low: float = -math.inf,
    high: float = math.inf,
    words: Sequence[str] = (),
    **_: Any,
) -> None:
    if words and isinstance(value, str):
        if value not in words:
            raise OptionError(f"{name} is {value!r}; choose {', '.join(words)} or a number")
        return
    accepted: dict[type, Any] = {int: Integral, float: Real, Path: str | os.PathLike}
    if not isinstance(value, accepted.get(kind, kind)):
        raise OptionError(f"{name} is {value!r}; give a value of type {kind.__name__}")
    if choices and value not in choices:
        raise OptionError(f"{name} is {value!r}; choose {' or '.join(choices)}")
    if kind in (int, float) and not low <= value <= high:
        limits = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise OptionError(f"{name} is {value}; give a number {limits}")
    if kind is str and _SURROGATE.search(value):
        raise OptionError(f"{name} holds bytes that are not text; give it as UTF-8")
