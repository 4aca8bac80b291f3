"""What to hear next, and how much of what the model says about it to accept."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..audio import activity
from ..audio.activity import Stretch, Survey, Voice, to_samples
from ..audio.samples import SAMPLE_RATE, Samples
from . import coverage
from .presence import LEAST_LOGPROB
from .request import Recognition, Recognizer, Request
from .segments import Span, split
from .timing import anchored, parted, placed, trimmed, until

_LONG_LEAD = to_samples(2.0)  # a longer wait for the first voice is heard apart from it
_MARGIN = to_samples(0.5)  # left before a voice, and how far a timestamp may be from its speech
# Whisper mishears a word that starts on the very first sample: on tightly trimmed digits, this
# much silence before them halves its errors.
LEAD_IN, WORD = to_samples(0.2), to_samples(1.2)
_EDGE = to_samples(0.15)  # a voice this near the start was cut off by it
_FAINT = 0.02  # Whisper takes a fainter word for silence more often, and gains nothing above it
_NEAR = to_samples(1.0)
_LYRIC_TOKENS = 5  # what Whisper invents for a noise is shorter ("Thank you."), or unlikely
_LOUD = 0.2  # of the window's level: a sound that could be more of its speech or song


@dataclass(frozen=True)
class Outcome:
    """The first `used` samples are dealt with. Times count from `lead_in` samples before them.

    `length` is how many the model heard, and `missed` is speech that gave no text.
    """

    used: int
    heard: Recognition | None = None
    spans: Sequence[Span] = ()
    length: int = 0
    lead_in: int = 0
    voice: Voice = Voice.NONE
    missed: Sequence[Stretch] = ()


class Listener:
    """One rule keeps speech from being lost: what the text does not cover is decoded again.

    The window is cut at a pause beside that speech. Text before the cut is kept if it stands in
    segments of its own, and is otherwise decoded again from the shorter window.
    """

    def __init__(self, recognizer: Recognizer) -> None:
        self._recognizer = recognizer

    def hear(self, request: Request, last: bool) -> Outcome:
        """`last` says that no audio follows the request's."""
        while isinstance(result := self._attempt(request, last), int):
            request, last = replace(request, samples=request.samples[:result]), True
        # A state that is still held would have its caches copied out for the next window.
        return replace(result, heard=result.heard and replace(result.heard, state=None))

    def _attempt(self, request: Request, last: bool) -> Outcome | int:
        """A number is the length of a shorter window to hear in its place."""
        samples, gated = request.samples, request.options.vad and not request.prefix
        voice, _, first = survey = activity.survey(samples) if gated else Survey()
        if first is not None and first > _LONG_LEAD:
            lead = activity.quietest_point(samples[: first - _EDGE], first - 2 * _MARGIN)
            return lead if activity.has_sound(samples[:lead]) else Outcome(first - _MARGIN)
        if voice is Voice.NONE and not (self._recognizer.judges and activity.has_sound(samples)):
            return Outcome(self._passed_over(samples, last))
        context = request.context if voice > Voice.NONE else ()
        asked = replace(request, context=context, survey=survey)
        if gated and self._recognizer.judges and request.options.window == "fit":  # else, exact
            asked = self._eased(asked)
        lead_in = len(asked.samples) - len(samples)
        heard = self._recognizer.recognize(asked)
        outcome = Outcome(len(samples), heard, (), len(samples), lead_in, voice)
        if heard.silent or not (heard.hypotheses[0].text or request.prefix):
            is_sound = heard.described or voice is Voice.NONE
            part = coverage.parting_from_sound if is_sound else coverage.parting
            if gated and (cut := part(samples)) and cut < len(samples):
                return cut
            if voice is Voice.NONE:
                return replace(outcome, used=self._passed_over(samples, last))
            return replace(outcome, missed=activity.voiced_stretches(samples))
        return self._accept(asked, outcome, last)

    def _eased(self, request: Request) -> Request:
        """The request in the form that the model hears best."""
        samples, first = request.samples, request.survey.first
        if 0 < (level := activity.level(samples)) < _FAINT:
            samples = (samples - samples.mean()) * np.float32(_FAINT / level)
        if len(samples) >= min(WORD, self._recognizer.max_samples - LEAD_IN):
            return replace(request, samples=samples)
        if first is not None and first < _EDGE:
            samples = np.pad(samples, (LEAD_IN, 0))
        return replace(request, samples=samples, timestamps=False)  # they tell nothing of one word

    @staticmethod
    def _passed_over(samples: Samples, last: bool) -> int:
        """A word may be beginning at the very end, too little of it to be recognized."""
        return len(samples) if last or len(samples) <= _NEAR else len(samples) - _MARGIN

    def _accept(self, request: Request, outcome: Outcome, last: bool) -> Outcome | int:
        heard, samples, lead_in = outcome.heard, request.samples, outcome.lead_in
        assert heard is not None
        tokens = [*request.prefix, *heard.hypotheses[0].tokens]
        spans, covered = split(tokens, self._recognizer.ids, len(samples) / SAMPLE_RATE)
        places = heard.token_places
        if request.options.vad:
            spans = anchored(spans, places, len(samples))
        used = min(len(samples), to_samples(max([covered, *(span.end for span in spans)])))
        spoken = [place for span in spans for place in placed(places, span)]
        checked, settled = spoken and not heard.capped, places[: len(request.prefix)]
        if checked and (loss := coverage.first_loss(samples[:used], spoken, settled)):
            kept = [s for s in spans if max(placed(places, s), default=0) < loss.speech.start]
            apart = sum(len(placed(places, span)) for span in kept)
            if not apart or apart < sum(place < loss.speech.start for place in spoken):
                return max(loss.cut - lead_in, _EDGE)
            spans, used = until(spans[: spans.index(kept[-1]) + 1], loss.cut), loss.cut
        elif checked:
            used = self._before_loud_tail(samples[:used], max(spoken))
        if spans and not last and to_samples(spans[-1].end) < used - _NEAR:
            used = to_samples(spans[-1].end) or used  # the next window takes it at no cost
        if request.options.vad and request.timestamps:  # only now, as a part may hold guessed words
            piece = self._recognizer.tokenizer.piece
            spans = parted(spans, places, samples, lambda i: piece(tokens[i]).startswith(b" "))
        if request.options.vad and outcome.voice > Voice.NONE:
            spans, used = self._voiced(samples, heard, until(spans, used), used)
        return replace(outcome, used=max(used - lead_in, min(_EDGE, outcome.length)), spans=spans)

    @staticmethod
    def _before_loud_tail(samples: Samples, last_word: int) -> int:
        """The detector misses song. A second of loud sound after the text is heard by itself."""
        start = last_word + _NEAR
        tail = samples[start:]
        if len(tail) < _NEAR or activity.seconds_above(tail, _LOUD * activity.level(samples)) < 1:
            return len(samples)
        cut = activity.quietest_point(samples[: start + _MARGIN], start - _MARGIN)
        return cut if activity.has_sound(tail) else len(samples)

    def _voiced(
        self, samples: Samples, heard: Recognition, spans: Sequence[Span], used: int
    ) -> tuple[list[Span], int]:
        """The spans trimmed to their speech, up to one that may have been invented.

        The next window starts there, and asks the model about that sound alone.
        """
        kept, faintest = list[Span](), coverage.faintest(samples)
        for span in spans:
            start, end = to_samples(span.start), to_samples(span.end)
            around = samples[max(0, start - _MARGIN) : end + _MARGIN]
            unvoiced = len(spans) > 1 and activity.first_voice(around, faintest) is None
            if not unvoiced or (activity.has_sound(around) and _reads_as_lyrics(heard, span)):
                kept.append(trimmed(span, samples, placed(heard.token_places, span), faintest))
            elif kept and start < len(samples) - _MARGIN:
                return kept, start or used
        return kept, used


def _reads_as_lyrics(heard: Recognition, span: Span) -> bool:
    logprobs = heard.hypotheses[0].token_logprobs[span.first + 1 : span.last - 1]
    return len(logprobs) >= _LYRIC_TOKENS and statistics.fmean(logprobs) > LEAST_LOGPROB
