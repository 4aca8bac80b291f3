"""A subtitle file with new times, and every other character as it was."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from ..results import Segment
from ..subtitles.cues import whole_cue
from ..subtitles.markup import timing
from ..subtitles.timing import Timer
from ..subtitles.units import milliseconds
from .cue_files import OPENINGS, WORD_TIME
from .script import Script


def retimed(
    script: Script, cues: Sequence[Segment], duration: float, chars_per_second: float
) -> str:
    """Return the file with the times of `cues`.

    One that moved stays until it can be read, and loses the times of its words.
    """
    order = sorted(range(len(cues)), key=lambda index: cues[index].start)
    timer = Timer(chars_per_second, movable=False)
    timed = timer.add(whole_cue(cues[index]) for index in order)
    timed += timer.finish(milliseconds(duration))
    shown = dict(zip(order, timed, strict=True))
    lines, opening = script.source.split("\n"), OPENINGS[script.format]
    rows = [row for row, line in enumerate(lines) if opening.match(line)]
    for index, (row, end) in enumerate(pairwise([*rows, len(lines)])):
        old, new = script.passages[index], cues[index]
        if (new.start, new.end) != (old.start, old.end):
            lines[row] = opening.sub(timing(shown[index], script.format), lines[row], count=1)
            lines[row:end] = [WORD_TIME.sub("", line) for line in lines[row:end]]
    return "\n".join(lines)
