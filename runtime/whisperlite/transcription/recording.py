"""A recording of any length, a window at a time."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing

import numpy as np

from ..audio.activity import quietest_point
from ..audio.reader import Audio, Reader, fill
from ..audio.samples import SAMPLE_RATE, Samples
from ..decoding.drafts import TextDraft
from ..decoding.rounds import Tally
from ..options import Options, with_default_task
from ..results import Segment, Transcript, Window
from ..text.languages import WITHOUT_SPACES
from .history import History
from .listener import Listener, Outcome
from .recognizer import SplitRecognizer
from .request import Recognizer, Request
from .writing import write_segments

_CUT_SEARCH = 3 * SAMPLE_RATE  # without seeking, a window ends at a pause this near its end
_SCRAP = SAMPLE_RATE // 4  # left after the last timestamp, this is the end of the last word


class Recording:
    """Reads no more audio than its next window needs, so memory stays flat."""

    def __init__(self, recognizer: Recognizer, audio: Audio, options: Options) -> None:
        options = with_default_task(options, recognizer.manifest.task)
        self.history = History(recognizer, options)
        self.tally = Tally()
        self._recognizer, self._options = recognizer, options
        self._listener = Listener(recognizer)
        self._reader = Reader.from_options(audio, options)
        self._missed: list[tuple[float, float]] = []
        self._timestamps = options.timestamps
        self._count = 0
        self._opening: Samples = np.empty(0, np.float32)
        script = recognizer.tokenizer.encode(options.draft_text or "")
        self._script = TextDraft(script, recognizer.ids.eot) if script else None

    def outcomes(self) -> Generator[tuple[int, Outcome], None, None]:
        """Each window's first sample, and what came of it."""
        size, offset = self._recognizer.max_samples, self._reader.first
        buffer: Samples = np.empty(0, np.float32)
        with closing(iter(self._reader)) as blocks:
            while (buffer := fill(buffer, blocks, size + 1)).size:
                if not self._opening.size:
                    self._opening = buffer[:size]
                outcome = self._hear(buffer)
                yield offset, outcome
                buffer, offset = buffer[outcome.used :], offset + outcome.used
                if self._options.progress:
                    self._options.progress(offset / SAMPLE_RATE, self._reader.expected_seconds)

    def _hear(self, buffer: Samples) -> Outcome:
        size = self._recognizer.max_samples
        last, end = len(buffer) <= size, size
        if self._count and len(buffer) < _SCRAP:
            return Outcome(len(buffer))
        self._timestamps |= not last and self._recognizer.times_text  # seeking needs them
        if not (last or self._recognizer.seeks):
            end = quietest_point(buffer[:size], max(size - _CUT_SEARCH, size // 2))
        request = Request(
            buffer[:end], self._options, self.history.language,
            self._timestamps and self._recognizer.times_text,
            context=self.history.context(self._recognizer.max_context),
            draft=self._script, index=self._count, tally=self.tally,
        )  # fmt: skip
        outcome = self._listener.hear(request, last)
        self._count += outcome.heard is not None
        self.history.follow(outcome)
        return outcome

    def results(self) -> Iterator[tuple[Window, list[Segment]]]:
        """Each window that was decoded, with its segments."""
        recognizer = self._recognizer
        for offset, outcome in self.outcomes():
            self._missed += [stretch.seconds(offset) for stretch in outcome.missed]
            if not (heard := outcome.heard) or not heard.hypotheses:
                continue
            start, end = offset / SAMPLE_RATE, (offset + outcome.length) / SAMPLE_RATE
            if heard.capped:
                self.history.warn(
                    f"max_new_tokens cut the text of the window from {start:.1f} s to {end:.1f} s; "
                    "raise it to get the rest"
                )
            written = heard.language if self._options.task == "transcribe" else "en"
            window = Window(start, end, heard.audio_rows, heard.hypotheses, heard.scores)
            segments = write_segments(
                outcome, offset, recognizer.tokenizer, recognizer.ids.eot, written
            )
            for segment in segments:
                if self._options.on_segment:
                    self._options.on_segment(segment)
            yield window, segments
        self.history.warn_of_missed(self._reader.name, self._missed)
        for note in filter(None, [*self._reader.notes, self._reader.damage]):
            self.history.warn(note)

    def language_probs(self, recognizer: SplitRecognizer) -> dict[str, float]:
        """Of the first speech, or of the first window if there is none."""
        with closing(self.outcomes()) as outcomes:
            for _ in outcomes:
                if self.history.language:
                    break
        probs = self.history.language_probs
        return probs or recognizer.detect_language(self._opening, self._options)

    def segments(self) -> Iterator[Segment]:
        return (segment for _, segments in self.results() for segment in segments)

    def transcript(self) -> Transcript:
        return self.summary(list(self.results()))

    def summary(self, found: list[tuple[Window, list[Segment]]]) -> Transcript:
        """The transcript of all that `results` gave."""
        history = self.history
        segments = tuple(segment for _, some in found for segment in some)
        spaced = history.likeliest not in WITHOUT_SPACES or self._options.task == "translate"
        return Transcript(
            text=(" " if spaced else "").join(segment.text for segment in segments),
            language=history.likeliest,
            language_probs=history.language_probs,
            duration=round(self._reader.seconds, 6),
            segments=segments,
            windows=tuple(window for window, _ in found),
            complete=not self._reader.damage,
            warnings=tuple(history.warnings),
            missed=tuple(self._missed),
        )
