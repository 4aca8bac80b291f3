"""Segments, as they arrive, grouped into paragraphs at pauses and changes of speaker."""

from __future__ import annotations

from collections.abc import Iterable

from ..results import Segment
from ..subtitles.units import one_line
from ..text.sentences import ends_sentence, join_texts

_BREATH = 1.0  # seconds of pause after a sentence that end a paragraph
_SILENCE = 2.5  # seconds of pause that end one even inside a sentence
_LONG = 60.0  # seconds after which the next sentence's end does, so that times stay in reach
_LONGEST = 180.0  # seconds after which any segment's end does, for text with no punctuation

Paragraph = list[Segment]


class Paragraphs:
    def __init__(self) -> None:
        self._open: Paragraph = []

    def add(self, segment: Segment) -> list[Paragraph]:
        """The paragraph that this segment closes, if it closes one."""
        if not one_line(segment.text):
            return []
        closed = self.finish() if self._open and _opens_another(self._open, segment) else []
        self._open.append(segment)
        return closed

    def finish(self) -> list[Paragraph]:
        paragraph, self._open = self._open, []
        return [paragraph] if paragraph else []


def _opens_another(paragraph: Paragraph, segment: Segment) -> bool:
    last = paragraph[-1]
    if segment.speaker != last.speaker:
        return True
    pause, length = segment.start - last.end, last.end - paragraph[0].start
    if ends_sentence(last.text):
        return pause >= _BREATH or length >= _LONG
    return pause >= _SILENCE or length >= _LONGEST


def running_text(segments: Iterable[Segment]) -> str:
    """The segments' text on one line."""
    lines = (line for segment in segments for line in segment.text.splitlines())
    return join_texts(filter(None, map(one_line, lines)))


def speaker_name(speaker: str) -> str:
    """A channel's number as "Speaker 1". A name stays as it is."""
    return f"Speaker {speaker}" if speaker.isdecimal() else one_line(speaker)
