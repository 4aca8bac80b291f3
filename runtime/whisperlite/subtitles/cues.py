"""Segments, as they arrive, regrouped into cues that fit their lines and stay long enough."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ..results import Segment
from .lines import balanced, line_counts
from .units import MID_PHRASE, SENTENCE, Unit, break_cost, units_of

_SHORTEST, _LONGEST = 834, 7000  # milliseconds on screen: 5/6 s is 20 frames of film
_LATEST = 1500  # lines too narrow for the speech get shorter cues, rather than ever later ones
_SILENCE = 2000  # no cue spans one
_MOST_UNITS = 100  # in a cue, which bounds the search where times say nothing
_HELD_BACK = 2  # cues that the next segment may still regroup

# Costs, on the scale of `break_cost`.
_CUE, _LONE_WORD, _TOO_SHORT = 1.0, 3 * MID_PHRASE, 5 * MID_PHRASE
_RUN_ON = 1.5  # for each sentence that ends inside a cue


class Cue(NamedTuple):
    start: int
    end: int
    text: str


class Cutter:
    """`width` is in columns. With no `count`, only time limits a cue's lines."""

    def __init__(self, width: int, count: int | None) -> None:
        self._width, self._count = width, count or math.inf
        self._units: list[Unit] = []
        self._shown_until = 0

    def add(self, segment: Segment) -> list[Cue]:
        self._units += units_of(segment)
        return list(self._take(self._best_ends()[:-_HELD_BACK], math.inf))

    def finish(self, duration: int) -> list[Cue]:
        return list(self._take(self._best_ends(), duration))

    def _best_ends(self) -> list[int]:
        """Where the cheapest run of cues over the waiting units ends each."""
        units = self._units
        breaks = [*(break_cost(a, b) for a, b in pairwise(units)), 0.0]
        best: dict[int, tuple[float, list[int]]] = {0: (0.0, [])}
        for first in range(len(units)):
            before, ends = best[first]
            for end in self._possible_ends(first):
                cost = before + self._cost(first, end) + breaks[end - 1]
                if end not in best or cost < best[end][0]:
                    best[end] = cost, [*ends, end]
                before += _RUN_ON * (breaks[end - 1] == SENTENCE)
        return best[len(units)][1]

    def _possible_ends(self, first: int) -> Iterator[int]:
        units = self._units[first : first + _MOST_UNITS]
        for index, lines in enumerate(line_counts(units, self._width)):
            too_long = lines > self._count or units[index].end - units[0].start > _LONGEST
            if index and (too_long or units[index].start - units[index - 1].end > _SILENCE):
                return
            yield first + index + 1

    def _cost(self, first: int, end: int) -> float:
        units = self._units
        room = units[end].start - units[first].start if end < len(units) else math.inf
        return _CUE + _LONE_WORD * (end - first == 1) + _TOO_SHORT * (room < _SHORTEST)

    def _take(self, ends: list[int], duration: float) -> Iterator[Cue]:
        units = self._units
        for first, end in pairwise([0, *ends]):
            following = units[end].start if end < len(units) else math.inf
            # A cue that is short of time appears early if it can, and else delays the next.
            early = min(following, max(duration, units[end - 1].end)) - _SHORTEST
            start = int(max(self._shown_until, min(units[first].start, early)))
            spoken = min(units[end - 1].end, following, start + _LONGEST)
            until = max(spoken, min(start + _SHORTEST, following + _LATEST), start + 1)
            self._shown_until = int(until)
            yield Cue(start, self._shown_until, balanced(units[first:end], self._width))
        self._units = units[ends[-1] :] if ends else units
