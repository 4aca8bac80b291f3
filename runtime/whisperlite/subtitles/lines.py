"""A cue's text in as few lines as it needs, of about the same width."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cache

from .units import Unit, break_cost

# Lines cost the squares of their shares of the width, so a comma outweighs a split of 35 to 65.
_BREAK_WEIGHT = 0.04
_LONE_WORD = 1.0


def line_counts(units: Sequence[Unit], width: int) -> Iterator[int]:
    """The fewest lines that hold the first unit, the first two, and so on."""
    count, used = 0, math.inf
    for unit in units:
        used += unit.space + unit.width
        if used > width:
            count, used = count + 1, unit.width
        yield count


def balanced(units: Sequence[Unit], width: int) -> str:
    """The units as lines, broken at punctuation and pauses where the balance allows."""

    @cache
    def best(first: int, lines: int) -> tuple[float, tuple[int, ...]]:
        """The cost of the units from `first` on, and where each of their lines ends."""
        if first == len(units) or not lines:
            return 0.0 if first == len(units) else math.inf, ()
        choices: list[tuple[float, tuple[int, ...]]] = []
        used = -units[first].space
        for end in range(first + 1, len(units) + 1):
            used += units[end - 1].space + units[end - 1].width
            if used > width and choices:
                break
            cost = (used / width) ** 2 + _LONE_WORD * (end == first + 1)
            if end < len(units):
                cost += _BREAK_WEIGHT * break_cost(units[end - 1], units[end])
            rest, ends = best(end, lines - 1)
            choices.append((cost + rest, (end, *ends)))
        return min(choices)

    _, ends = best(0, max(line_counts(units, width)))
    parts = (units[first:end] for first, end in zip((0, *ends), ends, strict=False))
    return "\n".join("".join(unit.text for unit in part).lstrip() for part in parts)
