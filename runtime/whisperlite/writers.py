"""A transcript as txt, json, srt, vtt or tsv."""

from __future__ import annotations

import html
import json
import math
import re
from dataclasses import asdict
from typing import Any

from .errors import OptionError
from .results import Segment, Transcript
from .subtitles.cues import Cue, Cutter
from .subtitles.units import milliseconds, one_line

FORMATS = ("txt", "json", "srt", "vtt", "tsv")
SUBTITLES = ("srt", "vtt")

_MOST_LOGITS = 224
_JOINER = "\u2060"  # invisible, but enough to stop a player from reading text as markup
_HEADERS = {"tsv": "start\tend\ttext\n", "vtt": "WEBVTT\n\n"}


def render(
    transcript: Transcript,
    format: str = "txt",
    *,
    max_line_width: int | None = None,
    max_line_count: int | None = None,
    file: str | None = None,
) -> str:
    """A subtitle is held to a width in columns and a count of lines. JSON names `file`."""
    writer = Writer(format, max_line_width, max_line_count)
    return "".join([*map(writer.add, transcript.segments), writer.finish(transcript, file)])


class Writer:
    """`render`, a piece at a time: each call returns the text that it has made certain."""

    def __init__(self, format: str, max_line_width: int | None, max_line_count: int | None) -> None:
        check_format(format, max_line_width, max_line_count)
        self._format, self._header = format, _HEADERS.get(format, "")
        self._cutter = Cutter(max_line_width, max_line_count) if max_line_width else None
        self._cues = 0

    def add(self, segment: Segment) -> str:
        start, end = milliseconds(segment.start), milliseconds(segment.end)
        text = one_line(segment.text)
        if self._format == "json":
            return ""
        if self._format == "txt":
            return text + "\n"
        if self._format == "tsv":
            return self._take_header() + f"{start}\t{end}\t{_cell(text)}\n"
        if self._cutter:
            return self._blocks(self._cutter.add(segment))
        return self._blocks([Cue(start, end, text)] if text else [])

    def finish(self, transcript: Transcript, file: str | None = None) -> str:
        if self._format == "json":
            _check_logits(transcript)
            document = ({} if file is None else {"file": file}) | asdict(transcript)
            return json.dumps(document, ensure_ascii=False, default=_array) + "\n"
        return self._blocks(
            self._cutter.finish(milliseconds(transcript.duration)) if self._cutter else []
        )

    def _take_header(self) -> str:
        header, self._header = self._header, ""
        return header

    def _blocks(self, cues: list[Cue]) -> str:
        first, self._cues = self._cues + 1, self._cues + len(cues)
        if self._format == "vtt":
            blocks = (f"{_timing(c, '.')}\n{html.escape(c.text, quote=False)}\n\n" for c in cues)
        else:
            blocks = (
                f"{i}\n{_timing(c, ',')}\n{_srt_text(c.text)}\n\n"
                for i, c in enumerate(cues, first)
            )
        return self._take_header() + "".join(blocks)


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


def _array(array: Any) -> list[list[float | None]]:
    """JSON has no infinity, so a suppressed token's logit is null."""
    return [[x if math.isfinite(x) else None for x in row] for row in array.tolist()]


def _cell(text: str) -> str:
    """Spreadsheets run a cell that opens like a formula, and unquote one in quotes."""
    if text.startswith(("=", "+", "-", "@")):
        return "'" + text
    return '"' + text.replace('"', '""') + '"' if text.startswith('"') else text


def _srt_text(text: str) -> str:
    """SubRip has no escapes, yet players act on <tags>, {\\codes} and arrows."""
    return re.sub(r"(<|\{|--(?=>))", rf"\1{_JOINER}", text)


def _timing(cue: Cue, point: str) -> str:
    def clock(ms: int) -> str:
        return f"{ms // 3600000:02}:{ms // 60000 % 60:02}:{ms // 1000 % 60:02}{point}{ms % 1000:03}"

    return f"{clock(cue.start)} --> {clock(cue.end)}"
