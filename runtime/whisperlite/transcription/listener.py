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
from .request import Recognition, Recognizer, Request
from .segments import Span, split

_LONG_LEAD = to_samples(2.0)  # a longer wait for the first voice is heard apart from it
_MARGIN = to_samples(0.5)  # left before a voice, and how far a timestamp may be from its speech
# Whisper mishears a word that starts on the very first sample: on tightly trimmed digits, this
# much silence before them halves its errors.
_LEAD_IN, _WORD = to_samples(0.2), to_samples(2.0)
_EDGE = to_samples(0.15)  # kept around a voice when a segment is trimmed to it
_NEAR = to_samples(1.0)  # an edge this near its word's place needs no trimming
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
        return result

    def _attempt(self, request: Request, last: bool) -> Outcome | int:
        """A number is the length of a shorter window to hear in its place."""
        samples, gated = request.samples, request.options.vad and not request.prefix
        voice, _, first = survey = activity.survey(samples) if gated else Survey()
        if first is not None and first > _LONG_LEAD:
            lead = activity.quietest_point(samples[: first - _EDGE], first - 2 * _MARGIN)
            return lead if activity.has_sound(samples[:lead]) else Outcome(first - _MARGIN)
        if voice is Voice.NONE and not (self._recognizer.judges and activity.has_sound(samples)):
            return Outcome(self._passed_over(samples, last))
        lead_in = _LEAD_IN if self._starts_abruptly(request, first) else 0
        padded = np.pad(samples, (lead_in, 0)) if lead_in else samples
        context = request.context if voice > Voice.NONE else ()
        asked = replace(request, samples=padded, context=context, survey=survey)
        heard = self._recognizer.recognize(asked)
        outcome = Outcome(len(samples), heard, (), len(samples), lead_in, voice)
        if heard.silent or not (heard.hypotheses[0].text or request.prefix):
            if voice is Voice.NONE:
                return replace(outcome, used=self._passed_over(samples, last))
            if gated and (cut := coverage.parting(samples)):
                return cut
            return replace(outcome, missed=activity.voiced_stretches(samples))
        return self._accept(asked, outcome, last)

    def _starts_abruptly(self, request: Request, first: int | None) -> bool:
        is_word = len(request.samples) < min(_WORD, self._recognizer.max_samples - _LEAD_IN)
        return is_word and first is not None and first < _EDGE and request.options.window == "fit"

    @staticmethod
    def _passed_over(samples: Samples, last: bool) -> int:
        """A word may be beginning at the very end, too little of it to be recognized."""
        return len(samples) if last or len(samples) <= _NEAR else len(samples) - _MARGIN

    def _accept(self, request: Request, outcome: Outcome, last: bool) -> Outcome | int:
        heard, samples, lead_in = outcome.heard, request.samples, outcome.lead_in
        assert heard is not None
        tokens = [*request.prefix, *heard.hypotheses[0].tokens]
        spans, covered = split(tokens, self._recognizer.ids, len(samples) / SAMPLE_RATE)
        used, places = min(len(samples), to_samples(covered)), heard.token_places
        spoken = [place for span in spans for place in _placed(places, span)]
        if spoken and not heard.capped and (loss := coverage.first_loss(samples[:used], spoken)):
            kept = [s for s in spans if max(_placed(places, s), default=0) < loss.speech.start]
            parted = sum(len(_placed(places, span)) for span in kept)
            if not parted or parted < sum(place < loss.speech.start for place in spoken):
                return max(loss.cut - lead_in, _EDGE)
            spans, used = _until(spans[: spans.index(kept[-1]) + 1], loss.cut), loss.cut
        elif spoken and not heard.capped:
            used = self._before_loud_tail(samples[:used], max(spoken))
        if spans and not last and to_samples(spans[-1].end) < used - _NEAR:
            used = to_samples(spans[-1].end) or used  # the next window takes it at no cost
        if request.options.vad and outcome.voice > Voice.NONE:
            spans, used = self._voiced(samples, heard, _until(spans, used), used)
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
                kept.append(_trimmed(span, samples, _placed(heard.token_places, span), faintest))
            elif kept and start < len(samples) - _MARGIN:
                return kept, start or used
        return kept, used


def _placed(places: Sequence[int | None], span: Span) -> list[int]:
    return [place for place in places[span.first : span.last] if place is not None]


def _until(spans: Sequence[Span], sample: int) -> list[Span]:
    end = sample / SAMPLE_RATE
    return [span._replace(start=min(span.start, end), end=min(span.end, end)) for span in spans]


def _reads_as_lyrics(heard: Recognition, span: Span) -> bool:
    logprobs = heard.hypotheses[0].token_logprobs[span.first + 1 : span.last - 1]
    return len(logprobs) >= _LYRIC_TOKENS and statistics.fmean(logprobs) > -1


def _trimmed(span: Span, samples: Samples, places: Sequence[int], faintest: float) -> Span:
    """Whisper's segments have no gaps, so a pause is part of the one before or after it.

    The detector may miss a soft word, so the words' places are kept inside. The first and the last
    are not trusted for that: attention often rests on the pause.
    """
    start, end = to_samples(span.start), to_samples(span.end)
    inner = sorted(places)[1:-1]
    loose_start = not inner or inner[0] - start > _NEAR
    loose_end = not inner or end - inner[-1] > _NEAR + _MARGIN
    new_start, new_end = start, end
    if loose_start:
        limit = inner[0] if inner else end
        if found := activity.voiced_stretches(samples[start:limit], faintest):
            new_start = start + (found[0].start if not inner else _onset(found, places[0] - start))
        elif inner:
            new_start = limit - _MARGIN
    if loose_end:
        limit = inner[-1] if inner else start
        if found := activity.voiced_stretches(samples[limit:end], faintest):
            new_end = limit + found[-1].end
        elif inner:
            new_end = limit + _NEAR
    start, end = max(start, new_start - _EDGE), min(end, new_end + _EDGE)
    return span._replace(start=start / SAMPLE_RATE, end=end / SAMPLE_RATE)


def _onset(stretches: Sequence[Stretch], first_place: int) -> int:
    """A voice that is over before the first word is the end of the segment before."""
    return next((s for s in stretches if s.end > first_place), stretches[-1]).start
