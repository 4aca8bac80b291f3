"""A recording's windows in order: read, planned, prepared and encoded."""

from __future__ import annotations

from collections.abc import Generator
from concurrent.futures import Future, wait
from contextlib import closing

import numpy as np

from ..audio.reader import Reader, fill
from ..audio.samples import SAMPLE_RATE
from ..network.encoder import EncodedAudio
from ..options import Options
from .plan import Step, next_step
from .prepare import Prepared, prepare, unchanged
from .recognizer import SplitRecognizer
from .request import Recognizer
from .speech_map import FRAME, Stretch
from .timeline import Timeline


class Windows:
    """The audio before `position` is done. Its user moves that on after each step."""

    def __init__(self, recognizer: Recognizer, options: Options, start: int = 0) -> None:
        self.timeline, self.position = Timeline(start), start
        self._size, self._options = recognizer.max_samples, options
        self._lanes = recognizer.lanes if isinstance(recognizer, SplitRecognizer) else None
        self._looks_ahead = bool(self._lanes and self._lanes.count) and not options.plain
        self._encodings: dict[Stretch, Future[EncodedAudio]] = {}

    @property
    def _wanted(self) -> int:
        """How far the audio must reach for the next step, unless it ends before that."""
        return self.position + (1 + self._looks_ahead) * self._size + FRAME

    def read(self, reader: Reader) -> Generator[int, None, None]:
        """Read just enough for each step, and yield where the audio read so far ends."""
        timeline, nothing = self.timeline, np.empty(0, np.float32)
        try:
            with closing(iter(reader)) as blocks:
                while True:
                    timeline.extend(fill(nothing, blocks, self._wanted - timeline.extent.end))
                    if self.position >= timeline.extent.end:
                        return
                    yield timeline.extent.end
                    timeline.forget(self.position)
                    if self._options.progress:
                        self._options.progress(self.position / SAMPLE_RATE, reader.expected_seconds)
        finally:
            wait(self._encodings.values())

    def plan(self, end: int) -> Step:
        """Return the next step. If another window follows, its encoding starts on other cores."""
        step = self._step(self.position, end)
        if self._lanes and step.window and (following := self._following(step, end)):
            for window in (step.window, following):
                if window not in self._encodings:
                    samples, _, pauses, _ = self.prepare(window)
                    self._encodings[window] = self._lanes.encode_ahead(
                        samples, pauses, self._options
                    )
        return step

    def prepare(self, window: Stretch, is_retry: bool = False) -> Prepared:
        if self._lanes and self._options.vad and self._options.window == "fit":
            return prepare(self.timeline, window, self._size, is_retry)
        return unchanged(self.timeline, window)

    def encode(self, window: Stretch, prepared: Prepared) -> EncodedAudio:
        assert self._lanes is not None
        if window in self._encodings:
            wait([self._encodings[window]])  # still listed, in case of Ctrl-C
            return self._encodings.pop(window).result()
        return self._lanes.encode(prepared.samples, prepared.pauses, self._options)

    def _step(self, start: int, end: int) -> Step:
        ahead = Stretch(start, min(end, start + self._size))
        step = next_step(self.timeline.speech, ahead, ahead.end == end, skips=self._options.vad)
        if self._options.window == "full" and step.window and step.resume_at == end:
            return Step(ahead, end)  # the exact model hears a clip to its end
        return step

    def _following(self, step: Step, end: int) -> Stretch | None:
        """Return the window after `step`, if enough has been read to be certain of it."""
        has_ended = end < self._wanted
        while self._looks_ahead and step.resume_at < end:
            if not has_ended and step.resume_at + self._size + FRAME > end:
                break
            if (step := self._step(step.resume_at, end)).window:
                return step.window
        return None
