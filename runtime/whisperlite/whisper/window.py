"""The search for one window's text: decode it, review that, and decode again what was lost."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .. import thresholds as th
from ..audio.features import N_SAMPLES
from ..decoding.drafts import Draft
from ..engine.pool import working_time
from ..pipeline.backend import WindowResult
from ..results import Segment, Window
from ..speech.prepare import prepare, unchanged
from ..speech.speech_map import Stretch
from ..speech.timeline import Excerpt
from ..text.times import format_span
from .budget import Budget
from .decode_window import WindowDecoder
from .history import History
from .recognizer import Recognizer
from .request import Request
from .review import Accept, Findings, LanguageGuess, Split, review, voices_to_report
from .spans import Span, end_of_whole_spans, fit_to_speech
from .writing import write_segments


@dataclass(frozen=True)
class Settled:
    """What a stream knows of a window's text: stable tokens, their language and a draft."""

    tokens: Sequence[int] = ()
    language: str | None = None
    draft: Draft | None = None


_NOTHING = Settled()


class WindowSearch:
    """Call one of its methods, once. `request` has what all of the window's requests share."""

    def __init__(
        self, recognizer: Recognizer, audio: Excerpt, history: History, request: Request
    ) -> None:
        self._recognizer, self._audio, self._history = recognizer, audio, history
        self._request, self._options, self._speech = request, request.options, audio.speech
        pooling, fit = recognizer.manifest.pooling, self._options.window == "fit"
        self._budget = Budget(audio.window, th.BUDGET, pooling, fit)
        self._pending = [audio.window]  # parts that are yet to be decoded, the next one last
        self._languages: list[LanguageGuess] = []  # in the parts of windows that were split
        self._windows: list[Window] = []
        self._spans: list[Span] = []  # of the present part
        self._segments: list[Segment] = []
        self._missed: list[Stretch] = []
        self._warnings: list[str] = []

    def thoroughly(self, settled: Settled = _NOTHING) -> WindowResult:
        """Decode the window with its retries, or each of its parts if review splits it."""
        while self._pending:
            part = self._pending.pop()
            if at := self._review(part, settled):
                self._pending += Stretch(at, part.end), Stretch(part.start, at)
            else:
                self._write(part)
        return self._result(self._audio.window.end)

    def once(self, settled: Settled) -> Accept | None:
        """Decode the window with no retry. None is for one that has no text."""
        self._budget.spend_all()
        screens = self._options.vad and not settled.tokens
        found = self._decode(
            Findings(self._audio.window, screens=screens, may_split=False), settled
        )
        verdict = review(found, self._speech)
        return verdict if isinstance(verdict, Accept) and verdict.spans else None

    def plainly(self) -> WindowResult:
        """Decode as openai/whisper does: the next window starts after the last whole segment."""
        window = self._audio.window
        found = self._decode(Findings(window, screens=False, may_split=False))
        assert found.attempt is not None
        self._record(found)
        self._history.note_language(found.attempt, voiced_seconds=None)
        spans, end = [] if found.attempt.is_silence else found.spans, window.end
        # In a shorter window, the padding tells Whisper that the speech has ended.
        if spans and self._recognizer.max_samples == N_SAMPLES:
            end = end_of_whole_spans(found.attempt, self._recognizer.ids, window)
        self._spans += (span for span in spans if end == window.end or span.time.start < end)
        self._write(Stretch(window.start, end))
        return self._result(end)

    def _review(
        self, window: Stretch, settled: Settled = _NOTHING, is_retry: bool = False
    ) -> int | None:
        """Decode a part and its retries, or return where to split it instead."""
        speech, budget, history = self._speech, self._budget, self._history
        screens = self._options.vad and not settled.tokens
        may_split = screens and not is_retry and budget.affords(window, window, *self._pending)
        found = self._decode(
            Findings(window, screens=screens, may_split=may_split), settled, is_retry
        )
        verdict = review(found, speech)
        if isinstance(verdict, Split):
            self._languages += found.languages
            return verdict.at
        self._record(found)
        self._missed += verdict.missed
        if not isinstance(verdict, Accept):
            return None
        spans = fit_to_speech(verdict.spans, speech) if self._options.vad else verdict.spans
        self._spans += (replace(span, time=span.time.within(window)) for span in spans)
        if spans and not (is_retry and history.language):
            history.note_language(spans[0].attempt, speech.voiced_seconds(window))
        # Nothing can be written before words that are settled.
        ends = [w.time.end for s in spans for w in s.words if w.first < len(settled.tokens)]
        retries = [part for part in verdict.retry if part.start >= max(ends, default=0)]
        for part in sorted(retries, key=speech.voiced_seconds, reverse=True):
            if not (is_retry and part == window) and budget.affords(part, *self._pending):
                self._review(part, is_retry=True)
            else:
                self._missed += voices_to_report(speech, part)
        return None

    def _decode(
        self, found: Findings, settled: Settled = _NOTHING, is_retry: bool = False
    ) -> Findings:
        recognizer, options, history = self._recognizer, self._options, self._history
        window, prefix = found.window, settled.tokens
        if options.vad and options.window == "fit":
            prepared = prepare(self._audio, window, recognizer.max_samples, is_retry)
        else:
            prepared = unchanged(self._audio, window)
        request = replace(
            self._request,
            samples=prepared.samples,
            origin=prepared.origin,
            language=history.language if options.language or options.plain else settled.language,
            timestamps=self._request.timestamps and not prepared.is_one_word,
            prefix=prefix,
            draft=settled.draft or self._request.draft,
        )
        began = working_time()
        expected = {guess.sure for guess in self._languages if guess.time.within(window).length}
        decoder = WindowDecoder(recognizer, self._speech, self._budget, history, is_retry, expected)
        found = decoder.decode(request, prepared.pauses, found)
        recognizer.drafter.earn(working_time() - began)
        return found

    def _record(self, found: Findings) -> None:
        if attempt := found.attempt:
            start, end = found.window.times
            scores = attempt.scores
            self._windows.append(Window(start, end, attempt.audio_rows, attempt.hypotheses, scores))
            if attempt.ending == "capped" and not self._options.plain:
                self._warnings.append(
                    f"max_new_tokens cut the text of the window from {format_span(start, end)}; "
                    "raise it to get the rest"
                )

    def _write(self, part: Stretch) -> None:
        spans = sorted(self._spans, key=lambda span: span.spoken.start)
        self._history.follow(spans)
        self._segments += write_segments(spans, part, self._recognizer.tokenizer, self._options)
        self._spans = []

    def _result(self, end: int) -> WindowResult:
        history, windows = self._history, sorted(self._windows, key=lambda window: window.start)
        return WindowResult(
            end, history.context(), self._segments, windows, sorted(self._missed),
            history.detection, self._warnings,
        )  # fmt: skip
