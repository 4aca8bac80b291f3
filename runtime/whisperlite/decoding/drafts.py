"""Guesses at the next tokens. A wrong guess costs time, never correctness."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence

from ..engine.state import Branch, Floats, WindowState

_CONTEXT = 8  # tokens compared to find the place in a text
_NEAR = 16  # a match of one token counts only this close to the expected place


class Draft(ABC):
    knows_its_odds = False  # whether it ends a proposal where it stops being worth verifying

    def prepare(self) -> None:  # noqa: B027
        """Work done once a window, and only if the draft is used."""

    @abstractmethod
    def propose(self, tokens: Sequence[int], count: int) -> list[int]:
        """Up to `count` tokens to follow the generated `tokens`."""

    def verify(self, state: WindowState, branch: Branch) -> tuple[Floats, int]:
        """The logits for a sequence that ends in a proposal, and the call's rows besides it."""
        return state.score([branch]), 0


class TextDraft(Draft):
    """Given tokens: a script, an earlier hypothesis, or the attempt before a retry."""

    def __init__(self, source: Sequence[int], eot: int) -> None:
        self._source = [token for token in source if token != eot]
        self._eot = eot
        self._timed = any(token > eot for token in source)
        self._places: dict[int, list[int]] = defaultdict(list)
        for index, token in enumerate(self._source):
            self._places[token].append(index + 1)
        self._offset = 0  # source position minus tokens generated, at the last match
        self._place = 0

    def prepare(self) -> None:
        """A script runs on across windows."""
        self._offset = self._place

    def propose(self, tokens: Sequence[int], count: int) -> list[int]:
        seen = [token for token in tokens if self._timed or token < self._eot]
        expected = self._offset + len(seen)
        places = self._places.get(seen[-1], ()) if seen else ()
        ranked = [(self._agreement(seen, p), -abs(p - expected), p) for p in places]
        credible = [entry for entry in ranked if entry[0] > 1 or -entry[1] <= _NEAR]
        self._place = max(credible)[2] if credible else expected
        self._offset = self._place - len(seen)
        return self._source[self._place : self._place + count]

    def _agreement(self, seen: Sequence[int], place: int) -> int:
        most = min(_CONTEXT, len(seen), place)
        return next((n for n in range(most) if seen[-1 - n] != self._source[place - 1 - n]), most)
