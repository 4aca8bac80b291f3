"""What to do with a decoded window: a pure function of its results and the speech map."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import pairwise
from typing import Literal, NamedTuple

from .. import thresholds as th
from ..speech.speech_map import SpeechMap, Stretch, to_samples
from .presence import Opinion
from .request import Attempt
from .spans import Span, cut_between_words


class LanguageGuess(NamedTuple):
    """The probability of each language in one part of a window, most likely first."""

    time: Stretch
    probs: dict[str, float]

    @property
    def sure(self) -> str | None:
        return next((code for code, p in self.probs.items() if p >= th.SWITCH), None)


@dataclass(frozen=True)
class Findings:
    """What is known of a window so far. `screen` may end the work before there is an `attempt`.

    `opinion` is there only where the model was asked whether it hears speech. Without `screens`,
    text is not refused for lack of a voice.
    """

    window: Stretch
    attempt: Attempt | None = None
    spans: Sequence[Span] = ()
    opinion: Opinion | None = None
    languages: Sequence[LanguageGuess] = ()
    screens: bool = True
    may_split: bool = True


@dataclass(frozen=True)
class Accept:
    """Keep `spans`. Each of `retry` is speech that they do not cover, to be decoded by itself.

    `missed` is such speech with no pause on either side. Cut out, it would be a fragment.
    """

    spans: Sequence[Span] = ()
    retry: Sequence[Stretch] = ()
    missed: Sequence[Stretch] = ()


@dataclass(frozen=True)
class Split:
    """Keep nothing, and decode each side of the sample `at` by itself."""

    at: int
    reason: Literal["languages", "failed text"]


@dataclass(frozen=True)
class Skip:
    """Keep nothing. `missed` is speech that the user is warned of."""

    reason: Literal["not speech", "no text"]
    missed: Sequence[Stretch] = ()


Verdict = Accept | Split | Skip


def screen(found: Findings, speech: SpeechMap) -> Split | Skip | None:
    """Return what to do with a window instead of decoding it, or None to decode it."""
    evidence = _evidence(found.window, speech)
    if _is_not_speech(found, evidence):
        return _skip("not speech", found, evidence, speech)
    if found.may_split and evidence >= _Evidence.SOME:
        at = _change_of_language(found.languages, speech)
        return Split(at, "languages") if at else None
    return None


def review(found: Findings, speech: SpeechMap) -> Verdict:
    """Return what to do with a window that was decoded, or that `screen` turned away."""
    window, attempt, evidence = found.window, found.attempt, _evidence(found.window, speech)
    if attempt is None:
        return screen(found, speech) or _skip("no text", found, evidence, speech)
    is_empty = attempt.is_silence or not found.spans
    if found.may_split and evidence >= _Evidence.SOME:
        if (is_empty or attempt.is_doubtful) and (at := _split_point(window, speech)):
            return Split(at, "failed text")
        if attempt.ending == "looped" and window.seconds <= th.WORTH_SPLITTING:
            return Accept(retry=[window])
    if _is_not_speech(found, evidence):
        return _skip("not speech", found, evidence, speech)
    return _skip("no text", found, evidence, speech) if is_empty else _cover(found, speech)


def _skip(
    reason: Literal["not speech", "no text"],
    found: Findings,
    evidence: _Evidence,
    speech: SpeechMap,
) -> Skip:
    is_surely_sound = found.opinion is not None and found.opinion.is_surely_sound
    is_explained = evidence is _Evidence.NONE or (evidence is _Evidence.SOME and is_surely_sound)
    return Skip(reason, [] if is_explained else voices_to_report(speech, found.window))


def voices_to_report(speech: SpeechMap, within: Stretch) -> list[Stretch]:
    """Return the voices that are long enough for a user to go and listen to."""
    return [voice for voice in speech.voices(within) if speech.voiced_seconds(voice) >= th.LOST]


class _Evidence(IntEnum):
    """How much the detector has for speech in a window."""

    NONE = auto()  # or only blips in a long sound as loud as they are, which is how it hears music
    SOME = auto()
    CLEAR = auto()  # a phrase, or a shorter voice that is clear nearly throughout


def _evidence(window: Stretch, speech: SpeechMap) -> _Evidence:
    least = max(th.SYLLABLE, th.CLEAR_SHARE * speech.voiced_seconds(window))
    if speech.phrases(window) or speech.clear_seconds(window) >= least:
        return _Evidence.CLEAR
    if speech.voice_probability(window) < th.POSSIBLE:
        return _Evidence.NONE
    level = max(map(speech.loudness, speech.voices(window)), default=speech.loudness(window))
    is_music = window.seconds > th.WORTH_SPLITTING and speech.is_long_sound(
        window, level / th.STEADY
    )
    return _Evidence.NONE if is_music else _Evidence.SOME


def _is_not_speech(found: Findings, evidence: _Evidence) -> bool:
    """The less the detector hears, the more is asked of the model."""
    opinion, attempt = found.opinion, found.attempt
    if not (opinion and found.screens):
        return False
    is_doubtful = bool(attempt and attempt.is_doubtful)
    if evidence is _Evidence.CLEAR:
        return opinion.is_surely_sound and is_doubtful
    if evidence is _Evidence.NONE:
        return opinion.describes or is_doubtful
    if opinion.describes:
        return opinion.is_surely_sound or is_doubtful or not opinion.knows_the_language
    return bool(attempt and attempt.is_repetitive)


def _change_of_language(guesses: Sequence[LanguageGuess], speech: SpeechMap) -> int | None:
    """Return a place between a part that is surely in one language, and one that is surely not."""
    for pair in pairwise(guesses):
        for one, other in (pair, pair[::-1]):
            if one.sure and other.probs.get(one.sure, 0) <= 1 - th.SWITCH:
                return speech.best_cut(Stretch(pair[0].time.end, pair[1].time.start))
    return None


def _split_point(window: Stretch, speech: SpeechMap) -> int | None:
    """Return a place between two voices, unless the window is a single short utterance."""
    voices = speech.voices(window)
    if window.seconds <= th.WORTH_SPLITTING or len(voices) < 2:
        return None
    return speech.best_cut(Stretch(voices[0].end, voices[-1].start))


def _cover(found: Findings, speech: SpeechMap) -> Accept:
    """Keep the text that lies on a voice, and find the voices that have no text."""
    window, spans = found.window, list(found.spans)
    unvoiced: list[Stretch] = []
    if found.screens and speech.voices(window):
        reaches = [span.spoken.widened(th.MARGIN).within(window) for span in spans]
        is_voiced = [speech.voice_probability(reach) >= th.POSSIBLE for reach in reaches]
        unvoiced = [reach for reach, voiced in zip(reaches, is_voiced, strict=True) if not voiced]
        spans = [span for span, voiced in zip(spans, is_voiced, strict=True) if voiced]
    if found.attempt and found.attempt.ending == "capped":
        return Accept(spans)
    retry, missed = [], []
    level = max((speech.loudness(span.spoken) for span in spans), default=0)
    for gap in window.without(time for span in spans for time in span.times):
        lost = [voice for voice in speech.voices(gap) if _is_lost(voice, gap, window, speech)]
        # Text without a voice is either song or invented. The model is asked about it alone.
        lost += [s.within(gap) for s in unvoiced if speech.has_sound(s.within(gap))]
        if found.screens and level and speech.is_long_sound(gap, th.LOUD * level):
            lost += gap.without(speech.pauses(window))  # so is a sound as loud as the speech
        is_inside_speech = gap.widened(-th.WORD_REACH).without(lost) == []
        if lost and is_inside_speech and window.start < gap.start and gap.end < window.end:
            missed += lost
        elif lost:
            whole = Stretch(min(s.start for s in lost), max(s.end for s in lost))
            retry.append(whole.widened(th.MARGIN).within(gap))
    return Accept(cut_between_words(spans, retry), retry, missed)


def _is_lost(voice: Stretch, gap: Stretch, window: Stretch, speech: SpeechMap) -> bool:
    """A voice that touches a word may be the rest of it, or an "um", so it must be longer."""
    reach = to_samples(th.WORD_REACH)
    follows_word = gap.start > window.start and voice.start - gap.start < reach
    precedes_word = gap.end < window.end and gap.end - voice.end < reach
    return speech.clear_seconds(voice) >= (th.RUNS_ON if follows_word or precedes_word else th.LOST)
