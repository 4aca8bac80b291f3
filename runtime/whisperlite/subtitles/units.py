"""A segment as units: the pieces of text between which a line may break, each with its time."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..results import Segment
from ..text.languages import UNSPACED
from ..text.sentences import ends_sentence, separator

# A line may break at a space, or between the characters of a script that has none.
_UNIT = re.compile(rf" ?\S[^\s{UNSPACED}]*")
_CLAUSE_END = re.compile(r"[,;:—–，、；：،؛][\"'”’»)\]」』]*$")

_PAUSE = 300  # milliseconds between words that a listener hears as a break
SENTENCE, CLAUSE, MID_PHRASE = 0.0, 1.0, 4.0  # what a break there costs


class Unit(NamedTuple):
    """Times are milliseconds. `text` has the space before it, if it has one."""

    start: int
    end: int
    text: str
    width: int  # in columns, without that space
    closes_segment: bool = False

    @property
    def space(self) -> int:
        return int(self.text.startswith(" "))


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def one_line(text: str) -> str:
    """The text with control characters and runs of white space as single spaces."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())


def columns(text: str) -> int:
    """The text's width on a screen, where a Chinese character takes two columns."""
    from wcwidth import wcswidth

    return int(wcswidth(text))


def units_of(segment: Segment, before: str) -> list[Unit]:
    """The segment's units, timed by its words, or else by their share of its text.

    `before` is the text that they follow.
    """
    text = one_line(segment.text)
    pace = (segment.end - segment.start) / max(1, len(text))
    timed = [(w.start, w.end, " " * w.text[:1].isspace() + one_line(w.text)) for w in segment.words]
    timed = timed or [
        (segment.start + pace * found.start(), segment.start + pace * found.end(), found[0])
        for found in _UNIT.finditer(text)
    ]
    units = [
        Unit(milliseconds(start), milliseconds(end), piece, columns(piece.lstrip()))
        for start, end, piece in timed
        if piece.strip()
    ]
    if units:
        units[0] = units[0]._replace(text=separator(before, text) + units[0].text.lstrip())
    return units and [*units[:-1], units[-1]._replace(closes_segment=True)]


def break_cost(before: Unit, after: Unit) -> float:
    """How much a break between two units disturbs a reader."""
    if ends_sentence(before.text):
        return SENTENCE
    marks = [_CLAUSE_END.search(before.text), after.start - before.end >= _PAUSE]
    if all(marks):
        return SENTENCE
    return CLAUSE if any(marks) or before.closes_segment else MID_PHRASE
