"""What a model is asked about one window of audio, and what it answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from .. import thresholds as th
from ..audio.samples import Samples
from ..decoding.drafts import Draft
from ..decoding.rounds import Tally
from ..hotwords import Terms
from ..options import Options
from ..results import Hypothesis, Scores


@dataclass(frozen=True)
class Request:
    """`context` is the text before the window; `prefix` is its own text that is already settled.

    `origin` is the place of the first sample on the recording's clock.
    """

    samples: Samples
    options: Options
    language: str | None
    timestamps: bool
    context: Sequence[int] = ()
    prefix: Sequence[int] = ()
    draft: Draft | None = None
    origin: int = 0
    tally: Tally = field(default_factory=Tally)
    hotwords: Terms | None = None


@dataclass(frozen=True)
class Attempt:
    """One decoding of a window: its hypotheses, best first, which continue `prefix`.

    `is_silence` is Whisper's own verdict, from its no-speech and log-probability thresholds.
    `heard_logprob` is the average from before hotwords replaced words, by which it is judged.
    """

    language: str
    hypotheses: tuple[Hypothesis, ...]
    audio_rows: int
    scores: Scores | None = None
    prefix: Sequence[int] = ()
    ending: Literal["finished", "looped", "capped"] = "finished"
    is_silence: bool = False
    language_probs: dict[str, float] = field(default_factory=dict)
    heard_logprob: float | None = None

    @property
    def tokens(self) -> tuple[int, ...]:
        return (*self.prefix, *self.hypotheses[0].tokens)

    @property
    def avg_logprob(self) -> float:
        if self.heard_logprob is not None:
            return self.heard_logprob
        return self.scores.avg_logprob if self.scores else 0.0

    @property
    def is_repetitive(self) -> bool:
        is_compressible = self.scores and self.scores.compression_ratio > th.MOST_COMPRESSION
        return self.ending == "looped" or bool(is_compressible)

    @property
    def is_doubtful(self) -> bool:
        return self.is_repetitive or self.avg_logprob < th.LEAST_LOGPROB
