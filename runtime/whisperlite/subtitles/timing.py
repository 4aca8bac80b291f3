"""When each cue appears and how long it stays. Times are milliseconds."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .units import columns

CHARS_PER_SECOND = 20.0  # the usual limit for adult viewers
SHORTEST, LONGEST = 834, 7000  # on screen: 5/6 s is 20 frames of film
GAP = 84  # between two cues: two frames of film, so that the eye notices the change
SILENCE = 2000  # no cue spans one
_LATEST = 1500  # lines too narrow for the speech get shorter cues, rather than ever later ones


class Cue(NamedTuple):
    start: int
    end: int
    text: str
    speaker: str | None = None
    language: str | None = None


class Timer:
    """Takes cues with the times of their speech, in order, and gives them their times on screen.

    A cue stays on into the empty time after it until it can be read. Cues overlap only where two
    speakers do. If `movable`, a cue that would be too short may also appear early or delay the
    next; otherwise every start is kept.
    """

    def __init__(self, chars_per_second: float, movable: bool) -> None:
        self._pace, self._movable = 1000 / chars_per_second, movable
        self._waiting: deque[Cue] = deque()
        self._shown: dict[str | None, tuple[int, int]] = {}  # by speaker: end of speech, of the cue

    def add(self, cues: Iterable[Cue]) -> list[Cue]:
        """The cues whose successor is now known."""
        self._waiting += cues
        return list(self._take(None))

    def finish(self, duration: int) -> list[Cue]:
        """The rest. `duration` is the recording's."""
        return list(self._take(duration))

    def _take(self, duration: int | None) -> Iterator[Cue]:
        while self._waiting:
            cue = self._waiting.popleft()
            starts = (
                c.start for c in self._waiting if c.speaker == cue.speaker or c.start >= cue.end
            )
            following = next(starts, math.inf)
            if following < math.inf:
                room = following - GAP
            elif duration is not None:
                room = max(duration, cue.end)
            else:
                self._waiting.appendleft(cue)
                return
            start = self._start(cue, room) if self._movable else cue.start
            end = self._end(cue, start, room, following)
            self._shown[cue.speaker] = cue.end, end
            yield cue._replace(start=start, end=end)

    def _start(self, cue: Cue, room: float) -> int:
        earlier = [
            shown
            for speaker, (spoken, shown) in self._shown.items()
            if speaker == cue.speaker or spoken <= cue.start
        ]
        free = max(earlier, default=-GAP)
        earliest = max(free, min(free + GAP, cue.start + _LATEST))
        return int(max(earliest, min(cue.start, room - SHORTEST)))

    def _end(self, cue: Cue, start: int, room: float, following: float) -> int:
        reading = math.ceil(min(columns(cue.text.replace("\n", " ")) * self._pace, LONGEST))
        end = min(max(cue.end, start + max(reading, SHORTEST)), room)
        if self._movable:
            end = max(min(end, start + LONGEST), min(start + SHORTEST, following + _LATEST - GAP))
        elif end <= start:  # too short to give up a gap
            end = min(cue.end, following) if following > start else cue.end
        return int(max(end, start + 1))
