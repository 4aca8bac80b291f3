"""The one loop that serves files and streams: plan a window, decode it, review it, write it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from .. import thresholds as th
from ..decoding.drafts import Draft, TextDraft
from ..decoding.rounds import Tally
from ..engine.turns import working_time
from ..options import Options
from ..pipeline.windows import Windows
from ..results import Segment, Window
from ..speech.speech_map import Stretch
from ..text.times import format_span
from .budget import Budget
from .decode_window import Job, decode_whole, decode_window
from .history import History
from .recognizer import SplitRecognizer
from .request import Recognition, Recognizer, Request
from .review import Accept, Decoded, Skip, Split, review, voices_to_report
from .spans import fit_to_speech
from .writing import Piece, write_segments


@dataclass(frozen=True)
class Outcome:
    """The segments of one window, with those of its retries in their places.

    `windows` are all that were decoded for it, and `missed` is speech that gave no text.
    """

    windows: Sequence[Window] = ()
    segments: Sequence[Segment] = ()
    missed: Sequence[Stretch] = ()


@dataclass(frozen=True)
class Opening:
    """What a stream knows of a window's text: stable tokens, their language and a draft."""

    tokens: Sequence[int] = ()
    language: str | None = None
    draft: Draft | None = None


_UNKNOWN = Opening()


@dataclass
class _Findings:
    """What a window and its retries have given so far."""

    budget: Budget
    windows: list[Window]
    pieces: list[Piece]
    missed: list[Stretch]


class WindowLoop:
    """Decodes the `windows` of a recording step by step, or any window that a stream names."""

    def __init__(
        self,
        recognizer: Recognizer,
        options: Options,
        start: int = 0,
        most_context: int | None = None,
    ) -> None:
        self.windows = Windows(recognizer, options, start)
        self.timeline = self.windows.timeline
        self.history, self.tally = History(recognizer, options, most_context), Tally()
        self._recognizer, self._options = recognizer, options
        self._split = recognizer if isinstance(recognizer, SplitRecognizer) else None
        self._seeks = options.plain or recognizer.chooses_windows
        script = recognizer.tokenizer.encode(options.draft_text or "")
        self._script = TextDraft(script, recognizer.ids.eot) if script else None
        self._carried: object = None

    def step(self, end: int) -> Iterator[Outcome]:
        """Decode the next window of the audio before the sample `end`, or pass over silence."""
        if self._seeks:
            yield self._seek(end)
            return
        window, resume_at = self.windows.plan(end)
        if window:
            yield from self.hear(window)
        self.windows.position = resume_at

    def _budget(self, window: Stretch, times: float | None = None) -> Budget:
        pooling, fit = self._recognizer.manifest.pooling, self._options.window == "fit"
        return Budget(window, th.BUDGET if times is None else times, pooling, fit)

    def hear(self, window: Stretch, opening: Opening = _UNKNOWN) -> Iterator[Outcome]:
        """Decode a planned window with its retries. If it is split, each part is an outcome."""
        budget, pending = self._budget(window), [window]
        while pending:
            found, part = _Findings(budget, [], [], []), pending.pop()
            if at := self._review(part, found, pending, opening):
                pending += Stretch(at, part.end), Stretch(part.start, at)
            else:
                yield self._outcome(part, found)

    def read(self, window: Stretch, opening: Opening) -> tuple[Recognition, Accept] | None:
        """Decode a window once and keep nothing of it. None is for one that has no text."""
        decoded = Decoded(window, screens=self._options.vad and not opening.tokens, may_split=False)
        heard, decoded = self._decode(decoded, self._budget(window, 0), opening)
        verdict = review(decoded, self.timeline.speech)
        return (heard, verdict) if heard and isinstance(verdict, Accept) else None

    def _review(
        self,
        window: Stretch,
        found: _Findings,
        pending: Sequence[Stretch],
        opening: Opening = _UNKNOWN,
        is_retry: bool = False,
    ) -> int | None:
        """Decode a window and its retries into `found`, or return where to split it instead."""
        speech, budget, prefix = self.timeline.speech, found.budget, opening.tokens
        screens = self._options.vad and not prefix
        if screens and not (self._split or speech.voices(window)):
            return None  # a one-file model cannot say whether a sound is speech
        may_split = screens and not is_retry and budget.affords(window, window, *pending)
        decoded = Decoded(window, screens=screens, may_split=may_split)
        heard, decoded = self._decode(decoded, budget, opening, is_retry)
        verdict = review(decoded, speech)
        if isinstance(verdict, Split):
            return verdict.at
        self._record(found, heard, decoded)
        if isinstance(verdict, Skip):
            found.missed += verdict.missed
            return None
        found.missed += verdict.missed
        assert heard is not None
        self._keep(found, heard, decoded, verdict, prefix)
        if verdict.spans and not (is_retry and self.history.language):
            self.history.note_language(heard, speech.voiced_seconds(window))
        # Words in the prefix are settled, so nothing can be written before them.
        settled = [w.time.end for s in verdict.spans for w in s.words if w.first < len(prefix)]
        retries = [part for part in verdict.retry if part.start >= max(settled, default=0)]
        for part in sorted(retries, key=speech.voiced_seconds, reverse=True):
            if not (is_retry and part == window) and budget.affords(part, *pending):
                self._review(part, found, pending, is_retry=True)
            else:
                found.missed += voices_to_report(speech, part)
        return None

    def _seek(self, end: int) -> Outcome:
        """Decode the next 30 s as they are, and go on from where the model says."""
        start = self.windows.position
        window = Stretch(start, min(end, start + self._recognizer.max_samples))
        found = _Findings(self._budget(window), [], [], [])
        heard, decoded = self._decode(Decoded(window, screens=False, may_split=False), found.budget)
        text, resume_at = decoded.text, window.end
        assert heard is not None and text is not None
        spans = [] if text.is_silence else text.spans
        if heard.used is not None:
            resume_at, self._carried = min(window.start + heard.used, end), heard.carried
            found.missed += (Stretch(start + first, start + last) for first, last in heard.missed)
        elif spans and self._recognizer.seeks and (text.open_from or 0) > window.start:
            resume_at = text.open_from or resume_at
            spans = [span for span in spans if span.time.start < resume_at]
        self._record(found, heard, decoded)
        found.pieces += (Piece(heard, span) for span in spans)
        if spans or self._options.plain:
            self.history.note_language(heard, voiced_seconds=None)
        self.windows.position = resume_at
        return self._outcome(Stretch(window.start, resume_at), found)

    def _decode(
        self,
        decoded: Decoded,
        budget: Budget,
        opening: Opening = _UNKNOWN,
        is_retry: bool = False,
    ) -> tuple[Recognition | None, Decoded]:
        recognizer, options, window = self._recognizer, self._options, decoded.window
        speech, prepared = self.timeline.speech, self.windows.prepare(window, is_retry)
        voiced, prefix = speech.voiced_seconds(window), opening.tokens
        # Over a sound, or in a retry, the model would repeat the earlier text.
        follows = not (is_retry or (decoded.screens and voiced < th.SURE))
        room = recognizer.max_context - (len(prefix) // 2 + 8 if prefix else 0)
        is_decided = options.language or self._seeks or not self._split
        request = Request(
            prepared.samples, options, self.history.language if is_decided else opening.language,
            options.timestamps and recognizer.times_text and not prepared.is_one_word,
            self.history.context(room, follows), prefix, opening.draft or self._script,
            window.start, self.tally, self._carried, window.end >= self.timeline.extent.end,
        )  # fmt: skip
        choose = partial(self.history.choose_language, voiced_seconds=voiced)
        job = Job(request, decoded, prepared.origin, speech, budget, choose)
        if not (split := self._split):
            budget.spend(rows=budget.rows(window))
            return decode_whole(recognizer, job)
        began = working_time()
        with split.lanes.window(prepared.samples, prepared.pauses, options) as state:
            budget.spend(rows=len(state.audio.bias))
            result = decode_window(split, job, state)
        split.drafter.earn(working_time() - began)
        return result

    def _record(self, found: _Findings, heard: Recognition | None, decoded: Decoded) -> None:
        if heard is None:
            return
        start, end = decoded.window.times
        found.windows.append(Window(start, end, heard.audio_rows, heard.hypotheses, heard.scores))
        if decoded.text and decoded.text.ending == "capped" and not self._options.plain:
            self.history.warn(
                f"max_new_tokens cut the text of the window from {format_span(start, end)}; "
                "raise it to get the rest"
            )

    def _keep(
        self,
        found: _Findings,
        heard: Recognition,
        decoded: Decoded,
        verdict: Accept,
        prefix: Sequence[int],
    ) -> None:
        spans = verdict.spans
        if self._options.vad:
            spans = fit_to_speech(spans, self.timeline.speech)
        for span in spans:
            span = replace(span, time=span.time.within(decoded.window))
            found.pieces.append(Piece(heard, span, prefix))

    def _outcome(self, window: Stretch, found: _Findings) -> Outcome:
        pieces = sorted(found.pieces, key=lambda piece: piece.span.spoken.start)
        self.history.follow(pieces)
        recognizer = self._recognizer
        segments = write_segments(pieces, window, recognizer.tokenizer, self._options)
        windows = sorted(found.windows, key=lambda window: window.start)
        return Outcome(windows, segments, sorted(found.missed))
