"""The text that `align` is given: plain text, our Markdown or JSON, SubRip or WebVTT."""

from __future__ import annotations

import html
import re
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

from ..errors import DataError
from ..subtitles.markup import INVISIBLE
from ..subtitles.units import one_line
from .saved import read_json

TIMING = re.compile(r"[\d:.,]+[ \t]*-+>[ \t]*[\d:.,]+")
_TIMED_LINE = re.compile(r"^\s*(\d+:)?\d+:\d+[.,]\d+[ \t]*-+>", re.MULTILINE)
_SPEAKER = re.compile(r"Speaker (\d+): ")
_HEADING = re.compile(r"\*\*[\d:]+(?: (?:Speaker (\d+)|(.+?)))?\*\* ")
_LABEL = re.compile(r"\[(\d+)\] ")
_VOICE = re.compile(r"<v(?:\.[^\s>]*)?\s+([^>]*)>")
_WORD_TIME = re.compile(r"<[\d:]+\.\d+>")  # WebVTT's, inside a cue
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_CODE = re.compile(r"\{\\[^{}]*\}")  # SubRip's, such as {\an8}
_NOT_TEXT = (".html", ".tsv", ".rtf", ".docx", ".odt", ".pdf", ".ass", ".ssa")


class Passage(NamedTuple):
    """A line of the text, or a cue or a segment with the times that it had."""

    text: str
    speaker: str | None = None
    start: float = 0.0
    end: float = 0.0


@dataclass(frozen=True)
class Script:
    """`source` is the file's own text, with which a subtitle file is written again."""

    format: str
    passages: list[Passage]
    source: str = ""

    @property
    def has_cues(self) -> bool:
        """Whether each passage is to stay one segment."""
        return self.format in ("srt", "vtt", "json")


def check_suffix(name: str) -> None:
    if (suffix := PurePath(name).suffix.lower()) in _NOT_TEXT:
        raise DataError(
            f"cannot align {name}, a {suffix} file; give plain text, SRT, WebVTT or JSON"
        )


def read_script(text: str, name: str) -> Script:
    """The passages of `text`, whose format is told from its content and `name`'s suffix."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    format = _format(text, PurePath(name).suffix.lower()[1:])
    if format == "json":
        segments = read_json(text, name).transcript.segments
        script = Script(format, [Passage(s.text, s.speaker, s.start, s.end) for s in segments])
    elif format in ("srt", "vtt"):
        script = _subtitles(text, format, name)
    else:
        lines = filter(None, map(one_line, text.splitlines()))
        script = Script(format, [*map(_paragraph if format == "md" else _line, lines)])
    if not any(passage.text.strip() for passage in script.passages):
        raise DataError(f"{name} holds no text; give the words that are spoken")
    return script


def _format(text: str, suffix: str) -> str:
    opening = text.lstrip()
    if suffix == "json" or re.match(r'\{\s*"', opening):
        return "json"
    if opening.startswith("WEBVTT"):
        return "vtt"
    if suffix in ("srt", "vtt"):
        return suffix
    if _TIMED_LINE.search(text):
        return "srt"
    return "md" if suffix == "md" or _HEADING.match(opening) else "txt"


def _line(line: str) -> Passage:
    found = _SPEAKER.match(line)
    return Passage(line[found.end() :], found[1]) if found else Passage(line)


def _paragraph(line: str) -> Passage:
    found = _HEADING.match(line)
    text, speaker = (line[found.end() :], found[1] or found[2]) if found else (line, None)
    return Passage(html.unescape(re.sub(r"\\(\W|_)", r"\1", text)), speaker)


def _subtitles(text: str, format: str, name: str) -> Script:
    import pysubs2

    text = _WORD_TIME.sub("", text)
    events = pysubs2.SSAFile.from_string(text, format, keep_html_tags=True).events
    timed = [(n, line) for n, line in enumerate(text.split("\n"), 1) if is_timing(line)]
    if len(timed) != len(events) or not events:
        stamp = pysubs2.formats.get_format_class(format).TIMESTAMP  # type: ignore[attr-defined]
        lines = enumerate(text.split("\n"), 1)
        odd = (n for n, line in lines if is_timing(line) != (len(stamp.findall(line)) == 2))
        place = f"line {number} of {name}" if (number := next(odd, None)) else name
        point = "," if format == "srt" else "."
        raise DataError(
            f"cannot read the times in {place}; a cue begins with a line such as "
            f"00:00:01{point}000 --> 00:00:02{point}500"
        )
    passages = [
        _cue(event.text.replace(r"\N", "\n"), format)._replace(
            start=event.start / 1000, end=event.end / 1000
        )
        for event in events
    ]
    return Script(format, passages, text)


def is_timing(line: str) -> bool:
    """Whether a subtitle file's line gives a cue's times."""
    return bool(TIMING.match(line.lstrip()))


def _cue(payload: str, format: str) -> Passage:
    """A cue's spoken text, without its styling and its speaker's label."""
    if format == "vtt":  # pysubs2 leaves the next cue's identifier, and any notes, on its end
        payload = re.split(r"\n\s*\n", payload)[0]
    voice = _VOICE.search(payload)
    text = _TAG.sub("", payload)
    text = html.unescape(text) if format == "vtt" else _CODE.sub("", text)
    text = text.translate(dict.fromkeys(map(ord, INVISIBLE))).strip()
    speaker = html.unescape(voice[1]).strip() if voice else None
    if label := _LABEL.match(text):
        speaker = label[1]
    return Passage(text.removeprefix(f"[{speaker}] ") if speaker else text, speaker)
