"""Segments, as they arrive, turned into cues: one each, or regrouped to fit their lines."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise, takewhile

from ..results import Segment
from .joining import joined
from .lines import balanced, line_counts
from .timing import GAP, LONGEST, SHORTEST, SILENCE, Cue
from .units import MID_PHRASE, SENTENCE, Unit, break_cost, columns, milliseconds, one_line, units_of

WIDTH, LINES = 42, 2  # the usual limits for broadcast subtitles

_MOST_UNITS = 100  # in a cue, which bounds the search where times say nothing
_HELD_BACK = 2  # cues that the next segment may still regroup
_GROWTH = 1.25  # of the waiting units between two searches, which keeps the whole cost linear

# Costs, on the scale of `break_cost`.
_CUE, _LONE_WORD, _TOO_SHORT = 1.0, 3 * MID_PHRASE, 5 * MID_PHRASE
_RUN_ON = 1.5  # for each sentence that ends inside a cue
_UNEVEN = 1e-5  # times a cue's units squared: of equally good breaks, the middle one wins


def whole_cue(segment: Segment, keep_lines: bool = False) -> Cue:
    """The segment as one cue, with the times of its speech. It opens with the speaker's label."""
    lines = segment.text.splitlines() if keep_lines else [segment.text]
    text = "\n".join(filter(None, map(one_line, lines)))
    if text and segment.speaker:
        text = f"{_label(segment.speaker)} {text}"
    start, end = milliseconds(segment.start), milliseconds(segment.end)
    return Cue(start, end, text, segment.speaker, segment.language)


def own_cues(segment: Segment, width: int, count: int | None) -> list[Cue]:
    """The segment as one cue if it fits, and else as several."""
    units = _labelled(joined(units_of(segment, ""), width, segment.language), segment.speaker)
    if 0 < len(units) <= _MOST_UNITS and max(line_counts(units, width)) <= (count or math.inf):
        return [whole_cue(segment)._replace(text=balanced(units, width))]
    cutter = Cutter(width, count)
    return cutter.add(segment) + cutter.finish()


def _label(speaker: str) -> str:
    return f"[{one_line(speaker)}]"


def _labelled(units: list[Unit], speaker: str | None) -> list[Unit]:
    """The units of a cue, with the speaker's label joined to the first."""
    if not (speaker and units):
        return units
    text = f"{_label(speaker)} {units[0].text.lstrip()}"
    return [units[0]._replace(text=text, width=columns(text)), *units[1:]]


class Cutter:
    """Regroups words into cues, which come out in order with the times of their speech.

    `width` is in columns. With no `count`, only time limits a cue's lines. No cue holds the words
    of two speakers.
    """

    def __init__(self, width: int, count: int | None) -> None:
        self._width, self._count = width, count or math.inf
        self._turns: dict[str | None, _Turn] = {}
        self._cut: list[Cue] = []

    def add(self, segment: Segment) -> list[Cue]:
        """The cues that no later segment can change or precede."""
        now = milliseconds(segment.start)
        for speaker, turn in list(self._turns.items()):
            if speaker != segment.speaker and turn.end <= now:
                self._cut += self._turns.pop(speaker).finish()
        if segment.speaker not in self._turns:
            self._turns[segment.speaker] = _Turn(self._width, self._count, segment.speaker)
        self._cut += self._turns[segment.speaker].add(segment)
        starts = [turn.start for turn in self._turns.values()]
        return self._release(min(now, *starts) if segment.speaker else math.inf)

    def finish(self) -> list[Cue]:
        while self._turns:
            self._cut += self._turns.popitem()[1].finish()
        return self._release(math.inf)

    def _release(self, until: float) -> list[Cue]:
        cues = self._cut
        if len({cue.speaker for cue in cues}) > 1:
            cues.sort(key=lambda cue: cue.start)
        ready = list(takewhile(lambda cue: cue.start <= until, cues))
        self._cut = cues[len(ready) :]
        return ready


class _Turn:
    """One speaker's words that are not in a cue yet."""

    def __init__(self, width: int, count: float, speaker: str | None) -> None:
        self._width, self._count, self._speaker = width, count, speaker
        self._language: str | None = None
        self._units: list[Unit] = []
        self._held = 0  # how many the last search left waiting

    @property
    def start(self) -> float:
        return self._units[0].start if self._units else math.inf

    @property
    def end(self) -> float:
        return self._units[-1].end if self._units else 0

    def add(self, segment: Segment) -> list[Cue]:
        self._language = segment.language
        new = units_of(segment, "".join(unit.text for unit in self._units))
        self._units = joined([*self._units, *new], self._width, segment.language)
        if len(self._units) < _GROWTH * self._held:
            return []
        cues = self._take(self._best_ends()[:-_HELD_BACK])
        self._held = len(self._units)
        return cues

    def finish(self) -> list[Cue]:
        return self._take(self._best_ends())

    def _best_ends(self) -> list[int]:
        """Where each cue ends, in the cheapest grouping of the waiting units."""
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
        counts = line_counts(_labelled(units, self._speaker), self._width)
        for index, lines in enumerate(counts):
            too_long = lines > self._count or units[index].end - units[0].start > LONGEST
            if index and (too_long or units[index].start - units[index - 1].end > SILENCE):
                return
            yield first + index + 1

    def _cost(self, first: int, end: int) -> float:
        units = self._units
        room = units[end].start - units[first].start if end < len(units) else math.inf
        size = _LONE_WORD * (end - first == 1) + _UNEVEN * (end - first) ** 2
        return _CUE + size + _TOO_SHORT * (room < SHORTEST + GAP)

    def _take(self, ends: list[int]) -> list[Cue]:
        groups = [self._units[first:end] for first, end in pairwise([0, *ends])]
        self._units = self._units[ends[-1] :] if ends else self._units
        texts = (balanced(_labelled(units, self._speaker), self._width) for units in groups)
        return [
            Cue(units[0].start, units[-1].end, text, self._speaker, self._language)
            for units, text in zip(groups, texts, strict=True)
        ]
