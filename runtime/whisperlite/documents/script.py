"""The text that `align` is given: plain text, Markdown, our JSON, or a file of cues."""

from __future__ import annotations

import html
import re
from dataclasses import dataclass
from pathlib import PurePath

from ..errors import DataError
from ..subtitles.units import one_line
from ..text.sentences import ends_sentence
from .cue_files import OPENINGS, Passage, read_cues
from .saved import read_json

_OUR_PARAGRAPH = re.compile(r"\*\*[\d:]+(?: (?:Speaker (\d+)|(.+?)))?\*\* ")
_TIME = re.compile(r"^(?:\[\d+(?::\d\d)+\]|\(\d+(?::\d\d)+\)|\d+(?::\d\d)+$) ?")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")  # in what whisper.cpp prints
_HEADING = re.compile(r"#{1,6} ")
_LONGEST_TITLE = 8  # words
_UNREAD_SUFFIXES = ".html .tsv .rtf .doc .docx .odt .pdf .ass .ssa .ttml .dfxp .xml .smi .scc .stl"
_UNREAD_OPENINGS = {
    "TTML": r"(<\?xml[^>]*>\s*)?<(tt:)?tt\b",
    "XML or HTML": r"(?i:<(\?xml|!doctype|html|sami)\b)",
    "SubStation": r"\[Script Info\]",
    "MicroDVD": r"\{\d+\}\{\d+\}",
    "RTF": r"\{\\rtf",
}


@dataclass(frozen=True)
class Script:
    """`source` is the file's own text, with which a subtitle file is written again."""

    format: str
    passages: list[Passage]
    source: str = ""

    @property
    def has_cues(self) -> bool:
        """Whether each passage is to stay one segment."""
        return self.format not in ("txt", "md")


def check_suffix(name: str) -> None:
    if (suffix := PurePath(name).suffix.lower()) in _UNREAD_SUFFIXES.split():
        raise _unread(name, f"a {suffix} file")


def read_script(text: str, name: str) -> Script:
    """The passages of `text`, whose format is told from its content and `name`'s suffix."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    text = _COLOUR.sub("", text)
    format = _format(text, name)
    if format == "json":
        segments = enumerate(read_json(text, name).transcript.segments, 1)
        passages = [Passage(n, s.text, s.speaker, s.start, s.end) for n, s in segments]
    elif format in OPENINGS:
        passages = read_cues(text, format, name)
    else:
        passages = _lines(text, format)
    return Script(format, passages, text)


def _format(text: str, name: str) -> str:
    opening, suffix = text.lstrip(), PurePath(name).suffix.lower()[1:]
    for kind, pattern in _UNREAD_OPENINGS.items():
        if re.match(pattern, opening):
            raise _unread(name, f"which is {kind}")
    if suffix == "json" or re.match(r'\{\s*"', opening):
        return "json"
    if opening.startswith("WEBVTT"):
        return "vtt"
    if suffix in ("srt", "vtt"):
        return suffix
    lines = list(filter(str.strip, text.split("\n")))
    for format, cue in OPENINGS.items():
        # Plain text may have such times in brackets on a few of its lines.
        needed = len(lines) / 2 if format in ("lrc", "printed") and format != suffix else 0
        if sum(bool(cue.match(line)) for line in lines) > needed:
            return format
    return "md" if suffix == "md" or _OUR_PARAGRAPH.match(opening) else "txt"


def _unread(name: str, kind: str) -> DataError:
    return DataError(f"cannot align {name}, {kind}; give plain text, SRT, WebVTT or JSON")


def _lines(text: str, format: str) -> list[Passage]:
    """Return the lines that hold text, without the times that transcripts put before them."""
    lines = (_TIME.sub("", one_line(line)) for line in text.splitlines())
    passages = [Passage(number, line) for number, line in enumerate(lines, 1) if line]
    in_sentences = sum(len(p.text) for p in passages if ends_sentence(p.text))
    is_prose = 2 * in_sentences >= sum(len(p.text) for p in passages)
    passages = [_heading(passage, is_prose) for passage in passages]
    return list(map(_paragraph, passages)) if format == "md" else passages


def _heading(line: Passage, is_prose: bool) -> Passage:
    """A heading has Markdown's mark, or is a few capitalized words among whole sentences."""
    if mark := _HEADING.match(line.text):
        return line._replace(text=line.text[mark.end() :], is_heading=True)
    words = line.text.split()
    capitals = sum(word[0].isupper() for word in words)
    is_title = len(words) <= _LONGEST_TITLE and capitals > sum(w[0].islower() for w in words)
    return line._replace(is_heading=is_prose and is_title and line.text[-1].isalnum())


def _paragraph(line: Passage) -> Passage:
    if found := _OUR_PARAGRAPH.match(line.text):
        line = Passage(line.number, line.text[found.end() :], found[1] or found[2])
    return line._replace(text=html.unescape(re.sub(r"\\(\W|_)", r"\1", line.text)))
