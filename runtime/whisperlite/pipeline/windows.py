"""A recording's windows in order: read, planned and prepared."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing

import numpy as np

from ..audio.reader import Reader, fill
from ..audio.samples import SAMPLE_RATE
from ..options import Options
from ..speech.plan import Step, next_step
from ..speech.prepare import Prepared, prepare, unchanged
from ..speech.speech_map import FRAME, Stretch
from ..speech.timeline import Timeline
from ..whisper.recognizer import SplitRecognizer
from ..whisper.request import Recognizer


class Windows:
    """The audio before `position` is done. Its user moves that on after each step."""

    def __init__(self, recognizer: Recognizer, options: Options, start: int = 0) -> None:
        self.timeline, self.position = Timeline(start), start
        self._size, self._options = recognizer.max_samples, options
        self._is_split = isinstance(recognizer, SplitRecognizer)

    def read(self, reader: Reader) -> Generator[int, None, None]:
        """Read just enough for each step, and yield where the audio read so far ends."""
        timeline, nothing = self.timeline, np.empty(0, np.float32)
        with closing(iter(reader)) as blocks:
            while True:
                wanted = self.position + self._size + FRAME
                timeline.extend(fill(nothing, blocks, wanted - timeline.extent.end))
                if self.position >= timeline.extent.end:
                    return
                yield timeline.extent.end
                timeline.forget(self.position)
                if self._options.progress:
                    self._options.progress(self.position / SAMPLE_RATE, reader.expected_seconds)

    def plan(self, end: int) -> Step:
        """Return the next step in the audio before the sample `end`."""
        ahead = Stretch(self.position, min(end, self.position + self._size))
        step = next_step(self.timeline.speech, ahead, ahead.end == end, skips=self._options.vad)
        if self._options.window == "full" and step.window and step.resume_at == end:
            return Step(ahead, end)  # the exact model hears a clip to its end
        return step

    def prepare(self, window: Stretch, is_retry: bool = False) -> Prepared:
        if self._is_split and self._options.vad and self._options.window == "fit":
            return prepare(self.timeline, window, self._size, is_retry)
        return unchanged(self.timeline, window)
