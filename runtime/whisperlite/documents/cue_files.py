"""The cues of SubRip, WebVTT, SBV and LRC files, and of the lines that Whisper prints."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ..errors import DataError
from ..subtitles.markup import INVISIBLE
from ..subtitles.units import one_line
from ..text.times import parse_time

_CLOCK = r"((?:\d{1,4}:)?\d{1,4}:\d\d?[.,]\d+|\d{1,4}:\d\d:\d\d)"
_PRINTED_TIME = r"((?:\d{1,4}:){0,2}\d{1,6}[.,]\d+)s?"
# The start of a line that opens a cue, by format.
OPENINGS = {
    "printed": re.compile(rf"\s*\[{_PRINTED_TIME} *-+> *{_PRINTED_TIME}\]"),
    "srt": (_ARROW := re.compile(rf"\s*{_CLOCK}[ \t]*-+>[ \t]*{_CLOCK}(?!\S)")),
    "vtt": _ARROW,
    "sbv": re.compile(r"(\d{1,4}:\d\d:\d\d\.\d+),(\d{1,4}:\d\d:\d\d\.\d+)\s*$"),
    "lrc": re.compile(r"\s*(?:\[\d{1,4}:\d\d\.\d+\])+"),
}
_ANY_ARROW = re.compile(r"\s*[\d:.,]+[ \t]*-+>[ \t]*\d")
_NUMBERED = re.compile(r"\[(\d+)\] ")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]*)>")
WORD_TIME = re.compile(r"<[\d:]+\.\d+>")
# Ruby readings, tags, and the times of words.
_MARKUP = re.compile(rf"<(r[tp])\b[^<>]*>[^<]*(?:</\1>)?|</?[a-zA-Z][^<>]*>|{WORD_TIME.pattern}")
_CODE = re.compile(r"\{\\[^{}]*\}")  # SubRip's, such as {\an8}
_MOST_ROWS = 4  # that rolling captions show at once


class Passage(NamedTuple):
    """A line of a text, or a cue or a segment with the times that it had.

    `number` is what a warning calls it, from 1.
    """

    number: int
    text: str
    speaker: str | None = None
    start: float = 0.0
    end: float = 0.0
    is_heading: bool = False


def read_cues(text: str, format: str, name: str) -> list[Passage]:
    """Return a passage for each cue, with the text that it adds and without its styling."""
    lines = text.split("\n")
    cues = list(_lyrics(lines) if format == "lrc" else _blocks(lines, format, name))
    if text.strip() and not cues:
        raise _bad_times(name, format)
    return _unrolled([_spoken(cue, format) for cue in cues])


def _blocks(lines: Sequence[str], format: str, name: str) -> Iterator[Passage]:
    openings = {}
    for index, line in enumerate(lines):
        if found := OPENINGS[format].match(line):
            openings[index] = found
        elif _ANY_ARROW.match(line):
            raise _bad_times(f"line {index + 1} of {name}", format)
    for number, (first, end) in enumerate(pairwise([*openings, len(lines)]), 1):
        found, rows = openings[first], list(lines[first + 1 : end])
        if format == "printed":
            rows.insert(0, lines[first][found.end() :])
        elif format != "sbv" and end < len(lines) and _ends_in_identifier(rows, number + 1, format):
            rows.pop()
        if format == "vtt" and "" in rows:  # notes may follow
            rows = rows[: rows.index("")]
        start, stop = (parse_time(time.replace(",", ".")) for time in found.groups())
        yield Passage(number, "\n".join(rows), None, start, stop)


def _ends_in_identifier(rows: Sequence[str], next_number: int, format: str) -> bool:
    """Whether the last of the rows between two cues' times names the later cue."""
    last = rows[-1].strip() if rows else ""
    stands_apart = len(rows) > 1 and not rows[-2].strip()
    return last == str(next_number) or (stands_apart and (format == "vtt" or last.isdecimal()))


def _lyrics(lines: Sequence[str]) -> Iterator[Passage]:
    """A line is sung at each of its times, and has no end. Lines with no time are tags."""
    sung = [
        (parse_time(time), line[found.end() :])
        for line in lines
        if (found := OPENINGS["lrc"].match(line))
        for time in re.findall(r"[\d:.]+", found[0])
    ]
    for number, (start, text) in enumerate(sorted(sung, key=lambda pair: pair[0]), 1):
        yield Passage(number, text, None, start, start)


def _bad_times(place: str, format: str) -> DataError:
    point = "." if format == "vtt" else ","
    return DataError(
        f"cannot read the times in {place}; a cue begins with a line such as "
        f"00:00:01{point}000 --> 00:00:02{point}500"
    )


def _spoken(cue: Passage, format: str) -> Passage:
    """Return the cue without its styling, and with the speaker that our subtitles name."""
    voice = _VOICE.search(cue.text)
    text = _MARKUP.sub("", cue.text)
    text = html.unescape(text) if format == "vtt" else _CODE.sub("", text)
    text = text.translate(dict.fromkeys(map(ord, INVISIBLE)))
    text = "\n".join(filter(None, map(str.strip, text.split("\n"))))
    speaker = html.unescape(voice[1]).strip() if voice else None
    if label := _NUMBERED.match(text):
        speaker = label[1]
    text = text.removeprefix(f"[{speaker}] ") if speaker else text
    return cue._replace(text=text, speaker=speaker)


def _unrolled(cues: list[Passage]) -> list[Passage]:
    """In rolling captions, most cues open with the last rows of the one before. Take those out."""
    rows = [list(map(one_line, cue.text.split("\n"))) if cue.text else [] for cue in cues]
    carried = [
        max(n for n in range(_MOST_ROWS + 1) if before[len(before) - n :] == after[:n])
        for before, after in pairwise([[], *rows])
    ]
    scrolls = any(0 < count < len(own) for count, own in zip(carried, rows, strict=True))
    if not scrolls or 2 * sum(map(bool, carried)) < len(cues):
        return cues
    return [
        cue._replace(text="\n".join(own[count:]))
        for cue, own, count in zip(cues, rows, carried, strict=True)
    ]
