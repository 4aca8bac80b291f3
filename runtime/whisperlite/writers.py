"""A transcript as txt, json, srt, vtt or tsv."""

from __future__ import annotations

import html
import json
import math
import re
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, NamedTuple

from .errors import OptionError
from .results import Segment, Transcript

FORMATS = ("txt", "json", "srt", "vtt", "tsv")

_MOST_LOGITS = 224
_JOINER = "\u2060"  # invisible, but enough to stop a player from reading text as markup
# A line may break at a space, or between the characters of a script that has none.
_UNSPACED = "\u0e01-\u0e30\u0e81-\u0eb0\u1000-\u102a\u3041-\u30ff\u3400-\u9fff"
_UNIT = re.compile(rf"\s*[^\s][^\s{_UNSPACED}]*")


class _Cue(NamedTuple):
    start: float
    end: float
    text: str


def render(
    transcript: Transcript,
    format: str = "txt",
    *,
    max_line_width: int | None = None,
    max_line_count: int | None = None,
) -> str:
    """The line limits apply to subtitles: characters on a line, and lines in a cue."""
    check_format(format, max_line_width, max_line_count)
    segments = transcript.segments
    if format == "txt":
        return "".join(_one_line(segment.text) + "\n" for segment in segments)
    if format == "json":
        _check_logits(transcript)
        return json.dumps(asdict(transcript), ensure_ascii=False, default=_array) + "\n"
    if format == "tsv":
        rows = (f"{_ms(s.start)}\t{_ms(s.end)}\t{_cell(s.text)}\n" for s in segments)
        return "start\tend\ttext\n" + "".join(rows)
    cues = [cue for s in segments for cue in _cues(s, max_line_width, max_line_count)]
    if format == "vtt":
        blocks = (f"{_timing(cue, '.')}\n{html.escape(cue.text, quote=False)}\n\n" for cue in cues)
        return "WEBVTT\n\n" + "".join(blocks)
    return "".join(
        f"{i}\n{_timing(c, ',')}\n{_srt_text(c.text)}\n\n" for i, c in enumerate(cues, 1)
    )


def check_format(format: str, max_line_width: int | None, max_line_count: int | None) -> None:
    if format not in FORMATS:
        raise OptionError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    if any(limit is not None and limit < 1 for limit in (max_line_width, max_line_count)):
        raise OptionError("max_line_width and max_line_count must be at least 1")
    if max_line_count and not max_line_width:
        raise OptionError("max_line_count needs max_line_width; give both")


def _check_logits(transcript: Transcript) -> None:
    hypotheses = (h for window in transcript.windows for h in window.hypotheses)
    count = sum(len(h.tokens) for h in hypotheses if h.raw_logits is not None)
    if count > _MOST_LOGITS:
        raise OptionError(
            f"JSON takes full scores for at most {_MOST_LOGITS} tokens, at 2 MB each, and there "
            f"are {count}; use top_k, or read the arrays in Python"
        )


def _one_line(text: str) -> str:
    return " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", text).split())


def _array(array: Any) -> list[list[float | None]]:
    """JSON has no infinity, so a suppressed token's logit is null."""
    return [[x if math.isfinite(x) else None for x in row] for row in array.tolist()]


def _cell(text: str) -> str:
    """Spreadsheets run a cell that opens like a formula, and unquote one in quotes."""
    text = _one_line(text)
    if text.startswith(("=", "+", "-", "@")):
        return "'" + text
    return '"' + text.replace('"', '""') + '"' if text.startswith('"') else text


def _srt_text(text: str) -> str:
    """SubRip has no escapes, yet players act on <tags>, {\\codes} and arrows."""
    return re.sub(r"(<|\{|--(?=>))", rf"\1{_JOINER}", text)


def _ms(seconds: float) -> int:
    return round(seconds * 1000)


def _timing(cue: _Cue, point: str) -> str:
    def clock(ms: int) -> str:
        return f"{ms // 3600000:02}:{ms // 60000 % 60:02}:{ms // 1000 % 60:02}{point}{ms % 1000:03}"

    return f"{clock(_ms(cue.start))} --> {clock(_ms(cue.end))}"


def _cues(segment: Segment, width: int | None, count: int | None) -> Iterator[_Cue]:
    """A segment in cues of `count` lines, timed by its words, or else by their share of text."""
    text = _one_line(segment.text)
    if not (text and width):
        yield from [_Cue(segment.start, segment.end, text)] if text else []
        return
    units = [_Cue(w.start, w.end, re.sub(r"[\s\x00-\x1f]+", " ", w.text)) for w in segment.words]
    pace = (segment.end - segment.start) / len(text)
    units = units or [
        _Cue(segment.start + pace * m.start(), segment.start + pace * m.end(), m[0])
        for m in _UNIT.finditer(text)
    ]
    lines: list[_Cue] = []
    for unit in units:
        if lines and len(joined := lines[-1].text + unit.text) <= width:
            lines[-1] = _Cue(lines[-1].start, unit.end, joined)
        elif unit.text.strip():
            lines.append(unit._replace(text=unit.text.lstrip()))
    for first in range(0, len(lines), count or len(lines)):
        group = lines[first : first + (count or len(lines))]
        yield _Cue(group[0].start, group[-1].end, "\n".join(line.text for line in group))
