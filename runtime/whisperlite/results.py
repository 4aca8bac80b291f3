"""What transcription returns. Times are seconds from the start of the audio."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Word:
    start: float
    end: float
    text: str
    probability: float


@dataclass(frozen=True)
class Scores:
    """`token_logprobs` match the segment's tokens; the rest describe the window it came from."""

    token_logprobs: tuple[float, ...]
    avg_logprob: float
    no_speech_prob: float
    compression_ratio: float
    temperature: float


@dataclass(frozen=True)
class Segment:
    """A stretch of text with its times.

    `tokens` include timestamps. `scores` is None for one-file models, which give none. `language`
    is the one that is spoken in it. `speaker` is a name or a number from "1", if voices or channels
    are told apart. `channel` is the one that it was heard on, if channels are kept apart.
    """

    start: float
    end: float
    text: str
    tokens: tuple[int, ...]
    words: tuple[Word, ...] = ()
    scores: Scores | None = None
    language: str | None = None
    speaker: str | None = None
    channel: int | None = None


@dataclass(frozen=True)
class Hypothesis:
    """All that was generated for a window, end-of-text included, with one score a token.

    `score` is the sum of `token_logprobs` over their count to the power `length_penalty`.
    `top_tokens` holds (token, log-probability) pairs; the logits are [tokens, n_vocab].
    """

    text: str
    tokens: tuple[int, ...]
    token_logprobs: tuple[float, ...] = ()
    score: float = 0.0
    top_tokens: tuple[tuple[tuple[int, float], ...], ...] = ()
    raw_logits: NDArray[np.float32] | None = field(default=None, compare=False, repr=False)
    processed_logits: NDArray[np.float32] | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Window:
    """Up to 30 s that the model heard at once. `hypotheses` are ordered best first."""

    start: float
    end: float
    audio_rows: int
    hypotheses: tuple[Hypothesis, ...]
    scores: Scores | None = None


@dataclass(frozen=True)
class Selection:
    """The part of a recording that was transcribed, as the options of the same names chose it."""

    start: float = 0.0
    end: float | None = None
    channels: Literal["mix", "separate"] | int = "mix"
    audio_track: int | None = None


@dataclass(frozen=True)
class Transcript:
    """`language` is None when there was no speech to detect it from.

    `complete` is False when the file was damaged or cut short; `warnings` says where. `missed`
    has the start and end of each stretch that sounded like speech but gave no text. `redacted`
    has those of the words that were changed in saved JSON, which no page may play.
    """

    text: str
    language: str | None
    language_probs: dict[str, float]
    duration: float
    segments: tuple[Segment, ...]
    windows: tuple[Window, ...]
    complete: bool = True
    warnings: tuple[str, ...] = ()
    missed: tuple[tuple[float, float], ...] = ()
    selection: Selection | None = None
    redacted: tuple[tuple[float, float], ...] = ()


@dataclass(frozen=True)
class Alternative:
    """A command that the audio may be. Sentences with the same intent and slots count as one."""

    text: str
    probability: float
    intent: str | None = None
    slots: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Choice:
    """`text` is the command as its list or template has it, or None when the audio is none of them.

    `intent` and `slots` are its template's. `alternatives` are the commands that the search found,
    best first, the chosen one included. `probabilities` has the same by text, and for a list every
    phrase; what they lack of 1 is the probability of none. `heard` is the free transcript when
    `text` is None.
    """

    text: str | None
    probabilities: dict[str, float]
    intent: str | None = None
    slots: dict[str, Any] = field(default_factory=dict)
    alternatives: tuple[Alternative, ...] = ()
    heard: str | None = None


@dataclass(frozen=True)
class Caption:
    """One live update. Append `stable` to what is shown; `tentative` replaces the last one.

    `final` says that `stable` ends an utterance. `words` are those of `stable`, with their times.
    `language` is the one being spoken, as far as that is known.
    """

    stable: str
    tentative: str
    time: float
    final: bool = False
    words: tuple[Word, ...] = ()
    language: str | None = None
