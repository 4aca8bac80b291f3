"""What a model is asked about one window of audio, and what it answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..audio.activity import Survey
from ..audio.samples import Samples
from ..bundle import Manifest, SpecialTokens
from ..decoding.drafts import Draft
from ..decoding.rounds import Tally
from ..network.state import WindowState
from ..options import Options
from ..results import Hypothesis, Scores
from ..text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Request:
    """`context` is the text before the window; `prefix` is its own text that is already settled."""

    samples: Samples
    options: Options
    language: str | None
    timestamps: bool
    context: Sequence[int] = ()
    prefix: Sequence[int] = ()
    draft: Draft | None = None
    index: int = 0
    survey: Survey = field(default_factory=Survey)
    tally: Tally = field(default_factory=Tally)


@dataclass(frozen=True)
class Recognition:
    """`hypotheses` is empty if the model heard no speech and so decoded nothing.

    For the prefix and the best hypothesis, `token_places` has the sample at which each token of a
    word was heard, and `token_times` bounds each text token, if word times were asked for.
    """

    language: str
    hypotheses: tuple[Hypothesis, ...]
    audio_rows: int
    scores: Scores | None = None
    silent: bool = False
    language_probs: dict[str, float] = field(default_factory=dict)
    described: bool = False  # silent, and the model would have named a sound
    capped: bool = False  # by max_new_tokens
    token_places: Sequence[int | None] = ()
    token_times: Sequence[float] = ()
    state: WindowState | None = None  # what it was decoded from; one-file models keep none


class Recognizer(Protocol):
    manifest: Manifest
    ids: SpecialTokens
    tokenizer: Tokenizer
    max_samples: int
    max_context: int
    seeks: bool  # whether it can end a window at a timestamp, before speech that the window cuts
    times_text: bool  # whether it was trained to write timestamps
    conditions: bool  # whether it was trained to follow earlier text
    judges: bool  # whether it can tell speech from other sounds
    aligns: bool  # whether it can time words

    def check(self, options: Options) -> list[str]:
        """Refuse options that this model cannot honour. Returns notes on those it ignores."""

    def recognize(self, request: Request) -> Recognition: ...
