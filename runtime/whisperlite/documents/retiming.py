"""A script's passages with the times of their aligned words."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..results import Segment, Transcript
from ..subtitles.cues import whole_cue
from ..subtitles.markup import timing
from ..subtitles.timing import GAP, Timer
from ..subtitles.units import milliseconds, one_line
from .script import TIMING, Passage, Script, is_timing


def spoken_text(passages: Sequence[Passage]) -> str:
    """What to give to `Model.align`: one line for each passage."""
    return "\n".join(one_line(passage.text) for passage in passages)


def segments_of(
    passages: Sequence[Passage], aligned: Transcript, as_cues: bool
) -> list[list[Segment]]:
    """Each passage's segments, from the alignment of its `spoken_text`.

    With `as_cues`, each passage is exactly one segment, with its own text and line breaks.
    """
    groups = list(_groups(passages, aligned.segments))
    if not as_cues:
        return groups
    cues = [_merged(passage, group) for passage, group in zip(passages, groups, strict=True)]
    _place_unspoken(passages, cues, aligned.duration)
    return [[cue] for cue in cues]


def _groups(passages: Sequence[Passage], segments: Sequence[Segment]) -> Iterator[list[Segment]]:
    waiting = deque(segments)
    for passage in passages:
        group, missing = [], _length(one_line(passage.text))
        while missing > 0:
            group.append(replace(waiting.popleft(), speaker=passage.speaker))
            missing -= sum(_length(word.text) for word in group[-1].words)
        yield group


def _length(text: str) -> int:
    return sum(map(len, text.split()))


def _merged(passage: Passage, group: Sequence[Segment]) -> Segment:
    """One segment that lasts from the first spoken word to the last."""
    words = tuple(word for segment in group for word in segment.words)
    spoken = [w for w in words if w.end > w.start and any(map(str.isalnum, w.text))]
    return Segment(
        spoken[0].start if spoken else 0.0,
        spoken[-1].end if spoken else 0.0,
        passage.text,
        tuple(token for segment in group for token in segment.tokens),
        words,
        language=group[0].language if group else None,
        speaker=passage.speaker,
    )


def _place_unspoken(passages: Sequence[Passage], cues: list[Segment], duration: float) -> None:
    """Moves each cue that has no speech, such as "[door slams]", as far as its neighbour moved."""
    shifts = [c.start - p.start if c.end else None for p, c in zip(passages, cues, strict=True)]
    limits, limit = [], duration
    for cue in reversed(cues):
        limits.append(limit)
        limit = cue.start if cue.end else limit
    shift, earliest = next((shift for shift in shifts if shift is not None), 0.0), 0.0
    for index, (passage, moved, latest) in enumerate(
        zip(passages, shifts, limits[::-1], strict=True)
    ):
        if moved is not None:
            shift = moved
        else:
            length = max(0.0, passage.end - passage.start)
            start = min(passage.start + shift, latest - length)
            start = round(min(max(earliest, start), latest), 3)
            end = round(max(start, min(start + length, latest)), 3)
            words = tuple(replace(word, start=start, end=start) for word in cues[index].words)
            cues[index] = replace(cues[index], start=start, end=end, words=words)
        earliest = cues[index].end + GAP / 1000


def retimed(
    script: Script, cues: Sequence[Segment], duration: float, chars_per_second: float
) -> str:
    """The subtitle file with new times for its `cues`, and every other character as it was."""
    order = sorted(range(len(cues)), key=lambda index: cues[index].start)
    timer = Timer(chars_per_second, movable=False)
    timed = timer.add(whole_cue(cues[index]) for index in order)
    timed += timer.finish(milliseconds(duration))
    by_index = dict(zip(order, timed, strict=True))
    times = (timing(by_index[index], script.format) for index in range(len(cues)))
    return "\n".join(
        TIMING.sub(next(times), line, count=1) if is_timing(line) else line
        for line in script.source.split("\n")
    )
