"""One window's second hearing: the fine times of its words, and which guesses are not spoken."""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, chain, groupby, pairwise
from typing import NamedTuple

from .. import thresholds as th
from ..speech.speech_map import SpeechMap, Stretch, to_samples
from ..text.tokenizer import Tokenizer
from .forcing import Forcer
from .slots import Kind, Slot, least_seconds

_DIGITS = re.compile(r"\d{5}|\d-\d+-\d")  # a number that is said digit by digit
# Matches on each side of a guess that are not sure. Of "we had, we had", the model writes either.
_LOOSE = 2


class Timed(NamedTuple):
    """A given word `is_heard` if the model wrote it too, or finds it likely."""

    start: float
    end: float
    probability: float
    is_heard: bool


class _Reading(NamedTuple):
    slot: Slot
    time: Stretch
    logprob: float


def tokens_of(slot: Slot, tokenizer: Tokenizer) -> list[list[int]]:
    """Return the tokens of each word that is said for the slot."""
    is_spelled = slot.kind != Kind.OTHER and _DIGITS.search(slot.text)
    texts = re.sub(r"(?<=\d)[-.,]?(?=\d)", "\n ", slot.text) if is_spelled else slot.text
    return list(filter(None, map(tokenizer.encode_word, texts.split("\n"))))


def extent(slots: Sequence[Slot]) -> Stretch:
    start, end = min(slot.start for slot in slots), max(slot.end for slot in slots)
    return Stretch(to_samples(start), to_samples(end))


def hear_again(slots: Sequence[Slot], forcer: Forcer) -> dict[int, Timed]:
    """Return new times for a window's words.

    Guesses that are not spoken disturb the others, so the window is then read once more, with what
    was heard in their place.
    """
    slots = _without(slots, _lacking_room(slots, forcer.speech))
    readings = _read(_loosened(slots), forcer)
    runs = [list(run) for _, run in groupby(readings, lambda r: (r.slot.kind, r.slot.sentence))]
    if unspoken := {r.slot.place for run in runs if _is_unspoken(run, forcer.speech) for r in run}:
        readings = _read(_loosened(_without(slots, unspoken)), forcer)
    return {
        slot.place: Timed(
            *time.times, math.exp(score), not slot.is_guess or score > th.LEAST_LOGPROB
        )
        for slot, time, score in readings
        if slot.kind != Kind.OTHER
    }


def _read(slots: Sequence[Slot], forcer: Forcer) -> list[_Reading]:
    slots = [slot for slot in slots if tokens_of(slot, forcer.tokenizer)]
    if not (slots and forcer.speech.voice.size):
        return []
    pieces = [tokens_of(slot, forcer.tokenizer) for slot in slots]
    limits = [extent([slot]) for slot, own in zip(slots, pieces, strict=True) for _ in own]
    limits = [limit.widened(th.MARGIN) for limit in limits]
    times, logprobs = forcer.read(list(chain(*pieces)), limits)
    times = _from_onsets(times, forcer.speech)
    edges = pairwise(accumulate(map(len, pieces), initial=0))
    return [
        _Reading(slot, Stretch(times[a].start, times[b - 1].end), statistics.fmean(logprobs[a:b]))
        for slot, (a, b) in zip(slots, edges, strict=True)
    ]


def _without(slots: Sequence[Slot], places: Collection[int]) -> list[Slot]:
    return [kept for slot in slots for kept in (slot.replaces if slot.place in places else [slot])]


def _runs(slots: Sequence[Slot]) -> Iterator[tuple[bool, list[Slot]]]:
    """Yield the runs of slots that are sure to lie where they were heard, and of the others."""

    def is_sure(n: int) -> bool:
        near = slots[max(0, n - _LOOSE) : n + _LOOSE + 1]
        return slots[n].kind == Kind.OTHER or not any(slot.is_guess for slot in near)

    for sure, run in groupby(range(len(slots)), is_sure):
        yield sure, [slots[n] for n in run]


def _loosened(slots: Sequence[Slot]) -> list[Slot]:
    """Let each slot that is not sure lie anywhere between those that are."""
    result = []
    for is_sure, run in _runs(slots):
        start, end = extent(run).times
        result += run if is_sure else [slot._replace(start=start, end=end) for slot in run]
    return result


def _lacking_room(slots: Sequence[Slot], speech: SpeechMap) -> set[int]:
    """Return the guesses that the sound is too short for: whole sentences, then long runs."""
    places, pauses = set[int](), speech.pauses(speech.extent)
    for _, run in _runs(slots):
        room = sum(sound.seconds for sound in extent(run).without(pauses))
        excess = least_seconds(run) - room - th.ALIGN_SLACK
        parts = [list(part) for _, part in groupby(run, lambda slot: slot.kind)]
        for part in sorted(parts, key=lambda part: (part[0].kind != Kind.ALONE, -len(part))):
            if excess > 0 and part[0].is_guess:
                places.update(slot.place for slot in part)
                excess -= least_seconds(part)
    return places


def _from_onsets(times: Sequence[Stretch], speech: SpeechMap) -> list[Stretch]:
    """Attention misses a soft first sound, so a word just after a pause starts where that ends."""
    ends = [pause.end for pause in speech.pauses(speech.extent) if pause.seconds >= th.SYLLABLE]
    ends += (voice.start for voice in speech.voices(speech.extent))  # room noise is no pause
    result = []
    for before, time in pairwise([Stretch(0, 0), *times]):
        earliest = max(before.end, time.widened(th.SYLLABLE).start)
        onsets = (end for end in ends if earliest <= end < time.start)
        result.append(Stretch(next(onsets, time.start), time.end))
    return result


def _is_unspoken(run: Sequence[_Reading], speech: SpeechMap) -> bool:
    """Whether a run of guesses is unlikely, and took other speech or found no voice of its own.

    A few unlikely words beside their sentence's matches may be a rare name.
    """
    slots = [reading.slot for reading in run]
    if not slots[0].is_guess or statistics.fmean(r.logprob for r in run) > th.UNSPOKEN_LOGPROB:
        return False
    is_long = len(run) > th.ALIGN_SPARE_WORDS
    takes_speech = slots[0].kind == Kind.ALONE or (slots[0].kind == Kind.BESIDE and is_long)
    return takes_speech or 2 * sum(speech.voiced_seconds(r.time) for r in run) < least_seconds(
        slots
    )
