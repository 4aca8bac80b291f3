"""A recording of any length, read no further than the window loop needs."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing

import numpy as np

from ..audio.reader import Audio, Reader
from ..audio.samples import Samples
from ..options import Options, effective
from ..results import Segment, Transcript, Window
from ..text.sentences import join_texts
from ..whisper.loop import Outcome, WindowLoop
from ..whisper.recognizer import SplitRecognizer
from ..whisper.request import Recognizer


class Recording:
    def __init__(self, recognizer: Recognizer, audio: Audio, options: Options) -> None:
        self._options = options = effective(options, recognizer.manifest.task)
        self._reader = Reader.from_options(audio, options)
        self._loop = WindowLoop(recognizer, options, self._reader.first)
        self.history, self.tally = self._loop.history, self._loop.tally
        self._missed: list[tuple[float, float]] = []
        self._opening: Samples = np.empty(0, np.float32)

    def _outcomes(self) -> Generator[Outcome, None, None]:
        timeline = self._loop.timeline
        with closing(self._loop.windows.read(self._reader)) as ends:
            for end in ends:
                if not self._opening.size:
                    self._opening = timeline.samples(timeline.extent)
                yield from self._loop.step(end)

    def results(self) -> Iterator[tuple[Window, list[Segment]]]:
        """Yield each decoded window. The segments of one and its retries come with the last."""
        for outcome in self._outcomes():
            self._missed += [stretch.times for stretch in outcome.missed]
            for segment in outcome.segments:
                if self._options.on_segment:
                    self._options.on_segment(segment)
            for window in outcome.windows:
                yield window, list(outcome.segments) if window is outcome.windows[-1] else []
        self.history.warn_of_missed(self._reader.name, self._missed)
        for note in filter(None, [*self._reader.notes, self._reader.damage]):
            self.history.warn(note)

    def language_probs(self, recognizer: SplitRecognizer) -> dict[str, float]:
        """Return those of the first speech, or of the first window if there is none."""
        with closing(self._outcomes()) as outcomes:
            for _ in outcomes:
                if self.history.language:
                    break
        if probs := self.history.language_probs:
            return probs
        options, samples = self._options, self._opening[: recognizer.max_samples]
        state = recognizer.network.listen(samples, options.window == "fit", options.cancel)
        return recognizer.language_probs(state, options.languages)

    def segments(self) -> Iterator[Segment]:
        return (segment for _, segments in self.results() for segment in segments)

    def transcript(self) -> Transcript:
        return self.summary(list(self.results()))

    def summary(self, found: list[tuple[Window, list[Segment]]]) -> Transcript:
        """Return the transcript of all that `results` gave."""
        history = self.history
        segments = tuple(segment for _, some in found for segment in some)
        return Transcript(
            text=join_texts(segment.text for segment in segments),
            language=history.first_language,
            language_probs=history.language_probs,
            duration=round(self._reader.seconds, 6),
            segments=segments,
            windows=tuple(window for window, _ in found),
            complete=not self._reader.damage,
            warnings=tuple(history.warnings),
            missed=tuple(self._missed),
            selection=self._options.selection,
        )
