"""A transcript as txt, json, srt, vtt, tsv, md or html."""

from __future__ import annotations

import json
import math
from dataclasses import asdict, dataclass, replace
from typing import Any

from .audio.sources import Audio
from .documents.edits import checksums
from .documents.markdown import markdown
from .documents.paragraphs import Paragraphs, speaker_name
from .errors import OptionError
from .results import Segment, Transcript
from .subtitles.cues import LINES, WIDTH, Cutter, own_cues, whole_cue
from .subtitles.markup import srt_block, vtt_block
from .subtitles.timing import CHARS_PER_SECOND, Cue, Timer
from .subtitles.units import milliseconds, one_line

FORMATS = ("txt", "json", "srt", "vtt", "tsv", "md", "html")
SUBTITLES = ("srt", "vtt")

_MOST_LOGITS = 224


def render(
    transcript: Transcript,
    format: str = "txt",
    *,
    max_line_width: int | None = WIDTH,
    max_line_count: int | None = LINES,
    max_chars_per_second: float = CHARS_PER_SECOND,
    file: str | None = None,
    audio: Audio | None = None,
) -> str:
    """The transcript in one of `FORMATS`.

    A subtitle is held to a width in columns and a count of lines, and stays until it can be read
    at `max_chars_per_second` if there is room. With no width, each segment is one cue. JSON and
    HTML name `file`. An HTML page carries the speech of its text, cut from `audio`; without that,
    it looks for `file` beside itself.
    """
    layout = Layout(max_line_width, max_line_count, max_chars_per_second)
    mp3 = None
    if format == "html" and audio is not None:
        from .documents.sound import page_sound

        mp3 = page_sound(audio, transcript)
    return write(transcript, format, layout, file, mp3)


@dataclass(frozen=True)
class Layout:
    """The limits on subtitles, and whether a page is to carry audio.

    With `keep_segments`, no cue joins two segments, and one is divided only if it does not fit.
    With `keep_lines` and no width, a segment's line breaks are its cue's.
    """

    width: int | None = WIDTH
    count: int | None = LINES
    chars_per_second: float = CHARS_PER_SECOND
    keep_segments: bool = False
    keep_lines: bool = False
    embeds_audio: bool = False

    def __post_init__(self) -> None:
        if any(limit is not None and limit < 1 for limit in (self.width, self.count)):
            raise OptionError("max_line_width and max_line_count must be at least 1")
        if not self.chars_per_second >= 1:
            raise OptionError(f"max_chars_per_second is {self.chars_per_second}; give at least 1")

    def describe(self, format: str) -> str | None:
        """Those of its settings that shape a format."""
        if format in SUBTITLES:
            return f"{self.width} by {self.count} at {self.chars_per_second:g}"
        return "with audio" if format == "html" and self.embeds_audio else None


def write(
    transcript: Transcript,
    format: str,
    layout: Layout,
    file: str | None = None,
    mp3: bytes | None = None,
) -> str:
    """As `render`, for a caller that has the layout and the page's sound already."""
    segments = transcript.segments
    writer = Writer(format, layout, any(segment.speaker for segment in segments))
    spoken = tuple(s if s.language else replace(s, language=transcript.language) for s in segments)
    if format == "html":
        transcript = replace(transcript, segments=spoken)
    return "".join([*map(writer.add, spoken), writer.finish(transcript, file, mp3)])


class Writer:
    """`render`, a piece at a time: each call returns the text that it has made certain.

    `speakers` gives TSV a column for them.
    """

    def __init__(self, format: str, layout: Layout, speakers: bool = False) -> None:
        if format not in FORMATS:
            raise OptionError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
        self._format, self._layout, self._speakers = format, layout, speakers
        columns = "start\tend\ttext" + "\tspeaker" * speakers
        self._header = {"tsv": f"{columns}\n", "vtt": "WEBVTT\n\n"}.get(format, "")
        width = None if layout.keep_segments else layout.width
        self._cutter = Cutter(width, layout.count) if width else None
        self._timer = Timer(layout.chars_per_second, movable=self._cutter is not None)
        self._paragraphs = Paragraphs()
        self._cues = 0

    def add(self, segment: Segment) -> str:
        return self._take_header() + self._body(segment)

    def finish(
        self, transcript: Transcript, file: str | None = None, mp3: bytes | None = None
    ) -> str:
        if self._format == "json":
            _check_logits(transcript)
            document = ({} if file is None else {"file": file}) | asdict(transcript)
            document["checksums"] = checksums(transcript.segments)
            return json.dumps(document, ensure_ascii=False, default=_array) + "\n"
        if self._format == "html":
            from .documents.page import page

            return page(transcript, file, mp3)
        if self._format == "md":
            return "".join(map(markdown, self._paragraphs.finish()))
        cues = self._timer.add(self._cutter.finish() if self._cutter else [])
        cues += self._timer.finish(milliseconds(transcript.duration))
        return self._take_header() + self._blocks(cues)

    def _body(self, segment: Segment) -> str:
        text, speaker = one_line(segment.text), segment.speaker
        if self._format == "txt":
            return f"{speaker_name(speaker)}: {text}\n" if speaker else f"{text}\n"
        if self._format == "tsv":
            cells = [str(milliseconds(segment.start)), str(milliseconds(segment.end)), _cell(text)]
            cells += [_cell(one_line(speaker or ""))] * self._speakers
            return "\t".join(cells) + "\n"
        if self._format == "md":
            return "".join(map(markdown, self._paragraphs.add(segment)))
        if self._format not in SUBTITLES:
            return ""
        if self._cutter:
            return self._blocks(self._timer.add(self._cutter.add(segment)))
        if text and (width := self._layout.width):
            return self._blocks(self._timer.add(own_cues(segment, width, self._layout.count)))
        cue = whole_cue(segment, self._layout.keep_lines)
        return self._blocks(self._timer.add([cue] if text else []))

    def _take_header(self) -> str:
        header, self._header = self._header, ""
        return header

    def _blocks(self, cues: list[Cue]) -> str:
        first, self._cues = self._cues + 1, self._cues + len(cues)
        if self._format == "vtt":
            return "".join(map(vtt_block, cues))
        return "".join(srt_block(number, cue) for number, cue in enumerate(cues, first))


def _check_logits(transcript: Transcript) -> None:
    hypotheses = (h for window in transcript.windows for h in window.hypotheses)
    count = sum(len(h.tokens) for h in hypotheses if h.raw_logits is not None)
    if count > _MOST_LOGITS:
        raise OptionError(
            f"JSON takes full scores for at most {_MOST_LOGITS} tokens, at 2 MB each, and there "
            f"are {count}; use top_k, or read the arrays in Python"
        )


def _array(array: Any) -> list[list[float | None]]:
    """Logits as lists. JSON has no infinity, so a suppressed token's is null."""
    return [[x if math.isfinite(x) else None for x in row] for row in array.tolist()]


def _cell(text: str) -> str:
    """The text as a cell that a spreadsheet neither runs as a formula nor unquotes."""
    if text.startswith(("=", "+", "-", "@")):
        return "'" + text
    return '"' + text.replace('"', '""') + '"' if text.startswith('"') else text
