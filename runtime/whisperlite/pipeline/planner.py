"""A recording's windows in order, read no further than they need."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..audio.reader import fill
from ..audio.samples import Samples
from ..options import Options
from ..speech.plan import next_step
from ..speech.speech_map import FRAME, Stretch
from ..speech.timeline import Excerpt, Timeline


class Planner:
    """The audio before the sample `position` has been handed out."""

    def __init__(self, blocks: Iterator[Samples], start: int, size: int, options: Options) -> None:
        self.position = start
        self._blocks, self._size, self._options = blocks, size, options
        self._timeline = Timeline(start)

    def ahead(self) -> Excerpt | None:
        """Return as much audio as a window holds, from `position` on. None is the end."""
        timeline, start = self._timeline, self.position
        timeline.forget(start)
        wanted = start + self._size + FRAME - timeline.extent.end
        timeline.extend(fill(np.empty(0, np.float32), self._blocks, wanted))
        window = Stretch(start, start + self._size).within(timeline.extent)
        return timeline.excerpt(window) if window.length else None

    def plan(self, ahead: Excerpt) -> Excerpt | None:
        """Move on by one step, and return its window. None is for silence."""
        options = self._options
        window, self.position = next_step(ahead.speech, ahead.window, ahead.is_last, options.vad)
        if window and options.window == "full" and self.is_done(ahead):
            return ahead  # the exact model hears a clip to its end
        return self._timeline.excerpt(window) if window else None

    def is_done(self, ahead: Excerpt) -> bool:
        return ahead.is_last and self.position == ahead.window.end
