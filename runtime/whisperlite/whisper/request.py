"""What a model is asked about one window of audio, and what it answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..audio.samples import Samples
from ..bundle import Manifest, SpecialTokens
from ..decoding.drafts import Draft
from ..decoding.rounds import Tally
from ..options import Options
from ..results import Hypothesis, Scores
from ..text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Request:
    """`context` is the text before the window; `prefix` is its own text that is already settled.

    `carried` is what a model that chooses its own windows returned for the last one.
    """

    samples: Samples
    options: Options
    language: str | None
    timestamps: bool
    context: Sequence[int] = ()
    prefix: Sequence[int] = ()
    draft: Draft | None = None
    index: int = 0
    tally: Tally = field(default_factory=Tally)
    carried: object = None
    is_last: bool = True  # whether the audio ends with these samples


@dataclass(frozen=True)
class Recognition:
    """A window's hypotheses, best first.

    A model that chooses its own windows also says how many samples it has `used`, and what is to
    be `carried` to the next window. Its tokens then hold only the text of those samples.
    """

    language: str
    hypotheses: tuple[Hypothesis, ...]
    audio_rows: int
    scores: Scores | None = None
    language_probs: dict[str, float] = field(default_factory=dict)
    used: int | None = None
    carried: object = None
    missed: Sequence[tuple[int, int]] = ()  # samples of the window with speech that gave no text


class Recognizer(Protocol):
    """What the window loop needs to know of any model."""

    manifest: Manifest
    ids: SpecialTokens
    tokenizer: Tokenizer
    max_samples: int
    max_context: int
    seeks: bool  # whether it can end a window at a timestamp, before speech that the window cuts
    times_text: bool  # whether it was trained to write timestamps
    conditions: bool  # whether it was trained to follow earlier text
    aligns: bool  # whether it exposes the attention that times words
    chooses_windows: bool  # whether it finds the speech itself, and says where to go on

    def check(self, options: Options) -> list[str]:
        """Refuse options that this model cannot honour. Returns notes on those it ignores."""

    def recognize(self, request: Request) -> Recognition:
        """Decode the window once, with no retry."""
