"""A saved transcript that a person has edited, cleared of all that came from its old text."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from ..decoding.scores import compression_ratio
from ..results import Segment, Transcript, Window
from ..text.languages import UNSPACED
from ..text.sentences import join_texts

_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")


def checksums(segments: Sequence[Segment]) -> list[int]:
    """What JSON stores to show which segments have been edited, however thoroughly."""
    return [zlib.crc32(segment.text.encode(errors="replace")) for segment in segments]


def cleared(transcript: Transcript, stored: Sequence[int] | None) -> Transcript:
    """The transcript itself, unless its segments differ from the `stored` checksums.

    Then only the segments' text counts. Tokens, scores, windows and warnings go, as they spell or
    quote the old text, and `redacted` gains the times of the words that were changed.
    """
    old, sums = transcript.segments, checksums(transcript.segments)
    whole = _letters(transcript.text)
    is_whole = whole == "".join(_letters(segment.text) for segment in old)
    if stored is None:  # older JSON, where only the other copies of the text can tell
        edited = [_letters(segment.text) not in whole for segment in old]
        for window in filter(_was_edited, transcript.windows):
            inside = (window.start <= (s.start + s.end) / 2 <= window.end for s in old)
            edited = [*map(max, edited, inside)]
    else:
        known = {*stored}
        edited, is_whole = [value not in known for value in sums], is_whole and sums == [*stored]
    if is_whole and not any(edited) and not any(map(_has_old_words, old)):
        return transcript
    segments, redacted = [], [*transcript.redacted]
    for segment, is_edited in zip(old, edited, strict=True):
        if _has_old_words(segment):
            redacted += _changed_words(segment)
            segment = replace(segment, words=())
        elif is_edited:
            redacted.append((segment.start, segment.end))
        segments.append(replace(segment, tokens=(), scores=None))
    return replace(
        transcript, text=join_texts(segment.text for segment in segments), segments=tuple(segments),
        windows=(), warnings=(), redacted=tuple(sorted(redacted)),
    )  # fmt: skip


def _was_edited(window: Window) -> bool:
    """Whether its text no longer compresses as it did, as after a name was replaced everywhere."""
    if not (window.scores and window.hypotheses):
        return False
    return (
        abs(compression_ratio(window.hypotheses[0].text) - window.scores.compression_ratio) > 1e-9
    )


def _has_old_words(segment: Segment) -> bool:
    spelled = "".join(word.text for word in segment.words)
    return bool(segment.words) and spelled.split() != segment.text.split()


def _changed_words(segment: Segment) -> Iterator[tuple[float, float]]:
    """The times of the timed words that the segment's text no longer has."""
    old = [(key, word) for word in segment.words for key in _WORD.findall(word.text.casefold())]
    new = _WORD.findall(segment.text.casefold())
    for change, first, end, _, _ in SequenceMatcher(None, [k for k, _ in old], new).get_opcodes():
        if change in ("replace", "delete"):
            yield old[first][1].start, old[end - 1][1].end


def _letters(text: str) -> str:
    return "".join(text.split())
