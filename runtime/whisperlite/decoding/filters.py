"""Which tokens may come next. A rule sees only the tokens generated so far, so it can be
applied at any position of a draft or a beam."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..bundle import SpecialTokens
from ..engine.state import Floats
from .scores import logsumexp


class Filters:
    def __init__(
        self, ids: SpecialTokens, timestamps: bool, suppress: Sequence[int] = (-1,)
    ) -> None:
        self.ids = ids
        self.timestamps = timestamps
        chosen = {*suppress, *(ids.suppress if -1 in suppress else ())} - {-1}
        self._suppress = np.array(sorted(chosen.union(ids.control)))

    def __call__(self, logits: Floats, tokens: Sequence[int]) -> None:
        """Set the logits [n_vocab] of what may not follow `tokens` to minus infinity."""
        logits[self._suppress] = -np.inf
        if not tokens:
            logits[self.ids.begin_suppress] = -np.inf
        if self.timestamps:
            logits[self.ids.no_timestamps] = -np.inf
            for rule in TIMESTAMP_RULES:
                rule(logits, tokens, self.ids)


def closes_segment(tokens: Sequence[int], ids: SpecialTokens) -> bool:
    return len(tokens) >= 2 and tokens[-1] >= ids.timestamp_begin > tokens[-2]


def start_with_an_early_timestamp(
    logits: Floats, tokens: Sequence[int], ids: SpecialTokens
) -> None:
    if not tokens:
        logits[: ids.timestamp_begin] = -np.inf
        logits[ids.timestamp_begin + ids.max_initial_timestamp_index + 1 :] = -np.inf


def pair_timestamps(logits: Floats, tokens: Sequence[int], ids: SpecialTokens) -> None:
    """After a closing timestamp comes an opening one or the end; after an opening one, text."""
    if closes_segment(tokens, ids):
        logits[: ids.eot] = -np.inf
    elif tokens and tokens[-1] >= ids.timestamp_begin:
        logits[ids.timestamp_begin :] = -np.inf


def never_go_back(logits: Floats, tokens: Sequence[int], ids: SpecialTokens) -> None:
    """A segment may open where the last one closed, but must close after it opened."""
    last = next((token for token in reversed(tokens) if token >= ids.timestamp_begin), None)
    if last is not None:
        logits[ids.timestamp_begin : last + (not closes_segment(tokens, ids))] = -np.inf


def prefer_likely_timestamps(logits: Floats, tokens: Sequence[int], ids: SpecialTokens) -> None:
    """Neighbouring timestamps share their probability, so they compete with text together."""
    if logsumexp(logits[ids.timestamp_begin :]) > logits[: ids.timestamp_begin].max():
        logits[: ids.timestamp_begin] = -np.inf


TIMESTAMP_RULES = (
    start_with_an_early_timestamp,
    pair_timestamps,
    never_go_back,
    prefer_likely_timestamps,
)
